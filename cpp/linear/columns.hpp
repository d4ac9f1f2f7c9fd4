#pragma once

#include "linear/design.hpp"

namespace fastklr {

/// Copies of a design's columns, made as they are needed. The last is the intercept's.
class Columns {
 public:
  explicit Columns(const Design& design) : design_(design) {}

  /// Sparse columns are all copied at the first call, as that costs little more than a few.
  void load(Indices features, ThreadPool& pool);

  /// Its indices are positions among the design's rows.
  const simd::SparseRow<double>& operator[](size_t feature) const { return columns_[feature]; }

 private:
  void load_sparse(ThreadPool& pool);

  const Design& design_;
  std::vector<simd::SparseRow<double>> columns_;
  std::vector<Index> all_rows_;
  Vector ones_;
  Buffer<Index> rows_;
  std::vector<Buffer<double>> values_;
};

}  // namespace fastklr
