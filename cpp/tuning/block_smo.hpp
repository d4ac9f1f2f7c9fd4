#pragma once

#include "kernel/row_cache.hpp"
#include "svm/dual_problem.hpp"

namespace fastklr {

struct BlockSolution {
  Vector coefficients;
  bool crawled;  ///< SMO used up its steps: the problem needs the general solver's pivoting
};

/// Solves for `variables` alone, by SMO on their float32 block and on ever smaller parts of it
/// as variables settle. `memory` is reused from call to call.
BlockSolution solve_block(RowCache& cache, const DualProblem& problem, const DualState& state,
                          Indices variables, double tolerance, Buffer<float>& memory,
                          ThreadPool& pool);

}  // namespace fastklr
