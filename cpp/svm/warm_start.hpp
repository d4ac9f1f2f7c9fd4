#pragma once

#include "svm/dual_solver.hpp"

namespace fastklr {

/// Clips `coefficients` to the problem's box and restores each group's total. It first takes
/// coefficients to 0, and then others to their bounds, in the order that `gradient` favours.
Vector make_feasible(Vector coefficients, const DualProblem& problem, Values gradient);

/// A feasible state near `guess`, which may be any coefficients, or empty for none.
DualState starting_state(RowCache& cache, const DualProblem& problem, Vector guess,
                         ThreadPool& pool);

}  // namespace fastklr
