#pragma once

#include "newton/logistic_loss.hpp"

namespace fastklr {

/// The duality gap of exact KLR, without a pass over the kernel.
///
/// A dual point α stands for the probabilities q = onehot(label) - α/cost, and its gap is
/// Σ cost · KL(q ‖ p) + ½‖β - α‖²_K. We take α = β, clipped to where q ≥ 0, and bound what the
/// clipping adds. Near the optimum nothing is clipped. `feature_norms` are the √Kᵢᵢ.
double coefficient_gap(const LogisticLoss& loss, const LossState& state, Values coefficients,
                       Values feature_norms, bool intercept, ThreadPool& pool);

}  // namespace fastklr
