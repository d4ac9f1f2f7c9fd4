// From one row's pair scores, ordered as in SvcModel, to one value per class.
#pragma once

#include "runtime/basics.hpp"

namespace fastklr {

/// Votes, plus the summed scores squashed into (-⅓, ⅓) so that they only break ties.
void count_votes(Values pair_scores, std::span<double> out);

/// Log-probabilities from pairwise log-odds: the p that minimises Σ (rⱼᵢpᵢ - rᵢⱼpⱼ)² with Σp = 1
/// (Wu, Lin and Weng, JMLR 2004, second method), solved exactly.
void couple_pairs(Values pair_logits, std::span<double> out);

}  // namespace fastklr
