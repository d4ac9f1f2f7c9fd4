// Sums over the pairs of a sample of rows that is stored by feature, for learning a kernel.
#pragma once

#include "simd/vector.hpp"

namespace fastklr::simd::FASTKLR_LEVEL {

template <Contrast kContrast>
XSIMD_INLINE Vec<float> add_contrast(const Vec<float>& a, const Vec<float>& b,
                                     const Vec<float>& weight, const Vec<float>& total) {
  if constexpr (kContrast == Contrast::difference) {
    return xsimd::fma(weight, a - b, total);
  } else if constexpr (kContrast == Contrast::sign) {
    return xsimd::select(a != b, total + (weight ^ ((a - b) & Vec<float>(-0.0F))), total);
  } else {
    return xsimd::select(a != b, total + weight, total);
  }
}

template <Contrast kContrast>
void sum_contrasts_as(const Block<const float>& weights, const Block<const float>& features,
                      const Block<float>& out) {
  const size_t vectors = weights.columns / kLanes<float>;
  in_pieces<2, 1>(vectors, [&](size_t vector, auto width) {
    in_pieces<kManyRegisters ? 5 : 2, 2, 1>(features.rows, [&](size_t feature, auto height) {
      constexpr size_t kVectors = decltype(width)::value;
      constexpr size_t kFeatures = decltype(height)::value;
      const size_t first = vector * kLanes<float>;
      const float* values = features.values + feature * features.stride;
      Vec<float> own[kFeatures][kVectors];
      Vec<float> totals[kFeatures][kVectors];
      FASTKLR_UNROLL for (size_t k = 0; k < kFeatures; ++k) {
        FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          own[k][v] = load(values + k * features.stride + first + v * kLanes<float>);
          totals[k][v] = Vec<float>(0.0F);
        }
      }
      for (size_t j = 0; j < weights.rows; ++j) {
        const float* line = weights.values + j * weights.stride + first;
        FASTKLR_UNROLL for (size_t k = 0; k < kFeatures; ++k) {
          const Vec<float> other(values[k * features.stride + j]);
          FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
            totals[k][v] = add_contrast<kContrast>(own[k][v], other, load(line + v * kLanes<float>),
                                                   totals[k][v]);
          }
        }
      }
      FASTKLR_UNROLL for (size_t k = 0; k < kFeatures; ++k) {
        FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          totals[k][v].store_unaligned(out.values + (feature + k) * out.stride + first +
                                       v * kLanes<float>);
        }
      }
    });
  });
}

inline void sum_contrasts(Contrast contrast, const Block<const float>& weights,
                          const Block<const float>& features, const Block<float>& out) {
  if (contrast == Contrast::difference) {
    sum_contrasts_as<Contrast::difference>(weights, features, out);
  } else if (contrast == Contrast::sign) {
    sum_contrasts_as<Contrast::sign>(weights, features, out);
  } else {
    sum_contrasts_as<Contrast::mismatch>(weights, features, out);
  }
}

inline void subtract_mismatches(const Block<const float>& codes, const Block<const float>& costs,
                                size_t first_row, const Block<float>& tile) {
  constexpr size_t kWidth = kLanes<float>;
  in_pieces<4, 1>((tile.columns + kWidth - 1) / kWidth, [&](size_t vector, auto width) {
    constexpr size_t kVectors = decltype(width)::value;
    const size_t first = vector * kWidth;
    for (size_t i = 0; i < tile.rows; ++i) {
      float* line = tile.values + i * tile.stride + first;
      Vec<float> totals[kVectors];
      FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) totals[v] = load(line + v * kWidth);
      for (size_t k = 0; k < codes.rows; ++k) {
        const float* code = codes.values + k * codes.stride;
        const float* cost = costs.values + k * costs.stride;
        FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          const size_t j = first + v * kWidth;
          totals[v] = xsimd::select(load(code + j) != Vec<float>(code[first_row + i]),
                                    totals[v] - (load(cost + j) + cost[first_row + i]), totals[v]);
        }
      }
      FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        totals[v].store_unaligned(line + v * kWidth);
      }
    }
  });
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
