// What the inner loops share. Each instruction set gets its own namespace, FASTKLR_LEVEL, and
// this folder's loops use no standard containers or algorithms: see routines.hpp.
#pragma once

#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "simd/routines.hpp"

// Register tiles work only if their loops are unrolled, which a sanitizer makes slow to build.
#if defined(__GNUC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define FASTKLR_UNROLL _Pragma("GCC unroll 16")
#else
#define FASTKLR_UNROLL
#endif

namespace fastklr::simd::FASTKLR_LEVEL {

template <class T>
using Vec = xsimd::batch<T>;

template <class T>
constexpr size_t kLanes = Vec<T>::size;

/// AVX-512 and NEON have 32 vector registers, SSE2 and AVX2 have 16.
constexpr bool kManyRegisters = XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64;

template <class T>
XSIMD_INLINE Vec<T> load(const T* address) {
  return Vec<T>::load_unaligned(address);
}

template <class T>
constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

/// Covers [0, size) with calls body(first, width), in pieces of compile-time widths: as many of
/// the first width as fit, then of the next, and so on. The last width is 1.
template <size_t... Widths, class Body>
XSIMD_INLINE void in_pieces(size_t size, const Body& body) {
  size_t first = 0;
  const auto cover = [&](auto width) {
    for (; first + width <= size; first += width) body(first, width);
  };
  (cover(std::integral_constant<size_t, Widths>()), ...);
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
