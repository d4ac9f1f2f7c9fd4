#pragma once

#include <optional>

#include "linear/design.hpp"

namespace fastklr {

/// I + XᵀWX for a linear model, where the intercepts have `intercept_ridge` in place of the I.
///
/// W is given as `Loss::hessian_weights` gives it. If many rows have no curvature, they are left out.
class Hessian {
 public:
  Hessian(const Design& design, Vector weights, size_t outputs, double intercept_ridge,
          ThreadPool& pool);

  const Design& design() const { return curved_ ? *curved_ : whole_; }
  bool has_all_rows() const { return !curved_; }
  size_t outputs() const { return outputs_; }
  Values weights() const { return weights_; }
  double intercept_ridge() const { return intercept_ridge_; }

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
  double intercept_ridge_;
  ThreadPool& pool_;
};

}  // namespace fastklr
