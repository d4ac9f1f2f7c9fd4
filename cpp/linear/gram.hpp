#pragma once

#include "linear/design.hpp"

namespace fastklr {

/// Nanoseconds on one core that a row adds to `weighted_gram` on so many features.
double gram_row_cost(const Design& design, size_t features);

/// Σ weightᵢ · xᵢxᵢᵀ on the chosen features, in increasing order, and then on a constant 1.
/// Only the lower triangle is valid.
DenseMatrix<double> weighted_gram(const Design& design, Values weights, Indices features,
                                  ThreadPool& pool);

}  // namespace fastklr
