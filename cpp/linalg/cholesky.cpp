#include "linalg/cholesky.hpp"

#include <algorithm>
#include <stdexcept>

#include "linalg/growing_cholesky.hpp"

namespace fastklr {
namespace {

// LAPACK is column-major: its upper triangle is our lower one.
constexpr char kTriangle = 'U';

/// The inverse of the leading lower triangle, with zeros elsewhere.
DenseMatrix<double> invert_triangle(const Lapack& lapack, const DenseMatrix<double>& factor,
                                    size_t size) {
  auto inverse = DenseMatrix<double>::zeros(size, size);
  for (size_t i = 0; i < size; ++i) std::copy_n(factor[i], i + 1, inverse[i]);
  char triangle = kTriangle;
  char diagonal = 'N';
  auto order = static_cast<int>(size);
  auto stride = static_cast<int>(inverse.stride());
  int info = 0;
  lapack.dtrti2(&triangle, &diagonal, &order, inverse[0], &stride, &info);
  return inverse;
}

/// L⁻ᵀ for the leading block of `matrix`; nothing if that is not positive definite.
std::optional<DenseMatrix<double>> inverse_upper_factor(const DenseMatrix<double>& matrix) {
  GrowingCholesky factor;
  for (size_t i = 0; i < kFactorBlock; ++i) {
    if (!factor.append(Vector(matrix[i], matrix[i] + i + 1), 0)) return std::nullopt;
  }
  auto inverse = DenseMatrix<double>::zeros(kFactorBlock, kFactorBlock);
  for (size_t j = 0; j < kFactorBlock; ++j) {
    inverse[j][j] = 1;
    factor.solve_lower({inverse[j], kFactorBlock}, j);
  }
  return inverse;
}

}  // namespace

BlockFactor factor_independent_rows(const Lapack& lapack, DenseMatrix<double> block,
                                    double smallest_pivot) {
  double largest = 0;
  for (size_t i = 0; i < block.rows(); ++i) largest = std::max(largest, block[i][i]);
  if (largest <= smallest_pivot) return {};  // LAPACK takes the first pivot whatever its size
  char triangle = kTriangle;
  auto size = static_cast<int>(block.rows());
  auto stride = static_cast<int>(block.stride());
  std::vector<int> pivots(block.rows());
  Vector work(2 * block.rows());
  int rank = 0;
  int info = 0;
  lapack.dpstf2(&triangle, &size, block[0], &stride, pivots.data(), &rank, &smallest_pivot,
                work.data(), &info);
  std::vector<Index> order(pivots.begin(), pivots.begin() + rank);
  for (Index& row : order) --row;
  return {order, invert_triangle(lapack, block, order.size())};
}

void throw_badly_scaled() {
  throw std::invalid_argument("The problem is too badly scaled to solve in float64.");
}

DenseMatrix<double> Cholesky::blank(size_t size) {
  const size_t padded = round_up(size, kFactorBlock);
  auto matrix = DenseMatrix<double>::zeros(padded, padded);
  for (size_t i = size; i < padded; ++i) matrix[i][i] = 1;
  return matrix;
}

Cholesky::Cholesky(const DenseMatrix<double>& matrix, double inflation, ThreadPool& pool)
    : factor_(matrix.rows(), matrix.rows()) {
  while (true) {
    pool.run_ranges(matrix.rows(), kFactorBlock, real(matrix.rows()),
                    [&](size_t begin, size_t end) {
                      for (size_t i = begin; i < end; ++i) {
                        std::copy_n(matrix[i], end, factor_[i]);
                        factor_[i][i] = matrix[i][i] * (1 + inflation) + 1e-300;
                      }
                    });
    if (factor(pool)) return;
    inflation = std::max(inflation * 100, 1e-14);
    if (inflation > 1e6) throw_badly_scaled();
  }
}

bool Cholesky::factor(ThreadPool& pool) {
  constexpr size_t kSide = kFactorBlock;
  constexpr size_t kRows = 48;
  const size_t size = factor_.rows();
  inverses_.clear();
  transposed_inverses_.clear();
  DenseMatrix<double> column(size, kSide);
  for (size_t first = 0; first < size; first += kSide) {
    const size_t height = size - first;
    const TransposedFactor<double> known(factor_.view(first, 0, kSide, first), -1.0);
    pool.run_ranges(height, kRows, known.row_cost() + 50, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i)
        std::copy_n(factor_[first + i] + first, kSide, column[i]);
      known.multiply(factor_.view(first + begin, 0, end - begin, first), column[begin],
                     column.stride(), true);
    });
    std::optional<DenseMatrix<double>> upper = inverse_upper_factor(column);
    if (!upper) return false;
    const DenseMatrix<double>& transposed = transposed_inverses_.emplace_back(std::move(*upper));
    DenseMatrix<double>& inverse = inverses_.emplace_back(kSide, kSide);
    for (size_t i = 0; i < kSide; ++i) {
      for (size_t j = 0; j < kSide; ++j) inverse[i][j] = transposed[j][i];
    }
    const TransposedFactor<double> whitening(inverse.view(0, 0, kSide, kSide), 1.0);
    pool.run_ranges(height, kSide, 2 * whitening.row_cost(), [&](size_t begin, size_t /*end*/) {
      whitening.multiply(column.view(begin, 0, kSide, kSide), factor_[first + begin] + first,
                         factor_.stride(), false);
      if (begin == 0) return;
      const double* below[kSide];
      double* right[kSide];
      for (size_t i = 0; i < kSide; ++i) {
        below[i] = factor_[first + begin + i] + first;
        right[i] = factor_[first + i];
      }
      simd::routines<double>().transpose(below, kSide, kSide, right, first + begin);
    });
  }
  return true;
}

