// The leave-one-out loss of kernel ridge regression on a few hundred rows, and its gradient.
//
// With A = K + diag(noise / weights), α = A⁻¹Y and d = diag(A⁻¹), leaving row i out misses its
// target by rᵢ = αᵢ / dᵢ (Rasmussen and Williams, 2006, section 5.4.2). For any loss L(r), with
// g = ∂L/∂r, v = A⁻¹(g / d) and E = diag(g·r / d), the derivative by the matrix is
//
//     ∂L/∂A = A⁻¹EA⁻¹ - ½(vαᵀ + αvᵀ).
//
// The marginal likelihood would be the usual objective, and costs half as much. But it trusts the
// Gaussian model, and on class labels it rewards kernels that merely interpolate.
#pragma once

#include <optional>

#include "linalg/dense.hpp"

namespace fastklr {

/// Rows by feature: entry (k, i) belongs to row i. The columns are padded with zeros.
///
/// The kernel is exp(-distance). A coordinate adds |a - b| or (a - b)² to the distance, and a code
/// that differs adds the costs of both rows, as one-hot features would.
struct Sample {
  Sample(size_t rows, size_t coordinate_count, size_t code_count, size_t outputs);

  size_t rows;
  DenseMatrix<float> coordinates;
  DenseMatrix<float> codes;
  DenseMatrix<float> costs;
  DenseMatrix<float> targets;  ///< a standardised value, or each row's share of each class
  Vector weights;
};

/// The gradient by each of a sample's values.
struct SampleGradient {
  DenseMatrix<float> coordinates;
  DenseMatrix<float> costs;
  double log_noise = 0;
};

/// Turns leave-one-out predictions f of the class shares into probabilities, softmax(slope·f +
/// offsets). With two classes there is one output, and the other class scores 0.
struct Calibration {
  double slope;
  Vector offsets;
};

/// The workspace for samples of one shape.
class SampleLoss {
 public:
  /// `class_shares` are those of all rows, by output; they are empty for a regression.
  SampleLoss(const Sample& shape, bool laplacian, Vector class_shares);

  /// The negative log-likelihood of the left-out predictions, or nothing if A is too close to
  /// singular. A regression's errors are taken for Gaussian with the sample's own variance, so
  /// that a sample with an outlier does not outweigh the others.
  ///
  /// With `adapt`, the calibration first takes a step towards the best one for this sample.
  std::optional<double> evaluate(const Sample& sample, double noise, bool adapt);

  const SampleGradient& gradient() const { return gradient_; }

 private:
  void fill_kernel(const Sample& sample);
  double class_loss(const Sample& sample, bool adapt);
  double value_loss(const Sample& sample);
  void pull_back(const Sample& sample, double noise);

  bool laplacian_;
  Vector class_shares_;
  Calibration calibration_;
  size_t size_;  // the rows, padded

  DenseMatrix<float> kernel_;
  DenseMatrix<float> scaled_;  // the coordinates and then the costs, for exponents of 2
  DenseMatrix<float> right_;   // A⁻¹, and below it α and v
  DenseMatrix<float> left_;    // EA⁻¹, and below it -v/2 and -α/2
  DenseMatrix<float> pulls_;   // ∂L/∂distance
  DenseMatrix<float> misses_;  // r
  DenseMatrix<float> slopes_;  // g
  SampleGradient gradient_;
};

}  // namespace fastklr
