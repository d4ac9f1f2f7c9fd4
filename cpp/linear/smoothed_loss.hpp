#pragma once

#include <array>
#include <type_traits>

#include "linear/margin_losses.hpp"
#include "newton/loss.hpp"

namespace fastklr {

/// Calls body(i, scores of row i, room for as many values) on ranges of rows, and sums its results.
template <class Margin, class Body>
LinePoint sum_over_margins(const Margin& margin, Values scores, Values direction, double step,
                           ThreadPool& pool, const Body& body) {
  const size_t rows = margin.costs.size();
  const size_t outputs = margin.outputs();
  return sum_over_rows(rows, 2048, 3 * real(outputs), pool, [&](size_t begin, size_t end) {
    std::conditional_t<std::is_same_v<Margin, IntervalLoss>, std::array<double, 2>, Vector> room{};
    if constexpr (!std::is_same_v<Margin, IntervalLoss>) room.resize(2 * outputs);
    const Values moves = direction.empty() ? scores : direction;
    LinePoint total;
    for (size_t i = begin; i < end; ++i) {
      for (size_t o = 0; o < margin.outputs(); ++o)
        room[o] = scores[o * rows + i] + step * moves[o * rows + i];
      const LinePoint row = body(i, room.data(), room.data() + margin.outputs());
      const double cost = margin.costs[i];
      total = {total.value + cost * row.value, total.slope + cost * row.slope,
               total.curvature + cost * row.curvature};
    }
    return total;
  });
}

/// Rows a hair inside their margin can cost far more than the tolerance if C is large. Stretching
/// the scores by this factor clears them, for a part of the tolerance.
inline double stretch_factor(double tolerance) { return 1 + std::min(tolerance, 1e-2) / 4; }

/// By how much that would lower the objective, whose loss is `loss`; at least 0.
template <class Margin>
double stretch_gain(const Margin& margin, Values scores, double penalty, double loss,
                    double tolerance, ThreadPool& pool) {
  if (margin.ridge > 0 || margin.intercept_price > 0) return 0;
  const double factor = stretch_factor(tolerance);
  const auto value = [&](size_t i, const double* f, double*) {
    return LinePoint{margin.value(i, f)};
  };
  const double stretched = sum_over_margins(margin, scores, scores, factor - 1, pool, value).value;
  return std::max(loss - stretched - (square(factor) - 1) * penalty, 0.0);
}

/// A margin loss with its corners rounded: max over u of gain(u) - u·f - ½ρ‖u - centre‖².
///
/// For a squared loss, ρ may be 0.
template <class Margin>
class SmoothedLoss final : public Loss {
 public:
  /// `centre` has a line of outputs for each row.
  SmoothedLoss(const Margin& margin, Vector centre, double rho)
      : margin_(margin), centre_(std::move(centre)), rho_(rho) {}

  double rho() const { return rho_; }
  Vector& centre() { return centre_; }

  /// Makes the u of these scores the centre.
  void recentre(Values scores, double rho, ThreadPool& pool) {
    sum_over_margins(margin_, scores, {}, 0, pool, [&](size_t i, const double* f, double* u) {
      solve_row(i, f, u);
      std::copy_n(u, outputs(), &centre_[i * outputs()]);
      return LinePoint{};
    });
    rho_ = rho;
  }

  /// Σ cost · ρ‖u - centre‖² in a state.
  double pull(const LossState& state) const {
    return rho_ * sum_terms(rows(), [&](size_t i) {
             double total = 0;
             for (size_t o = 0; o < outputs(); ++o) total += square(drift(state, i, o));
             return total / margin_.costs[i];
           });
  }

  /// The true loss at the scores, and the rows' part of the duality gap.
  std::pair<double, double> true_loss_and_gap(Values scores, ThreadPool& pool) const {
    const LinePoint sums =
        sum_over_margins(margin_, scores, {}, 0, pool, [&](size_t i, const double* f, double* u) {
          solve_row(i, f, u);
          return LinePoint{margin_.value(i, f), row_gap(margin_, i, f, u)};
        });
    return {sums.value, std::max(sums.slope, 0.0)};
  }

  size_t rows() const override { return margin_.costs.size(); }
  size_t outputs() const override { return margin_.outputs(); }

  LossState evaluate(Values scores, ThreadPool& pool) const override {
    LossState state{0, {}, Vector(scores.size()), Vector(scores.size())};
    const double curvature = 1 / (margin_.ridge + rho_);
    const auto store = [&](size_t i, const double* f, double* u) {
      const double value = solve_row(i, f, u);
      for (size_t o = 0; o < outputs(); ++o) {
        state.gradient[o * rows() + i] = -margin_.costs[i] * u[o];
        state.weights[o * rows() + i] = margin_.costs[i] * curvature * margin_.is_free(i, o, u[o]);
      }
      return LinePoint{value};
    };
    state.value = sum_over_margins(margin_, scores, {}, 0, pool, store).value;
    return state;
  }

  LinePoint along(Values scores, Values direction, double step, ThreadPool& pool) const override {
    const auto differentiate = [&](size_t i, const double* f, double* u) {
      LinePoint point{solve_row(i, f, u)};
      double free = 0;
      double total = 0;
      for (size_t o = 0; o < outputs(); ++o) {
        const double move = direction[o * rows() + i];
        const double weight = margin_.is_free(i, o, u[o]);
        point.slope -= u[o] * move;
        point.curvature += weight * move * move;
        free += weight;
        total += weight * move;
      }
      if (outputs() > 1 && free > 0) point.curvature -= total * total / free;
      return point;
    };
    LinePoint point = sum_over_margins(margin_, scores, direction, step, pool, differentiate);
    point.curvature /= margin_.ridge + rho_;
    return point;
  }

  Vector curvatures(const LossState& state) const override { return state.weights; }

  /// What `evaluate` would give after `recentre`, if the same entries stayed free.
  LossState extrapolate(LossState state, double rho) const {
    const double stiffening = (margin_.ridge + rho_) / (margin_.ridge + rho);
    const double factor = rho_ / (margin_.ridge + rho);
    for (size_t i = 0; i < rows(); ++i) {
      double free = 0;
      double mean = 0;  // of the free entries' drifts, which must add up to 0
      for (size_t o = 0; o < outputs() && outputs() > 1; ++o) {
        if (state.weights[o * rows() + i] > 0) mean += (drift(state, i, o) - mean) / ++free;
      }
      for (size_t o = 0; o < outputs(); ++o) {
        const size_t e = o * rows() + i;
        if (state.weights[e] > 0) state.gradient[e] += factor * (drift(state, i, o) - mean);
        state.weights[e] *= stiffening;
      }
    }
    return state;
  }

 private:
  /// cost · (centre - u).
  double drift(const LossState& state, size_t i, size_t o) const {
    return state.gradient[o * rows() + i] + margin_.costs[i] * centre_[i * outputs() + o];
  }

  /// Sets u and returns the row's value.
  double solve_row(size_t i, const double* f, double* u) const {
    const double* centre = &centre_[i * outputs()];
    margin_.step(i, f, centre, rho_, u);
    double value = margin_.gain(i, u);
    for (size_t o = 0; o < outputs(); ++o)
      value -= u[o] * f[o] + rho_ / 2 * square(u[o] - centre[o]);
    return value;
  }

  const Margin& margin_;
  Vector centre_;
  double rho_;
};

}  // namespace fastklr
