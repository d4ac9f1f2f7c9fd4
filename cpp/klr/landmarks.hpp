#pragma once

#include "klr/klr.hpp"
#include "linalg/cholesky.hpp"

namespace fastklr {

/// Up to `count` rows that span the kernel where `pilot`, a rough model, has its weight: near the
/// class boundaries, or where the errors are large. There are fewer if the others would add nothing
/// that float64 can resolve.
///
/// No few rows span a Laplacian kernel. Its landmarks go where the earlier ones reproduce the pilot
/// worst, as in f-greedy interpolation (Schaback and Wendland, 2000).
std::vector<Index> choose_landmarks(const KlrContext& context, const KlrExpansion& pilot,
                                    const KernelLoss& loss, size_t count);

/// The landmarks, and their kernel matrix.
class LandmarkBasis {
 public:
  LandmarkBasis(const KlrContext& context, std::vector<Index> landmarks);

  Indices landmarks() const { return landmarks_; }
  size_t size() const { return landmarks_.size(); }
  const DenseMatrix<double>& gram() const { return gram_; }

  /// K(landmarks, landmarks), and its inverse, times vectors laid one after the other.
  Vector multiply(Values vectors) const;
  Vector solve(Values vectors) const;

  /// K(landmarks, rows) times such vectors, in float64.
  Vector project(Indices rows, Values vectors) const;

 private:
  const KlrContext& context_;
  std::vector<Index> landmarks_;
  DenseMatrix<double> gram_;
  Cholesky gram_factor_;
};

}  // namespace fastklr
