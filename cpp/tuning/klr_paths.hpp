#pragma once

#include "klr/klr.hpp"
#include "tuning/paths.hpp"

namespace fastklr {

/// Cross-validates exact kernel logistic regression.
///
/// The solution is smooth in log C, so each fold starts from a polynomial through its own last
/// solutions, whose scores are known without a pass. How far that missed in the other folds tells
/// it where to take its first step. A fold keeps its kernel blocks along the path, unless
/// `by_penalty` asks that all folds finish one C before the next, as a time limit needs.
HeldOutFits cross_validate_klr(const KlrContext& context, const PathProblem& problem,
                               const NewtonOptions& options, bool by_penalty);

}  // namespace fastklr
