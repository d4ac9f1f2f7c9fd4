#pragma once

#include "kernel/row_cache.hpp"
#include "tuning/standing.hpp"

namespace fastklr {

/// One fold's dual problem, and its next round.
struct FoldDual {
  DualProblem problem;
  DualState state;
  std::vector<Index> margin;  ///< the round's variables; empty if the fold sits it out
  double goal = 0;            ///< the violation that the round is to reach
  double drift = 0;           ///< bounds the rounding error of the running gradient
  bool takes_rounds = true;
};

/// Dual problems that differ only in their boxes, and so can share their passes over the kernel.
///
/// In a round each fold solves for its variables near the margin, and one pass then updates the
/// gradients of all folds.
class FoldDuals {
 public:
  static constexpr size_t kLargestMargin = 3072;

  FoldDuals(RowCache& cache, std::vector<FoldDual> folds, double tolerance, ThreadPool& pool);

  std::span<FoldDual> folds() { return folds_; }
  std::span<const FoldDual> folds() const { return folds_; }

  /// Runs the rounds that are planned, and more until the folds meet the tolerance. It may give
  /// up on some, but leaves every state consistent.
  void solve();

  /// Chooses a fold's next round from its state.
  void plan_round(FoldDual& fold) const;

  /// Takes K · changes[f] from each fold's gradient; a change is empty or covers all points.
  void subtract_products(const std::vector<Vector>& changes);

  /// Bounds the rounding error of a float32 product with these coefficients.
  double noise_of(Values coefficients) const;

 private:
  size_t size() const { return cache_.points().size(); }
  bool has_rounds_planned() const;
  std::vector<Vector> solve_margins();
  void update_gradients(const std::vector<Vector>& changes);

  template <class T>
  void subtract_in_one_pass(const std::vector<Vector>& changes);

  RowCache& cache_;
  std::vector<FoldDual> folds_;
  double tolerance_;
  ThreadPool& pool_;
  bool reads_rows_;  // whether kept rows beat one shared pass
  Vector rounding_variances_;
  std::vector<Buffer<float>> blocks_;
};

}  // namespace fastklr
