#pragma once

#include <memory>
#include <vector>

#include "newton/loss.hpp"

namespace fastklr {

/// Σ costᵢ · ℓᵢ(scoresᵢ): all that the kernel solvers need to know about a loss.
class KernelLoss : public Loss {
 public:
  size_t rows() const final { return costs_.size(); }
  Values costs() const { return costs_; }
  void set_costs(Vector costs) { costs_ = std::move(costs); }

  /// Each row's class, by which samples are stratified. A regression has one class.
  Indices labels() const { return labels_; }
  size_t classes() const { return classes_; }

  /// The same loss on these rows, with other costs.
  virtual std::unique_ptr<KernelLoss> subset(Indices rows, Vector costs) const = 0;

  /// Whether the Hessian is constant, so that one exact Newton step reaches the optimum.
  virtual bool is_quadratic() const = 0;

  /// The best intercepts for a model that has nothing else.
  virtual Vector best_intercepts() const = 0;

  /// One of the `curvatures`.
  virtual double hessian_weight(const LossState& state, size_t output, size_t row) const = 0;

  /// The `curvatures`, kept above a floor so that they can be inverted.
  virtual Vector hessian_weights(const LossState& state) const { return curvatures(state); }

  /// The weights for a step that is to remove the `residual` -(β + ∇loss).
  virtual Vector step_weights(const LossState& state, Values /*residual*/) const {
    return hessian_weights(state);
  }

  /// The trace of each row's Hessian.
  virtual Vector hessian_traces(const LossState& state) const { return curvatures(state); }

  /// The duality gap of an exact kernel model with coefficients β, without a pass over the kernel.
  ///
  /// For a dual point α the gap is Σ (ℓ(f) + ℓ*(-α) + αf) + ½‖β - α‖²_K, where ℓ* is the convex
  /// conjugate. It takes for α the nearest feasible point to β. `feature_norms` are the √Kᵢᵢ.
  virtual double coefficient_gap(const LossState& state, Values coefficients, Values feature_norms,
                                 bool intercept, ThreadPool& pool) const = 0;

 protected:
  KernelLoss(std::vector<Index> labels, Vector costs, size_t classes)
      : labels_(std::move(labels)), costs_(std::move(costs)), classes_(classes) {}

  std::vector<Index> labels_;
  Vector costs_;
  size_t classes_;
};

}  // namespace fastklr
