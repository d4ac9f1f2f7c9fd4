#pragma once

#include "newton/curvature.hpp"
#include "newton/logistic_loss.hpp"

namespace fastklr {

/// The Hessian weights, over all outputs and rows, that a step uses.
///
/// A coefficient implies a probability q = p + residual/cost. Where that is far above p, the score
/// is about to move to where the loss curves more, and the curvature at p would let the step
/// overshoot. The slope of the secant from p to q takes its place.
Vector step_weights(const LogisticLoss& loss, const LossState& state, Values residual);

/// The entries that matter to the Hessian; at large C most rows are too sure of their class.
///
/// For each output the lightest are left out, while their weights sum to at most `allowed_total`
/// and none is above `allowed_weight`. A row's heaviest class is in if any other class is.
Entries select_entries(Values weights, size_t outputs, double allowed_total, double allowed_weight);

}  // namespace fastklr
