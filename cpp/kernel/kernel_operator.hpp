#pragma once

#include <memory>

#include "runtime/buffer.hpp"
#include "runtime/thread_pool.hpp"
#include "simd/dispatch.hpp"

namespace fastklr {

/// Kernel values, valid during the call that hands them over. `first_row` and `first_column`
/// are positions in the lists that were asked for; `first_column` is a multiple of the padding.
template <class T>
struct Tile {
  simd::Block<const T> block;
  size_t first_row;
  size_t first_column;
};

template <class T>
using TileConsumer = FunctionRef<void(const Tile<T>&)>;

/// A symmetric kernel matrix. Solvers see data through this alone.
class KernelOperator {
 public:
  virtual ~KernelOperator() = default;

  virtual size_t size() const = 0;
  virtual double diagonal(size_t i) const = 0;

  /// A bound on |K(i, j)|, or its order of magnitude if the kernel is indefinite.
  virtual double largest_entry() const = 0;

  /// Whether it is positive semi-definite by construction.
  virtual bool is_surely_definite() const = 0;

  /// Whether it has a kink where two rows meet. Its eigenvalues then fall slowly, and no few rows
  /// span it.
  virtual bool is_rough() const { return false; }

  /// Nanoseconds to produce one float32 entry on one core.
  virtual double entry_cost() const = 0;

  /// Whether float32 tiles are worth trying; solvers still measure their error.
  virtual bool allows_float32() const = 0;

  /// To what the rounding errors of row i are proportional.
  virtual double rounding_scale(size_t i) const = 0;

  /// The kernel of these rows alone, in this process. Its layout, and so its bits and costs, owe
  /// nothing to the other rows. It must not outlive this one.
  virtual std::unique_ptr<KernelOperator> restricted(Indices rows, ThreadPool& pool) const = 0;

  /// Nanoseconds on one core for a `product` of this shape, in float32.
  virtual double product_cost(size_t rows, size_t columns) const {
    return real(rows) * real(columns) * entry_cost();
  }

  /// K(rows, columns) · weights, by tiles unless the kernel knows a shorter way.
  virtual Vector product(Indices rows, Indices columns, Values weights, bool float64,
                         ThreadPool& pool) const;

  /// Hands K(rows, columns) to `consume`, tile by tile. Tiles that share rows arrive one at a
  /// time, from left to right; others may arrive at once. The cheap shape has few columns.
  virtual void sweep(Indices rows, Indices columns, TileConsumer<float> consume,
                     ThreadPool& pool) const = 0;
  virtual void sweep(Indices rows, Indices columns, TileConsumer<double> consume,
                     ThreadPool& pool) const = 0;
};

/// Coefficient vectors in the form that tiles multiply: rounded to T and padded with zeros.
template <class T>
class TileVectors {
 public:
  TileVectors() = default;

  /// `values` holds `count` vectors, one after the other.
  TileVectors(Values values, size_t count)
      : count_(count),
        stride_(simd::padded(values.size() / count) | simd::kPadding),  // odd: no cache aliasing
        values_(Buffer<T>::zeros(count * stride_)) {
    const size_t size = values.size() / count;
    for (size_t c = 0; c < count; ++c) {
      for (size_t j = 0; j < size; ++j)
        values_[c * stride_ + j] = static_cast<T>(values[c * size + j]);
    }
  }

  size_t count() const { return count_; }
  const T* at(size_t vector, size_t position) const {
    return &values_[vector * stride_ + position];
  }

  /// out[c · out_stride + i] += Σⱼ block(i, j) · vector c at (first + j).
  void add_products(const simd::Block<const T>& block, size_t first, double* out,
                    size_t out_stride) const {
    simd::routines<T>().add_row_dots(block, {at(0, first), stride_, count_, block.columns}, out,
                                     out_stride);
  }

 private:
  size_t count_ = 0;
  size_t stride_ = 0;
  Buffer<T> values_;
};

/// K(rows, columns) times each of `count` vectors, laid one after the other, as is the result.
template <class T>
Vector multiply(const KernelOperator& kernel, Indices rows, Indices columns, Values vectors,
                size_t count, ThreadPool& pool);

/// Writes K(rows, columns) to a row-major matrix whose rows are padded; the padding becomes 0.
template <class T>
void fill_block(const KernelOperator& kernel, Indices rows, Indices columns, T* out, size_t stride,
                ThreadPool& pool);

}  // namespace fastklr
