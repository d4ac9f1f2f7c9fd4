#include "linalg/dense.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace fastklr {
namespace {

using simd::kPanel;

constexpr size_t kRowsPerTask = 48;
constexpr size_t kGramHeight = 192;
constexpr size_t kGramSliceBytes = size_t{2} << 20U;  // of each operand

template <class T>
constexpr double kNanosecondsPerProduct = 0.003 * sizeof(T);

/// A slice of an operand's rows, in panels.
template <class T>
class GramOperand {
 public:
  GramOperand(const RowSelection<T>& source, size_t depth)
      : source_(source), depth_(depth), values_(round_up(columns(), kPanel) * depth) {}

  size_t columns() const { return source_.matrix.columns; }
  const T* column(size_t j) const { return &values_[j / kPanel * kPanel * depth_ + j % kPanel]; }

  void set_row(size_t k, size_t row, T factor) {
    const T* line = source_.matrix.values + source_.rows[row] * source_.matrix.stride;
    for (size_t j = 0; j < columns(); j += kPanel) {
      const size_t width = std::min(kPanel, columns() - j);
      T* target = &values_[j * depth_ + k * kPanel];
      for (size_t c = 0; c < width; ++c) target[c] = factor * line[j + c];
      std::fill(target + width, target + simd::padded(width), T{0});
    }
  }

 private:
  const RowSelection<T>& source_;
  size_t depth_;
  Buffer<T> values_;
};

/// Adds the part of AᵀB that starts at (top, left), one panel wide.
template <class T>
void add_gram_piece(const GramOperand<T>& a, size_t top, const GramOperand<T>& b, size_t left,
                    size_t depth, double* out, size_t out_stride) {
  const size_t height = std::min(kGramHeight, a.columns() - top);
  const size_t width = std::min(kPanel, b.columns() - left);
  const T* lines[kGramHeight];
  for (size_t i = 0; i < height; ++i) lines[i] = a.column(top + i);
  Buffer<T> piece(height * kPanel);
  simd::routines<T>().multiply({lines, height, kPanel}, {b.column(left), 0, kPanel, depth, width},
                               piece.data(), kPanel, false);
  for (size_t i = 0; i < height; ++i) {
    double* target = out + (top + i) * out_stride + left;
    for (size_t j = 0; j < width; ++j) target[j] += piece[i * kPanel + j];
  }
}

}  // namespace

template <class T>
TransposedFactor<T>::TransposedFactor(const simd::Block<const T>& b, T factor)
    : rows_(b.rows), depth_(b.columns), panels_(round_up(rows_, kPanel) * depth_) {
  const T* sources[kPanel];
  T* lines[kPanel];
  for (size_t row = 0; row < rows_; row += kPanel) {
    const size_t height = std::min(kPanel, rows_ - row);
    for (size_t first = 0; first < depth_; first += kPanel) {
      const size_t count = std::min(kPanel, depth_ - first);
      const std::span part(&panels_[row * depth_ + first * kPanel], count * kPanel);
      if (height < kPanel) std::ranges::fill(part, T{0});
      for (size_t j = 0; j < height; ++j) sources[j] = b.values + (row + j) * b.stride + first;
      for (size_t k = 0; k < count; ++k) lines[k] = &part[k * kPanel];
      simd::routines<T>().transpose(sources, height, count, lines, 0);
      for (T& value : part) value *= factor;
    }
  }
}

template <class T>
double TransposedFactor<T>::row_cost() const {
  return real(depth_ * rows_) * kNanosecondsPerProduct<T>;
}

template <class T>
void TransposedFactor<T>::multiply(const simd::Block<const T>& a, T* out, size_t out_stride,
                                   bool accumulate) const {
  const T* lines[kRowsPerTask];
  for (size_t first = 0; first < a.rows; first += kRowsPerTask) {
    const size_t count = std::min(kRowsPerTask, a.rows - first);
    for (size_t i = 0; i < count; ++i) lines[i] = a.values + (first + i) * a.stride;
    simd::routines<T>().multiply({lines, count, 1},
                                 {panels_.data(), depth_ * kPanel, kPanel, depth_, rows_},
                                 out + first * out_stride, out_stride, accumulate);
  }
}

template <class T>
void multiply_transposed(const simd::Block<const T>& a, const simd::Block<const T>& b, T factor,
                         T* out, size_t out_stride, bool accumulate, ThreadPool& pool) {
  const TransposedFactor<T> right(b, factor);
  pool.run_ranges(a.rows, kRowsPerTask, right.row_cost(), [&](size_t begin, size_t end) {
    right.multiply({a.values + begin * a.stride, a.stride, end - begin, a.columns},
                   out + begin * out_stride, out_stride, accumulate);
  });
}

template <class T>
void add_weighted_gram(const RowSelection<T>& a, const RowSelection<T>& b, Values weights,
                       bool lower, double* out, size_t out_stride, ThreadPool& pool) {
  if (weights.empty()) return;
  std::vector<std::pair<size_t, size_t>> pieces;
  for (size_t left = 0; left < b.matrix.columns; left += kPanel) {
    for (size_t top = lower ? left : 0; top < a.matrix.columns; top += kGramHeight)
      pieces.emplace_back(top, left);
  }
  const size_t deepest =
      std::clamp<size_t>(kGramSliceBytes / sizeof(T) / (a.matrix.columns + 1), 256, 512);
  const size_t depth = ceil_div(weights.size(), ceil_div(weights.size(), deepest));
  GramOperand<T> plain(a, depth);
  GramOperand<T> weighted(b, depth);
  const double row_cost = real(plain.columns() * weighted.columns()) * kNanosecondsPerProduct<T>;
  for (size_t first = 0; first < weights.size(); first += depth) {
    const size_t count = std::min(depth, weights.size() - first);
    pool.run_ranges(count, 32, real(plain.columns()) / 4, [&](size_t begin, size_t end) {
      for (size_t k = begin; k < end; ++k) {
        plain.set_row(k, first + k, 1);
        weighted.set_row(k, first + k, static_cast<T>(weights[first + k]));
      }
    });
    pool.run(pieces.size(), real(count) * row_cost, [&](size_t p) {
      add_gram_piece(plain, pieces[p].first, weighted, pieces[p].second, count, out, out_stride);
    });
  }
}

template class TransposedFactor<float>;
template class TransposedFactor<double>;
template void multiply_transposed(const simd::Block<const float>&, const simd::Block<const float>&,
                                  float, float*, size_t, bool, ThreadPool&);
template void multiply_transposed(const simd::Block<const double>&,
                                  const simd::Block<const double>&, double, double*, size_t, bool,
                                  ThreadPool&);
template void add_weighted_gram(const RowSelection<float>&, const RowSelection<float>&, Values,
                                bool, double*, size_t, ThreadPool&);
template void add_weighted_gram(const RowSelection<double>&, const RowSelection<double>&, Values,
                                bool, double*, size_t, ThreadPool&);

}  // namespace fastklr
