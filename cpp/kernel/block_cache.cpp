#include "kernel/block_cache.hpp"

#include <algorithm>
#include <utility>

namespace fastklr {

template <class T>
BlockCache<T>::BlockCache(const KernelOperator& kernel, std::vector<Index> points, Share share)
    : kernel_(&kernel),
      points_(std::move(points)),
      edges_(block_edges(points_.size())),
      places_(blocks_of(share, edges_)),
      rounds_(sides()) {
  for (size_t b = 0; b < sides(); ++b)
    block_at_.resize(ceil_div(edges_[b + 1], simd::kPadding), static_cast<Index>(b));
  const auto part = [&](size_t b) {
    return this->points().subspan(edges_[b], edges_[b + 1] - edges_[b]);
  };
  for (const auto& [row, column] : places_)
    full_size_ += blocks_.emplace_back(part(row), part(column)).storage_size();
  // The stored, quick blocks come last, to even out the end of a round.
  for (size_t b = places_.size(); b-- > 0;)
    rounds_[(places_[b].first + places_[b].second) % sides()].push_back(b);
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
  if (points_.empty() || blocks_.empty()) return out;
  const TileVectors<T> factors(vectors, count);
  const double block_cost = real(full_size_) / real(blocks_.size()) * (0.2 + 0.02 * real(count));
  for (const std::vector<size_t>& round : rounds_) {
    pool.run(round.size(), block_cost * real(round.size()),
             [&](size_t t) { multiply_block(round[t], factors, out, pool.monitor()); });
  }
  return out;
}

template <class T>
void BlockCache<T>::multiply_block(size_t b, const TileVectors<T>& vectors, Vector& out,
                                   Monitor& monitor) {
  CachedBlock<T>& block = blocks_[b];
  const size_t row = places_[b].first;
  const size_t column = places_[b].second;
  const bool mirrored = row != column;
  ColumnSums<T> sums(vectors, mirrored ? block.columns() : 0);
  block.for_each_piece(*kernel_, monitor, [&](const Tile<T>& piece) {
    // The column sums come first: they fetch a stored piece from memory faster.
    if (mirrored) sums.add(piece, edges_[row]);
    vectors.add_products(piece.block, edges_[column] + piece.first_column,
                         &out[edges_[row] + piece.first_row], points_.size());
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
