#include "kernel/block_cache.hpp"

#include <algorithm>
#include <utility>

namespace fastklr {
namespace {

constexpr size_t kSmallestSide = 96;
constexpr size_t kLargestSide = 512;

}  // namespace

template <class T>
BlockCache<T>::BlockCache(const KernelOperator& kernel, std::vector<Index> points)
    : kernel_(&kernel), points_(std::move(points)) {
  // With 4m + 3 blocks a side, each round of `multiply` has an even number of them.
  const size_t size = points_.size();
  const size_t wanted = ceil_div(size, std::clamp<size_t>(size / 6, kSmallestSide, kLargestSide));
  const size_t count = wanted < 3 ? 1 : wanted | 3U;
  const size_t units = ceil_div(size, simd::kPadding);
  for (size_t b = 0; b <= count; ++b) {
    edges_.push_back(std::min(size, units * b / count * simd::kPadding));
    block_at_.resize(units * b / count, static_cast<Index>(b - 1));
  }
  const auto part = [&](size_t b) {
    return this->points().subspan(edges_[b], edges_[b + 1] - edges_[b]);
  };
  for (size_t row = 0; row < count; ++row) {
    for (size_t column = 0; column <= row; ++column) {
      full_size_ += blocks_.emplace_back(part(row), part(column)).storage_size();
    }
  }
}

template <class T>
void BlockCache<T>::claim_storage(std::span<T>& free) {
  for (CachedBlock<T>& block : blocks_) block.claim_storage(free);
}

// Round r takes the blocks with row + column ≡ r. No two of them touch the same part of the
// result, so they need no locks or copies, and the order of the sums is fixed.
template <class T>
Vector BlockCache<T>::multiply(Values vectors, size_t count, ThreadPool& pool) {
  Vector out(vectors.size());
  if (points_.empty()) return out;
  const TileVectors<T> factors(vectors, count);
  const double round_cost = real(full_size_) / real(sides()) * (0.2 + 0.02 * real(count));
  for (size_t round = 0; round < sides(); ++round) {
    std::vector<std::pair<size_t, size_t>> tasks;
    for (size_t row = sides(); row-- > 0;) {  // the stored, quick blocks last, to even out the end
      const size_t column = (round + sides() - row) % sides();
      if (column <= row) tasks.emplace_back(row, column);
    }
    pool.run(tasks.size(), round_cost, [&](size_t t) {
      multiply_block(tasks[t].first, tasks[t].second, factors, out, pool.monitor());
    });
  }
  return out;
}

template <class T>
void BlockCache<T>::multiply_block(size_t row, size_t column, const TileVectors<T>& vectors,
                                   Vector& out, Monitor& monitor) {
  CachedBlock<T>& block = blocks_[number(row, column)];
  const bool mirrored = row != column;
  ColumnSums<T> sums(vectors, mirrored ? block.columns() : 0);
  block.for_each_piece(*kernel_, monitor, [&](const Tile<T>& piece) {
    vectors.add_products(piece.block, edges_[column] + piece.first_column,
                         &out[edges_[row] + piece.first_row], points_.size());
    if (mirrored) sums.add(piece, edges_[row]);
  });
  sums.add_to(&out[edges_[column]], points_.size());
}

template <class T>
void BlockCache<T>::copy_from(const BlockCache& whole, Indices positions, ThreadPool& pool) {
  if (!whole.blocks_.back().is_stored()) return;
  pool.run(sides(), real(full_size_), [&](size_t task) {
    const size_t row = sides() - 1 - task;
    for (size_t column = 0; column <= row && blocks_[number(row, column)].has_storage(); ++column) {
      blocks_[number(row, column)].fill([&](size_t i, size_t first, size_t count, T* out) {
        whole.read_row(positions[edges_[row] + i], positions.subspan(edges_[column] + first, count),
                       out);
      });
    }
  });
}

/// out = K(position, columns), from the stored blocks; `columns` increase.
template <class T>
void BlockCache<T>::read_row(Index position, Indices columns, T* out) const {
  constexpr size_t kWidth = CachedBlock<T>::kStripWidth;
  const size_t row = block_at_[position / simd::kPadding];
  const size_t i = position - edges_[row];
  for (size_t k = 0; k < columns.size();) {
    const size_t column = block_at_[columns[k] / simd::kPadding];
    if (column > row) {  // above the diagonal: read the mirror image
      const simd::Block<T> kept = blocks_[number(column, row)].strip(i / kWidth * kWidth);
      for (; k < columns.size() && columns[k] < edges_[column + 1]; ++k) {
        out[k] = kept.values[(columns[k] - edges_[column]) * kept.stride + i % kWidth];
      }
      continue;
    }
    const size_t first = (columns[k] - edges_[column]) / kWidth * kWidth;
    const simd::Block<T> kept = blocks_[number(row, column)].strip(first);
    const T* line = kept.values + i * kept.stride;
    const size_t begin = edges_[column] + first;
    for (; k < columns.size() && columns[k] < begin + kept.columns; ++k)
      out[k] = line[columns[k] - begin];
  }
}

template class BlockCache<float>;
template class BlockCache<double>;

}  // namespace fastklr
