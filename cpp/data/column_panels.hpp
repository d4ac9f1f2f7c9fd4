#pragma once

#include <vector>

#include "data/packed_rows.hpp"
#include "simd/routines.hpp"

namespace fastklr {

/// The rare features of a chunk of rows, turned round: for a feature, the rows that have it.
/// Features share hash buckets, so memory follows the non-zeros and not the largest index.
template <class T>
class InvertedIndex {
 public:
  InvertedIndex() = default;
  explicit InvertedIndex(std::span<const PackedRow<T>> rows);

  /// out[j] += Σ pairing(a, b) over the rare features that `row` shares with row j of the chunk.
  void add_matches(const PackedRow<T>& row, bool absolute, T* out) const;

 private:
  struct Posting {
    Index feature;
    Index column;
    T value;
  };

  size_t bucket(Index feature) const { return (feature * 0x9e3779b1U) >> shift_; }

  std::vector<Index> starts_;
  Buffer<Posting> postings_;
  unsigned shift_ = 0;
};

/// Rows transposed to serve as the columns of tiles, in chunks of one tile's width.
template <class T>
class ColumnPanels {
 public:
  ColumnPanels() = default;
  ColumnPanels(std::span<const PackedRow<T>> rows, const Layout& layout, ThreadPool& pool);

  /// Each row pays a lookup per rare feature and chunk, so those chunks are wider.
  static size_t chunk_width(const Layout& layout) { return layout.has_rare ? 512 : 256; }

  size_t size() const { return size_; }

  /// The chunk that starts at column `first`.
  simd::Panels<T> panels(size_t first) const;
  const InvertedIndex<T>& index(size_t first) const { return indices_[first / chunk_]; }

 private:
  void fill_panel(std::span<const PackedRow<T>> rows, bool sparse, T* panel) const;

  size_t size_ = 0;
  size_t depth_ = 0;
  size_t chunk_ = 1;
  Buffer<T> values_;
  std::vector<InvertedIndex<T>> indices_;
};

}  // namespace fastklr
