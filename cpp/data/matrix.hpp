#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>

#include "runtime/basics.hpp"

namespace fastklr {

/// Strides count values, and may be negative or zero.
template <class Value>
struct DenseData {
  const Value* values;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t column_stride;
};

template <class Value, class Integer>
struct CsrData {
  const Value* values;
  const Integer* indices;
  const Integer* offsets;
  size_t capacity;  ///< length of `values` and `indices`
};

/// The caller's data, read in place.
class Matrix {
 public:
  using Data = std::variant<DenseData<float>, DenseData<double>, CsrData<float, std::int32_t>,
                            CsrData<float, std::int64_t>, CsrData<double, std::int32_t>,
                            CsrData<double, std::int64_t>>;

  /// Throws std::invalid_argument if a CSR structure points outside its arrays.
  Matrix(Data data, size_t rows, size_t columns);

  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  const Data& data() const { return data_; }
  bool is_dense() const { return data_.index() < 2; }

  /// Whether each row's indices strictly increase, as all the code that reads rows assumes.
  bool is_canonical() const { return canonical_; }

  /// Entries stored in all rows, and in one.
  size_t stored() const { return stored_; }
  size_t stored(size_t row) const;

  /// Calls visit(column, value) for the stored entries of a row, in order.
  template <class Visit>
  void for_each_entry(size_t row, const Visit& visit) const {
    std::visit([&](const auto& data) { visit_row(data, row, visit); }, data_);
  }

  /// Calls visit(j, value at columns[j]) for a row of a dense matrix.
  template <class Visit>
  void for_entries(size_t row, Indices columns, const Visit& visit) const {
    const auto pick = [&](const auto& data) {
      const auto* values = data.values + static_cast<std::ptrdiff_t>(row) * data.row_stride;
      for (size_t j = 0; j < columns.size(); ++j) {
        visit(j, double{values[static_cast<std::ptrdiff_t>(columns[j]) * data.column_stride]});
      }
    };
    if (data_.index() == 0) {
      pick(std::get<0>(data_));
    } else {
      pick(std::get<1>(data_));
    }
  }

  /// Throws std::invalid_argument, naming the place, if a row holds NaN or infinity.
  void require_finite(size_t row) const;

 private:
  template <class Value, class Visit>
  void visit_row(const DenseData<Value>& data, size_t row, const Visit& visit) const {
    const Value* values = data.values + static_cast<std::ptrdiff_t>(row) * data.row_stride;
    const size_t columns = columns_;
    if (data.column_stride == 1) {  // a loop of its own, so that it vectorises
      for (size_t j = 0; j < columns; ++j) visit(j, double{values[j]});
    } else {
      for (size_t j = 0; j < columns; ++j, values += data.column_stride) visit(j, double{*values});
    }
  }

  template <class Value, class Integer, class Visit>
  void visit_row(const CsrData<Value, Integer>& data, size_t row, const Visit& visit) const {
    for (Integer k = data.offsets[row], end = data.offsets[row + 1]; k < end; ++k) {
      visit(static_cast<size_t>(data.indices[k]), double{data.values[k]});
    }
  }

  template <class Value, class Integer>
  void check_structure(const CsrData<Value, Integer>& data);

  Data data_;
  size_t rows_;
  size_t columns_;
  size_t stored_;
  bool canonical_ = true;
};

}  // namespace fastklr
