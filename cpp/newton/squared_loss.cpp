#include "newton/squared_loss.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {

std::unique_ptr<KernelLoss> SquaredLoss::subset(Indices rows, Vector costs) const {
  return std::make_unique<SquaredLoss>(gather(values_, rows), std::move(costs));
}

LossState SquaredLoss::evaluate(Values scores, ThreadPool& /*pool*/) const {
  LossState state{0, {}, Vector(rows())};
  for (size_t i = 0; i < rows(); ++i) state.gradient[i] = costs_[i] * (scores[i] - values_[i]);
  state.value =
      sum_terms(rows(), [&](size_t i) { return state.gradient[i] * (scores[i] - values_[i]); }) / 2;
  return state;
}

LinePoint SquaredLoss::along(Values scores, Values direction, double step,
                             ThreadPool& /*pool*/) const {
  const auto error = [&](size_t i) { return scores[i] + step * direction[i] - values_[i]; };
  return {sum_terms(rows(), [&](size_t i) { return costs_[i] * error(i) * error(i); }) / 2,
          sum_terms(rows(), [&](size_t i) { return costs_[i] * error(i) * direction[i]; }),
          sum_terms(rows(), [&](size_t i) { return costs_[i] * square(direction[i]); })};
}

double SquaredLoss::coefficient_gap(const LossState& state, Values coefficients,
                                    Values feature_norms, bool intercept,
                                    ThreadPool& /*pool*/) const {
  // α takes Σβ away from the rows in proportion to their costs.
  const double imbalance = intercept ? sum(coefficients) : 0;
  const double shift = imbalance / sum(costs_);
  const double residuals = sum_terms(rows(), [&](size_t i) {
    return square(coefficients[i] - shift * costs_[i] + state.gradient[i]) / costs_[i];
  });
  return (residuals + square(imbalance * std::ranges::max(feature_norms))) / 2;
}

}  // namespace fastklr
