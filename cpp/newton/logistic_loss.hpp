#pragma once

#include <vector>

#include "newton/loss.hpp"

namespace fastklr {

/// Σ costᵢ · -log softmax(scoresᵢ)[labelᵢ].
///
/// Two classes have one output, the score of class 1; class 0 scores 0. More have one output each.
class LogisticLoss final : public Loss {
 public:
  LogisticLoss(std::vector<Index> labels, Vector costs, size_t classes);

  size_t rows() const override { return labels_.size(); }
  size_t classes() const { return classes_; }
  size_t outputs() const override { return classes_ == 2 ? 1 : classes_; }
  Indices labels() const { return labels_; }
  Values costs() const { return costs_; }

  LossState evaluate(Values scores, ThreadPool& pool) const override;
  LinePoint along(Values scores, Values direction, double step, ThreadPool& pool) const override;

  double hessian_weight(const LossState& state, size_t output, size_t row) const {
    const double weight = costs_[row] * state.probabilities[output * rows() + row];
    return classes_ == 2 ? weight * state.probabilities[rows() + row] : weight;
  }

  Vector curvatures(const LossState& state) const override;

  /// The same, kept above a floor so that they can be inverted.
  Vector hessian_weights(const LossState& state) const;

  /// The trace of each row's Hessian.
  Vector hessian_traces(const LossState& state) const;

  /// The best intercepts for a model that has nothing else.
  Vector base_rates() const;

 private:
  template <class Visit>
  LinePoint sum_over_chunks(Values scores, Values direction, double step, const Visit& visit,
                            ThreadPool& pool) const;

  std::vector<Index> labels_;
  Vector costs_;
  size_t classes_;
};

}  // namespace fastklr
