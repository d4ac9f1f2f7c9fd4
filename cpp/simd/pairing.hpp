// Rows against panels: the matrix product and its distance variants.
//
// Every entry is one chain of operations in feature order, whatever register tile it falls in,
// and every pairing is symmetric. So K(i, j) has the same bits wherever and however it is computed.
#pragma once

#include "simd/kernel_functions.hpp"

namespace fastklr::simd::FASTKLR_LEVEL {

template <Pairing kPairing, class V>
XSIMD_INLINE V add_pair(const V& a, const V& b, const V& total) {
  if constexpr (kPairing == Pairing::product) {
    return xsimd::fma(a, b, total);
  } else if constexpr (kPairing == Pairing::squared_difference) {
    const V difference = a - b;
    return xsimd::fma(difference, difference, total);
  } else if constexpr (kPairing == Pairing::minimum) {
    return xsimd::fma(xsimd::min(a, b), V(2), total);
  } else {
    return total - xsimd::abs(a - b);
  }
}

template <Pairing kPairing, bool kRadial, size_t kRows, size_t kVectors, class T>
void dense_tile(const T* const* rows, size_t step, size_t first, const T* panel, size_t stride,
                size_t depth, T* out, size_t out_stride, bool accumulate, Norms<T> norms) {
  Vec<T> totals[kRows][kVectors];
  const T* sources[kRows];
  FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
    sources[r] = rows[r] + first * step;
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) totals[r][v] = Vec<T>(T(0));
  }
  for (size_t k = 0; k < depth * step; k += step, panel += stride) {
    Vec<T> columns[kVectors];
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) columns[v] = load(panel + v * kLanes<T>);
    FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
      const Vec<T> value(sources[r][k]);
      FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        totals[r][v] = add_pair<kPairing>(value, columns[v], totals[r][v]);
      }
    }
  }
  FASTKLR_UNROLL for (size_t r = 0; r < kRows; ++r) {
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      T* target = out + r * out_stride + v * kLanes<T>;
      Vec<T> total = totals[r][v];
      if constexpr (kPairing == Pairing::squared_difference) total *= T(-0.5);
      if (accumulate) total += load(target);
      if constexpr (kRadial) total = radial_value(total, norms, r, v * kLanes<T>);
      total.store_unaligned(target);
    }
  }
}

template <Pairing kPairing, class T>
void pair_dense_as(const DenseRows<T>& rows, const Panels<T>& panels, T* out, size_t out_stride,
                   bool accumulate, Norms<T> norms) {
  // A slice of a panel stays in L2 while the rows pass; short chains also round less.
  constexpr size_t kMaxDepth = 2048 / sizeof(T);
  constexpr size_t kWidest = kManyRegisters ? 4 : 2;
  const size_t slices = panels.depth == 0 ? 1 : (panels.depth + kMaxDepth - 1) / kMaxDepth;
  for (size_t slice = 0; slice < slices; ++slice) {
    const size_t first = panels.depth * slice / slices;
    const size_t depth = panels.depth * (slice + 1) / slices - first;
    for (size_t column = 0; column < panels.columns; column += kPanel) {
      const T* panel =
          panels.values + column / kPanel * panels.panel_stride + first * panels.depth_stride;
      const size_t vectors = (smaller(kPanel, panels.columns - column) + kLanes<T> - 1) / kLanes<T>;
      in_pieces<6, 2, 1>(rows.count, [&](size_t row, auto height) {
        in_pieces<kWidest, kWidest - 1, 2, 1>(vectors, [&](size_t vector, auto width) {
          constexpr size_t kRows = decltype(height)::value;
          constexpr size_t kVectors = decltype(width)::value;
          const size_t left = column + vector * kLanes<T>;
          const auto tile = [&](auto radial, bool adds, Norms<T> own_norms) {
            dense_tile<kPairing, decltype(radial)::value, kRows, kVectors>(
                rows.rows + row, rows.step, first, panel + vector * kLanes<T>, panels.depth_stride,
                depth, out + row * out_stride + left, out_stride, adds, own_norms);
          };
          if (norms.rows != nullptr && slice + 1 == slices) {
            tile(std::true_type(), slice > 0, {norms.rows + row, norms.columns + left});
          } else {
            tile(std::false_type(), accumulate || slice > 0, {});
          }
        });
      });
    }
  }
}

