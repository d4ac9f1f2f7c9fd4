#pragma once

#include "svm/dual_solver.hpp"

namespace fastklr {

/// Solves `problem` from `guess`, which may be any coefficients, or empty for none.
///
/// The totals of a ν problem rule out a start at 0, and each variable that starts at the wrong
/// bound costs two kernel rows. So without a guess it is first solved roughly on a sample of the
/// points, each standing for those left out, and that solution's gradient says which variables to
/// fill. If the time limit leaves no room for more, the sample's solution is the result.
DualSolution solve_from(RowCache& cache, const DualProblem& problem, Vector guess,
                        const SmoOptions& options, ThreadPool& pool);

}  // namespace fastklr
