#pragma once

#include <functional>
#include <vector>

#include "data/matrix.hpp"
#include "kernel/kernel_operator.hpp"
#include "linalg/dense.hpp"

namespace fastklr {

/// Passes a row-major block of kernel values on as one tile.
template <class T>
void hand_over(Values block, size_t height, size_t first_row, size_t first_column,
               TileConsumer<T> consume) {
  const size_t width = block.size() / height;
  const size_t stride = simd::padded(width);
  auto tile = Buffer<T>::zeros(height * stride);
  for (size_t i = 0; i < height; ++i) {
    for (size_t j = 0; j < width; ++j) tile[i * stride + j] = static_cast<T>(block[i * width + j]);
  }
  consume({{tile.data(), stride, height, width}, first_row, first_column});
}

/// A kernel whose values come from the caller: a precomputed matrix or a function.
class ExternalKernel final : public KernelOperator {
 public:
  /// Returns K(rows, columns), row-major, for the caller's row numbers.
  using Function = std::function<Vector(Indices rows, Indices columns)>;

  /// The function runs on the threads of whichever pool a solver is given.
  ExternalKernel(Function function, Indices rows, double entry_cost, ThreadPool& pool);

  /// Reads a dense, symmetric matrix, which must outlive the result.
  static Function reading(const Matrix& matrix);

  /// The leading `size` rows and columns of a symmetric matrix, which must outlive the result.
  static ExternalKernel of_stored(const DenseMatrix<double>& values, size_t size, ThreadPool& pool);

  size_t size() const override { return rows_.size(); }
  double diagonal(size_t i) const override { return diagonal_[i]; }
  double largest_entry() const override { return largest_entry_; }
  bool is_surely_definite() const override { return false; }
  double entry_cost() const override { return entry_cost_; }
  bool allows_float32() const override { return largest_entry_ > 1e-12 && largest_entry_ < 1e12; }
  double rounding_scale(size_t i) const override;
  std::unique_ptr<KernelOperator> restricted(Indices rows, ThreadPool& pool) const override;

  void sweep(Indices rows, Indices columns, TileConsumer<float> consume,
             ThreadPool& pool) const override;
  void sweep(Indices rows, Indices columns, TileConsumer<double> consume,
             ThreadPool& pool) const override;

 private:
  Vector evaluate(Indices rows, Indices columns) const;

  template <class T>
  void sweep_as(Indices rows, Indices columns, TileConsumer<T> consume, ThreadPool& pool) const;

  Function function_;
  std::vector<Index> rows_;
  Vector diagonal_;
  double entry_cost_;
  double largest_entry_ = 0;
};

}  // namespace fastklr
