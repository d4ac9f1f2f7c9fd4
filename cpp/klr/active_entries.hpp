#pragma once

#include "newton/curvature.hpp"

namespace fastklr {

/// The entries that matter to the Hessian; at large C most rows are too sure of their class.
///
/// For each output the lightest are left out, while their weights sum to at most `allowed_total`
/// and none is above `allowed_weight`. A row's heaviest class is in if any other class is.
Entries select_entries(Values weights, size_t outputs, double allowed_total, double allowed_weight);

}  // namespace fastklr
