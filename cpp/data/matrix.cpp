#include "data/matrix.hpp"

#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

namespace fastklr {

Matrix::Matrix(Data data, size_t rows, size_t columns)
    : data_(data), rows_(rows), columns_(columns), stored_(rows * columns) {
  constexpr size_t kLimit = std::numeric_limits<std::int32_t>::max();
  if (rows > kLimit || columns > kLimit) {
    throw std::invalid_argument("X has more than 2,147,483,647 rows or features.");
  }
  std::visit(
      [&](const auto& arrays) {
        if constexpr (requires { arrays.offsets; }) check_structure(arrays);
      },
      data_);
}

template <class Value, class Integer>
void Matrix::check_structure(const CsrData<Value, Integer>& data) {
  for (size_t row = 0; row < rows_; ++row) {
    const Integer begin = data.offsets[row];
    const Integer end = data.offsets[row + 1];
    if (begin < 0 || end < begin || static_cast<size_t>(end) > data.capacity) {
      throw std::invalid_argument(
          "X is a malformed CSR matrix: indptr is out of order or range at row " +
          std::to_string(row) + ".");
    }
    Integer previous = -1;
    bool ordered = true;
    for (Integer k = begin; k < end; ++k) {
      if (static_cast<size_t>(data.indices[k]) >= columns_) {
        throw std::invalid_argument("X is a malformed CSR matrix: a column index in row " +
                                    std::to_string(row) + " is out of range.");
      }
      ordered &= data.indices[k] > previous;
      previous = data.indices[k];
    }
    canonical_ &= ordered;
  }
  stored_ = rows_ == 0 ? 0 : static_cast<size_t>(data.offsets[rows_] - data.offsets[0]);
}

size_t Matrix::stored(size_t row) const {
  return std::visit(
      [&](const auto& data) {
        if constexpr (requires { data.offsets; }) {
          return static_cast<size_t>(data.offsets[row + 1] - data.offsets[row]);
        } else {
          return columns_;
        }
      },
      data_);
}

void Matrix::require_finite(size_t row) const {
  for_each_entry(row, [&](size_t column, double value) {
    if (std::isfinite(value)) return;
    throw std::invalid_argument(std::string("Input X contains ") +
                                (std::isnan(value) ? "NaN" : "infinity") + " at row " +
                                std::to_string(row) + ", column " + std::to_string(column) + ".");
  });
}

}  // namespace fastklr
