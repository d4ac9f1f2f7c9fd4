#pragma once

#include <memory>

#include "svm/dual_solver.hpp"
#include "tuning/fold_duals.hpp"

namespace fastklr {

/// All folds of one pair of classes, solved together for one C after the other.
///
/// A held-out row is a variable with an empty box. So the folds have the same kernel matrix, and
/// the row's score comes with the gradient. From one C to the next only rows near the margin move,
/// which shared rounds settle. The general solver starts the path, and finishes what they cannot.
class PairFolds {
 public:
  /// `weights` are by fold and by point of the cache, whose first `positives` have the label +1.
  PairFolds(RowCache& cache, std::vector<Vector> weights, size_t positives,
            const SmoOptions& options, ThreadPool& pool);

  /// `penalty` must be above the last.
  void solve(double penalty);

  Stop stop(size_t fold) const { return results_[fold].stop; }
  Values coefficients(size_t fold) const { return duals_.folds()[fold].state.coefficients; }
  double intercept(size_t fold) const { return results_[fold].standing->intercept; }

  /// Whether float32 sums of the fold's coefficients are good to the tolerance.
  bool float32_suffices(size_t fold) const { return results_[fold].noise < options_.tolerance; }

  /// f at these points of the cache, to the tolerance or with the right sign.
  Vector scores(size_t fold, Indices points, bool signs_only) const;

 private:
  struct Result {
    std::unique_ptr<Standing> standing;  ///< null while the fold is being solved
    double noise = 0;
    Stop stop = Stop::converged;
  };

  void set_box(size_t fold, double penalty);
  void start_from_first_fold(double penalty);
  void raise_penalty(size_t fold, double penalty);
  void finish(size_t fold);

  RowCache& cache_;
  SmoOptions options_;
  ThreadPool& pool_;
  std::vector<Vector> weights_;
  FoldDuals duals_;
  std::vector<Result> results_;
  double penalty_ = 0;
};

}  // namespace fastklr
