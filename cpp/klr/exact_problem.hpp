#pragma once

#include <memory>

#include "klr/gram_products.hpp"
#include "klr/klr.hpp"
#include "klr/preconditioner.hpp"

namespace fastklr {

/// Coefficients with their scores on the same rows. Sums of multiples of these are such too.
struct ExactIterate {
  Vector coefficients;
  Vector intercepts;
  Vector scores;
};

/// KLR with a coefficient on every row.
///
/// With r = -(β + ∇loss), Newton's step d, with db for the intercept, solves
/// (K + W⁻¹)d + db = W⁻¹r and Σd = 0. CG runs on the entries whose curvature matters; on the
/// others d = r. Its residual, weighted by W, is the duality gap that the step will leave.
class ExactProblem final : public NewtonProblem {
 public:
  ExactProblem(const KlrContext& context, Indices points, const KernelLoss& loss);

  /// Starts from the best multiple of `start`, which may be 0.
  void start_from(const KlrExpansion& start);

  /// For after the loss's costs have changed: starts from the best point on the way from `last`
  /// towards `guess`. The kernel blocks stay. `hint` is empty, or scores that are nearer to the
  /// solution's though no known coefficients give them; the first step models the loss there.
  void resume(ExactIterate last, const ExactIterate& guess, Vector hint);

  ExactIterate iterate() const { return {coefficients_, intercepts_, scores_}; }
  KlrExpansion expansion() const { return {points_, coefficients_, intercepts_}; }
  double passes() const { return passes_; }

  double penalty() const override;
  double duality_gap(const LossState& state) override;
  NewtonDirection direction(const LossState& state, double gap, double forcing,
                            double enough) override;
  void advance(const NewtonDirection& direction, double step) override;
  RoundingError rounding_error(const LossState& state) override;
  void refresh() override;
  bool raise_precision() override;

 private:
  /// How CG runs. It serves until the Hessian weights have changed much.
  struct Plan {
    Vector weights;
    Vector last_weights;  ///< those of the last step
    Entries entries;
    bool on_squares = false;  ///< whether CG multiplies by the active squares or the whole matrix
    std::unique_ptr<Preconditioner> preconditioner;
  };

  size_t planning_bytes() const;
  bool needs_float64() const;
  void use_precision(bool float64);
  double change_between(Values weights, Values earlier) const;
  bool plan_suits(Values weights) const;
  void make_plan(Vector weights);
  void choose_entries();
  std::pair<Vector, Vector> linearise(const LossState& state);
  Vector step_outside(const Curvature& curvature, Values residual) const;
  double solve_active(const Curvature& curvature, Vector right_side, double goal, Vector& product);
  NewtonDirection describe_step(Vector product, double error) const;

  const KlrContext& context_;
  std::vector<Index> points_;
  const KernelLoss& loss_;
  Vector feature_norms_;
  double typical_entry_;
  bool float64_ = false;
  std::unique_ptr<GramProducts> gram_;
  Plan plan_;

  bool scores_are_exact_ = true;
  double leniency_ = 1;  // scales how much curvature a step may ignore
  double expected_cg_steps_ = 3;
  double last_gap_ = 0;
  Vector hint_;
  bool is_resumed_ = false;
  double urgency_ = 1;
  size_t plans_ = 0;
  double passes_ = 0;
};

}  // namespace fastklr
