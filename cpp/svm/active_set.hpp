#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "kernel/row_cache.hpp"
#include "svm/dual_problem.hpp"

namespace fastklr {

/// The gradient's range over the variables of a group that can move.
struct Range {
  double violation() const { return highest - lowest; }

  /// The finite end, if the variables can move one way only.
  double middle() const {
    if (!std::isfinite(highest)) return std::isfinite(lowest) ? lowest : 0;
    return std::isfinite(lowest) ? (highest + lowest) / 2 : highest;
  }

  double highest = -std::numeric_limits<double>::infinity();  ///< among those that can rise
  double lowest = std::numeric_limits<double>::infinity();    ///< among those that can fall
};

struct Extremes {
  double violation() const { return std::max(ranges[0].violation(), ranges[1].violation()); }
  ByGroup<double> middles() const { return {ranges[0].middle(), ranges[1].middle()}; }

  ByGroup<Range> ranges;
};

/// The variables whose gradient is kept up to date.
///
/// Shrinking sets aside those that look settled at a bound, in layers. Restoring a layer costs
/// one product with the coefficients that have changed since it was set aside.
class ActiveSet {
 public:
  static constexpr std::uint8_t kRises = 1;
  static constexpr std::uint8_t kFalls = 2;
  static constexpr std::uint8_t kFree = kRises | kFalls;

  ActiveSet(RowCache& cache, const DualProblem& problem, DualState& state, ThreadPool& pool);

  Indices variables() const { return active_; }
  Indices variables(size_t group) const;
  bool is_shrunk() const { return !layers_.empty(); }
  size_t depth() const { return layers_.size(); }
  size_t free_count() const { return free_count_; }
  size_t support_count() const { return support_count_; }
  std::uint8_t freedom(Index variable) const { return freedom_[variable]; }
  const DualProblem& problem() const { return problem_; }
  const DualState& state() const { return state_; }
  std::vector<Index> points_of(Indices variables) const;

  /// The gradient if the variable can rise, else -∞; and its negative if it can fall, else -∞.
  double rise_urge(Index v) const { return state_.gradient[v] + kPenalty[freedom_[v] & kRises]; }
  double fall_urge(Index v) const { return kPenalty[freedom_[v] >> 1U] - state_.gradient[v]; }

  /// By how much the variable's gradient is on the wrong side of its group's level.
  double excess(Index v, const ByGroup<double>& levels) const {
    const double level = levels[problem_.group_of(v)];
    return std::max(rise_urge(v) - level, fall_urge(v) + level);
  }

  Extremes extremes() const { return extremes(active_); }
  Extremes extremes(Indices variables) const;

  /// Each group's mean gradient over its free variables, or else the middle of its range.
  ByGroup<double> levels() const;

  /// Sets coefficients, updates the active gradients, and returns how many moved.
  size_t assign(Indices variables, Values coefficients);

  /// Sets aside the variables at a bound whose gradient is on the right side of their group's
  /// level by more than `reach`, if they are many.
  void shrink(const ByGroup<double>& levels, double reach, double review_below);

  /// Sets aside the variables at a bound, except those of one point in `stride`.
  void thin(size_t stride, double review_below);

  /// The violation at which the layers set aside on a guess should be looked at again.
  double review_below() const;

  /// Nanoseconds on one core that `restore_all` may take.
  double restoring_cost() const;

  void restore_layer();
  void restore_all();

  /// Makes all variables active without updating their gradients; `recompute` must follow.
  void forget_layers();

  /// Recomputes these variables' gradients from scratch in float64, and returns the corrections.
  Vector recompute(Indices variables);

 private:
  static constexpr double kPenalty[] = {-std::numeric_limits<double>::infinity(), 0};

  struct Layer {
    std::vector<Index> dropped;
    Vector kept_coefficients;  ///< of the variables that stayed, at the time
    double review_below;
    size_t moves;  ///< made before it
  };

  /// The points of some variables, each once, so that a point's two variables share a kernel row.
  struct SharedPoints {
    Index place(size_t i) const { return places.empty() ? static_cast<Index>(i) : places[i]; }

    std::vector<Index> points;
    std::vector<Index> places;  ///< of each variable in `points`; empty if they are in step
  };

  SharedPoints share_points(Indices variables) const;

  /// Adds up values of variables by point, and leaves out the points whose sum is 0.
  std::pair<std::vector<Index>, Vector> sum_by_point(Indices variables, Values values) const;

  void set_aside(FunctionRef<bool(Index)> dropped, double review_below);
  void update_freedom(Index variable);
  void subtract_product(Indices targets, const SharedPoints& rows, Indices sources, Values changes);

  RowCache& cache_;
  const DualProblem& problem_;
  DualState& state_;
  ThreadPool& pool_;
  std::vector<Index> active_;  // in increasing order
  SharedPoints active_points_;
  std::vector<std::uint8_t> freedom_;
  std::vector<Layer> layers_;
  size_t free_count_ = 0;
  size_t support_count_ = 0;
  size_t moves_ = 0;
};

}  // namespace fastklr
