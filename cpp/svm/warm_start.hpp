#pragma once

#include "svm/dual_problem.hpp"

namespace fastklr {

/// Clips `coefficients` to the problem's box, which contains 0, and restores Σβ = 0 by taking
/// the heavier side's coefficients to 0: first those whose `gradient` says they are least needed.
Vector make_feasible(Vector coefficients, const DualProblem& problem, Values gradient);

}  // namespace fastklr
