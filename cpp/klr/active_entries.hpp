#pragma once

#include "newton/curvature.hpp"
#include "newton/logistic_loss.hpp"

namespace fastklr {

/// The Hessian weights, over all outputs and rows, that a step uses.
///
/// A row whose coefficient is far from its gradient, by `residual`, is about to move to where
/// the loss curves more; its own curvature would let the step overshoot. Such rows get a weight
/// in proportion to the residual, which vanishes at the optimum.
Vector step_weights(const LogisticLoss& loss, const LossState& state, Values residual);

/// The entries that matter to the Hessian; at large C most rows are too sure of their class.
///
/// For each output the lightest are left out, while their weights sum to at most `allowed_total`
/// and none is above `allowed_weight`. A row's heaviest class is in if any other class is.
Entries select_entries(Values weights, size_t outputs, double allowed_total, double allowed_weight);

}  // namespace fastklr
