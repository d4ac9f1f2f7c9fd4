#pragma once

#include <cstdint>

#include "svm/dual_solver.hpp"
#include "svm/sigmoid.hpp"

namespace fastklr {

/// The rows of a two-class problem, the positive class first.
struct PlattRows {
  size_t positives;
  Values weights;
  Values repeats;                       ///< the weights without the classes' factors
  std::span<const std::uint64_t> keys;  ///< equal where the features are; they order the folds
};

/// Fits Platt's sigmoid to out-of-fold scores from five stratified folds.
///
/// A fold starts from the full solution and shares its cache. Two parameters need few rows, so
/// on large data the later folds are skipped once the earlier ones have settled the fit.
Sigmoid calibrate(RowCache& cache, const DualProblem& problem, const DualSolution& full,
                  const PlattRows& rows, const SmoOptions& options, ThreadPool& pool);

}  // namespace fastklr
