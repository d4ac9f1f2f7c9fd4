#pragma once

#include <vector>

#include "runtime/basics.hpp"

namespace fastklr {

/// The factor L of a positive definite A = LLᵀ that gains and loses a row and column at a time,
/// each in O(size²). LAPACK has no such update.
class GrowingCholesky {
 public:
  size_t size() const { return rows_.size(); }
  void clear() { rows_.clear(); }

  /// Appends `column`, whose last entry is the new diagonal one, unless the new pivot would be
  /// at most `smallest_pivot`. Returns whether it did.
  bool append(Vector column, double smallest_pivot);

  void remove(size_t position);

  /// x ← A⁻¹x.
  void solve(std::span<double> x) const;

  /// x ← L⁻¹x, for an x that is 0 before `first`.
  void solve_lower(std::span<double> x, size_t first = 0) const;

 private:
  std::vector<Vector> rows_;  // row i has i + 1 entries
};

}  // namespace fastklr
