#include "linalg/dense.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace fastklr {
namespace {

using simd::kPanel;

constexpr size_t kRowsPerTask = 48;
constexpr size_t kGramSide = 192;
constexpr size_t kGramDepth = 192;

template <class T>
constexpr double kNanosecondsPerProduct = 0.003 * sizeof(T);

/// One square of the weighted Gram matrix; both operands are repacked to stay in L2.
template <class T>
void add_gram_square(const RowSelection<T>& a, size_t first_a, const RowSelection<T>& b,
                     size_t first_b, Values weights, double* out, size_t out_stride) {
  constexpr size_t kChunksPerSum = 8;
  const size_t height = std::min(kGramSide, a.matrix.columns - first_a);
  const size_t width = std::min(kGramSide, b.matrix.columns - first_b);
  const size_t depth = std::min(kGramDepth, weights.size());
  DenseMatrix<T> left(depth, height);
  auto right = Buffer<T>::zeros(round_up(width, kPanel) * depth);
  DenseMatrix<T> partial(height, width);
  const T* lines[kGramSide];
  for (size_t i = 0; i < height; ++i) lines[i] = left[0] + i;

  for (size_t chunk = 0, first = 0; first < weights.size(); ++chunk, first += depth) {
    const size_t count = std::min(depth, weights.size() - first);
    for (size_t k = 0; k < count; ++k) {
      std::copy_n(a.matrix.values + a.rows[first + k] * a.matrix.stride + first_a, height, left[k]);
      const T* source = b.matrix.values + b.rows[first + k] * b.matrix.stride + first_b;
      const auto weight = static_cast<T>(weights[first + k]);
      for (size_t j = 0; j < width; j += kPanel) {
        std::transform(source + j, source + std::min(j + kPanel, width),
                       &right[j * depth + k * kPanel],
                       [weight](T value) { return weight * value; });
      }
    }
    simd::routines<T>().pair_dense(simd::Pairing::product, {lines, height, left.stride()},
                                   {right.data(), depth * kPanel, kPanel, count, width}, partial[0],
                                   partial.stride(), chunk % kChunksPerSum != 0);
    if ((chunk + 1) % kChunksPerSum != 0 && first + count < weights.size()) continue;
    for (size_t i = 0; i < height; ++i) {
      for (size_t j = 0; j < width; ++j)
        out[(first_a + i) * out_stride + first_b + j] += partial[i][j];
    }
  }
}

}  // namespace

template <class T>
void multiply_transposed(const simd::Block<const T>& a, const simd::Block<const T>& b, T factor,
                         T* out, size_t out_stride, bool accumulate, ThreadPool& pool) {
  const size_t depth = a.columns;
  auto panels = Buffer<T>::zeros(round_up(b.rows, kPanel) * depth);
  for (size_t k = 0; k < depth; ++k) {
    for (size_t j = 0; j < b.rows; ++j) {
      panels[(j / kPanel * depth + k) * kPanel + j % kPanel] = factor * b.values[j * b.stride + k];
    }
  }
  const double row_cost = real(depth * b.rows) * kNanosecondsPerProduct<T>;
  pool.run_ranges(a.rows, kRowsPerTask, row_cost, [&](size_t begin, size_t end) {
    const T* lines[kRowsPerTask];
    for (size_t i = begin; i < end; ++i) lines[i - begin] = a.values + i * a.stride;
    simd::routines<T>().pair_dense(simd::Pairing::product, {lines, end - begin, 1},
                                   {panels.data(), depth * kPanel, kPanel, depth, b.rows},
                                   out + begin * out_stride, out_stride, accumulate);
  });
}

template <class T>
void add_weighted_gram(const RowSelection<T>& a, const RowSelection<T>& b, Values weights,
                       bool lower, double* out, size_t out_stride, ThreadPool& pool) {
  std::vector<std::pair<size_t, size_t>> squares;
  for (size_t i = 0; i < a.matrix.columns; i += kGramSide) {
    for (size_t j = 0; j < (lower ? i + 1 : b.matrix.columns); j += kGramSide)
      squares.emplace_back(i, j);
  }
  const double cost =
      real(weights.size() * a.matrix.columns * b.matrix.columns) * kNanosecondsPerProduct<T>;
  pool.run(squares.size(), cost, [&](size_t s) {
    add_gram_square(a, squares[s].first, b, squares[s].second, weights, out, out_stride);
  });
}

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
