#pragma once

#include <cstdint>
#include <vector>

#include "svm/dual_solver.hpp"
#include "svm/sigmoid.hpp"

namespace fastklr {

/// A soft-margin classification problem. The kernel's rows are grouped by class.
struct SvcProblem {
  std::vector<Index> class_sizes;
  Vector class_weights;
  Vector weights;                        ///< by row, without the class's
  double penalty;                        ///< C; infinity is the hard margin
  std::vector<std::uint64_t> fold_keys;  ///< one per row to fit Platt's model, else empty
  Vector start;                          ///< coefficients laid out as in SvcModel, or empty
};

/// Pairs run (0, 1), (0, 2), ..., (1, 2), ...; a positive score favours the earlier class.
struct SvcModel {
  /// (classes - 1) × rows. In pair (i, j), class i uses row j - 1 and class j uses row i.
  Vector coefficients;
  Vector slacks;  ///< max(0, 1 - y·f) of each row, laid out likewise
  std::vector<std::uint8_t> at_bound;
  Vector intercepts;
  Vector squared_norms;  ///< ‖w‖²
  Vector objectives;     ///< the dual's value, which is the primal objective at the optimum
  std::vector<size_t> steps;
  std::vector<Stop> stops;
  std::vector<Sigmoid> sigmoids;
};

SvcModel fit_one_vs_one(const KernelOperator& kernel, const SvcProblem& problem,
                        const SmoOptions& options, size_t cache_bytes, ThreadPool& pool);

}  // namespace fastklr
