#include "kernel/kernel_operator.hpp"

#include <algorithm>

namespace fastklr {

template <class T>
Vector multiply(const KernelOperator& kernel, Indices rows, Indices columns, Values vectors,
                size_t count, ThreadPool& pool) {
  Vector out(count * rows.size());
  const TileVectors<T> factors(vectors, count);
  const auto consume = [&](const Tile<T>& tile) {
    factors.add_products(tile.block, tile.first_column, &out[tile.first_row], rows.size());
  };
  kernel.sweep(rows, columns, consume, pool);
  return out;
}

template <class T>
void fill_block(const KernelOperator& kernel, Indices rows, Indices columns, T* out, size_t stride,
                ThreadPool& pool) {
  const auto consume = [&](const Tile<T>& tile) {
    const simd::Block<const T>& block = tile.block;
    for (size_t i = 0; i < block.rows; ++i) {
      T* target = out + (tile.first_row + i) * stride + tile.first_column;
      std::copy_n(block.values + i * block.stride, block.columns, target);
      std::fill(target + block.columns, target + simd::padded(block.columns), T{0});
    }
  };
  kernel.sweep(rows, columns, consume, pool);
}

Vector KernelOperator::product(Indices rows, Indices columns, Values weights, bool float64,
                               ThreadPool& pool) const {
  return float64 ? multiply<double>(*this, rows, columns, weights, 1, pool)
                 : multiply<float>(*this, rows, columns, weights, 1, pool);
}

template Vector multiply<float>(const KernelOperator&, Indices, Indices, Values, size_t,
                                ThreadPool&);
template Vector multiply<double>(const KernelOperator&, Indices, Indices, Values, size_t,
                                 ThreadPool&);
template void fill_block(const KernelOperator&, Indices, Indices, float*, size_t, ThreadPool&);
template void fill_block(const KernelOperator&, Indices, Indices, double*, size_t, ThreadPool&);

}  // namespace fastklr
