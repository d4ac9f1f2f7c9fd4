#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "svm/dual_solver.hpp"
#include "svm/sigmoid.hpp"

namespace fastklr {

/// Proposes coefficients β = yα for a pair of classes, or none. `points` are the kernel's rows of
/// the pair's variables. The guess need not be feasible. Pairs may ask at once, from pool threads.
using PairGuess = std::function<Vector(Indices points, const DualProblem& dual, ThreadPool& pool)>;

/// A soft-margin classification problem. The kernel's rows are grouped by class.
struct SvcProblem {
  std::vector<Index> class_sizes;
  Vector class_weights;
  Vector weights;                        ///< by row, without the class's
  double penalty;                        ///< C; infinity is the hard margin
  std::vector<std::uint64_t> fold_keys;  ///< one per row to fit Platt's model, else empty
  Vector start;                          ///< coefficients laid out as in SvcModel, or empty

  /// If positive, C must be 1 and each class of a pair gets Σα = ν/2 · the pair's weight, or the
  /// lighter class's if that is less. The solution is that of the C at which the margin is 1.
  double nu = 0;
  bool platt_weighs_classes = true;  ///< LIBSVM's sigmoid ignores the class weights
  PairGuess guess = {};              ///< asked if there is no `start`
};

/// Pairs run (0, 1), (0, 2), ..., (1, 2), ...; a positive score favours the earlier class.
struct SvcModel {
  /// (classes - 1) × rows. In pair (i, j), class i uses row j - 1 and class j uses row i.
  Vector coefficients;
  Vector slacks;  ///< max(0, 1 - y·f) of each row, laid out likewise
  std::vector<std::uint8_t> at_bound;
  Vector intercepts;
  Vector penalties;  ///< C; with ν, infinity shows that the margin is 0 and the pair has no model
  Vector squared_norms;  ///< ‖w‖²
  Vector objectives;     ///< the dual's value, which is the primal objective at the optimum
  std::vector<size_t> steps;
  std::vector<Stop> stops;
  std::vector<Vector> violations;
  std::vector<Sigmoid> sigmoids;
};

SvcModel fit_one_vs_one(const KernelOperator& kernel, const SvcProblem& problem,
                        const SmoOptions& options, size_t cache_bytes, ThreadPool& pool);

}  // namespace fastklr
