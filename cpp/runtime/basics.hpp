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

/// values[positions].
template <class Container>
auto gather(const Container& values, Indices positions) {
  std::vector<std::remove_cvref_t<decltype(values[0])>> picked(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) picked[i] = values[positions[i]];
  return picked;
}

/// Four running sums hide the latency of addition; their order is fixed.
inline double dot(Values a, Values b) {
  double sums[4] = {};
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) {
    for (size_t lane = 0; lane < 4; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline double sum(Values values) { return std::accumulate(values.begin(), values.end(), 0.0); }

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
