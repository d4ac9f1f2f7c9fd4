#pragma once

#include "newton/kernel_loss.hpp"

namespace fastklr {

/// Σ costᵢ · ½(scoreᵢ - valueᵢ)², the loss of ridge regression.
class SquaredLoss final : public KernelLoss {
 public:
  SquaredLoss(Vector values, Vector costs)
      : KernelLoss(std::vector<Index>(values.size()), std::move(costs), 1),
        values_(std::move(values)) {}

  size_t outputs() const override { return 1; }
  bool is_quadratic() const override { return true; }
  std::unique_ptr<KernelLoss> subset(Indices rows, Vector costs) const override;

  LossState evaluate(Values scores, ThreadPool& pool) const override;
  LinePoint along(Values scores, Values direction, double step, ThreadPool& pool) const override;

  Vector curvatures(const LossState& /*state*/) const override { return costs_; }
  double hessian_weight(const LossState& /*state*/, size_t /*output*/, size_t row) const override {
    return costs_[row];
  }

  Vector best_intercepts() const override { return {dot(costs_, values_) / sum(costs_)}; }

  /// Every α is feasible unless an intercept requires Σα = 0, and a row adds (α + ∇)² / 2·cost.
  double coefficient_gap(const LossState& state, Values coefficients, Values feature_norms,
                         bool intercept, ThreadPool& pool) const override;

 private:
  Vector values_;
};

}  // namespace fastklr
