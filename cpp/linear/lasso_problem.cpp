#include "linear/lasso_problem.hpp"

#include <algorithm>
#include <cmath>

#include "linear/gram.hpp"
#include "linear/lasso_quadratics.hpp"
#include "linear/shuffle.hpp"

namespace fastklr {
namespace {

constexpr size_t kFewestNewcomers = 300;
constexpr size_t kLargestGram = 2000;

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
      const double excess = std::max(std::abs(gradient_[e]) - noise(j) + residuals.shift - l1_, 0.0);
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
  const size_t count = std::min(violators.size(), kFewestNewcomers * shape_.outputs + 2 * places.size());
  std::ranges::stable_sort(violators, {}, [&](size_t e) { return -std::abs(gradient_[e]); });
  places.insert(places.end(), violators.data(), violators.data() + count);
  std::ranges::sort(places);
  for (size_t o = 0; o < shape_.outputs && design_.has_intercept(); ++o)
    places.push_back(shape_.intercepts() + o);
  return places;
}

void LassoProblem::load_columns(Indices features) {
  if (columns_.empty()) {
    columns_.resize(shape_.features + 1);
    columns_.back() = {index_range(design_.rows()), Vector(design_.rows(), 1.0), true};
  }
  std::vector<std::uint8_t> wanted(shape_.features);
  for (const Index j : features) wanted[j] = std::exchange(columns_[j].loaded, true) ? 0 : 1;
  if (std::ranges::max(wanted) == 0) return;
  const auto copy = [&](size_t /*part*/, const RowBlock& block, size_t first) {
    for (size_t i = 0; i < block.size(); ++i) {
      block.for_each_entry(i, [&](size_t j, double value) {
        if (wanted[j] == 0 || value == 0) return;
        columns_[j].rows.push_back(static_cast<Index>(first + i));
        columns_[j].values.push_back(value);
      });
    }
  };
  design_.for_each_block(1, 1, copy, pool_);
}

NewtonDirection LassoProblem::direction(const LossState& state, double /*gap*/, double forcing,
                                        double /*enough*/) {
  const std::vector<size_t> places = choose_places();
  std::vector<Index> features;
  for (const size_t e : places) {
    const auto j = static_cast<Index>(e / shape_.stride());
    if (j < shape_.features && (features.empty() || features.back() != j)) features.push_back(j);
  }
  // The Gram matrix pays if it costs no more than some passes over its columns.
  const double entries = design_.is_dense() ? real(features.size()) : design_.entries_per_row();
  const bool gram = shape_.outputs == 1 && features.size() <= kLargestGram &&
                    real(features.size()) < real(design_.rows()) * 2 &&
                    gram_row_cost(design_, features.size()) < (design_.is_dense() ? 60 : 15) * (entries + 2);
  if (gram) {
    const Hessian hessian(design_, loss_.hessian_weights(state), 1, 0, pool_);
    GramQuadratic quadratic(hessian, features, pool_);
    descend(quadratic, places, forcing);
    return describe_step(design_.multiply(step_, 1, pool_));
  }
  load_columns(features);
  ColumnQuadratic quadratic(columns_, places, shape_, loss_.hessian_weights(state));
  descend(quadratic, places, forcing);
  return describe_step(std::move(quadratic).scores());
}

/// Sets `step_`. Passes end once their moves have shrunk enough, or their budget is spent.
template <class Quadratic>
void LassoProblem::descend(Quadratic& quadratic, const std::vector<size_t>& places, double forcing) {
  step_.assign(shape_.size(), 0);
  std::vector<Index> order = index_range(places.size());
  const double ridge = intercept_ridge();
  double first_gain = 0;
  for (size_t pass = 0; pass < quadratic.affordable_passes(); ++pass) {
    pool_.monitor().check();
    shuffle(order, pass);
    double gain = 0;
    for (const Index v : order) {
      const size_t e = places[v];
      const bool penalised = e < shape_.intercepts();
      const double weight = coefficients_[e] + step_[e];
      const double slope =
          gradient_[e] + quadratic.product(v) + (penalised ? l2_ * weight : ridge * step_[e]);
      const double curvature =
          quadratic.diagonal(v) + (penalised ? l2_ : ridge) + 1e-12 * square(slope) + 1e-290;
      const double next = soft_threshold(weight * curvature - slope, penalised ? l1_ : 0) / curvature;
      if (next == weight) continue;
      quadratic.move(v, next - weight);
      step_[e] = next - coefficients_[e];
      gain += curvature * square(next - weight);
    }
    first_gain = std::max(first_gain, gain);
    if (gain * real(pass + 1) <= Quadratic::kPrecision * strictness_ * forcing * first_gain) break;
  }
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
