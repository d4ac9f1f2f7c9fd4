#pragma once

#include "runtime/basics.hpp"

namespace fastklr {

/// min ½ βᵀKβ - targetᵀβ  subject to  lower ≤ β ≤ upper  and  Σβ as at the start.
///
/// This is LIBSVM's general dual with the signs folded in, β = yα. There may be several
/// variables per point, as in regression: variable v uses point v modulo the number of points.
struct DualProblem {
  size_t size() const { return target.size(); }

  Vector target;
  Vector lower;
  Vector upper;
};

/// A feasible point, with g = target - Kβ. At the optimum, some intercept b has g ≤ b wherever β
/// can rise and g ≥ b wherever it can fall; the KKT violation is by how much the two overlap.
struct DualState {
  Vector coefficients;
  Vector gradient;
  bool float64 = false;  ///< whether the gradient is kept with float64 tiles
};

inline double objective_at(const DualProblem& problem, const DualState& state) {
  return -(dot(state.coefficients, problem.target) + dot(state.coefficients, state.gradient)) / 2;
}

}  // namespace fastklr
