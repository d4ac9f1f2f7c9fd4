// What consumers do with a tile. Short sums run in the tile's precision and end in float64.
#pragma once

#include "simd/vector.hpp"

namespace fastklr::simd::FASTKLR_LEVEL {

/// Lane k of the result is the sum of vectors[k], which are overwritten.
template <class T>
XSIMD_INLINE Vec<T> sum_each(Vec<T>* vectors) {
#if XSIMD_WITH_AVX512F
  // xsimd 14.1 returns these in the wrong order.
  if constexpr (std::is_same_v<T, float>) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    FASTKLR_UNROLL for (size_t half = 8; half > 0; half /= 2) {
      FASTKLR_UNROLL for (size_t k = 0; k < half; ++k) {
        vectors[k] = _mm512_add_ps(_mm512_permutex2var_ps(vectors[k], low, vectors[k + half]),
                                   _mm512_permutex2var_ps(vectors[k], high, vectors[k + half]));
      }
    }
    return vectors[0];
  }
#endif
  return xsimd::haddp(vectors);
}

template <size_t kRows, size_t kOutputs, class T>
XSIMD_INLINE void row_dots_tile(const T* tile, size_t stride, size_t columns, const T* vectors,
                                size_t vector_stride, double* out, size_t out_stride) {
  Vec<T> totals[kRows][kOutputs];
  FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
    FASTKLR_UNROLL for (size_t c = 0; c < kOutputs; ++c) totals[r][c] = Vec<T>(T(0));
  }
  for (size_t j = 0; j < columns; j += kLanes<T>) {
    Vec<T> weights[kOutputs];
    FASTKLR_UNROLL for (size_t c = 0; c < kOutputs; ++c) {
      weights[c] = load(vectors + c * vector_stride + j);
    }
    FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
      const Vec<T> entries = load(tile + r * stride + j);
      FASTKLR_UNROLL for (size_t c = 0; c < kOutputs; ++c) {
        totals[r][c] = xsimd::fma(entries, weights[c], totals[r][c]);
      }
    }
  }
  // Several vectors are reduced at once more cheaply. Which way is taken must not depend on the
  // number of rows, or a row's sum would depend on its neighbours.
  alignas(64) T sums[kRows * kOutputs + kLanes<T>];
  FASTKLR_UNROLL for (size_t first = 0; first < kRows * kOutputs;
                      first += kOutputs > 2 ? kLanes<T> : 1) {
    if constexpr (kOutputs > 2) {
      Vec<T> group[kLanes<T>];
      FASTKLR_UNROLL for (size_t k = first; k < first + kLanes<T>; ++k) {
        group[k - first] = k < kRows * kOutputs ? totals[k % kRows][k / kRows] : Vec<T>(T(0));
      }
      sum_each<T>(group).store_aligned(sums + first);
    } else {
      sums[first] = xsimd::reduce_add(totals[first % kRows][first / kRows]);
    }
  }
  FASTKLR_UNROLL for (size_t c = 0; c < kOutputs; ++c) {
    FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) out[c * out_stride + r] +=
        sums[c * kRows + r];
  }
}

template <class T>
void add_row_dots(const Block<const T>& tile, const Block<const T>& vectors, double* out,
                  size_t out_stride) {
  in_pieces<4, 1>(tile.rows, [&](size_t row, auto height) {
    in_pieces<kManyRegisters ? 4 : 3, 3, 2, 1>(vectors.rows, [&](size_t output, auto width) {
      row_dots_tile<decltype(height)::value, decltype(width)::value>(
          tile.values + row * tile.stride, tile.stride, tile.columns,
          vectors.values + output * vectors.stride, vectors.stride, out + output * out_stride + row,
          out_stride);
    });
  });
}

template <class T>
void add_weighted_rows(const T* const* rows, const T* weights, size_t count, size_t first,
                       size_t size, double* out) {
  constexpr size_t kColumns = 2048;
  constexpr size_t kRowsPerSum = 32;
  alignas(64) T partial[kColumns];
  for (size_t column = 0; column < size; column += kColumns) {
    const size_t width = smaller(kColumns, size - column);
    for (size_t group = 0; group < count; group += kRowsPerSum) {
      in_pieces<8, 2, 1>(smaller(kRowsPerSum, count - group), [&](size_t row, auto height) {
        constexpr size_t kRows = decltype(height)::value;
        const T* sources[kRows];
        Vec<T> factors[kRows];
        FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
          sources[r] = rows[group + row + r] + first + column;
          factors[r] = Vec<T>(weights[group + row + r]);
        }
        for (size_t j = 0; j < width; j += kLanes<T>) {
          Vec<T> total = row == 0 ? Vec<T>(T(0)) : load(partial + j);
          FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
            total = xsimd::fma(factors[r], load(sources[r] + j), total);
          }
          total.store_aligned(partial + j);
        }
      });
      for (size_t j = 0; j < width; ++j) out[column + j] += partial[j];
    }
  }
}

template <class T>
void transpose(const T* const* rows, size_t count, size_t columns, T* const* out, size_t first) {
  // xsimd transposes in registers up to 256 bits only.
  using Square =
      xsimd::batch<T, std::conditional_t<XSIMD_WITH_AVX512F, xsimd::avx, xsimd::default_arch>>;
  constexpr size_t kSide = Square::size;
  const size_t whole_rows = count / kSide * kSide;
  const size_t whole_columns = columns / kSide * kSide;
  for (size_t j = 0; j < whole_columns; j += kSide) {
    for (size_t i = 0; i < whole_rows; i += kSide) {
      Square lines[kSide];
      FASTKLR_UNROLL for (size_t r = 0; r < kSide; ++r) {
        lines[r] = Square::load_unaligned(rows[i + r] + j);
      }
      xsimd::transpose(lines, lines + kSide);
      FASTKLR_UNROLL for (size_t r = 0; r < kSide; ++r) {
        lines[r].store_unaligned(out[j + r] + first + i);
      }
    }
  }
  for (size_t j = 0; j < columns; ++j) {
    for (size_t i = j < whole_columns ? whole_rows : 0; i < count; ++i) {
      out[j][first + i] = rows[i][j];
    }
  }
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
