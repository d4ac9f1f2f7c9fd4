#pragma once

#include "svm/pivoting.hpp"

namespace fastklr {

/// Nanoseconds that `solve_by_interior_point` takes on so many variables.
inline double interior_point_cost(size_t size) {
  return 0.05 * real(size) * square(real(size) + 300);
}

/// Solves a working set with a positive semi-definite kernel by Mehrotra's predictor-corrector
/// method (SIAM J. Optim. 1992), and then puts variables on the bounds that they approach.
///
/// It takes about twenty Cholesky factors, however ill-conditioned the set is and however many
/// variables change sides, where pivoting takes a step for each. A result that is no better than
/// the start is dropped.
PivotingProgress solve_by_interior_point(const simd::WorkingSet<double>& set, double tolerance,
                                         size_t max_steps, ThreadPool& pool);

}  // namespace fastklr
