// SMO on one working set, with the second-order pair choice of Fan, Chen and Lin (JMLR 2005).
//
// i is the variable that can rise with the largest gradient. Among those that can fall, j gains
// most: (gᵢ - gⱼ)² / (Kᵢᵢ + Kⱼⱼ - 2Kᵢⱼ). A step is two vector passes over the set.
#pragma once

#include <limits>

#include "simd/vector.hpp"

namespace fastklr::simd::FASTKLR_LEVEL {

template <class T>
class ArgMax {
 public:
  static constexpr T kNone = -std::numeric_limits<T>::infinity();

  XSIMD_INLINE void offer(const Vec<T>& values) {
    offsets_ = xsimd::select(values > best_, offset_, offsets_);
    best_ = xsimd::max(best_, values);
    offset_ += T(kLanes<T>);
  }

  /// Sets `value` to the largest value offered and returns its position.
  XSIMD_INLINE size_t find(T& value) const {
    value = xsimd::reduce_max(best_);
    const std::uint64_t winners = (best_ == Vec<T>(value)).mask();
    if (winners == 0) return 0;  // NaN
    // The lowest set bit, as a float, has its position for exponent.
    const auto lowest = static_cast<float>(winners & (~winners + 1));
    const size_t lane = (__builtin_bit_cast(std::uint32_t, lowest) >> 23U) - 127;
    alignas(64) T offsets[kLanes<T>];
    offsets_.store_aligned(offsets);
    return static_cast<size_t>(offsets[lane]) + lane;
  }

 private:
  Vec<T> best_{kNone};
  Vec<T> offsets_{T(0)};
  Vec<T> offset_{T(0)};
};

template <class T>
SmoProgress run_smo(const WorkingSet<T>& set, double tolerance, size_t max_steps) {
  constexpr T kBlocked = ArgMax<T>::kNone;
  constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  const size_t size = set.kernel.rows;
  const size_t width = (size + kPadding - 1) / kPadding * kPadding;
  T* gradient = set.gradient;
  T* diagonal = set.scratch;
  T* rise_penalty = diagonal + width;  // 0 where the variable can rise, else -∞
  T* fall_penalty = rise_penalty + width;
  const auto row = [&](size_t i) { return set.kernel.values + i * set.kernel.stride; };
  const auto mark = [&](size_t i) {
    rise_penalty[i] = i < size && set.coefficients[i] < set.upper[i] ? T(0) : kBlocked;
    fall_penalty[i] = i < size && set.coefficients[i] > set.lower[i] ? T(0) : kBlocked;
  };
  T flattest = sizeof(T) == 4 ? T(1e-30) : T(1e-280);  // stands in for curvature ≤ 0
  for (size_t i = 0; i < width; ++i) {
    diagonal[i] = i < size ? row(i)[i] : T(0);
    if (diagonal[i] * kEpsilon * kEpsilon > flattest) flattest = diagonal[i] * kEpsilon * kEpsilon;
    mark(i);
  }

  size_t i = 0;
  size_t j = 0;
  double step = 0;
  for (size_t steps = 0;; ++steps) {
    ArgMax<T> rising;
    const Vec<T> factor(static_cast<T>(step));
    const T* row_i = row(i);
    const T* row_j = row(j);
    for (size_t v = 0; v < width; v += kLanes<T>) {
      const Vec<T> updated =
          xsimd::fma(factor, load(row_j + v) - load(row_i + v), load(gradient + v));
      updated.store_unaligned(gradient + v);
      rising.offer(updated + load(rise_penalty + v));
    }
    T highest;
    i = rising.find(highest);
    row_i = row(i);

    ArgMax<T> falling;
    Vec<T> violations(T(0));
    const Vec<T> diagonal_i(diagonal[i]);
    for (size_t v = 0; v < width; v += kLanes<T>) {
      const Vec<T> slope =
          xsimd::max((highest - load(gradient + v)) + load(fall_penalty + v), Vec<T>(T(0)));
      const Vec<T> curvature =
          xsimd::fma(Vec<T>(T(-2)), load(row_i + v), diagonal_i + load(diagonal + v));
      violations = xsimd::max(violations, slope);
      falling.offer(slope * slope / xsimd::max(curvature, Vec<T>(flattest)));
    }
    T gain;
    j = falling.find(gain);
    const double violation = xsimd::reduce_max(violations);
    if (!(violation > tolerance && gain > 0) || steps == max_steps) return {steps, violation};

    const T curvature = diagonal[i] + diagonal[j] - 2 * row_i[j];
    const double room_i = set.upper[i] - set.coefficients[i];
    const double room_j = set.coefficients[j] - set.lower[j];
    step = (highest - gradient[j]) / (curvature > flattest ? curvature : flattest);
    step = smaller(step, smaller(room_i, room_j));
    // Within rounding of a bound counts as on it, or the variable would pass for free.
    constexpr double kReach = 1 + 1e-13;
    set.coefficients[i] = step * kReach >= room_i ? set.upper[i] : set.coefficients[i] + step;
    set.coefficients[j] = step * kReach >= room_j ? set.lower[j] : set.coefficients[j] - step;
    mark(i);
    mark(j);
  }
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
