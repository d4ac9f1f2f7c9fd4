#include "svm/pair_scores.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/growing_cholesky.hpp"

namespace fastklr {

void count_votes(Values pair_scores, std::span<double> out) {
  const size_t classes = out.size();
  Vector totals(classes);
  std::ranges::fill(out, 0);
  for (size_t i = 0; i < classes; ++i) {
    const Values scores = pair_scores.first(classes - i - 1);
    pair_scores = pair_scores.subspan(scores.size());
    double wins = 0;
    for (size_t k = 0; k < scores.size(); ++k) {
      const double win = scores[k] >= 0 ? 1 : 0;
      wins += win;
      out[i + 1 + k] += 1 - win;
      totals[i + 1 + k] -= scores[k];
    }
    const double total = totals[i] + sum(scores);
    out[i] += wins + total / (3 * (std::abs(total) + 1));
  }
}

// The optimum has Qp = λ1. Adding 11ᵀ to Q changes only λ, and makes the matrix definite.
void couple_pairs(Values pair_logits, std::span<double> out) {
  constexpr double kLargestLogit = 16.2;  // no pair is surer than 1 - 1e-7
  const size_t classes = out.size();
  std::vector<Vector> columns(classes);
  for (size_t j = 0; j < classes; ++j) columns[j].assign(j + 1, 1.0);
  const double* logit = pair_logits.data();
  for (size_t i = 0; i < classes; ++i) {
    for (size_t j = i + 1; j < classes; ++j) {
      const double odds = std::exp(std::clamp(*logit++, -kLargestLogit, kLargestLogit));
      const double loses = 1 / (1 + odds);
      const double wins = odds * loses;
      columns[i][i] += loses * loses;
      columns[j][j] += wins * wins;
      columns[j][i] -= wins * loses;
    }
  }
  GrowingCholesky factor;
  for (Vector& column : columns) factor.append(std::move(column), 0);
  std::ranges::fill(out, 1);
  factor.solve(out);
  for (double& probability : out) probability = std::max(probability, 1e-15);
  const double total = sum(out);
  for (double& probability : out) probability = std::log(probability / total);
}

}  // namespace fastklr
