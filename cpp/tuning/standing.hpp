#pragma once

#include "svm/dual_problem.hpp"

namespace fastklr {

/// How a state stands towards the KKT conditions of a problem with one group.
struct Standing {
  Standing(const DualProblem& problem, const DualState& state);

  /// The variables with a slack under `reach`, in order; of more than `limit`, about the nearest.
  std::vector<Index> within(double reach, size_t limit) const;

  double violation;
  double intercept;
  size_t free_count = 0;
  size_t bounded_count = 0;  ///< at a bound other than 0

  /// How far each variable is from wanting to move: negative if it does, -∞ if it is free, and
  /// +∞ if its box is empty.
  Vector slack;
};

/// The numbers below `size` that pass a test, without a branch that would be mispredicted.
template <class Test>
std::vector<Index> indices_where(size_t size, const Test& passes) {
  std::vector<Index> chosen(size + 1);
  size_t count = 0;
  for (Index i = 0; i < size; ++i) {
    chosen[count] = i;
    count += static_cast<size_t>(passes(i));
  }
  chosen.resize(count);
  return chosen;
}

}  // namespace fastklr
