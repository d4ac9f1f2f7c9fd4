#pragma once

#include <optional>
#include <vector>

#include "linalg/dense.hpp"
#include "linalg/lapack.hpp"

namespace fastklr {

/// The side of the blocks that are factored directly.
constexpr size_t kFactorBlock = 64;

/// A(order, order) = LLᵀ for a small block.
struct BlockFactor {
  std::vector<Index> order;
  DenseMatrix<double> inverse;  ///< L⁻¹
};

/// Factors with pivoting, leaving out the rows whose pivot would be at most `smallest_pivot`.
BlockFactor factor_independent_rows(const Lapack& lapack, DenseMatrix<double> block,
                                    double smallest_pivot);

[[noreturn]] void throw_badly_scaled();

/// A = LLᵀ, left-looking by blocks. It needs no LAPACK, whose import would slow the commands.
class Cholesky {
 public:
  /// A zero matrix in the shape that `factor` needs: padded to whole blocks with an identity.
  static DenseMatrix<double> blank(size_t size);

  Cholesky() = default;

  /// Factors a copy of the lower triangle. If rounding has made it indefinite, the diagonal is
  /// raised by the relative `inflation`, and then by more until it is not.
  Cholesky(const DenseMatrix<double>& matrix, double inflation, ThreadPool& pool);

  /// x ← A⁻¹x for `count` vectors, laid one after the other.
  void solve(std::span<double> vectors, size_t count, ThreadPool& pool) const;

 private:
  bool factor(ThreadPool& pool);
  void solve_group(std::span<double> vectors, size_t count) const;

  /// L below the diagonal blocks and Lᵀ above them, so that both sweeps read along rows.
  DenseMatrix<double> factor_;
  std::vector<DenseMatrix<double>> inverses_;  // of the diagonal blocks
  std::vector<DenseMatrix<double>> transposed_inverses_;
};

}  // namespace fastklr
