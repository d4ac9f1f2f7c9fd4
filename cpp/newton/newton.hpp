#pragma once

#include "newton/loss.hpp"

namespace fastklr {

/// Adds factor · intercepts[o] to each score of output o.
void add_intercepts(Values intercepts, double factor, std::span<double> scores);

/// A step d in the weights, as the line search sees it.
struct NewtonDirection {
  Vector scores;             ///< the change in the scores
  double penalty_slope;      ///< ⟨w, d⟩
  double penalty_curvature;  ///< ‖d‖²
  double error;              ///< by how much it may miss the minimum of the quadratic model
  double longest_step;
};

/// How far rounding may have moved a duality gap, in units of the objective.
struct RoundingError {
  double gap = 0;  ///< the true gap is at most (√reported + √this)²
  double objective = 0;
};

/// min ½‖w‖² + loss(scores(w, b)), in whichever form the weights take.
class NewtonProblem {
 public:
  /// Starts with coefficients of 0.
  NewtonProblem(size_t coefficients, Vector intercepts, size_t rows);
  virtual ~NewtonProblem() = default;

  /// The running scores, kept up to date by `advance`.
  Values scores() const { return scores_; }

  virtual double penalty() const = 0;

  /// A bound on the distance of the objective from its minimum.
  virtual double duality_gap(const LossState& state) = 0;

  /// Solves the Newton system at the state that `duality_gap` saw last. `forcing` is the share
  /// of `gap` that may remain, and a remainder of `enough` is always small enough.
  virtual NewtonDirection direction(const LossState& state, double gap, double forcing,
                                    double enough) = 0;

  /// Moves by a multiple of the last direction. After a step far from 1, the next direction may
  /// be made more carefully.
  virtual void advance(const NewtonDirection& direction, double step);

  /// Measures the error of the running scores.
  virtual RoundingError rounding_error(const LossState& state) = 0;

  /// Recomputes the scores in float64.
  virtual void refresh() = 0;

  /// Does all later work in float64; returns false if it already did.
  virtual bool raise_precision() = 0;

 protected:
  Vector coefficients_;
  Vector intercepts_;
  Vector scores_;

  // The last direction.
  Vector step_;
  Vector intercept_step_;
};

struct NewtonOptions {
  double tolerance = 1e-6;  ///< on the gap, relative to the optimal objective
  size_t max_steps = 200;

  /// Whether the result must be certified. If not, the last decrease may stand in for the gap.
  bool certify = true;
  double progress_share = 1;
};

struct NewtonSummary {
  double objective = 0;
  double relative_gap = 0;
  size_t steps = 0;
  Stop stop = Stop::converged;
  Vector gap_history = {};  ///< the relative gap before each step, and at the end
};

/// The step that about minimises the objective along a direction, by Newton's method in a
/// shrinking bracket; 0 if it does not descend.
double search_line(const NewtonProblem& problem, const Loss& loss, const LossState& state,
                   const NewtonDirection& direction, ThreadPool& pool);

/// Inexact Newton with a line search, stopped by the duality gap.
NewtonSummary minimise(NewtonProblem& problem, const Loss& loss, const NewtonOptions& options,
                       ThreadPool& pool);

}  // namespace fastklr