void Cholesky::solve(std::span<double> vectors, size_t count, ThreadPool& pool) const {
  const size_t size = vectors.size() / count;
  pool.run_ranges(count, count > 16 ? 16 : 8, 0.1 * real(size * size),
                  [&](size_t begin, size_t end) {
                    solve_group(vectors.subspan(begin * size, (end - begin) * size), end - begin);
                  });
}

void Cholesky::solve_group(std::span<double> vectors, size_t count) const {
  constexpr size_t kSide = kFactorBlock;
  const size_t size = vectors.size() / count;
  const size_t padded = factor_.rows();
  auto x = DenseMatrix<double>::zeros(count, padded);
  for (size_t c = 0; c < count; ++c) std::copy_n(&vectors[c * size], size, x[c]);

  // x[block] ← inverse · (x[block] - factor[block, known] · x[known])
  const auto solve_block = [&](size_t first, size_t known, size_t width,
                               const DenseMatrix<double>& inverse) {
    const auto add_row_dots = simd::routines<double>().add_row_dots;
    auto rest = DenseMatrix<double>::zeros(count, kSide);
    add_row_dots(factor_.view(first, known, kSide, width), x.view(0, known, count, width), rest[0],
                 rest.stride());
    for (size_t c = 0; c < count; ++c) {
      for (size_t i = 0; i < kSide; ++i)
        rest[c][i] = std::exchange(x[c][first + i], 0) - rest[c][i];
    }
    add_row_dots(inverse.view(0, 0, kSide, kSide), rest.view(0, 0, count, kSide), x[0] + first,
                 x.stride());
  };
  for (size_t b = 0; b < inverses_.size(); ++b) solve_block(b * kSide, 0, b * kSide, inverses_[b]);
  for (size_t b = inverses_.size(); b-- > 0;) {
    solve_block(b * kSide, (b + 1) * kSide, padded - (b + 1) * kSide, transposed_inverses_[b]);
  }
  for (size_t c = 0; c < count; ++c) std::copy_n(x[c], size, &vectors[c * size]);
}

}  // namespace fastklr
