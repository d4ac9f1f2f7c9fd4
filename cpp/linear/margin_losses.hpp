// The SVM losses, each in its dual form: loss(f) = max over u in a set of gain(u) - u·f.
//
// A row's dual coefficient is β = cost · u. Both solvers need one operation, `step`: the u that
// maximises gain(u) - u·f - ½ρ‖u - start‖².
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/basics.hpp"

namespace fastklr {

/// gain(u) = u·target - tube·|u| - ½·ridge·u² on an interval, for one output.
///
/// Ridge 0 with bounds of 1 is the hinge or the ε-insensitive loss; ridge ½ without bounds is
/// their square. If the loss is `one_sided`, u has the sign of the target, or is positive.
struct IntervalLoss {
  static constexpr size_t outputs() { return 1; }
  double bound() const { return ridge > 0 ? HUGE_VAL : 1; }
  double slack() const { return one_sided ? 0 : bound(); }
  double lower(size_t i) const { return std::min(std::copysign(bound(), targets[i]), -slack()); }
  double upper(size_t i) const { return std::max(std::copysign(bound(), targets[i]), slack()); }
  double outside_tube(double x) const { return x - std::max(std::min(x, tube), -tube); }

  double value(size_t i, const double* f) const {
    const double excess = outside_tube(targets[i] - *f);
    const double wrong =
        one_sided ? std::max(excess * std::copysign(1.0, targets[i]), 0.0) : std::abs(excess);
    return ridge > 0 ? wrong * wrong : wrong;
  }

  double gain(size_t i, const double* u) const {
    return *u * (targets[i] - ridge * *u / 2) - tube * std::abs(*u);
  }

  void step(size_t i, const double* f, const double* start, double rho, double* u) const {
    const double free = outside_tube(targets[i] - *f + rho * *start) * (1 / (ridge + rho));
    *u = std::max(std::min(free, upper(i)), lower(i));
  }

  /// Whether u follows small changes of the scores.
  bool is_free(size_t /*row*/, size_t /*output*/, double u) const {
    return (u != 0) & (std::abs(u) != bound());
  }

  /// How far the scores may move before u does.
  double clearance(size_t i, const double* f, const double* u) const {
    const double residual = targets[i] - *f;
    if (*u != 0) return std::abs(*u) == bound() ? *u * residual - tube : 0;
    return tube - (one_sided ? residual * std::copysign(1.0, targets[i]) : std::abs(residual));
  }

  Vector costs;
  Vector targets;
  double tube = 0;
  double ridge = 0;
  bool one_sided = true;
  double intercept_price = 0;  ///< what Σβ must be
};

/// The logistic loss for two classes: gain(u) is the entropy of |u|, which has the target's sign.
struct EntropyLoss {
  static constexpr double ridge = 4;  ///< the least curvature of the gain
  static constexpr double intercept_price = 0;
  static constexpr size_t outputs() { return 1; }
  static double clearance(size_t /*row*/, const double* /*f*/, const double* /*u*/) { return 0; }

  double value(size_t i, const double* f) const {
    return std::max(-targets[i] * *f, 0.0) + std::log1p(std::exp(-std::abs(*f)));
  }

  static double gain(size_t /*row*/, const double* u) {
    const double share = std::clamp(std::abs(*u), 1e-300, 1 - 1e-16);
    return -share * std::log(share) - (1 - share) * std::log1p(-share);
  }

  /// The logit z of |u| solves z + y·f + ρ(σ(z) - |start|) = 0. That is convex below 0 and concave
  /// above, so Newton's method converges from the side of 0.
  void step(size_t i, const double* f, const double* start, double rho, double* u) const {
    const double pull = rho * std::abs(*start) - targets[i] * *f;
    const bool mirrored = pull > rho / 2;
    const double level = mirrored ? rho - pull : pull;
    double z = std::min(level, 0.0);
    double share = 0;
    double change = 1;
    while (change > 1e-3) {
      const double odds = std::exp(z);
      share = odds / (1 + odds);
      change = (z + rho * share - level) / (1 + rho * share * (1 - share));
      share -= change * share * (1 - share);
      z -= change;
    }
    *u = targets[i] * (mirrored ? 1 - share : share);
  }

  Values costs;
  Vector targets;  ///< ±1
};

/// max over classes of [c ≠ y] + f_c - f_y: gain(u) = u_y, with u ≤ onehot(y) and Σu = 0.
struct CrammerSingerLoss {
  static constexpr double ridge = 0;
  static constexpr double intercept_price = 0;

  size_t outputs() const { return classes; }
  double bound(size_t i, size_t c) const { return c == labels[i] ? 1 : 0; }
  double gain(size_t i, const double* u) const { return u[labels[i]]; }
  bool is_free(size_t i, size_t c, double u) const { return u < bound(i, c); }

  double value(size_t i, const double* f) const {
    double worst = -HUGE_VAL;
    for (size_t c = 0; c < classes; ++c) worst = std::max(worst, f[c] - bound(i, c));
    return worst + 1 - f[labels[i]];
  }

  /// u = min(bound, v - level), where the level makes Σu = 0. Each guess at the free classes gives
  /// a level that is too high, and a better guess (Michelot, 1986).
  void step(size_t i, const double* f, const double* start, double rho, double* u) const {
    const size_t label = labels[i];
    const double inverse = 1 / rho;
    for (size_t c = 0; c < classes; ++c) u[c] = start[c] + (f[label] - 1 - f[c]) * inverse;
    u[label] = HUGE_VAL;
    const double lowest = *std::min_element(u, u + classes);
    const double own = start[label];
    if (lowest >= own) return void(std::fill_n(u, classes, 0));
    double level = std::min((lowest + own) / 2, lowest + 1);
    for (size_t free = classes + 1;;) {
      size_t count = own - level < 1 ? 1 : 0;
      double total = count == 1 ? own : 1;
      for (size_t c = 0; c < classes; ++c) {
        count += u[c] < level ? 1 : 0;
        total += u[c] < level ? u[c] : 0;
      }
      if (count >= free || count == 0) break;
      free = count;
      level = total / real(count);
    }
    for (size_t c = 0; c < classes; ++c) u[c] = std::min(u[c] - level, 0.0);
    u[label] = own - level < 1 ? -sum({u, classes}) : 1;
  }

  double clearance(size_t i, const double* f, const double* u) const {
    size_t free = 0;
    double chosen = 0;
    double rival = -HUGE_VAL;
    for (size_t c = 0; c < classes; ++c) {
      const double score = f[c] - bound(i, c);
      if (is_free(i, c, u[c])) {
        ++free;
        chosen = score;
      } else {
        rival = std::max(rival, score);
      }
    }
    return free == 1 ? (chosen - rival) / 2 : 0;
  }

  Vector costs;
  Indices labels;
  size_t classes;
};

/// A row's part of the duality gap, before its cost.
template <class Margin>
double row_gap(const Margin& margin, size_t i, const double* f, const double* u) {
  double gap = margin.value(i, f) - margin.gain(i, u);
  for (size_t o = 0; o < margin.outputs(); ++o) gap += u[o] * f[o];
  return gap;
}

}  // namespace fastklr
