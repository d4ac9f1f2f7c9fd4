#pragma once

#include <cstdint>
#include <vector>

#include "kernel/kernel_operator.hpp"
#include "linalg/cholesky.hpp"

namespace fastklr {

/// K(points, points) ≈ LLᵀ + diag(residuals), by randomly pivoted Cholesky in blocks
/// (Chen, Epperly, Tropp and Webber, 2022).
///
/// Pivots are drawn in proportion to weight × residual, so the factor is spent where the
/// weighted matrix is worst explained. The draws are seeded.
template <class T>
class PivotedCholesky {
 public:
  /// Pivots of at most `smallest_pivot` are taken for rounding noise. Memory is taken for
  /// `expected_rank` columns, and grows if need be.
  PivotedCholesky(const KernelOperator& kernel, std::vector<Index> points, Vector weights,
                  size_t expected_rank, size_t max_rank, double smallest_pivot, std::uint64_t seed);

  /// Adds up to `count` columns, at most kFactorBlock. Returns an estimate of the largest
  /// eigenvalues of the weighted residual that they leave, or 0 when no pivot is left.
  double extend(size_t count, const Lapack& lapack, ThreadPool& pool);

  /// For the pivots that follow.
  void set_weights(Vector weights) { weights_ = std::move(weights); }

  size_t rank() const { return pivots_.size(); }
  Indices pivots() const { return pivots_; }  ///< positions in `points`
  Values residuals() const { return residuals_; }

  /// The first `rank` columns are L. There is room for one more, and its padding.
  DenseMatrix<T>& factor() { return factor_; }
  const DenseMatrix<T>& factor() const { return factor_; }

 private:
  std::vector<Index> draw_candidates(size_t count);
  DenseMatrix<T> rows_of_factor(Indices positions) const;
  BlockFactor choose_pivots(Indices candidates, const Lapack& lapack, ThreadPool& pool);
  double append_columns(Indices pivots, const DenseMatrix<double>& inverse, ThreadPool& pool);

  const KernelOperator* kernel_;
  std::vector<Index> points_;
  Vector weights_;
  size_t max_rank_;
  double smallest_pivot_;
  std::uint64_t seed_;
  Vector residuals_;
  std::vector<Index> pivots_;
  DenseMatrix<T> factor_;
};

/// Up to `count` different positions, drawn systematically: position i is chosen with
/// probability min(1, count · weights[i] / Σ weights).
std::vector<Index> draw_by_weight(Values weights, size_t count, std::uint64_t seed);

}  // namespace fastklr