template <class T>
void pair_dense(Pairing pairing, const DenseRows<T>& rows, const Panels<T>& panels, T* out,
                size_t out_stride, Norms<T> norms) {
  if (pairing == Pairing::product) {
    pair_dense_as<Pairing::product>(rows, panels, out, out_stride, false, norms);
  } else if (pairing == Pairing::squared_difference) {
    pair_dense_as<Pairing::squared_difference>(rows, panels, out, out_stride, false, norms);
  } else if (pairing == Pairing::minimum) {
    pair_dense_as<Pairing::minimum>(rows, panels, out, out_stride, false, norms);
  } else {
    pair_dense_as<Pairing::absolute_difference>(rows, panels, out, out_stride, false, norms);
  }
}

template <class T>
void multiply(const DenseRows<T>& rows, const Panels<T>& panels, T* out, size_t out_stride,
              bool accumulate) {
  pair_dense_as<Pairing::product>(rows, panels, out, out_stride, accumulate, Norms<T>{});
}

/// One sparse row against a strip of columns: a vector load per non-zero, and no gather.
template <bool kProduct, size_t kVectors, class T>
XSIMD_INLINE void sparse_strip(const SparseRow<T>& row, const T* strip, const Panels<T>& panels,
                               T* out, Norms<T> norms) {
  Vec<T> totals[kVectors];
  FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) totals[v] = Vec<T>(T(0));
  const size_t panel_stride = panels.panel_stride;
  const size_t depth_stride = panels.depth_stride;
  for (size_t k = 0; k < row.size; ++k) {
    const T* line = strip + row.indices[k] * depth_stride;
    // |a| + |b| - |a - b| is twice the size of b, once that is clamped to between 0 and a.
    const Vec<T> a(row.values[k]);
    const Vec<T> low = xsimd::min(a, Vec<T>(T(0)));
    const Vec<T> high = xsimd::max(a, Vec<T>(T(0)));
    const Vec<T> twice = xsimd::copysign(Vec<T>(T(2)), a);
    FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const size_t column = v * kLanes<T>;
      const Vec<T> b = load(line + column / kPanel * panel_stride + column % kPanel);
      if constexpr (kProduct) {
        totals[v] = xsimd::fma(a, b, totals[v]);
      } else {
        totals[v] = xsimd::fma(xsimd::min(xsimd::max(b, low), high), twice, totals[v]);
      }
    }
  }
  FASTKLR_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    if (norms.rows != nullptr) totals[v] = radial_value(totals[v], norms, 0, v * kLanes<T>);
    totals[v].store_unaligned(out + v * kLanes<T>);
  }
}

template <class T>
void pair_sparse(Pairing pairing, const SparseRow<T>* rows, size_t count, const Panels<T>& panels,
                 T* out, size_t out_stride, Norms<T> norms) {
  const size_t vectors = (panels.columns + kLanes<T> - 1) / kLanes<T>;
  in_pieces<8, 4, 2, 1>(vectors, [&](size_t vector, auto width) {
    constexpr size_t kVectors = decltype(width)::value;
    const size_t column = vector * kLanes<T>;
    const T* strip = panels.values + column / kPanel * panels.panel_stride + column % kPanel;
    for (size_t i = 0; i < count; ++i) {
      T* target = out + i * out_stride + column;
      const Norms<T> own =
          norms.rows == nullptr ? norms : Norms<T>{norms.rows + i, norms.columns + column};
      if (pairing == Pairing::product) {
        sparse_strip<true, kVectors>(rows[i], strip, panels, target, own);
      } else {
        sparse_strip<false, kVectors>(rows[i], strip, panels, target, own);
      }
    }
  });
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
