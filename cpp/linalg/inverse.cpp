#include "linalg/inverse.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

constexpr size_t kSide = kInverseBlock;

/// Writes the transpose of the square block at (first_row, column) to (to_row, to_column).
void transpose_block(const DenseMatrix<float>& from, size_t first_row, size_t column,
                     DenseMatrix<float>& to, size_t to_row, size_t to_column) {
  const float* sources[kSide];
  float* targets[kSide];
  for (size_t i = 0; i < kSide; ++i) {
    sources[i] = from[first_row + i] + column;
    targets[i] = to[to_row + i];
  }
  simd::routines<float>().transpose(sources, kSide, kSide, targets, to_column);
}

/// out = [out +] A · B[:, :columns]. A is a square block of `a`, or the transpose of one.
void multiply_strip(const DenseMatrix<float>& a, size_t column, bool transposed,
                    const DenseMatrix<float>& b, size_t columns, float* out, size_t out_stride,
                    bool accumulate) {
  const float* lines[kSide];
  for (size_t i = 0; i < kSide; ++i) lines[i] = transposed ? a[0] + column + i : a[i] + column;
  simd::routines<float>().multiply({lines, kSide, transposed ? a.stride() : 1},
                                   {b[0], simd::kPanel, b.stride(), kSide, columns}, out,
                                   out_stride, accumulate);
}

/// Writes L⁻¹ for the block LLᵀ on the diagonal, unless that is not positive definite.
bool invert_factor(const DenseMatrix<float>& matrix, size_t first, DenseMatrix<float>& inverse) {
  // The row operations that make the block triangular turn an identity beside it into L⁻¹. Both
  // fit in one square: the identity's columns fill in as those of the block are cleared.
  float block[kSide][kSide];
  for (size_t i = 0; i < kSide; ++i) {
    for (size_t j = 0; j <= i; ++j) block[i][j] = block[j][i] = matrix[first + i][first + j];
  }
  for (size_t k = 0; k < kSide; ++k) {
    const float pivot = std::exchange(block[k][k], 1.0F);
    if (!(pivot > 0)) return false;
    float row[kSide];
    std::copy_n(block[k], kSide, row);
    for (size_t i = k + 1; i < kSide; ++i) {
      const float factor = std::exchange(block[i][k], 0.0F) / pivot;
      for (size_t j = 0; j < kSide; ++j) block[i][j] -= factor * row[j];
    }
    const float scale = 1 / std::sqrt(pivot);
    for (size_t j = 0; j < kSide; ++j) inverse[k][j] = j <= k ? scale * row[j] : 0;
  }
  return true;
}

}  // namespace

// Sweeping the block P, whose rows are R, maps the rest to A - RᵀP⁻¹R, R to P⁻¹R, and P to -P⁻¹.
// Once all blocks are swept the matrix is -A⁻¹.
bool invert_lower(DenseMatrix<float>& matrix) {
  const size_t size = matrix.columns();
  DenseMatrix<float> factor(kSide, kSide);
  DenseMatrix<float> strip(kSide, size);
  DenseMatrix<float> whitened(kSide, size);
  for (size_t first = 0; first < size; first += kSide) {
    if (!invert_factor(matrix, first, factor)) return false;
    for (size_t i = 0; i < kSide; ++i) {
      std::copy_n(matrix[first + i], first, strip[i]);
      std::fill_n(strip[i] + first, kSide, 0.0F);
      strip[i][first + i] = -1;  // so that P⁻¹R has -P⁻¹ here
    }
    for (size_t row = first + kSide; row < size; row += kSide)
      transpose_block(matrix, row, first, strip, 0, row);
    multiply_strip(factor, 0, false, strip, size, whitened[0], whitened.stride(), false);
    for (size_t i = 0; i < kSide; ++i)
      std::transform(whitened[i], whitened[i] + size, strip[i], std::negate());
    for (size_t row = 0; row < size; row += kSide) {
      if (row == first) continue;
      multiply_strip(strip, row, true, whitened, row + kSide, matrix[row], matrix.stride(), true);
    }
    multiply_strip(factor, 0, true, whitened, size, matrix[first], matrix.stride(), false);
    for (size_t row = first + kSide; row < size; row += kSide)
      transpose_block(matrix, first, row, matrix, row, first);
  }
  for (size_t i = 0; i < size; ++i)
    std::transform(matrix[i], matrix[i] + i + 1, matrix[i], std::negate());
  return true;
}

void mirror_lower(DenseMatrix<float>& matrix) {
  for (size_t row = 0; row < matrix.columns(); row += kSide) {
    for (size_t column = 0; column < row; column += kSide)
      transpose_block(matrix, row, column, matrix, column, row);
    for (size_t i = row; i < row + kSide; ++i) {
      for (size_t j = row; j < i; ++j) matrix[j][i] = matrix[i][j];
    }
  }
}

}  // namespace fastklr
