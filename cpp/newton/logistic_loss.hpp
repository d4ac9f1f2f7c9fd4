#pragma once

#include <vector>

#include "newton/kernel_loss.hpp"

namespace fastklr {

/// Σ costᵢ · -log softmax(scoresᵢ)[labelᵢ].
///
/// Two classes have one output, the score of class 1; class 0 scores 0. More have one output each.
class LogisticLoss final : public KernelLoss {
 public:
  LogisticLoss(std::vector<Index> labels, Vector costs, size_t classes)
      : KernelLoss(std::move(labels), std::move(costs), classes) {}

  size_t outputs() const override { return classes_ == 2 ? 1 : classes_; }
  bool is_quadratic() const override { return false; }
  std::unique_ptr<KernelLoss> subset(Indices rows, Vector costs) const override;

  LossState evaluate(Values scores, ThreadPool& pool) const override;
  LinePoint along(Values scores, Values direction, double step, ThreadPool& pool) const override;

  double hessian_weight(const LossState& state, size_t output, size_t row) const override {
    const double weight = costs_[row] * state.probabilities[output * rows() + row];
    return classes_ == 2 ? weight * state.probabilities[rows() + row] : weight;
  }

  Vector curvatures(const LossState& state) const override;
  Vector hessian_weights(const LossState& state) const override;
  Vector hessian_traces(const LossState& state) const override;

  /// A coefficient implies a probability q = p + residual/cost. Where that is far above p, the
  /// score is about to move to where the loss curves more, and the curvature at p would let the
  /// step overshoot. The slope of the secant from p to q takes its place.
  Vector step_weights(const LossState& state, Values residual) const override;

  /// The log of each class's share.
  Vector best_intercepts() const override;

  /// A dual point α stands for the probabilities q = onehot(label) - α/cost, and a row adds
  /// cost · KL(q ‖ p). We take α = β, clipped to where q ≥ 0, and bound what the clipping adds.
  /// Near the optimum nothing is clipped.
  double coefficient_gap(const LossState& state, Values coefficients, Values feature_norms,
                         bool intercept, ThreadPool& pool) const override;

 private:
  template <class Visit>
  LinePoint sum_over_chunks(Values scores, Values direction, double step, const Visit& visit,
                            ThreadPool& pool) const;
};

}  // namespace fastklr
