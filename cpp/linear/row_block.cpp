#include "linear/row_block.hpp"

#include <algorithm>

namespace fastklr {
namespace {

constexpr size_t kValuesInL1 = 3072;
constexpr size_t kValuesInL2 = 65536;

size_t block_height(const Matrix& matrix, size_t outputs) {
  // Rows that lie across columns are fetched in runs, and many outputs make a matrix product.
  const bool tall = outputs > 1 || std::visit(
                                       [](const auto& data) {
                                         if constexpr (requires { data.column_stride; }) {
                                           return data.column_stride != 1;
                                         }
                                         return false;
                                       },
                                       matrix.data());
  if (!matrix.is_dense()) return RowBlock::kMostRows / 2;
  const size_t fitting = (tall ? kValuesInL2 : kValuesInL1) / (matrix.columns() + 1);
  return std::clamp<size_t>(fitting / 8 * 8, tall ? 8 : 4, RowBlock::kMostRows);
}

}  // namespace

Vector WeightShape::pack(Values plain) const {
  Vector weights(size());
  for (size_t j = 0; j <= features; ++j) {
    for (size_t o = 0; o < outputs; ++o) weights[j * stride() + o] = plain[j * outputs + o];
  }
  return weights;
}

Vector WeightShape::unpack(Values weights) const {
  Vector plain((features + 1) * outputs);
  for (size_t j = 0; j <= features; ++j) {
    for (size_t o = 0; o < outputs; ++o) plain[j * outputs + o] = weights[j * stride() + o];
  }
  return plain;
}

RowBlock::RowBlock(const Matrix& matrix, Values centre, size_t outputs, size_t most_rows)
    : matrix_(matrix),
      centre_(centre),
      shape_{matrix.columns(), outputs},
      capacity_(std::clamp<size_t>(most_rows, 1, block_height(matrix, outputs))) {
  if (!matrix.is_dense()) {
    sparse_.resize(capacity_);
    return;
  }
  dense_ = DenseMatrix<double>::zeros(capacity_, shape_.features);
  for (size_t i = 0; i < capacity_; ++i) lines_.push_back(dense_[i]);
  for (size_t j = 0; j < shape_.features && outputs > 1; ++j) columns_.push_back(dense_[0] + j);
}

void RowBlock::load(Indices rows) {
  size_ = rows.size();
  std::visit([&](const auto& data) { load_from(data, rows); }, matrix_.data());
}

template <class Value>
void RowBlock::load_from(const DenseData<Value>& data, Indices rows) {
  if (data.column_stride != 1) {
    load_columns(data, rows);
    return;
  }
  const Value* sources[kMostRows];
  for (size_t i = 0; i < size_; ++i) sources[i] = data.values + rows[i] * data.row_stride;
  simd::routines<Value>().centre_rows(sources, centre_.data(),
                                      {dense_[0], dense_.stride(), size_, shape_.features});
}

template <class Value>
void RowBlock::load_columns(const DenseData<Value>& data, Indices rows) {
  const size_t features = shape_.features;
  const auto column = [&](size_t j) {
    return data.values + static_cast<std::ptrdiff_t>(j) * data.column_stride;
  };
  const auto breaks = [](Index row, Index next) { return next != row + 1; };
  if (data.row_stride != 1 || std::ranges::adjacent_find(rows, breaks) != rows.end()) {
    for (size_t j = 0; j < features; ++j) {
      for (size_t i = 0; i < size_; ++i)
        dense_[i][j] = column(j)[rows[i] * data.row_stride] - centre_[j];
    }
    return;
  }
  constexpr size_t kStrip = 32;
  transposed_.require(kMostRows * kStrip * sizeof(Value));
  Value* lines[kMostRows];
  for (size_t i = 0; i < size_; ++i)
    lines[i] = reinterpret_cast<Value*>(transposed_.data()) + i * kStrip;
  for (size_t first = 0; first < features; first += kStrip) {
    const size_t width = std::min(kStrip, features - first);
    const Value* sources[kStrip];
    for (size_t j = 0; j < width; ++j) sources[j] = column(first + j) + rows[0];
    for (size_t j = first + kStrip; j < std::min(first + 2 * kStrip, features); ++j) {
      for (size_t i = 0; i < size_; i += 64 / sizeof(Value)) prefetch(column(j) + rows[i]);
    }
    simd::routines<Value>().transpose(sources, width, size_, lines, 0);
    simd::routines<Value>().centre_rows(lines, &centre_[first],
                                        {dense_[0] + first, dense_.stride(), size_, width});
  }
}

template <class Value, class Integer>
void RowBlock::load_from(const CsrData<Value, Integer>& data, Indices rows) {
  size_t total = 0;
  for (size_t i = 0; i < size_; ++i) {
    sparse_[i].size = static_cast<size_t>(data.offsets[rows[i] + 1] - data.offsets[rows[i]]);
    total += sparse_[i].size;
  }
  const bool convert = !std::is_same_v<Value, double> || !centre_.empty();
  if (convert && total > converted_values_.size()) converted_values_.require(2 * total);
  if (sizeof(Integer) > sizeof(Index) && total > converted_indices_.size())
    converted_indices_.require(2 * total);

  for (size_t i = 0, place = 0; i < size_; place += sparse_[i++].size) {
    simd::SparseRow<double>& row = sparse_[i];
    const Value* values = data.values + data.offsets[rows[i]];
    const Integer* indices = data.indices + data.offsets[rows[i]];
    if constexpr (sizeof(Integer) == sizeof(Index)) {
      row.indices = reinterpret_cast<const Index*>(indices);
    } else {
      row.indices = converted_indices_.data() + place;
      std::transform(indices, indices + row.size, converted_indices_.data() + place,
                     [](Integer index) { return static_cast<Index>(index); });
    }
    if constexpr (std::is_same_v<Value, double>) row.values = values;
    if (!convert) continue;
    double* converted = converted_values_.data() + place;
    std::copy_n(values, row.size, converted);
    for (size_t k = 0; k < row.size && !centre_.empty(); ++k)
      converted[k] -= centre_[row.indices[k]];
    row.values = converted;
  }
}

void RowBlock::prefetch_row(size_t i) const {
  if (i >= size_ || matrix_.is_dense()) return;
  const size_t size = std::min<size_t>(sparse_[i].size, 256);
  for (size_t k = 0; k < size; k += 8) prefetch(sparse_[i].values + k);
  for (size_t k = 0; k < size; k += 16) prefetch(sparse_[i].indices + k);
}

void RowBlock::multiply(size_t first, size_t count, const double* weights, double* scores) const {
  const size_t stride = shape_.stride();
  const simd::Panels<double> panels{weights, simd::kPanel, stride, shape_.features, stride};
  if (!matrix_.is_dense()) {
    if (stride == 1) {
      routines_.sparse_dots(&sparse_[first], count, weights, scores);
    } else {
      routines_.pair_sparse(simd::Pairing::product, &sparse_[first], count, panels, scores, stride,
                            {});
    }
  } else if (stride == 1) {
    std::fill_n(scores, count, 0);
    routines_.add_row_dots(dense_.view(first, 0, count, shape_.features),
                           {weights, 0, 1, shape_.features}, scores, 0);
  } else {
    routines_.multiply({&lines_[first], count, 1}, panels, scores, stride, false);
  }
  const double* intercepts = weights + shape_.intercepts();
  for (size_t o = 0; o < shape_.outputs; ++o) {
    const double intercept = intercepts[o];
    for (size_t i = 0; i < count; ++i) scores[i * stride + o] += intercept;
  }
}

void RowBlock::add_rows(size_t first, size_t count, const double* factors, double* sums) const {
  const size_t stride = shape_.stride();
  if (!matrix_.is_dense()) {
    routines_.add_sparse_rows(&sparse_[first], count, factors, stride, sums);
  } else if (stride == 1) {
    routines_.add_weighted_rows(&lines_[first], factors, count, 0, shape_.features, sums);
  } else if (first == 0 && count > 1) {
    routines_.multiply({columns_.data(), columns_.size(), dense_.stride()},
                       {factors, simd::kPanel, stride, count, stride}, sums, stride, true);
  } else {
    for (size_t i = 0; i < count; ++i) {
      for (size_t o = 0; o < shape_.outputs; ++o) {
        const double factor = factors[i * stride + o];
        if (factor == 0) continue;
        for_each_entry(first + i, [&](size_t j, double x) { sums[j * stride + o] += factor * x; });
      }
    }
  }
}

}  // namespace fastklr
