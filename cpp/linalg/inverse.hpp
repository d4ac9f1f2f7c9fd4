#pragma once

#include "linalg/dense.hpp"

namespace fastklr {

/// The side of the matrices that `invert_lower` takes is a multiple of this.
constexpr size_t kInverseBlock = 32;

/// Replaces the lower triangle of a positive definite matrix by that of its inverse, on the calling
/// thread. Returns false if rounding made the matrix indefinite. The upper triangle is scratch and
/// must hold finite values; rows below the square are left alone.
///
/// This is the blocked sweep operator (Goodnight, 1979). It takes the size³ operations of a
/// Cholesky factor and its inversion together, nearly all of them in one kind of matrix product.
bool invert_lower(DenseMatrix<float>& matrix);

/// Copies the lower triangle of such a matrix to the upper one.
void mirror_lower(DenseMatrix<float>& matrix);

}  // namespace fastklr
