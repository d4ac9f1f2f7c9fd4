// Decimal numbers, read exactly and whatever the locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>

namespace fastklr {

inline bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

/// The value of an unsigned decimal, correctly rounded; `is_small` says that it is below 1.
inline double convert_decimal(const char* first, [[maybe_unused]] const char* last,
                              [[maybe_unused]] bool is_small) {
#ifdef __cpp_lib_to_chars
  double value = is_small ? 0 : HUGE_VAL;  // stays if the number is out of range
  std::from_chars(first, last, value);
  return value;
#else  // libc++ has no from_chars for doubles before version 20
  return std::strtod(first, nullptr);
#endif
}

/// Reads the finite number at `at` and returns its end, or null if there is none. Some other
/// character must follow it.
inline const char* read_number(const char* at, double& value) {
  static constexpr std::array kPowers = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                         1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                         1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const double sign = *at == '-' ? -1 : 1;
  at += static_cast<int>(*at == '-') + static_cast<int>(*at == '+');
  const char* const first = at;
  std::uint64_t mantissa = 0;
  for (; is_digit(*at); ++at) mantissa = 10 * mantissa + static_cast<unsigned>(*at - '0');
  const char* const point = at;
  std::ptrdiff_t digits = at - first;
  if (*at <= ' ' && digits > 0 && digits < 16) {
    value = sign * static_cast<double>(static_cast<std::int64_t>(mantissa));
    return at;
  }
  std::ptrdiff_t decimals = 0;
  if (*at == '.') {
    for (++at; is_digit(*at); ++at) mantissa = 10 * mantissa + static_cast<unsigned>(*at - '0');
    decimals = at - point - 1;
    digits += decimals;
  }
  if (digits == 0) return nullptr;
  std::int64_t exponent = 0;
  if (*at == 'e' || *at == 'E') {
    const bool negative = *++at == '-';
    if (negative || *at == '+') ++at;
    if (!is_digit(*at)) return nullptr;
    for (; is_digit(*at); ++at) {
      exponent = std::min<std::int64_t>(10 * exponent + (*at - '0'), 1'000'000'000'000);
    }
    if (negative) exponent = -exponent;
  }
  const std::int64_t scale = exponent - decimals;
  if (digits < 20 && mantissa <= 1ULL << 53U && std::abs(scale) < std::ssize(kPowers)) {
    // Both operands are exact, so one operation rounds correctly (Clinger, 1990).
    const double exact = sign * static_cast<double>(static_cast<std::int64_t>(mantissa));
    const double power = kPowers[static_cast<std::size_t>(std::abs(scale))];
    value = scale < 0 ? exact / power : exact * power;
    return at;
  }
  const char* leading = first;
  while (*leading == '0' || *leading == '.') ++leading;
  value = sign * convert_decimal(first, at, point - leading + exponent < 0);
  return std::isfinite(value) ? at : nullptr;
}

}  // namespace fastklr
