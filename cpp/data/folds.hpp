// Cross-validation folds that follow the rows' content. The searches and Platt's model share them.
#pragma once

#include <cstdint>
#include <vector>

#include "data/matrix.hpp"

namespace fastklr {

/// The fold of a point that gives an equal part of its rows to each fold.
constexpr Index kEveryFold = ~Index{0};

/// Points are distinct rows, each of which stands for `repeats` of the caller's.
struct FoldPoints {
  std::span<const std::uint64_t> keys;  ///< pseudo-random, and equal where the features are
  Indices labels;
  Values repeats;
};

/// Stratified folds in which points with equal keys stay together. Otherwise a model that only
/// remembers its training rows would score well on their copies.
///
/// Data with few distinct values is the exception: nearly every row is a repeat, and new rows will
/// be too. With `may_spread`, a point that is a large part of its class then goes to `kEveryFold`.
std::vector<Index> assign_folds(const FoldPoints& points, size_t folds, bool may_spread);

/// A number for each of the rows, by which they can be put in an order of their own. Up to
/// rounding, it does not change if the columns are reordered, shifted or scaled up or down.
Vector row_signatures(const Matrix& matrix, Indices rows);

}  // namespace fastklr
