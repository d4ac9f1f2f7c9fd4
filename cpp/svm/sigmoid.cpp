#include "svm/sigmoid.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

constexpr double kSmallestSlope = 1e-3;  // per standard deviation of the scores
constexpr int kMaxSteps = 100;

struct Point {
  double score;
  double weight;
  double target;
};

/// The loss at (slope, offset), with its gradient and Hessian.
struct Expansion {
  Expansion(std::span<const Point> points, double at_slope, double at_offset)
      : slope(at_slope), offset(at_offset) {
    for (const auto& [score, weight, target] : points) {
      const double logit = slope * score + offset;
      const double tail = std::exp(-std::abs(logit));
      const double likelier = 1 / (1 + tail);
      const double error = weight * ((logit > 0 ? likelier : tail * likelier) - target);
      const double curvature = weight * tail * likelier * likelier;
      loss += weight * (std::max(logit, 0.0) - target * logit - std::log(likelier));
      by_slope += error * score;
      by_offset += error;
      slope_slope += curvature * score * score;
      slope_offset += curvature * score;
      offset_offset += curvature;
    }
  }

  double slope;
  double offset;
  double loss = 0;
  double by_slope = 0;
  double by_offset = 0;
  double slope_slope = 1e-12;
  double slope_offset = 0;
  double offset_offset = 1e-12;
};

/// Newton's method with backtracking; at the slope's bound only the offset moves.
Expansion minimise(std::span<const Point> points, Expansion current) {
  for (int step = 0; step < kMaxSteps; ++step) {
    const Expansion& at = current;
    const double determinant = at.slope_slope * at.offset_offset - square(at.slope_offset);
    const double slope_step =
        std::max((at.slope_offset * at.by_offset - at.offset_offset * at.by_slope) / determinant,
                 kSmallestSlope - at.slope);
    const double offset_step = -(at.by_offset + at.slope_offset * slope_step) / at.offset_offset;
    const double descent = -(at.by_slope * slope_step + at.by_offset * offset_step);
    if (!(descent > 1e-11 * at.loss)) break;
    for (double length = 1;; length /= 2) {
      if (length < 1e-10) return current;
      const Expansion next(points, at.slope + length * slope_step,
                           at.offset + length * offset_step);
      if (next.loss <= at.loss - 1e-4 * length * descent) {
        current = next;
        break;
      }
    }
  }
  return current;
}

}  // namespace

Sigmoid fit_sigmoid(std::span<const LabelledScore> scores) {
  double totals[2] = {};
  double mean = 0;
  for (const LabelledScore& item : scores) {
    totals[item.positive ? 1 : 0] += item.weight;
    mean += item.weight * (item.score - scores[0].score);
  }
  const double total = totals[0] + totals[1];
  mean = scores[0].score + mean / total;
  double variance = 0;
  for (const LabelledScore& item : scores)
    variance += item.weight / total * square(item.score - mean);
  const double deviation = variance > square(1e-14 * mean) ? std::sqrt(variance) : 1;

  // Weights count as rows in the smoothing; small ones are scaled up to one a row on average.
  const double unit = std::max(real(scores.size()) / total, 1.0);
  const double negatives = unit * totals[0];
  const double positives = unit * totals[1];
  std::vector<Point> points;
  points.reserve(scores.size());
  for (const LabelledScore& item : scores) {
    const double target = item.positive ? (positives + 1) / (positives + 2) : 1 / (negatives + 2);
    points.push_back({(item.score - mean) / deviation, unit * item.weight, target});
  }
  const Expansion best = minimise(points, {points, 2, std::log((positives + 1) / (negatives + 1))});
  const double slope = best.slope / deviation;
  return {slope, best.offset - slope * mean, best.loss * real(scores.size()) / (unit * total)};
}

}  // namespace fastklr
