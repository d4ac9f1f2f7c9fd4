#include "kernel/kernel_operator.hpp"

#include <algorithm>

namespace fastklr {
namespace {

constexpr size_t kFewRows = 64;
constexpr size_t kColumnsAtOnce = 8192;

/// By symmetry the few rows serve as the tiles' columns. The long list is then streamed and shared
/// among the threads, where it would otherwise be packed into panels for a single task.
template <class T>
Vector multiply_few_rows(const KernelOperator& kernel, Indices rows, Indices columns,
                         Values vectors, size_t count, ThreadPool& pool) {
  Vector out(count * rows.size());
  const size_t stride = simd::padded(rows.size());
  std::vector<const T*> lines(std::min(kColumnsAtOnce, columns.size()));
  Buffer<T> block(lines.size() * stride);
  for (size_t j = 0; j < lines.size(); ++j) lines[j] = &block[j * stride];
  for (size_t first = 0; first < columns.size(); first += lines.size()) {
    const size_t size = std::min(lines.size(), columns.size() - first);
    fill_block(kernel, columns.subspan(first, size), rows, block.data(), stride, pool);
    for (size_t c = 0; c < count; ++c) {
      const Values part = vectors.subspan(c * columns.size() + first, size);
      const std::vector<T> weights(part.begin(), part.end());
      simd::routines<T>().add_weighted_rows(lines.data(), weights.data(), size, 0, rows.size(),
                                            &out[c * rows.size()]);
    }
  }
  return out;
}

}  // namespace

template <class T>
Vector multiply(const KernelOperator& kernel, Indices rows, Indices columns, Values vectors,
                size_t count, ThreadPool& pool) {
  if (!rows.empty() && rows.size() <= kFewRows && columns.size() > 8 * kFewRows)
    return multiply_few_rows<T>(kernel, rows, columns, vectors, count, pool);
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
