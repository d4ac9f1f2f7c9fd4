#pragma once

#include <cstdint>
#include <vector>

#include "data/matrix.hpp"
#include "runtime/thread_pool.hpp"

namespace fastklr {

/// Rows that differ in features or label, ordered by label and then by a hash of the features.
///
/// Solvers work on these. Repeats then cost nothing, weight 2 is exactly a repeated row, and
/// the order is a shuffle that does not depend on the caller's order or storage format.
struct DistinctRows {
  std::vector<Index> rows;           ///< the first input row of each group
  std::vector<std::uint64_t> keys;   ///< the hash of each group's features
  Vector weights;                    ///< each group's total weight
  std::vector<std::int32_t> groups;  ///< each input row's group; -1 where its weight is 0
};

/// Also checks that every value is finite. Labels are 0, 1, 2, ...
DistinctRows find_distinct_rows(const Matrix& matrix, Indices labels, Values weights,
                                ThreadPool& pool);

}  // namespace fastklr
