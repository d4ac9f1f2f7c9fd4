#pragma once

#include <optional>

#include "runtime/basics.hpp"

namespace fastklr {

/// Preconditioned conjugate gradients for Ax = b from x = 0, one step at a time, so that the
/// caller decides when to stop.
///
/// It uses the flexible (Polak-Ribière) recurrence, which tolerates operators that round.
class ConjugateGradient {
 public:
  using Operator = FunctionRef<Vector(Values)>;

  explicit ConjugateGradient(Vector right_side)
      : solution_(right_side.size()), residual_(std::move(right_side)) {}

  /// Returns the multiple of the vector given to `matrix` that was added to the solution; nothing
  /// if the curvature along it is not positive.
  std::optional<double> step(Operator matrix, Operator preconditioner) {
    Vector direction = preconditioner(residual_);
    if (!direction_.empty())
      add_scaled(-dot(direction, product_) / curvature_, direction_, direction);
    direction_ = std::move(direction);
    product_ = matrix(direction_);
    curvature_ = dot(direction_, product_);
    if (!(curvature_ > 0)) return std::nullopt;
    const double length = dot(direction_, residual_) / curvature_;
    add_scaled(length, direction_, solution_);
    add_scaled(-length, product_, residual_);
    decrease_ += length * length * curvature_ / 2;
    return length;
  }

  /// Forgets the last direction, for a change of preconditioner.
  void restart() { direction_.clear(); }

  const Vector& solution() const { return solution_; }
  const Vector& residual() const { return residual_; }
  double last_curvature() const { return curvature_; }

  /// How far ½xᵀAx - bᵀx has fallen.
  double decrease() const { return decrease_; }

 private:
  Vector solution_;
  Vector residual_;
  Vector direction_;
  Vector product_;
  double curvature_ = 0;
  double decrease_ = 0;
};

}  // namespace fastklr
