#include "linear/lasso_problem.hpp"

#include <algorithm>
#include <cmath>

#include "linear/gram.hpp"
#include "linear/lasso_quadratics.hpp"
#include "linear/shuffle.hpp"

namespace fastklr {
namespace {

constexpr size_t kFewestNewcomers = 1000;
constexpr size_t kLargestGram = 2000;
constexpr int kMostRounds = 12;
constexpr size_t kTermsPerWeight = 60;

double soft_threshold(double value, double threshold) {
  return value - std::clamp(value, -threshold, threshold);
}

}  // namespace

double LassoProblem::penalty_of(Values weights) const {
  return sum_terms(shape_.intercepts(), [&](size_t e) {
    return (l1_ + l2_ / 2 * std::abs(weights[e])) * std::abs(weights[e]);
  });
}

// The loss lies above its tangent, and the optimum has l1 · ‖w‖₁ below the present objective. The
// gap is how much lower the tangent plus the penalty can be in that ball.
double LassoProblem::duality_gap(const LossState& state) {
  const Residuals residuals = update_gradient(state);
  const double value = penalty();
  double gap = value;
  double largest = 0;
  double squares = 0;
  for (size_t j = 0; j < shape_.features; ++j) {
    for (size_t e = j * shape_.stride(); e < j * shape_.stride() + shape_.outputs; ++e) {
      const double excess =
          std::max(std::abs(gradient_[e]) - noise(j) + residuals.shift - l1_, 0.0);
      gap += coefficients_[e] * gradient_[e] + std::abs(coefficients_[e]) * residuals.shift;
      largest = std::max(largest, excess);
      squares += excess * excess;
    }
  }
  gap += std::min(largest * (value + state.value) / l1_, l2_ > 0 ? squares / (2 * l2_) : HUGE_VAL);
  return std::max(gap, 0.0) + residuals.imbalance * state.value;
}

/// The places of the weights that a step may change, in increasing order.
std::vector<size_t> LassoProblem::choose_places() const {
  std::vector<size_t> places;
  std::vector<size_t> violators;
  for (size_t e = 0; e < shape_.intercepts(); ++e) {
    if (coefficients_[e] != 0) {
      places.push_back(e);
    } else if (std::abs(gradient_[e]) > 0.95 * l1_) {
      violators.push_back(e);
    }
  }
  const size_t count =
      std::min(violators.size(), kFewestNewcomers * shape_.outputs + 2 * places.size());
  std::ranges::stable_sort(violators, {}, [&](size_t e) { return -std::abs(gradient_[e]); });
  places.insert(places.end(), violators.data(), violators.data() + count);
  std::ranges::sort(places);
  for (size_t o = 0; o < shape_.outputs && design_.has_intercept(); ++o)
    places.push_back(shape_.intercepts() + o);
  return places;
}

NewtonDirection LassoProblem::direction(const LossState& state, double /*gap*/, double forcing,
                                        double /*enough*/) {
  const std::vector<size_t> places = choose_places();
  std::vector<Index> features;
  for (const size_t e : places) {
    const auto j = static_cast<Index>(e / shape_.stride());
    if (j < shape_.features && (features.empty() || features.back() != j)) features.push_back(j);
  }
  const size_t outputs = shape_.outputs;
  const auto sample = static_cast<size_t>(
      std::min(real(kTermsPerWeight * places.size() + 5000) / strictness_, 1e15));
  const double terms = real(std::min(sample, design_.rows() * outputs * outputs));
  const double gram_cost =
      terms * gram_row_cost(design_, features.size()) +
      square(real(places.size())) * (10 + 0.03 * real(std::min(places.size(), design_.rows())));
  const double entries =
      design_.is_dense() ? 4 * real(places.size()) : design_.entries_per_row() * real(outputs);
  const double column_cost = std::max(15 * real(design_.rows()) * (entries + 2), column_cost_);
  const double ridge =
      damping([&](size_t e) { return e < shape_.intercepts() ? 0 : gradient_[e]; });
  step_.assign(shape_.size(), 0);
  if (features.size() * outputs <= kLargestGram && gram_cost < column_cost) {
    const Hessian hessian(design_, loss_.curvatures(state), outputs, 0, false, pool_);
    GramQuadratic quadratic(hessian, features, places, sample, ++draws_, pool_);
    const double budget = square(real(places.size()) + 20) * (2 + 0.03 * real(places.size()));
    double first_gain = 0;
    for (int round = 0; round < kMostRounds; ++round) {
      if (descend(quadratic, places, ridge, forcing * 1e-2, budget, first_gain) < budget) break;
      solve_on_support(quadratic, places, ridge);
    }
  } else {
    columns_.load(features, pool_);
    ColumnQuadratic quadratic(columns_, places, shape_, loss_.curvatures(state), pool_);
    double first_gain = 0;
    const double budget = 200 * quadratic.pass_cost();
    const double spent = descend(quadratic, places, ridge, forcing, budget, first_gain);
    column_cost_ = spent < budget ? std::max(spent, column_cost_ / 2) : column_cost_ + 4 * spent;
  }
  return describe_step(design_.multiply(step_, outputs, pool_));
}

/// Improves `step_` until the moves have shrunk enough or the budget is spent. Returns its cost.
///
/// Nearly equal columns converge slowly, and are often short. So between passes, the variables
/// that gained most for their cost get more turns.
template <class Quadratic>
double LassoProblem::descend(Quadratic& quadratic, const std::vector<size_t>& places, double ridge,
                             double forcing, double budget, double& first_gain) {
  std::vector<Index> order = index_range(places.size());
  Vector gains(places.size());
  const double pass_cost = quadratic.pass_cost();
  for (size_t pass = 0; real(pass) * pass_cost < budget; ++pass) {
    pool_.monitor().check();
    shuffle(order, pass);
    for (const Index v : order) gains[v] = update(quadratic, v, places[v], ridge);
    const double gain = sum(gains);
    first_gain = std::max(first_gain, gain);
    if (gain * real(pass + 1) <= strictness_ * forcing * first_gain) return real(pass) * pass_cost;

    std::vector<Index> keen;
    double keen_cost = 0;
    for (const Index v : order) {
      if (gains[v] * pass_cost < 2 * gain * quadratic.cost(v)) continue;
      keen.push_back(v);
      keen_cost += quadratic.cost(v);
    }
    const auto turns = static_cast<size_t>(keen.empty() ? 0 : pass_cost / (2 * keen_cost));
    for (size_t turn = 0; turn < turns; ++turn) {
      double keen_gain = 0;
      for (const Index v : keen) keen_gain += update(quadratic, v, places[v], ridge);
      if (keen_gain * pass_cost < 0.2 * gain * keen_cost) break;
    }
  }
  return budget;
}

/// Newton steps on the weights that are not 0, each as far as the first that reaches 0. They
/// settle the correlated features among which coordinate descent crawls.
void LassoProblem::solve_on_support(GramQuadratic& quadratic, const std::vector<size_t>& places,
                                    double ridge) {
  const auto weight = [&](size_t v) { return coefficients_[places[v]] + step_[places[v]]; };
  const auto penalised = [&](size_t v) { return places[v] < shape_.intercepts(); };
  GrowingCholesky factor;
  std::vector<Index> support;
  for (Index v = 0; v < places.size(); ++v) {
    if (penalised(v) && weight(v) == 0) continue;
    pool_.monitor().check();
    support.push_back(v);
    Vector column = gather(quadratic.row(v), support);
    column.back() = column.back() * (1 + 1e-11) + (penalised(v) ? l2_ : ridge) + 1e-290;
    if (!factor.append(std::move(column), 0)) support.pop_back();
  }
  while (!support.empty()) {
    pool_.monitor().check();
    Vector direction;
    for (const Index v : support)
      direction.push_back(-smooth_slope(quadratic, v, places[v], ridge) -
                          (penalised(v) ? std::copysign(l1_, weight(v)) : 0));
    factor.solve(direction);
    double length = 1;
    size_t blocker = support.size();
    for (size_t k = 0; k < support.size(); ++k) {
      const double room = -weight(support[k]) / direction[k];
      if (penalised(support[k]) && room >= 0 && room < length)
        std::tie(length, blocker) = std::pair(room, k);
    }
    for (size_t k = 0; k < support.size(); ++k) {
      quadratic.move(support[k], length * direction[k]);
      step_[places[support[k]]] += length * direction[k];
    }
    if (blocker == support.size()) return;
    step_[places[support[blocker]]] = -coefficients_[places[support[blocker]]];
    factor.remove(blocker);
    support.erase(support.begin() + static_cast<std::ptrdiff_t>(blocker));
  }
}

template <class Quadratic>
double LassoProblem::smooth_slope(const Quadratic& quadratic, size_t variable, size_t place,
                                  double ridge) const {
  const bool penalised = place < shape_.intercepts();
  return gradient_[place] + quadratic.product(variable) +
         (penalised ? l2_ * (coefficients_[place] + step_[place]) : ridge * step_[place]);
}

template <class Quadratic>
double LassoProblem::update(Quadratic& quadratic, size_t variable, size_t place, double ridge) {
  const bool penalised = place < shape_.intercepts();
  const double weight = coefficients_[place] + step_[place];
  const double slope = smooth_slope(quadratic, variable, place, ridge);
  const double curvature =
      quadratic.diagonal(variable) + (penalised ? l2_ : ridge) +
      std::abs(slope) * (penalised ? column_size(place / shape_.stride()) : 1) / 1e3 + 1e-290;
  const double next = soft_threshold(weight * curvature - slope, penalised ? l1_ : 0) / curvature;
  if (next == weight) return 0;
  quadratic.move(variable, next - weight);
  step_[place] = next - coefficients_[place];
  return curvature * square(next - weight);
}

// The penalty is convex, so up to a step of 1 it lies below its chord.
NewtonDirection LassoProblem::describe_step(Vector scores) const {
  const double change = sum_terms(shape_.intercepts(), [&](size_t e) {
    const double before = coefficients_[e];
    const double after = before + step_[e];
    return l1_ * (std::abs(after) - std::abs(before)) + l2_ * step_[e] * (before + after) / 2;
  });
  return {std::move(scores), change, 0, 0, 1};
}

}  // namespace fastklr
