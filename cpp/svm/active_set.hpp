#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "kernel/row_cache.hpp"
#include "svm/dual_problem.hpp"

namespace fastklr {

/// The gradient's range over the variables that can move.
struct Extremes {
  double violation() const { return highest - lowest; }

  double highest = -std::numeric_limits<double>::infinity();  ///< among those that can rise
  double lowest = std::numeric_limits<double>::infinity();    ///< among those that can fall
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
  bool is_shrunk() const { return !layers_.empty(); }
  size_t depth() const { return layers_.size(); }
  size_t free_count() const { return free_count_; }
  std::uint8_t freedom(Index variable) const { return freedom_[variable]; }
  const DualState& state() const { return state_; }
  std::vector<Index> points_of(Indices variables) const;

  /// The gradient if the variable can rise, else -∞; and its negative if it can fall, else -∞.
  double rise_urge(Index v) const { return state_.gradient[v] + kPenalty[freedom_[v] & kRises]; }
  double fall_urge(Index v) const { return kPenalty[freedom_[v] >> 1U] - state_.gradient[v]; }

  Extremes extremes() const;

  /// Sets coefficients, updates the active gradients, and returns how many moved.
  size_t assign(Indices variables, Values coefficients);

  /// Sets aside the variables at a bound whose gradient is beyond `limits`, if they are many.
  void shrink(const Extremes& limits, double review_below);

  /// Sets aside all but one in `stride` of the variables at a bound.
  void thin(size_t stride, double review_below);

  /// The violation at which the layers set aside on a guess should be looked at again.
  double review_below() const;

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
  };

  void set_aside(FunctionRef<bool(Index)> dropped, double review_below);
  void update_freedom(Index variable);
  void subtract_product(Indices targets, Indices sources, Values changes);

  RowCache& cache_;
  const DualProblem& problem_;
  DualState& state_;
  ThreadPool& pool_;
  std::vector<Index> active_;
  std::vector<std::uint8_t> freedom_;
  std::vector<Layer> layers_;
  size_t free_count_ = 0;
};

}  // namespace fastklr
