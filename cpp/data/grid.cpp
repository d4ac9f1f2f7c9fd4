#include "data/grid.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

constexpr size_t kSampleValues = 32768;
constexpr double kLargestCode = 255;

/// As a share of the values' range. It admits float32 and six decimal digits, and changes a kernel
/// value about as much as float32 sums do.
constexpr double kTolerance = 1e-6;

Vector sample_values(const Matrix& matrix, Indices rows) {
  const size_t columns = matrix.columns();
  const std::vector<Index> sample = spaced_indices(rows.size(), ceil_div(kSampleValues, columns));
  Vector values(sample.size() * columns);
  for (size_t i = 0; i < sample.size(); ++i)
    matrix.for_each_entry(rows[sample[i]],
                          [&](size_t j, double x) { values[i * columns + j] = x; });
  return values;
}

}  // namespace

std::optional<simd::Grid> guess_grid(const Matrix& matrix, Indices rows) {
  const Vector values = sample_values(matrix, rows);
  const auto [lowest, highest] = std::ranges::minmax(values);
  const double range = highest - lowest;
  if (!(range > 1e-100 && range < 1e100)) return std::nullopt;
  double gap = range;
  for (const double value : values) {
    const double distance = std::min(value - lowest, highest - value);
    gap = std::min(gap, distance > 0 ? distance : range);
  }
  const double steps = std::round(range / gap);
  if (steps > kLargestCode) return std::nullopt;

  // The codes to spare are for values that the sample missed: on both sides, unless it starts at 0.
  const double step = range / steps;
  const double below = lowest == 0 ? 0 : std::floor((kLargestCode - steps) / 2);
  const simd::Grid grid{lowest - below * step, step, kTolerance * steps};
  const auto is_on_grid = [&](double value) {
    const double place = (value - lowest) / step;
    return std::abs(place - std::nearbyint(place)) <= grid.tolerance;
  };
  return std::ranges::all_of(values, is_on_grid) ? std::optional(grid) : std::nullopt;
}

}  // namespace fastklr
