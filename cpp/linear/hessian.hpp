#pragma once

#include <optional>

#include "linear/design.hpp"

namespace fastklr {

/// R + XᵀWX for a linear model. The diagonal R is the penalty's I, which the intercepts lack, plus
/// `damping` for the intercepts and, with `damps_weights`, that times each column's mean square.
///
/// W is given as `Loss::curvatures` gives it. If many rows have no curvature, they are left
/// out.
class Hessian {
 public:
  Hessian(const Design& design, Vector weights, size_t outputs, double damping, bool damps_weights,
          ThreadPool& pool);

  const Design& design() const { return curved_ ? *curved_ : whole_; }
  bool has_all_rows() const { return !curved_; }
  size_t outputs() const { return outputs_; }
  Values weights() const { return weights_; }

  /// R's entry for a feature; the one after the last is the intercept.
  double ridge(size_t feature) const {
    return feature < mean_squares_.size() ? 1 + weight_damping_ * mean_squares_[feature] : damping_;
  }

  /// The mean over the outputs of W's diagonal, summed over the rows.
  double total_weight() const { return total_weight_; }

  /// Nanoseconds for `multiply` on one core.
  double product_cost() const;

  /// If `scores` is not empty, it receives X · direction.
  Vector multiply(Values direction, std::span<double> scores) const;

 private:
  const Design& whole_;
  std::optional<Design> curved_;
  Vector weights_;
  Vector inverse_totals_;  // by row, for several outputs
  size_t outputs_;
  double total_weight_ = 0;
  double damping_;
  double weight_damping_;
  Values mean_squares_;
  ThreadPool& pool_;
};

}  // namespace fastklr
