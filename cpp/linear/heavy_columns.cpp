#include "linear/heavy_columns.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

// An anchor settles in a few passes if its column weighs as much as this many rows.
constexpr double kRowsPerColumn = 50;
constexpr double kWorthwhileShare = 0.6;  // of a row's squared norm that is left
constexpr size_t kSampledRows = 1000;

/// The level at which the capped mean squares and `rest` add up to `count` times itself.
double water_level(Vector squares, double count, double rest) {
  std::erase(squares, 0.0);
  const auto capped = static_cast<size_t>(std::min(count, real(squares.size()) / 2));
  const auto end = squares.begin() + static_cast<std::ptrdiff_t>(capped);
  std::ranges::nth_element(squares, end, std::greater());
  std::sort(squares.begin(), end, std::greater());
  rest += sum(Values(squares).subspan(capped));
  for (size_t above = capped; above-- > 0;) {
    rest += squares[above];
    const double level = rest / real(capped - above);
    if (above == 0 || level <= squares[above - 1]) return level;
  }
  return rest;
}

}  // namespace

HeavyColumns::HeavyColumns(const Design& design, size_t outputs, double diagonal, ThreadPool& pool)
    : design_(design), shape_(design.shape(outputs)) {
  const Vector squares =
      design.select(spaced_indices(design.rows(), kSampledRows)).measure_columns(pool);
  level_ = water_level(squares, 4 + real(design.rows()) / kRowsPerColumn, diagonal);
  const double left =
      sum_terms(squares.size(), [&](size_t j) { return std::min(squares[j], level_); });
  if (left + diagonal >= kWorthwhileShare * (sum(squares) + diagonal)) return;

  gains_.assign(design.features(), 1);
  for (Index j = 0; j < design.features(); ++j) {
    if (squares[j] <= level_) continue;
    heavy_.push_back(j);
    gains_[j] = level_ / squares[j];
  }
  anchors_.resize(heavy_.size() * outputs);
  squared_norms_ = design.scaled_norms(gains_, pool);
}

void HeavyColumns::add_row(const RowBlock& block, size_t place, const double* changes,
                           double* weights) const {
  if (gains_.empty()) return block.add_rows(place, 1, changes, weights);
  const size_t stride = shape_.stride();
  const double* gains = gains_.data();
  for (size_t o = 0; o < shape_.outputs; ++o) {
    const double change = changes[o];
    if (change == 0) continue;
    block.for_each_entry(
        place, [=](size_t j, double x) { weights[j * stride + o] += change * x * gains[j]; });
  }
}

template <class Visit>
void HeavyColumns::for_each_heavy(const Visit& visit) const {
  for (size_t h = 0; h < heavy_.size(); ++h) {
    for (size_t o = 0; o < shape_.outputs; ++o)
      visit(heavy_[h] * shape_.stride() + o, h * shape_.outputs + o, gains_[heavy_[h]]);
  }
}

void HeavyColumns::apply_gains(std::span<double> change) const {
  for_each_heavy([&](size_t e, size_t /*anchor*/, double gain) { change[e] *= gain; });
}

void HeavyColumns::tie(std::span<double> weights, Values anchors) {
  for_each_heavy([&](size_t e, size_t a, double gain) {
    anchors_[a] = anchors[e];
    weights[e] = gain * weights[e] + (1 - gain) * anchors[e];
  });
}

void HeavyColumns::move_anchors(std::span<double> weights) {
  for_each_heavy([&](size_t e, size_t a, double gain) {
    const double before = std::exchange(anchors_[a], weights[e]);
    weights[e] += (1 - gain) * (anchors_[a] - before);
  });
}

double HeavyColumns::distance(Values weights) const {
  double total = 0;
  for_each_heavy([&](size_t e, size_t a, double gain) {
    total += square((1 - gain) / gain * (weights[e] - anchors_[a]));
  });
  return std::sqrt(total);
}

}  // namespace fastklr
