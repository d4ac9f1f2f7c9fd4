#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/basics.hpp"

namespace fastklr {

/// What a round achieved. Costs are estimated from operation counts, so they are reproducible.
struct RoundReport {
  double violation;  ///< at its start
  double gain;       ///< in the objective
  double nanoseconds;
  size_t steps;
  size_t bound_changes;  ///< variables that reached or left a bound
  bool pivoted;
  bool exhausted;  ///< SMO used all the steps that it was allowed
};

/// Chooses between SMO and pivoting, and notices when neither gets anywhere.
class StallWatch {
 public:
  /// `eager` favours pivoting, which is much quicker at showing that a problem is unbounded.
  explicit StallWatch(bool eager) : eager_(eager) {}

  void record(const RoundReport& round) {
    if (round.violation < best_violation_ / 2) {
      restart();
      best_violation_ = round.violation;
      fruitless_pivotings_ = 0;
    }
    total_gain_ += round.gain;
    (round.pivoted ? pivoting_rate_ : smo_rate_) = round.gain / round.nanoseconds;
    if (round.pivoted) {
      pivoting_cost_ = round.nanoseconds;
      smo_cost_ = 0;
      fruitless_pivotings_ = round.gain > 1e-14 * total_gain_ ? 0 : fruitless_pivotings_ + 1;
    } else {
      // Steps that move a variable to or from a bound are progress, whatever the violation does.
      idle_steps_ = std::max(idle_steps_ + real(round.steps) - 10 * real(round.bound_changes), 0.0);
      smo_cost_ += round.nanoseconds;
    }
  }

  /// Whether SMO has taken many steps per free variable without halving the violation.
  bool is_crawling(size_t free_count) const { return idle_steps_ > 10 * (real(free_count) + 100); }

  /// Pivoting is tried once a stalled SMO has spent half of what it would cost. On a small basis
  /// it then goes on for as long as it gains more for its time. `rank` bounds the basis.
  bool wants_pivoting(size_t free_count, size_t rank) const {
    const size_t basis = std::min(free_count, rank);
    if ((eager_ || basis < kSmallBasis) && pivoting_cost_ > 0 && pivoting_rate_ > smo_rate_)
      return true;
    const double cost =
        std::max(pivoting_cost_, 0.2 * square(real(basis) + 50) * (real(free_count) + 50));
    return is_crawling(free_count) && smo_cost_ > cost / (eager_ ? 40 : 2);
  }

  /// SMO must halve the violation many times yet, so one slow halving repays a larger cost.
  bool wants_interior_point(size_t free_count, double cost) const {
    return is_crawling(free_count) && smo_cost_ > cost / 3;
  }

  bool is_hopeless(size_t variables) const {
    return fruitless_pivotings_ >= 4 || idle_steps_ > 1e7 + 2e4 * real(variables);
  }

  double total_gain() const { return total_gain_; }

  /// For when the violation is about to jump for another reason.
  void restart() {
    best_violation_ = std::numeric_limits<double>::infinity();
    idle_steps_ = 0;
    smo_cost_ = 0;
  }

 private:
  static constexpr size_t kSmallBasis = 320;

  bool eager_;
  double best_violation_ = std::numeric_limits<double>::infinity();
  double idle_steps_ = 0;
  double smo_cost_ = 0;  // since the violation last halved, or the last pivoting
  double pivoting_cost_ = 0;
  double smo_rate_ = 0;
  double pivoting_rate_ = 0;
  double total_gain_ = 0;
  int fruitless_pivotings_ = 0;
};

}  // namespace fastklr
