// Threaded matrix products on the tile routines.
#pragma once

#include "runtime/buffer.hpp"
#include "runtime/thread_pool.hpp"
#include "simd/dispatch.hpp"

namespace fastklr {

/// A row-major matrix whose rows are padded; it starts uninitialised.
template <class T>
class DenseMatrix {
 public:
  DenseMatrix() = default;
  DenseMatrix(size_t rows, size_t columns)
      : rows_(rows),
        columns_(columns),
        stride_(simd::padded(columns) | simd::kPadding),  // odd: no cache aliasing
        values_(rows * stride_) {}

  static DenseMatrix zeros(size_t rows, size_t columns) {
    DenseMatrix matrix(rows, columns);
    std::fill_n(matrix[0], rows * matrix.stride_, T{0});
    return matrix;
  }

  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  size_t stride() const { return stride_; }
  T* operator[](size_t row) { return values_.data() + row * stride_; }
  const T* operator[](size_t row) const { return values_.data() + row * stride_; }

  simd::Block<const T> view(size_t row, size_t column, size_t rows, size_t columns) const {
    return {(*this)[row] + column, stride_, rows, columns};
  }

 private:
  size_t rows_ = 0;
  size_t columns_ = 0;
  size_t stride_ = 0;
  Buffer<T> values_;
};

/// factor · Bᵀ, packed for the products of many rows with it.
template <class T>
class TransposedFactor {
 public:
  TransposedFactor(const simd::Block<const T>& b, T factor);

  /// Nanoseconds for each row of A.
  double row_cost() const;

  /// `multiply_transposed` on the calling thread.
  void multiply(const simd::Block<const T>& a, T* out, size_t out_stride, bool accumulate) const;

 private:
  size_t rows_;
  size_t depth_;
  Buffer<T> panels_;
};

/// out = [out +] factor · A · Bᵀ. Rows of `out` are written up to their padding.
template <class T>
void multiply_transposed(const simd::Block<const T>& a, const simd::Block<const T>& b, T factor,
                         T* out, size_t out_stride, bool accumulate, ThreadPool& pool);

/// Chosen rows of a padded matrix.
template <class T>
struct RowSelection {
  simd::Block<const T> matrix;
  Indices rows;
};

/// out += Aᵀ · diag(weights) · B. With `lower`, parts above the diagonal may be skipped.
template <class T>
void add_weighted_gram(const RowSelection<T>& a, const RowSelection<T>& b, Values weights,
                       bool lower, double* out, size_t out_stride, ThreadPool& pool);

}  // namespace fastklr
