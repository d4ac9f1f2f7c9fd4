#pragma once

#include <optional>
#include <vector>

#include "data/layout.hpp"
#include "runtime/buffer.hpp"
#include "runtime/thread_pool.hpp"
#include "simd/byte_routines.hpp"

namespace fastklr {

/// The map from the caller's rows to packed ones: (x - centre) · scale.
struct Packing {
  Layout layout;
  double scale = 1;
  bool absolute_norms = false;  ///< norms are Σ|x| rather than Σx²

  /// With a grid, float32 rows are coded in bytes instead. Their norms are 0, or infinite for a row
  /// that is not on the grid.
  std::optional<simd::Grid> grid = {};

  Vector feature_scales = {};  ///< one for each feature in place of `scale`; or empty
};

template <class T>
struct PackedRow {
  const T* rare_values() const { return values + frequent; }
  const Index* slots() const { return indices + rare; }

  const T* values;       ///< the frequent values, then the rare ones
  const Index* indices;  ///< the rare features, then the frequent slots if the layout is sparse
  Index frequent;
  Index rare;
  T frequent_norm;
  T rare_norm;
  T frequent_sum = 0;  ///< with absolute norms only
};

/// Rows, converted once to the form that tiles read.
template <class T>
class PackedRows {
 public:
  PackedRows() = default;
  PackedRows(const Matrix& matrix, Indices rows, const Packing& packing, ThreadPool& pool);

  std::span<const PackedRow<T>> rows() const { return rows_; }

 private:
  struct Storage {
    std::vector<T> values;
    std::vector<Index> indices;
  };

  void pack_plain(const Matrix& matrix, Indices rows, const Packing& packing, size_t first);
  void pack_bytes(const Matrix& matrix, Indices rows, const simd::Grid& grid, size_t width,
                  size_t first);
  Storage pack_listed(const Matrix& matrix, Indices rows, const Packing& packing, size_t first);

  std::vector<PackedRow<T>> rows_;
  Buffer<T> plain_;
  std::vector<Storage> listed_;  // one per task, as sizes are not known ahead
};

}  // namespace fastklr
