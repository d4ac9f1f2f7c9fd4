#include "svm/certificate.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

constexpr size_t kSampleSize = 24;

/// Standard deviations to allow: the largest of a million normal errors is about five.
constexpr double kSafety = 6.5;

}  // namespace

void Certifier::measure_noise(Values scales, double tolerance) {
  const Extremes extremes = active_.extremes();
  std::vector<Index> sample;  // those on the margin have the most support vectors around them
  for (const Index v : active_.variables()) {
    const Range& range = extremes.ranges[active_.problem().group_of(v)];
    if (active_.rise_urge(v) > range.lowest - tolerance ||
        -active_.fall_urge(v) < range.highest + tolerance) {
      sample.push_back(v);
    }
  }
  if (sample.size() < kSampleSize) {
    const std::vector<Index> others = spaced_indices(scales.size(), kSampleSize);
    sample.insert(sample.end(), others.begin(), others.end());
  } else {
    sample = gather(sample, spaced_indices(sample.size(), kSampleSize));
  }
  const Vector errors = active_.recompute(sample);
  double variance = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (errors[i] != 0) variance += square(errors[i] / scales[sample[i]]) / real(sample.size());
  }
  noise_ = std::max(noise_, kSafety * std::sqrt(variance));
}

double Certifier::violation(double tolerance) {
  Vector errors;
  for (const Index point : active_.points_of(active_.variables())) {
    errors.push_back(cache_.kernel().rounding_scale(cache_.points()[point]));
  }
  measure_noise(errors, tolerance);
  for (double& error : errors) error *= noise_;

  // Any window as wide as the tolerance will do: a variable certainly on its side is innocent.
  const ByGroup<double> middles = active_.extremes().middles();
  std::vector<Index> doubtful;
  for (const Index v : active_.variables()) {
    const double middle = middles[active_.problem().group_of(v)];
    const double reach = std::max(active_.rise_urge(v) - middle, active_.fall_urge(v) + middle);
    // The objective and the slacks come from the support vectors' gradients.
    const bool blurred = errors[v] > tolerance && active_.state().coefficients[v] != 0;
    if (reach + errors[v] > tolerance / 2 || blurred) doubtful.push_back(v);
  }
  active_.recompute(doubtful);
  for (const Index v : doubtful) errors[v] = 0;
  Extremes bound;
  for (const Index v : active_.variables()) {
    Range& range = bound.ranges[active_.problem().group_of(v)];
    range.highest = std::max(range.highest, active_.rise_urge(v) + errors[v]);
    range.lowest = std::min(range.lowest, -active_.fall_urge(v) - errors[v]);
  }
  return bound.violation();
}

}  // namespace fastklr
