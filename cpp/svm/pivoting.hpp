#pragma once

#include "kernel/row_cache.hpp"

namespace fastklr {

struct PivotingProgress {
  size_t steps;
  double nanoseconds;  ///< estimated from operation counts, so it is reproducible
};

/// The numerical rank of the problem's kernel matrix if a sample shows it to be low, else its size.
size_t estimate_rank(const RowCache& cache, ThreadPool& pool);

/// Solves a working set by an active-set method, after Scheinberg (JMLR 2006), for the
/// ill-conditioned problems on which SMO crawls.
///
/// It takes Newton steps on a basis of independent free variables. A variable that depends on
/// the basis gives a direction without curvature, which is followed until one hits its bound.
PivotingProgress solve_by_pivoting(const simd::WorkingSet<double>& set, double tolerance,
                                   size_t max_steps, Monitor& monitor);

}  // namespace fastklr
