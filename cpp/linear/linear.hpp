// Linear models: min penalty(w) + Σ costᵢ · loss(w·xᵢ + b), with b unpenalised.
#pragma once

#include <cstdint>

#include "linear/design.hpp"
#include "newton/newton.hpp"

namespace fastklr {

enum class LinearLoss : std::uint8_t {
  logistic,       ///< softmax for more than two classes
  logistic_each,  ///< this and the two hinges take each class against the rest
  hinge,
  squared_hinge,
  crammer_singer,
  epsilon_insensitive,
  squared_epsilon_insensitive,
  one_class,  ///< max(0, -f), and ν · Σ cost · b is added
};

struct LinearProblem {
  LinearLoss loss;
  double l1_ratio;  ///< r in r‖w‖₁ + ½(1 - r)‖w‖²; above 0 the loss must be smooth
  double epsilon;
  double nu;

  // By row of the design.
  Values costs;
  Indices labels;
  Values targets;

  /// Multiplies the costs of a class's rows; against the rest, only in the class's own problem.
  Values class_weights;

  size_t classes() const { return class_weights.size(); }
  size_t outputs() const { return classes() > 2 ? classes() : 1; }
};

struct LinearModel {
  Vector weights;  ///< (features + 1) × outputs, the intercepts last
  NewtonSummary summary;

  /// On request: β with w = Xᵀβ at the optimum, one vector over the rows for each output.
  Vector coefficients = {};
};

/// `start` is laid out as the model's weights, or is empty.
LinearModel fit_linear(const Design& design, const LinearProblem& problem, Values start,
                       const NewtonOptions& options, bool with_coefficients, ThreadPool& pool);

}  // namespace fastklr
