#pragma once

#include <vector>

#include "svm/active_set.hpp"

namespace fastklr {

/// Chooses each round's variables: the worst violators on both sides, and the free variables of
/// recent rounds, without which the rounds would undo each other's work.
class WorkingSetSelector {
 public:
  explicit WorkingSetSelector(const ActiveSet& active);

  /// Takes up to `newcomers` violators and up to `kept` free variables; with `all_free`, also
  /// free variables that were not in the last set. It looks at one in `stride` of the active
  /// variables, others each time, and returns the extremes of those.
  Extremes select(size_t newcomers, size_t kept, bool all_free, size_t stride = 1);

  /// Takes every active variable that can move.
  Extremes select_all();

  bool saw_all() const { return stride_ == 1; }

  /// In increasing order.
  Indices variables() const { return sorted_; }

 private:
  void add(Index variable);
  void sort_members();
  void add_violators(Indices variables, size_t each_way);

  const ActiveSet& active_;
  std::vector<Index> members_;  // oldest first
  size_t stride_ = 1;
  size_t rounds_ = 0;
  std::vector<Index> sorted_;
  std::vector<std::uint8_t> is_member_;
};

}  // namespace fastklr
