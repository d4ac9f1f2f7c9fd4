// SMO on one working set, with the second-order pair choice of Fan, Chen and Lin (JMLR 2005).
//
// i is the variable that can rise with the largest gradient. Among those that can fall, j gains
// most: (gᵢ - gⱼ)² / (Kᵢᵢ + Kⱼⱼ - 2Kᵢⱼ). A step is two vector passes over the set.
// With two groups of variables, each step takes its pair from one, and the groups take turns.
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
class Smo {
 public:
  explicit Smo(const WorkingSet<T>& set)
      : set_(set),
        size_(set.kernel.rows),
        split_(set.split > 0 ? set.split : size_),
        shift_(split_ < size_ ? kPadding : 0),
        width_((size_ + kPadding - 1) / kPadding * kPadding),
        diagonal_(set.scratch),
        rise_penalty_(diagonal_ + width_),
        fall_penalty_(rise_penalty_ + width_ + shift_) {
    for (size_t v = 0; v < 2 * (width_ + shift_); ++v) rise_penalty_[v] = kBlocked;
    for (size_t v = size_; v < width_; ++v) diagonal_[v] = T(0);
    for (size_t v = 0; v < size_; ++v) {
      diagonal_[v] = row(v)[v];
      const T flat = diagonal_[v] * kEpsilon * kEpsilon;
      if (flat > flattest_) flattest_ = flat;
      mark(v);
    }
  }

  SmoProgress run(double tolerance, size_t max_steps) {
    const Group groups[] = {{0, (split_ + kPadding - 1) / kPadding * kPadding, 0},
                            {split_ / kPadding * kPadding, width_, shift_}};
    const bool two_groups = split_ < size_;
    size_t turn = 0;
    bool other_is_done = !two_groups;
    T other_gain = -kBlocked;
    for (size_t steps = 0;;) {
      const Choice choice = choose(groups[turn]);
      const bool done = !(choice.violation > tolerance && choice.gain > 0);
      if ((done && other_is_done) || steps == max_steps) return {steps, choice.violation};
      step_ = 0;
      if (!done) {
        take_step();
        ++steps;
      }
      if (!two_groups) continue;
      // A group that had little to gain waits, the longer the less it was.
      other_gain *= 2;
      other_is_done = done;
      if (done || other_gain > choice.gain) {
        turn = 1 - turn;
        other_gain = choice.gain;
      }
    }
  }

 private:
  static constexpr T kBlocked = ArgMax<T>::kNone;
  static constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

  /// The whole vectors that hold a group. The second group's penalties are shifted, so that each
  /// group sees the other's variables as blocked in the vector that they share.
  struct Group {
    size_t begin;
    size_t end;
    size_t shift;
  };

  struct Choice {
    T gain;
    double violation;
  };

  const T* row(size_t v) const { return set_.kernel.values + v * set_.kernel.stride; }

  XSIMD_INLINE void mark(size_t v) {
    const size_t place = v < split_ ? v : v + shift_;
    rise_penalty_[place] = set_.coefficients[v] < set_.upper[v] ? T(0) : kBlocked;
    fall_penalty_[place] = set_.coefficients[v] > set_.lower[v] ? T(0) : kBlocked;
  }

  /// Applies the last step to the gradient, and chooses the next pair.
  XSIMD_INLINE Choice choose(const Group group) {
    T* gradient = set_.gradient;
    const T* diagonal = diagonal_;
    const T* rise_penalty = rise_penalty_ + group.shift;
    const T* fall_penalty = fall_penalty_ + group.shift;
    const T* row_i = row(i_);
    const T* row_j = row(j_);
    const Vec<T> factor(static_cast<T>(step_));
    const auto update = [&](size_t v) {
      const Vec<T> updated =
          xsimd::fma(factor, load(row_j + v) - load(row_i + v), load(gradient + v));
      updated.store_unaligned(gradient + v);
      return updated;
    };
    ArgMax<T> rising;
    for (size_t v = group.begin; v < group.end; v += kLanes<T>)
      rising.offer(update(v) + load(rise_penalty + v));
    for (size_t v = 0; v < group.begin; v += kLanes<T>) update(v);
    for (size_t v = group.end, end = width_; v < end; v += kLanes<T>) update(v);
    T highest;
    i_ = group.begin + rising.find(highest);
    row_i = row(i_);

    ArgMax<T> falling;
    Vec<T> violations(T(0));
    const Vec<T> diagonal_i(diagonal[i_]);
    const Vec<T> flattest(flattest_);
    for (size_t v = group.begin; v < group.end; v += kLanes<T>) {
      const Vec<T> slope =
          xsimd::max((highest - load(gradient + v)) + load(fall_penalty + v), Vec<T>(T(0)));
      const Vec<T> curvature =
          xsimd::fma(Vec<T>(T(-2)), load(row_i + v), diagonal_i + load(diagonal + v));
      violations = xsimd::max(violations, slope);
      falling.offer(slope * slope / xsimd::max(curvature, flattest));
    }
    T gain;
    j_ = group.begin + falling.find(gain);
    return {gain, xsimd::reduce_max(violations)};
  }

  XSIMD_INLINE void take_step() {
    double* coefficients = set_.coefficients;
    const T curvature = diagonal_[i_] + diagonal_[j_] - 2 * row(i_)[j_];
    const double room_i = set_.upper[i_] - coefficients[i_];
    const double room_j = coefficients[j_] - set_.lower[j_];
    step_ =
        (set_.gradient[i_] - set_.gradient[j_]) / (curvature > flattest_ ? curvature : flattest_);
    step_ = smaller(step_, smaller(room_i, room_j));
    // Within rounding of a bound counts as on it, or the variable would pass for free.
    constexpr double kReach = 1 + 1e-13;
    coefficients[i_] = step_ * kReach >= room_i ? set_.upper[i_] : coefficients[i_] + step_;
    coefficients[j_] = step_ * kReach >= room_j ? set_.lower[j_] : coefficients[j_] - step_;
    mark(i_);
    mark(j_);
  }

  WorkingSet<T> set_;
  size_t size_;
  size_t split_;
  size_t shift_;
  size_t width_;
  T* diagonal_;
  T* rise_penalty_;  // 0 where the variable can rise, else -∞
  T* fall_penalty_;
  T flattest_ = sizeof(T) == 4 ? T(1e-30) : T(1e-280);  // stands in for curvature ≤ 0
  size_t i_ = 0;
  size_t j_ = 0;
  double step_ = 0;
};

template <class T>
SmoProgress run_smo(const WorkingSet<T>& set, double tolerance, size_t max_steps) {
  return Smo<T>(set).run(tolerance, max_steps);
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
