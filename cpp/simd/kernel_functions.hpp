// From pairings to kernel values, in place, while the tile is still in L1.
#pragma once

#include "simd/vector.hpp"

namespace fastklr::simd::FASTKLR_LEVEL {

/// Fits of (2^r - 1)/r on [-½, ½], highest power first; 2^r is then good to 1e-7 and 4e-18.
/// Below `kFloor` the result is flushed to 0, so that later products meet no slow subnormals.
template <class T>
struct Exp2;

template <>
struct Exp2<float> {
  using Bits = std::int32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr float kRounder = 0x1.8p23F + 127;
  static constexpr float kFloor = -64;
  static constexpr float kFit[] = {1.3264714101e-3F, 9.6715135404e-3F, 5.5507337868e-2F,
                                   2.4022242066e-1F, 6.9314697757e-1F};
};

template <>
struct Exp2<double> {
  using Bits = std::int64_t;
  static constexpr int kMantissaBits = 52;
  static constexpr double kRounder = 0x1.8p52 + 1023;
  static constexpr double kFloor = -500;
  static constexpr double kFit[] = {
      4.4307278984014654e-10, 7.073810155099862e-09,  1.0178229258049394e-07,
      1.3215435106247474e-06, 1.5252733412140717e-05, 0.00015403530457518835,
      0.0013333558146874727,  0.009618129107593736,   0.05550410866481954,
      0.24022650695910133,    0.6931471805599453};
};

template <class T>
XSIMD_INLINE Vec<T> exp2_slope(const Vec<T>& r) {
  Vec<T> fit(Exp2<T>::kFit[0]);
  FASTKLR_UNROLL for (size_t k = 1; k < sizeof(Exp2<T>::kFit) / sizeof(T); ++k) {
    fit = xsimd::fma(fit, r, Vec<T>(Exp2<T>::kFit[k]));
  }
  return fit;
}

/// 2^x = 2^n · 2^r for x up to about 0, where n is the nearest integer.
template <class T>
XSIMD_INLINE Vec<T> exp2(const Vec<T>& x) {
  using Constants = Exp2<T>;
#if XSIMD_WITH_AVX512F
  const Vec<T> n = xsimd::nearbyint(x);
  const Vec<T> r = x - n;
  const Vec<T> fraction = xsimd::fma(exp2_slope(r), r, Vec<T>(T(1)));
  const Vec<T> floor(Constants::kFloor);
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, floor, _CMP_NLT_UQ), fraction, n);
  } else {
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(x, floor, _CMP_NLT_UQ), fraction, n);
  }
#else
  // Adding `kRounder` leaves n, biased, in the low bits, ready to be shifted into the exponent.
  const Vec<T> rounded = x + Constants::kRounder;
  const Vec<T> r = x - (rounded - Constants::kRounder);
  const auto bits = xsimd::bitwise_cast<typename Constants::Bits>(rounded);
  const Vec<T> power = xsimd::bitwise_cast<T>(bits << Constants::kMantissaBits);
  return xsimd::select(x < Constants::kFloor, Vec<T>(T(0)),
                       xsimd::fma(exp2_slope(r) * r, power, power));
#endif
}

template <class T, class Function>
XSIMD_INLINE void transform_row(const Block<T>& tile, size_t i, const Function& function) {
  T* row = tile.values + i * tile.stride;
  const size_t columns = (tile.columns + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
  for (size_t j = 0; j < columns; j += kLanes<T>)
    function(load(row + j), j).store_unaligned(row + j);
}

template <class T>
XSIMD_INLINE Vec<T> radial_value(const Vec<T>& closeness, Norms<T> norms, size_t i, size_t j) {
  return exp2(closeness - (norms.rows[i] + load(norms.columns + j)));
}

template <class T>
void exponential(const Block<T>& tile, Norms<T> norms) {
  for (size_t i = 0; i < tile.rows; ++i) {
    transform_row(tile, i, [=](const Vec<T>& closeness, size_t j) {
      return radial_value(closeness, norms, i, j);
    });
  }
}

template <class T>
void polynomial(const Block<T>& tile, T offset, unsigned degree) {
  for (size_t i = 0; i < tile.rows; ++i) {
    transform_row(tile, i, [=](const Vec<T>& product, size_t /*column*/) {
      Vec<T> base = product + offset;
      Vec<T> power = (degree & 1U) != 0 ? base : Vec<T>(T(1));
      for (unsigned rest = degree >> 1U; rest != 0; rest >>= 1U) {
        base *= base;
        if ((rest & 1U) != 0) power *= base;
      }
      return power;
    });
  }
}

template <class T>
void sigmoid(const Block<T>& tile, T offset) {
  for (size_t i = 0; i < tile.rows; ++i) {
    transform_row(tile, i, [=](const Vec<T>& product, size_t /*column*/) {
      return xsimd::tanh(product + offset);
    });
  }
}

template <class T>
void log1p(const Block<T>& tile) {
  for (size_t i = 0; i < tile.rows; ++i)
    transform_row(tile, i,
                  [](const Vec<T>& value, size_t /*column*/) { return xsimd::log1p(value); });
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
