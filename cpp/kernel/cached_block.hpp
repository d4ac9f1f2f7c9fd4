#pragma once

#include <algorithm>

#include "kernel/kernel_operator.hpp"

namespace fastklr {

/// K(rows, columns) for repeated sweeps: kept if it has storage, and otherwise recomputed.
///
/// Either way it is visited in the same pieces, so storage changes the time and never a sum.
/// A piece is small enough to be still in L1 for a second product.
template <class T>
class CachedBlock {
 public:
  // Every kernel's tiles start on this grid.
  static constexpr size_t kStripWidth = 256;
  static constexpr size_t kPieceHeight = 24;

  /// The lists must outlive it.
  CachedBlock(Indices rows, Indices columns) : rows_(rows), columns_(columns) {}

  size_t rows() const { return rows_.size(); }
  size_t columns() const { return columns_.size(); }
  size_t storage_size() const { return rows() * simd::padded(columns()); }
  bool has_storage() const { return storage_ != nullptr; }
  bool is_stored() const { return stored_; }

  /// Takes its storage from the front of `free`, if there is enough; `free` is left empty if not.
  void claim_storage(std::span<T>& free) {
    const bool fits = storage_size() <= free.size();
    T* storage = fits ? free.data() : nullptr;
    stored_ = stored_ && storage == storage_;
    storage_ = storage;
    free = free.subspan(fits ? storage_size() : free.size());
  }

  /// Storage is a series of strips, each a row-major matrix; this one starts at column `first`.
  simd::Block<T> strip(size_t first) const {
    const size_t width = std::min(kStripWidth, columns() - first);
    return {storage_ + first * rows(), simd::padded(width), rows(), width};
  }

  /// Fills the storage by calling read(row, first column, count, out).
  template <class Read>
  void fill(const Read& read) {
    store(0, rows(), 0, columns(), read);
    stored_ = true;
  }

  /// Runs on the calling thread.
  void for_each_piece(const KernelOperator& kernel, Monitor& monitor, TileConsumer<T> consume) {
    if (stored_) {
      for (size_t first = 0; first < columns(); first += kStripWidth) {
        const simd::Block<T> kept = strip(first);
        cut({{kept.values, kept.stride, kept.rows, kept.columns}, 0, first}, consume);
      }
      return;
    }
    const auto consume_and_keep = [&](const Tile<T>& tile) {
      cut(tile, consume);
      if (!has_storage()) return;
      const auto copy = [&](size_t row, size_t first, size_t count, T* out) {
        const T* line = tile.block.values + (row - tile.first_row) * tile.block.stride;
        std::copy_n(line + (first - tile.first_column), count, out);
      };
      store(tile.first_row, tile.block.rows, tile.first_column, tile.block.columns, copy);
    };
    ThreadPool one_thread(1, monitor);
    kernel.sweep(rows_, columns_, consume_and_keep, one_thread);
    stored_ = has_storage();
  }

 private:
  static void cut(const Tile<T>& tile, TileConsumer<T> consume) {
    const simd::Block<const T>& block = tile.block;
    for (size_t j = 0; j < block.columns; j += kStripWidth) {
      for (size_t i = 0; i < block.rows; i += kPieceHeight) {
        consume({{block.values + i * block.stride + j, block.stride,
                  std::min(kPieceHeight, block.rows - i), std::min(kStripWidth, block.columns - j)},
                 tile.first_row + i,
                 tile.first_column + j});
      }
    }
  }

  template <class Read>
  void store(size_t first_row, size_t height, size_t first_column, size_t width, const Read& read) {
    for (size_t first = first_column; first < first_column + width; first += kStripWidth) {
      const simd::Block<T> kept = strip(first);
      for (size_t row = first_row; row < first_row + height; ++row) {
        T* line = kept.values + row * kept.stride;
        read(row, first, kept.columns, line);
        std::fill(line + kept.columns, line + kept.stride, T{0});
      }
    }
  }

  Indices rows_;
  Indices columns_;
  T* storage_ = nullptr;
  bool stored_ = false;
};

/// Sums Bᵀ·v for several vectors v, over the pieces of one block B.
template <class T>
class ColumnSums {
 public:
  ColumnSums(const TileVectors<T>& vectors, size_t columns)
      : vectors_(vectors),
        columns_(columns),
        sums_(Buffer<T>::zeros(vectors.count() * simd::padded(columns))),
        lines_(vectors.count()) {}

  /// The block's first row meets the vectors at `offset`.
  void add(const Tile<T>& piece, size_t offset) {
    const simd::Block<const T>& block = piece.block;
    for (size_t c = 0; c < lines_.size(); ++c) lines_[c] = vectors_.at(c, offset + piece.first_row);
    simd::routines<T>().multiply(
        {lines_.data(), lines_.size(), 1},
        {block.values, simd::kPanel, block.stride, block.rows, block.columns},
        &sums_[piece.first_column], simd::padded(columns_), true);
  }

  void add_to(double* out, size_t out_stride) const {
    for (size_t c = 0; c < lines_.size(); ++c) {
      const T* sums = &sums_[c * simd::padded(columns_)];
      for (size_t j = 0; j < columns_; ++j) out[c * out_stride + j] += sums[j];
    }
  }

 private:
  const TileVectors<T>& vectors_;
  size_t columns_;
  Buffer<T> sums_;
  std::vector<const T*> lines_;
};

}  // namespace fastklr
