#include <algorithm>
#include <cmath>

#include "newton/logistic_loss.hpp"

namespace fastklr {
namespace {

constexpr size_t kChunk = 512;

/// An upper bound on q·log(q/p) - (q - p) for q = p + change, tight where the change is small.
double divergence(double p, double change) {
  if (change > p) return (p + change) * std::log((p + change) / std::max(p, 1e-300)) - change;
  return change * change / (2 * p + std::min(change, 0.0) + 1e-300);
}

struct Sums {
  explicit Sums(size_t outputs) : imbalance(outputs), distance(outputs), curvature(outputs) {}

  double divergence = 0;
  Vector imbalance;  ///< Σα, which must be 0 if there is an intercept
  Vector distance;   ///< Σ |β - α| √Kᵢᵢ, which bounds ‖β - α‖_K
  Vector curvature;
};

}  // namespace

double LogisticLoss::coefficient_gap(const LossState& state, Values coefficients,
                                     Values feature_norms, bool intercept, ThreadPool& pool) const {
  const size_t rows = this->rows();
  const size_t classes = classes_;
  const size_t outputs = this->outputs();
  const size_t fixed = classes - outputs;
  std::vector<Sums> parts(ceil_div(rows, kChunk), Sums(outputs));
  pool.run_ranges(rows, kChunk, 6 * real(classes), [&](size_t begin, size_t end) {
    Sums sums(outputs);
    Vector changes(classes);
    Vector clipped(classes);
    for (size_t i = begin; i < end; ++i) {
      const double cost = costs_[i];
      const auto p = [&](size_t c) { return state.probabilities[c * rows + i]; };
      for (size_t o = 0; o < outputs; ++o) {
        changes[fixed + o] = -(coefficients[o * rows + i] + state.gradient[o * rows + i]) / cost;
      }
      if (fixed == 1) changes[0] = -changes[1];
      double excess = 0;
      for (size_t c = 0; c < classes; ++c) {
        clipped[c] = std::max(changes[c], -p(c));
        excess += clipped[c] - changes[c];
      }
      for (size_t c = 0; c < classes; ++c) {
        clipped[c] -= (p(c) + clipped[c]) * (excess / (1 + excess));  // so that Σq = 1 again
        sums.divergence += cost * divergence(p(c), clipped[c]);
      }
      for (size_t o = 0; o < outputs; ++o) {
        const double moved = cost * (clipped[fixed + o] - changes[fixed + o]);
        sums.imbalance[o] += coefficients[o * rows + i] - moved;
        sums.distance[o] += std::abs(moved) * feature_norms[i];
        sums.curvature[o] += cost * p(fixed + o) * (1 - p(fixed + o));
      }
    }
    parts[begin / kChunk] = std::move(sums);
  });

  Sums total(outputs);
  for (const Sums& part : parts) {
    total.divergence += part.divergence;
    add_scaled(1, part.imbalance, total.imbalance);
    add_scaled(1, part.distance, total.distance);
    add_scaled(1, part.curvature, total.curvature);
  }
  // Tilting q as an intercept would removes the imbalance; `tilt` is that move's own divergence.
  double tilt = 0;
  double distance = 0;
  const double largest_norm = std::ranges::max(feature_norms);
  for (size_t o = 0; o < outputs; ++o) {
    const double imbalance = intercept ? std::abs(total.imbalance[o]) : 0;
    tilt += square(imbalance) / (total.curvature[o] + 1e-300);
    distance += square(total.distance[o] + imbalance * largest_norm);
  }
  return square(std::sqrt(total.divergence) + std::sqrt(tilt)) + distance / 2;
}

}  // namespace fastklr
