#pragma once

#include <array>
#include <limits>

#include "runtime/basics.hpp"

namespace fastklr {

/// A value for each group of variables.
template <class T>
using ByGroup = std::array<T, 2>;

/// min ½ βᵀKβ - targetᵀβ  subject to  lower ≤ β ≤ upper  and  Σβ = total in each group.
///
/// This is LIBSVM's general dual with the signs folded in, β = yα. The ν problems have two groups,
/// the others one. There may be two variables per point, as in regression: variable v uses point v
/// modulo the number of points.
struct DualProblem {
  size_t size() const { return target.size(); }
  size_t groups() const { return split < size() ? 2 : 1; }
  size_t group_of(size_t variable) const { return variable < split ? 0 : 1; }

  Vector target;
  Vector lower;  ///< at most 0
  Vector upper;  ///< at least 0
  ByGroup<double> totals = {};
  size_t split = std::numeric_limits<size_t>::max();  ///< the second group's first variable
};

/// A feasible point, with g = target - Kβ. At the optimum, each group has a level with g ≤ level
/// wherever β can rise and g ≥ level wherever it can fall; the KKT violation is by how much the
/// two overlap. The intercept is the mean of the levels.
struct DualState {
  Vector coefficients;
  Vector gradient;
  bool float64 = false;  ///< whether the gradient is kept with float64 tiles
};

inline double objective_at(const DualProblem& problem, const DualState& state) {
  return -(dot(state.coefficients, problem.target) + dot(state.coefficients, state.gradient)) / 2;
}

}  // namespace fastklr
