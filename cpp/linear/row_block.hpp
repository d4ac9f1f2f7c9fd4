#pragma once

#include <vector>

#include "data/matrix.hpp"
#include "linalg/dense.hpp"

namespace fastklr {

/// Where a linear model's weights stand in a vector: a line of outputs for each feature, then one
/// for the intercepts. All padding is 0.
struct WeightShape {
  size_t stride() const { return outputs == 1 ? 1 : round_up(outputs, simd::kOutputPadding); }
  size_t size() const { return simd::padded((features + 1) * stride()); }
  size_t intercepts() const { return features * stride(); }  ///< where they start

  /// From and to (features + 1) × outputs values, without padding.
  Vector pack(Values plain) const;
  Vector unpack(Values weights) const;

  size_t features;
  size_t outputs;
};

/// A few of the caller's rows, less a centre, in float64.
///
/// Dense rows are copied, into L1 as a rule. That costs little beside fetching them from memory,
/// and lets one set of loops serve every precision and order. Sparse rows are read in place
/// unless they need converting.
class RowBlock {
 public:
  static constexpr size_t kMostRows = 64;

  /// `centre` has a value per feature. For a sparse matrix it may be empty, and must be 0
  /// wherever a row has no entry. Both must outlive the block.
  RowBlock(const Matrix& matrix, Values centre, size_t outputs, size_t most_rows);

  size_t capacity() const { return capacity_; }
  size_t size() const { return size_; }
  void load(Indices rows);

  /// The scores of `count` rows from `first`, a line of the shape's stride for each.
  void multiply(size_t first, size_t count, const double* weights, double* scores) const;

  /// sums += Σᵢ rowᵢ ⊗ factorsᵢ; the intercepts' line is left alone.
  void add_rows(size_t first, size_t count, const double* factors, double* sums) const;

  void prefetch_row(size_t i) const;

  /// Calls visit(feature, value) for the stored entries of a row.
  template <class Visit>
  void for_each_entry(size_t i, const Visit& visit) const {
    if (matrix_.is_dense()) {
      const double* row = dense_[i];
      for (size_t j = 0, end = shape_.features; j < end; ++j) visit(j, row[j]);
    } else {
      const auto [values, indices, size] = sparse_[i];
      for (size_t k = 0; k < size; ++k) visit(size_t{indices[k]}, values[k]);
    }
  }

  /// The values that `for_each_entry` visits.
  Values values(size_t i) const {
    return matrix_.is_dense() ? Values(dense_[i], shape_.features)
                              : Values(sparse_[i].values, sparse_[i].size);
  }

 private:
  template <class Value>
  void load_from(const DenseData<Value>& data, Indices rows);

  template <class Value>
  void load_columns(const DenseData<Value>& data, Indices rows);

  template <class Value, class Integer>
  void load_from(const CsrData<Value, Integer>& data, Indices rows);

  const Matrix& matrix_;
  Values centre_;
  WeightShape shape_;
  size_t capacity_;
  size_t size_ = 0;
  const simd::Routines<double>& routines_ = simd::routines<double>();

  DenseMatrix<double> dense_;
  std::vector<const double*> lines_;    // of the rows
  std::vector<const double*> columns_;  // of the first row, for several outputs
  Buffer<std::byte> transposed_;

  std::vector<simd::SparseRow<double>> sparse_;
  Buffer<double> converted_values_;
  Buffer<Index> converted_indices_;
};

}  // namespace fastklr
