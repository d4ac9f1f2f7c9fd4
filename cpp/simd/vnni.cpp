// The byte routines, on AVX-512 VNNI. xsimd has no dot products of bytes, hence the intrinsics.
#include <immintrin.h>

#include <cstring>

#include "simd/byte_routines.hpp"
#include "simd/vector.hpp"

namespace fastklr::simd {
namespace FASTKLR_LEVEL {

// Unless sums have the instruction's own type, GCC 12 copies them at each step, at 2.5 times the
// cost.
#ifdef __GNUC__
using Sums = __v16si;
#else
using Sums = __m512i;
#endif

constexpr size_t kWords = 16;  // in a vector

XSIMD_INLINE __m512i broadcast(const float* address) {
  std::int32_t word;
  std::memcpy(&word, address, sizeof word);
  return _mm512_set1_epi32(word);
}

bool encode(const double* values, size_t count, const Grid& grid, float* out) {
  const __m512d origin = _mm512_set1_pd(grid.origin);
  const __m512d scale = _mm512_set1_pd(1 / grid.step);
  const __m512d tolerance = _mm512_set1_pd(grid.tolerance);
  __mmask8 close = 0xff;
  const auto nearest_codes = [&](size_t first) {
    const __m512d place =
        _mm512_mul_pd(_mm512_sub_pd(_mm512_loadu_pd(values + first), origin), scale);
    const __m256i codes = _mm256_and_si256(_mm512_cvtpd_epi32(place), _mm256_set1_epi32(255));
    const __m512d error = _mm512_abs_pd(_mm512_sub_pd(place, _mm512_cvtepi32_pd(codes)));
    close = _mm512_mask_cmp_pd_mask(close, error, tolerance, _CMP_LE_OQ);
    return codes;
  };
  __m512i sums = _mm512_setzero_si512();
  __m512i squares = _mm512_setzero_si512();
  for (size_t j = 0; j < count; j += kWords, out += kWords / 4) {
    const __m512i codes =
        _mm512_inserti64x4(_mm512_castsi256_si512(nearest_codes(j)), nearest_codes(j + 8), 1);
    sums = _mm512_add_epi32(sums, codes);
    squares = _mm512_add_epi32(squares, _mm512_madd_epi16(codes, codes));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm512_cvtepi32_epi8(codes));
  }
  const std::int32_t summary[kSummaryWords] = {_mm512_reduce_add_epi32(sums),
                                               _mm512_reduce_add_epi32(squares)};
  std::memcpy(out, summary, sizeof summary);
  return close == 0xff;
}

/// The instruction takes one side as signed, so it gives a·(b - 128), and 128·Σa is added.
template <size_t kRows, size_t kVectors>
void byte_tile(bool distances, const float* const* rows, const float* panel, size_t stride,
               size_t words, float factor, float* out, size_t out_stride) {
  Sums totals[kRows][kVectors];
  FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
    const __m512i offset = _mm512_slli_epi32(broadcast(rows[r] + words), 7);
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) totals[r][v] = Sums(offset);
  }
  for (size_t k = 0; k < words; ++k, panel += stride) {
    __m512i columns[kVectors];
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      columns[v] = _mm512_xor_si512(_mm512_loadu_si512(panel + v * kWords), _mm512_set1_epi8(-128));
    }
    FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
      const __m512i codes = broadcast(rows[r] + k);
      FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        totals[r][v] = Sums(_mm512_dpbusd_epi32(__m512i(totals[r][v]), codes, columns[v]));
      }
    }
  }
  const __m512 factors = _mm512_set1_ps(distances ? -factor / 2 : factor);
  FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      auto total = __m512i(totals[r][v]);
      if (distances) {
        const __m512i squares = _mm512_add_epi32(broadcast(rows[r] + words + 1),
                                                 _mm512_loadu_si512(panel + stride + v * kWords));
        total = _mm512_sub_epi32(squares, _mm512_slli_epi32(total, 1));
      }
      _mm512_storeu_ps(out + r * out_stride + v * kWords,
                       _mm512_mul_ps(_mm512_cvtepi32_ps(total), factors));
    }
  }
}

void pair(Pairing pairing, const DenseRows<float>& rows, const Panels<float>& panels, float factor,
          float* out, size_t out_stride) {
  for (size_t column = 0; column < panels.columns; column += kPanel) {
    const float* panel = panels.values + column / kPanel * panels.panel_stride;
    const size_t vectors = (smaller(kPanel, panels.columns - column) + kWords - 1) / kWords;
    in_pieces<6, 2, 1>(rows.count, [&](size_t row, auto height) {
      in_pieces<4, 3, 2, 1>(vectors, [&](size_t vector, auto width) {
        byte_tile<decltype(height)::value, decltype(width)::value>(
            pairing == Pairing::squared_difference, rows.rows + row, panel + vector * kWords,
            panels.depth_stride, panels.depth - kSummaryWords, factor,
            out + row * out_stride + column + vector * kWords, out_stride);
      });
    });
  }
}

}  // namespace FASTKLR_LEVEL

extern const ByteRoutines vnni_routines{FASTKLR_LEVEL::encode, FASTKLR_LEVEL::pair};

}  // namespace fastklr::simd
