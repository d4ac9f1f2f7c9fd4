#pragma once

#include "linear/hessian.hpp"

namespace fastklr {

/// Adds an estimate of XᵀWX, from about `count` of its terms, to the lower triangles of `matrices`.
/// Returns whether those were all its terms.
///
/// It is taken on `features` and then the intercept, if there is one. Either there is a matrix for
/// each output's own block, or a single one in which the outputs follow each other.
bool add_sampled_hessian(const Hessian& hessian, Indices features, size_t count, std::uint64_t seed,
                         std::span<DenseMatrix<double>> matrices, ThreadPool& pool);

}  // namespace fastklr
