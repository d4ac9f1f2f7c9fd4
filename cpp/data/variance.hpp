#pragma once

#include "data/matrix.hpp"
#include "runtime/thread_pool.hpp"

namespace fastklr {

/// The two measures of spread from which gamma is derived.
struct Spread {
  double within_columns;   ///< Σⱼ Var(column j)
  double between_columns;  ///< Σⱼ (mean of column j - mean of all entries)²
};

/// Weighted, over the given rows, of which there is at least one.
Spread measure_spread(const Matrix& matrix, Indices rows, Values weights, ThreadPool& pool);

}  // namespace fastklr
