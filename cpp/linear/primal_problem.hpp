#pragma once

#include "linear/hessian_inverse.hpp"
#include "newton/newton.hpp"

namespace fastklr {

/// What a dual point β = -∇loss lacks to be optimal, beyond the rounding of the sums.
struct Residuals {
  /// Scaling one side's β by this share less would bring Σβ to what the intercepts require.
  double imbalance;

  /// A bound on how far that would move Xᵀβ.
  double shift;
};

/// min penalty(w) + loss(Xw + b) + price · b. The coefficients hold w and b, as in WeightShape.
class PrimalProblem : public NewtonProblem {
 public:
  PrimalProblem(const Design& design, const Loss& loss, double intercept_price, ThreadPool& pool);

  /// For a problem that is still at 0.
  void set_intercepts(Values intercepts);

  /// Moves to the best multiple of the way to `weights`, which may be 0.
  void start_from(Values weights);

  const Vector& weights() const { return coefficients_; }

  RoundingError rounding_error(const LossState& /*state*/) override { return {}; }
  void advance(const NewtonDirection& direction, double step) override;
  void scale_weights(double factor);
  void refresh() override;
  bool raise_precision() override;

 protected:
  /// Sets `gradient_` to the loss's gradient in the weights, with the intercepts' price.
  Residuals update_gradient(const LossState& state);

  double column_size(size_t feature) const { return column_sizes_[feature]; }

  /// How large an entry of the gradient may be from rounding alone.
  double noise(size_t feature) const {
    return blur_ * (reaches_.empty() ? column_sizes_ : reaches_)[feature];
  }

  /// A direction may have next to no curvature. Damping in proportion to the slope (Levenberg and
  /// Marquardt) bounds how far a step moves the scores, and vanishes at the optimum.
  double damping(FunctionRef<double(size_t place)> slope) const;

  /// `scores` are those of `step_`.
  virtual NewtonDirection describe_step(Vector scores) const = 0;

  const Design& design_;
  const Loss& loss_;
  WeightShape shape_;
  double intercept_price_;
  ThreadPool& pool_;
  Vector gradient_;
  double mass_ = 0;             // Σ|β|
  bool damps_weights_ = false;  // besides the intercepts; only once a step has overshot wildly
  double strictness_ = 1;       // scales the errors that a step may have

 private:
  Vector applied_;  // the gradient in the scores that `gradient_` stands for
  double largest_applied_ = 0;
  Vector column_sizes_;  // root mean squares
  double blur_ = 0;      // of Σβ
  Vector reaches_;       // the columns' mean sizes by |β|, if their noise is large enough to matter
};

/// With the penalty ½‖w‖², by preconditioned Newton-CG.
class RidgeProblem final : public PrimalProblem {
 public:
  RidgeProblem(const Design& design, const Loss& loss, double intercept_price, ThreadPool& pool)
      : PrimalProblem(design, loss, intercept_price, pool), inverse_(pool) {}

  double penalty() const override;
  double duality_gap(const LossState& state) override;
  NewtonDirection direction(const LossState& state, double gap, double forcing,
                            double enough) override;

  /// The part of the gap that is ½‖w - Xᵀβ‖², and the imbalance that remains.
  std::pair<double, double> measure(const LossState& state);

  /// By how much the last direction would lower the objective, were that quadratic.
  double predicted_decrease() const { return predicted_decrease_; }

 private:
  NewtonDirection describe_step(Vector scores) const override;

  HessianInverse inverse_;
  double predicted_decrease_ = 0;
};

}  // namespace fastklr
