#include "learning/metric.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

// These were chosen on 34 public tables. A change of any one by a factor of 2 moves their mean test
// loss by about 0.5%.
constexpr double kFirstDistance = 0.3;  ///< roughly that between two rows, before learning
constexpr double kColumnPrior = 2.5;    ///< the standard deviation of a column's log weight
constexpr double kLevelPrior = 0.7;     ///< and of a level's log cost within its column
constexpr double kWarpLength = 0.04;    ///< the share of an axis over which a warp is correlated

/// Bounds that only keep float32 finite.
constexpr double kLargestLog = 14;

/// A two-sided exponential filter that turns white noise into noise of about this `strength`. Its
/// matrix is symmetric, so the same call serves for the gradient.
Vector smoothed(Values values, double strength) {
  const size_t size = values.size();
  const double decay = std::exp(-1 / (kWarpLength * real(size)));
  const double gain = strength * std::sqrt((1 - square(decay)) / (1 + square(decay)));
  Vector out(size);
  double from_left = 0;
  double from_right = 0;
  for (size_t b = 0; b < size; ++b) {
    from_left = decay * from_left + values[b];
    out[b] += gain * from_left;
    out[size - 1 - b] += gain * from_right;
    from_right = decay * (from_right + values[size - 1 - b]);
  }
  return out;
}

}  // namespace

Metric::Metric(const LearningTable& table, bool laplacian, double noise)
    : table_(&table),
      power_(laplacian ? 1 : 0.5),
      columns_(table.axes.size() + table.levels.size()) {
  for (const Axis& axis : table.axes)
    bin_starts_.push_back(bin_starts_.back() + axis.widths.size());
  for (const Index levels : table.levels) level_starts_.push_back(level_starts_.back() + levels);
  Vector first(weight_count() + bin_starts_.back() + level_starts_.back());
  first[0] = std::log(noise);
  first[kCommon] = std::log(kFirstDistance / real(columns_));
  set_parameters(first);
}

double Metric::noise() const { return std::exp(parameters_[0]); }

void Metric::set_parameters(Values parameters) {
  parameters_ = copy_of(parameters);
  for (double& value : parameters_) value = std::clamp(value, -kLargestLog, kLargestLog);
  const double common = parameters_[kCommon];
  const Values deviations = Values(parameters_).subspan(weight_count());
  widths_.clear();
  edges_.clear();
  for (size_t k = 0; k < table_->axes.size(); ++k) {
    const Axis& axis = table_->axes[k];
    double& own = parameters_[kFirstColumn + k];
    own = std::min(own, std::log(axis.largest_weight) - common);
    const Vector warp = smoothed(deviations.subspan(bin_starts_[k], axis.widths.size()), axis.warp);
    double edge = 0;
    for (size_t b = 0; b < warp.size(); ++b) {
      widths_.push_back(axis.widths[b] * std::exp(power_ * (common + own) + warp[b]));
      edges_.push_back(std::exchange(edge, edge + widths_.back()));
    }
  }
  costs_.clear();
  for (size_t k = 0; k < table_->levels.size(); ++k) {
    const double weight = common + parameters_[kFirstColumn + table_->axes.size() + k];
    for (size_t level = level_starts_[k]; level < level_starts_[k + 1]; ++level)
      costs_.push_back(std::exp(weight + kLevelPrior * deviations[bin_starts_.back() + level]));
  }
}

std::pair<size_t, double> Metric::locate(size_t axis, float position) const {
  const auto last = static_cast<float>(bin_starts_[axis + 1] - bin_starts_[axis] - 1);
  const auto bin = static_cast<int>(std::clamp(position, 0.0F, last));
  return {bin_starts_[axis] + static_cast<size_t>(bin), position - static_cast<float>(bin)};
}

void Metric::place(Indices rows, Sample& sample) const {
  const size_t axes = table_->axes.size();
  const size_t categories = table_->levels.size();
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t k = 0; k < axes; ++k) {
      const auto [bin, fraction] = locate(k, table_->positions[rows[i] * axes + k]);
      sample.coordinates[k][i] = static_cast<float>(edges_[bin] + fraction * widths_[bin]);
    }
    for (size_t k = 0; k < categories; ++k) {
      const Index code = table_->codes[rows[i] * categories + k];
      sample.codes[k][i] = static_cast<float>(code);
      sample.costs[k][i] = static_cast<float>(costs_[level_starts_[k] + code]);
    }
  }
}

Vector Metric::pull_back(Indices rows, const SampleGradient& gradient) const {
  const size_t axes = table_->axes.size();
  const size_t categories = table_->levels.size();
  Vector by_edge(widths_.size());
  Vector by_width(widths_.size());
  Vector by_cost(costs_.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t k = 0; k < axes; ++k) {
      const auto [bin, fraction] = locate(k, table_->positions[rows[i] * axes + k]);
      by_edge[bin] += gradient.coordinates[k][i];
      by_width[bin] += fraction * gradient.coordinates[k][i];
    }
    for (size_t k = 0; k < categories; ++k)
      by_cost[level_starts_[k] + table_->codes[rows[i] * categories + k]] += gradient.costs[k][i];
  }

  Vector out(parameters_.size());
  const std::span deviations = std::span(out).subspan(weight_count());
  for (size_t k = 0; k < axes; ++k) {
    double later = 0;  // a bin's width moves the edges of all later ones
    for (size_t b = bin_starts_[k + 1]; b-- > bin_starts_[k]; later += by_edge[b])
      by_width[b] = (by_width[b] + later) * widths_[b];
    const Values by_log = Values(by_width).subspan(bin_starts_[k], table_->axes[k].widths.size());
    out[kFirstColumn + k] = power_ * sum(by_log);
    add_scaled(1, smoothed(by_log, table_->axes[k].warp), deviations.subspan(bin_starts_[k]));
  }
  for (size_t k = 0; k < categories; ++k) {
    for (size_t level = level_starts_[k]; level < level_starts_[k + 1]; ++level) {
      out[kFirstColumn + axes + k] += by_cost[level] * costs_[level];
      deviations[widths_.size() + level] = kLevelPrior * by_cost[level] * costs_[level];
    }
  }
  out[0] = gradient.log_noise;
  out[kCommon] = sum(Values(out).subspan(kFirstColumn, columns_));
  return out;
}

void Metric::add_prior(std::span<double> gradient) const {
  for (size_t p = kFirstColumn; p < parameters_.size(); ++p)
    gradient[p] += parameters_[p] / (p < weight_count() ? square(kColumnPrior) : 1);
}

}  // namespace fastklr
