#include "data/layout.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"

namespace fastklr {
namespace {

constexpr size_t kMedianRows = 63;
constexpr size_t kSparseSampleRows = 511;
constexpr size_t kLastFrequentFeature = size_t{1} << 22U;  // bounds the slot table
constexpr size_t kAlwaysFrequent = 256;

// Nanoseconds per kernel entry on one core with AVX-512; only their ratios matter much.
constexpr double kDenseFeatureCost = 0.0105;
constexpr double kSparseRowCost = 0.08;
constexpr double kRareLookupCost = 0.01;
constexpr double kRareMatchCost = 0.8;
constexpr double kFrequentDensity = 0.025;  // where a panel slot and the index cost the same

/// The price of a non-zero is one load from the panel, so it follows the cache that holds it.
double sparse_feature_cost(size_t width) {
  if (width <= 160) return 0.018;
  return width <= 1600 ? 0.032 : 0.07;
}

/// The share of sampled rows in which each feature is not 0.
Vector sample_densities(const Matrix& matrix, Indices sample) {
  Vector densities(matrix.is_dense() ? matrix.columns()
                                     : std::min(matrix.columns(), kAlwaysFrequent));
  const double share = 1 / real(sample.size());
  for (const Index row : sample) {
    matrix.for_each_entry(row, [&](size_t j, double value) {
      if (j >= densities.size()) {
        if (j > kLastFrequentFeature) return;
        densities.resize(std::min(2 * j, matrix.columns()));
      }
      densities[j] += value != 0 ? share : 0;
    });
  }
  return densities;
}

/// Returns the medians, and lowers the densities to those of the centred columns.
Vector centre_on_medians(const Matrix& matrix, Indices sample, Vector& densities) {
  std::vector<Index> position(densities.size(), Layout::kRare);
  Index count = 0;
  for (size_t j = 0; j < densities.size(); ++j) {
    if (densities[j] > 0.5) position[j] = count++;
  }
  Vector values(count * sample.size());
  for (size_t i = 0; i < sample.size(); ++i) {
    matrix.for_each_entry(sample[i], [&](size_t j, double value) {
      if (j < position.size() && position[j] != Layout::kRare) {
        values[position[j] * sample.size() + i] = value;
      }
    });
  }
  Vector medians(densities.size());
  for (size_t j = 0; j < densities.size(); ++j) {
    if (position[j] == Layout::kRare) continue;
    const std::span column(values.data() + position[j] * sample.size(), sample.size());
    std::ranges::nth_element(column, column.begin() + std::ssize(column) / 2);
    medians[j] = column[column.size() / 2];
    densities[j] =
        1 - static_cast<double>(std::ranges::count(column, medians[j])) / real(column.size());
  }
  return medians;
}

}  // namespace

Layout choose_layout(const Matrix& matrix, Indices rows, bool centre, bool allow_sparse) {
  const auto sample = [&](size_t count) {
    return gather(rows, spaced_indices(rows.size(), count));
  };
  const bool narrow = matrix.columns() <= kAlwaysFrequent;
  const bool filled = 4 * matrix.stored() > matrix.rows() * matrix.columns();
  Vector densities =
      sample_densities(matrix, sample(narrow || filled ? 2 * kMedianRows : kSparseSampleRows));
  const Vector medians =
      centre ? centre_on_medians(matrix, sample(kMedianRows), densities) : Vector(densities.size());

  Layout layout;
  double non_zeros = 0;
  double rare_cost = 0;
  for (size_t j = 0; j < densities.size(); ++j) {
    if (densities[j] >= kFrequentDensity || medians[j] != 0) {
      layout.features.push_back(static_cast<Index>(j));
      non_zeros += densities[j];
    } else {
      rare_cost += densities[j] * (kRareLookupCost + densities[j] * kRareMatchCost);
    }
  }
  if (narrow || 2 * layout.width() >= matrix.columns()) {
    layout.features = index_range(matrix.columns());
    non_zeros = sum(densities);
    rare_cost = 0;
  }
  layout.has_rare = layout.width() < matrix.columns();
  layout.slots.assign(layout.features.empty() ? 0 : layout.features.back() + 1, Layout::kRare);
  for (Index slot = 0; slot < layout.width(); ++slot) {
    const Index feature = layout.features[slot];
    layout.slots[feature] = slot;
    layout.centre.push_back(feature < medians.size() ? medians[feature] : 0);
    if (layout.centre.back() != 0) layout.centred.push_back(slot);
  }

  const double dense_cost = real(layout.width()) * kDenseFeatureCost;
  const double sparse_cost = kSparseRowCost + non_zeros * sparse_feature_cost(layout.width());
  layout.sparse = allow_sparse && sparse_cost < dense_cost;
  layout.entry_cost = (layout.sparse ? sparse_cost : dense_cost) + rare_cost;
  return layout;
}

Layout byte_layout(size_t features) {
  Layout layout;
  layout.features = index_range(simd::padded(features) / 4 + simd::kSummaryWords);
  layout.entry_cost = real(layout.width()) * kDenseFeatureCost;
  return layout;
}

}  // namespace fastklr
