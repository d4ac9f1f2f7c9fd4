#include "data/folds.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace fastklr {
namespace {

/// By Good and Turing's estimate, the share of rows that occur once is the chance that a new row
/// is unseen. Below this share, data counts as having few distinct values.
constexpr double kRareNovelty = 0.1;

/// A point with this share of its class would fill a quarter of one of five folds by itself.
constexpr double kLargeShare = 0.05;

bool has_few_values(Values repeats) {
  const double unrepeated = sum_terms(repeats.size(), [&](size_t v) {
    return repeats[v] >= 2 && repeats[v] == std::floor(repeats[v]) ? 0 : repeats[v];
  });
  return unrepeated < kRareNovelty * sum(repeats);
}

/// Nonlinear and neither odd nor even, so that sums of it seldom agree for different rows.
double warp(double score) { return score / (1 + std::abs(score - 0.37)); }

}  // namespace

std::vector<Index> assign_folds(const FoldPoints& points, size_t folds, bool may_spread) {
  const auto& [keys, labels, repeats] = points;
  Vector totals(labels.empty() ? 0 : std::ranges::max(labels) + 1);
  for (size_t v = 0; v < labels.size(); ++v) totals[labels[v]] += repeats[v];
  const bool spreads = may_spread && has_few_values(repeats);
  const auto is_large = [&](Index v) {
    return spreads &&
           points.repeats[v] >= std::max(real(folds), kLargeShare * totals[points.labels[v]]);
  };

  // Among points with one key, that of the rarest class comes first and decides their fold.
  std::vector<Index> order = index_range(keys.size());
  std::ranges::sort(order, {}, [&](Index v) {
    return std::tuple(points.keys[v], totals[points.labels[v]], points.labels[v], v);
  });
  std::vector<Index> assigned(order.size());
  std::vector<Vector> class_loads(totals.size(), Vector(folds));
  Vector loads(folds);
  const std::vector<Index> candidates = index_range(folds);
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(),
                                  [&](Index v) { return points.keys[v] != points.keys[*first]; });
    const Vector& own = class_loads[labels[*first]];
    const auto load = [&](Index fold) { return std::pair(own[fold], loads[fold]); };
    const Index fold =
        std::any_of(first, end, is_large) ? kEveryFold : std::ranges::min(candidates, {}, load);
    for (; first != end; ++first) {
      assigned[*first] = fold;
      if (fold == kEveryFold) continue;
      class_loads[labels[*first]][fold] += repeats[*first];
      loads[fold] += repeats[*first];
    }
  }
  return assigned;
}

Vector row_signatures(const Matrix& matrix, Indices rows) {
  // Zeros are skipped throughout, so that dense and sparse rows give the same bits.
  const auto for_non_zeros = [&](const auto& visit) {
    for (size_t i = 0; i < rows.size(); ++i) {
      matrix.for_each_entry(rows[i], [&](size_t j, double value) {
        if (value != 0) visit(i, j, value);
      });
    }
  };
  const double count = real(rows.size());
  Vector means(matrix.columns());
  for_non_zeros([&](size_t /*i*/, size_t j, double value) { means[j] += value / count; });
  Vector zeros(means.size(), count);
  Vector deviations(means.size());  // mean absolute ones, as squares could overflow
  for_non_zeros([&](size_t /*i*/, size_t j, double value) {
    deviations[j] += std::abs(value - means[j]) / count;
    --zeros[j];
  });
  Vector scales(means.size());
  Vector at_zero(means.size());
  for (size_t j = 0; j < means.size(); ++j) {
    scales[j] = 1 / (deviations[j] + zeros[j] / count * std::abs(means[j]) + 1e-300);
    at_zero[j] = warp(-means[j] * scales[j]);
  }
  Vector signatures(rows.size());
  for_non_zeros([&](size_t i, size_t j, double value) {
    signatures[i] += warp((value - means[j]) * scales[j]) - at_zero[j];
  });
  return signatures;
}

}  // namespace fastklr
