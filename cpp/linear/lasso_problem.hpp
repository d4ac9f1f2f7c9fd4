#pragma once

#include "linear/lasso_quadratics.hpp"
#include "linear/primal_problem.hpp"

namespace fastklr {

/// With the penalty r‖w‖₁ + ½(1 - r)‖w‖², by proximal Newton steps (Yuan, Ho and Lin, JMLR 2012).
///
/// A step minimises the loss's quadratic model by coordinate descent, on the weights that are not
/// 0 and those that most want to leave it.
class LassoProblem final : public PrimalProblem {
 public:
  LassoProblem(const Design& design, const Loss& loss, double l1_ratio, ThreadPool& pool)
      : PrimalProblem(design, loss, 0, pool), l1_(l1_ratio), l2_(1 - l1_ratio), columns_(design) {}

  double penalty() const override { return penalty_of(coefficients_); }
  double duality_gap(const LossState& state) override;
  NewtonDirection direction(const LossState& state, double gap, double forcing,
                            double enough) override;

 private:
  double penalty_of(Values weights) const;
  NewtonDirection describe_step(Vector scores) const override;
  std::vector<size_t> choose_places() const;

  template <class Quadratic>
  double descend(Quadratic& quadratic, const std::vector<size_t>& places, double ridge,
                 double forcing, double budget, double& first_gain);

  void solve_on_support(GramQuadratic& quadratic, const std::vector<size_t>& places, double ridge);

  /// Of the quadratic model, without the L1 term.
  template <class Quadratic>
  double smooth_slope(const Quadratic& quadratic, size_t variable, size_t place,
                      double ridge) const;

  /// Minimises over one weight, and returns twice the decrease.
  template <class Quadratic>
  double update(Quadratic& quadratic, size_t variable, size_t place, double ridge);

  double l1_;
  double l2_;
  Columns columns_;
  double column_cost_ = 0;  // what a step by columns has been seen to take, in nanoseconds
  size_t draws_ = 0;
};

}  // namespace fastklr
