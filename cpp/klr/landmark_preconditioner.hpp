#pragma once

#include <vector>

#include "klr/landmarks.hpp"

namespace fastklr {

struct CoarseShape {
  size_t size;  ///< of all subsets together
  size_t rows;  ///< in the sample
  double cost;  ///< nanoseconds on one core
};

/// The largest useful preconditioner that takes about so long to make, or else the smallest.
CoarseShape plan_coarse_shape(const KernelOperator& kernel, size_t landmarks, size_t outputs,
                              double nanoseconds);

/// Approximates the inverse of the restricted problem's Hessian, H = K + K_mn·W·K_nm.
///
/// With many classes H is too large to factor, but each class curves only near its own boundary.
/// So each gets a subset S of the landmarks, from there, and H is inverted on these subsets with
/// all its links between classes. On what is orthogonal to them H is taken for a multiple of K:
/// the result is H_SS⁻¹ + (K⁻¹ - K_SS⁻¹) / that multiple. With one output S has every landmark.
class LandmarkPreconditioner {
 public:
  /// `size` is a `CoarseShape`'s. `weights` are the Hessian weights, over all outputs, of a sample
  /// of the kernel's `rows`, which is not empty and stands for all rows.
  LandmarkPreconditioner(const KlrContext& context, const LandmarkBasis& basis, size_t size,
                         Indices rows, Values weights);

  /// `solved` is K⁻¹ · residual.
  Vector apply(Values residual, Values solved) const;

 private:
  void choose_subsets(size_t total, Indices rows, Values weights);
  void add_rows(DenseMatrix<double>& features, size_t count, std::span<const Values> weights,
                DenseMatrix<double>& hessian) const;
  DenseMatrix<double> coarse_hessian(Indices rows, Values weights) const;

  const KlrContext& context_;
  const LandmarkBasis& basis_;
  std::vector<std::vector<Index>> subsets_;  // by output: positions among the landmarks
  std::vector<size_t> offsets_{0};           // of the outputs in H_SS; each ends with its intercept
  std::vector<Cholesky> gram_factors_;       // of each K_SS; none if S has every landmark
  Cholesky hessian_factor_;
};

}  // namespace fastklr
