// Rows of bytes, for CPUs that multiply those four times faster than floats, and without rounding.
//
// Plain data only, as in routines.hpp.
#pragma once

#include "simd/routines.hpp"

namespace fastklr::simd {

/// The values origin + step · code, for codes from 0 to 255.
struct Grid {
  double origin;
  double step;
  double tolerance;  ///< in steps: how far from its code a value may lie
};

/// A coded row is an array of 32-bit words, typed as floats so that it is packed and transposed
/// like any other row: four codes to a word, then these two with their sum and sum of squares.
constexpr size_t kSummaryWords = 2;

/// Past this many features a sum could overflow.
constexpr size_t kMostCodes = 32768;

struct ByteRoutines {
  /// Writes the coded row of `count` values, a multiple of kPadding. Returns false, and leaves the
  /// row unusable, if a value is not on the grid.
  bool (*encode)(const double* values, size_t count, const Grid& grid, float* out);

  /// out(i, j) = factor · Σₖ pairing(rows(i, k), panels(k, j)) over the codes, for the product or
  /// the squared difference.
  void (*pair)(Pairing, const DenseRows<float>& rows, const Panels<float>& panels, float factor,
               float* out, size_t out_stride);
};

}  // namespace fastklr::simd
