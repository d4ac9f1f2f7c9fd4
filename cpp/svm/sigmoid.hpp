#pragma once

#include "runtime/basics.hpp"

namespace fastklr {

/// P(positive) = θ(slope · score + offset).
struct Sigmoid {
  double slope;
  double offset;
  double loss;  ///< the mean cross-entropy of the fit, times the number of scores
};

struct LabelledScore {
  double score;
  double weight;
  bool positive;
};

/// Platt's fit: cross-entropy against the targets (N₊ + 1)/(N₊ + 2) and 1/(N₋ + 2).
///
/// Scores are standardised first, so their scale does not matter, and the slope stays positive,
/// so their order is never reversed.
Sigmoid fit_sigmoid(std::span<const LabelledScore> scores);

}  // namespace fastklr
