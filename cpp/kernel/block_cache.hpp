#pragma once

#include <vector>

#include "kernel/cached_block.hpp"
#include "kernel/storage_rule.hpp"
#include "kernel/triangle_blocks.hpp"

namespace fastklr {

/// K(points, points) for solvers that sweep the whole matrix again and again.
///
/// Only the blocks of the lower triangle exist, and each serves both of its products. The first
/// blocks are kept in the storage given and the rest are recomputed, as LRU would never hit on a
/// sweep.
template <class T>
class BlockCache {
 public:
  /// With a share it has only some blocks, and its products are their part of the sum.
  BlockCache(const KernelOperator& kernel, std::vector<Index> points, Share share = {});
  BlockCache(BlockCache&&) noexcept = default;

  Indices points() const { return points_; }

  /// The storage, in values, that would keep every block.
  size_t full_size() const { return full_size_; }

  /// Takes storage from the front of `free`. Blocks that get the same place again stay stored.
  void claim_storage(std::span<T>& free);

  /// Fills the storage by copying from `whole`, if that has all its blocks. `positions` are the
  /// places of our points among its points, in increasing order. Neither may be a share.
  void copy_from(const BlockCache& whole, Indices positions, ThreadPool& pool);

  /// K times each of `count` vectors, laid one after the other, as is the result.
  Vector multiply(Values vectors, size_t count, ThreadPool& pool);

 private:
  static size_t number(size_t row, size_t column) { return row * (row + 1) / 2 + column; }
  size_t sides() const { return edges_.size() - 1; }

  void multiply_block(size_t b, const TileVectors<T>& vectors, Vector& out, Monitor& monitor);
  void read_row(Index position, Indices columns, T* out) const;

  const KernelOperator* kernel_;
  std::vector<Index> points_;
  std::vector<size_t> edges_;
  std::vector<std::pair<size_t, size_t>> places_;  // by block
  std::vector<std::vector<size_t>> rounds_;
  std::vector<Index> block_at_;  // by position / padding
  std::vector<CachedBlock<T>> blocks_;
  size_t full_size_ = 0;
};

}  // namespace fastklr
