#pragma once

#include "svm/dual_solver.hpp"
#include "tuning/paths.hpp"

namespace fastklr {

/// Cross-validates the one-vs-one classifier; with many classes the decisions are votes.
///
/// With `winners_only`, only each row's largest decision need be in the right place. That saves
/// most of the scoring: a row that wins all its own class's pairs needs none of the others.
HeldOutFits cross_validate_svc(const KernelOperator& kernel, const PathProblem& problem,
                               const SmoOptions& options, bool winners_only, size_t cache_bytes,
                               ThreadPool& pool);

}  // namespace fastklr
