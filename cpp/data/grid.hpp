#pragma once

#include <optional>

#include "data/matrix.hpp"
#include "simd/byte_routines.hpp"

namespace fastklr {

/// A grid of 256 evenly spaced values, such as pixels, counts or genotypes take however they were
/// scaled, if a sample of the rows lies on one. Packing shows whether the other rows do.
std::optional<simd::Grid> guess_grid(const Matrix& matrix, Indices rows);

}  // namespace fastklr
