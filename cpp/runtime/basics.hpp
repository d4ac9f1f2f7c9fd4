// Small vocabulary types that every layer uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace fastklr {

using std::size_t;

/// A row or feature number. Counts of entries and bytes are size_t.
using Index = std::uint32_t;
using Indices = std::span<const Index>;
using Vector = std::vector<double>;
using Values = std::span<const double>;

constexpr size_t ceil_div(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }

constexpr size_t round_up(size_t value, size_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr double square(double value) { return value * value; }

/// A count as a real number, for cost models and averages.
constexpr double real(size_t count) { return static_cast<double>(count); }

/// first, first + 1, ..., first + count - 1.
inline std::vector<Index> index_range(size_t count, size_t first = 0) {
  std::vector<Index> range(count);
  std::iota(range.begin(), range.end(), static_cast<Index>(first));
  return range;
}

/// At most `count` evenly spaced numbers below `size`.
inline std::vector<Index> spaced_indices(size_t size, size_t count) {
  std::vector<Index> chosen(count < size ? count : size);
  for (size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = static_cast<Index>((2 * i + 1) * size / (2 * chosen.size()));
  }
  return chosen;
}

template <class T>
std::vector<T> copy_of(std::span<const T> values) {
  return {values.begin(), values.end()};
}

/// values[positions].
template <class Container>
auto gather(const Container& values, Indices positions) {
  std::vector<std::remove_cvref_t<decltype(values[0])>> picked(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) picked[i] = values[positions[i]];
  return picked;
}

/// Σ term(i) for i < size. Eight running sums hide the latency of addition; their order is fixed.
template <class Term>
double sum_terms(size_t size, const Term& term) {
  double sums[8] = {};
  size_t i = 0;
  for (; i + 8 <= size; i += 8) {
    for (size_t lane = 0; lane < 8; ++lane) sums[lane] += term(i + lane);
  }
  for (; i < size; ++i) sums[0] += term(i);
  return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
}

inline double dot(Values a, Values b) {
  return sum_terms(a.size(), [&](size_t i) { return a[i] * b[i]; });
}

inline double sum(Values values) {
  return sum_terms(values.size(), [&](size_t i) { return values[i]; });
}

/// out += factor · values.
inline void add_scaled(double factor, Values values, std::span<double> out) {
  for (size_t i = 0; i < values.size(); ++i) out[i] += factor * values[i];
}

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

/// SplitMix64's finaliser: a bijection that scrambles every bit.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31U);
}

/// A pseudo-random number in [0, 1).
constexpr double uniform(std::uint64_t seed) {
  return static_cast<double>(scramble(seed) >> 11U) * 0x1p-53;
}

/// A callable borrowed for the length of a call; unlike std::function it never allocates.
template <class Signature>
class FunctionRef;

template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
    requires std::is_invocable_r_v<Result, const Callable&, Arguments...>
  FunctionRef(const Callable& callable)
      : callable_(std::addressof(callable)), call_([](const void* target, Arguments... arguments) {
          return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace fastklr
