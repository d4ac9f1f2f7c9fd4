// The caller's rows against the weights of a linear model.
#pragma once

#include "simd/vector.hpp"

namespace fastklr::simd::FASTKLR_LEVEL {

template <class T>
void centre_rows(const T* const* rows, const double* centre, const Block<double>& out) {
  constexpr size_t kWidth = kLanes<double>;
  const size_t columns = out.columns;
  for (size_t i = 0; i < out.rows; ++i) {
    const T* row = rows[i];
    double* target = out.values + i * out.stride;
    const auto centre_at = [&](size_t j) {
      alignas(64) double wide[kWidth];
      FASTKLR_UNROLL for (size_t lane = 0; lane < kWidth; ++lane) wide[lane] = row[j + lane];
      (load(wide) - load(centre + j)).store_unaligned(target + j);
    };
    if (columns < kWidth) {
      for (size_t j = 0; j < columns; ++j) target[j] = row[j] - centre[j];
      continue;
    }
    for (size_t j = 0; j + kWidth < columns; j += kWidth) centre_at(j);
    centre_at(columns - kWidth);  // overlaps the previous vector
  }
}

template <class T>
void sparse_dots(const SparseRow<T>* rows, size_t count, const T* vector, T* out) {
  for (size_t i = 0; i < count; ++i) {
    const auto [values, indices, size] = rows[i];
    T sums[4] = {};
    size_t k = 0;
    for (; k + 4 <= size; k += 4) {
      FASTKLR_UNROLL for (size_t lane = 0; lane < 4; ++lane) {
        sums[lane] += values[k + lane] * vector[indices[k + lane]];
      }
    }
    for (; k < size; ++k) sums[0] += values[k] * vector[indices[k]];
    out[i] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

template <class T>
void add_sparse_rows(const SparseRow<T>* rows, size_t count, const T* factors, size_t width,
                     T* out) {
  for (size_t i = 0; i < count; ++i, factors += width) {
    const auto [values, indices, size] = rows[i];
    if (width == 1) {
      const T factor = *factors;
      for (size_t k = 0; k < size; ++k) out[indices[k]] += factor * values[k];
      continue;
    }
    for (size_t k = 0; k < size; ++k) {
      const Vec<T> value(values[k]);
      T* line = out + indices[k] * width;
      for (size_t c = 0; c < width; c += kLanes<T>) {
        xsimd::fma(value, load(factors + c), load(line + c)).store_unaligned(line + c);
      }
    }
  }
}

}  // namespace fastklr::simd::FASTKLR_LEVEL
