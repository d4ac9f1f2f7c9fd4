#include "linear/primal_problem.hpp"

#include <algorithm>
#include <cmath>

#include "newton/conjugate_gradient.hpp"

namespace fastklr {
namespace {

constexpr size_t kMaxCgSteps = 500;
constexpr double kLongestMove = 100;  // of the scores, in root mean square
constexpr double kWildStep = 1e-7;

// A column of size 1e100 leaves rounding errors of that order in Xᵀβ. A change of β by this share
// would undo them, so they are not held against the solution.
constexpr double kRelativeNoise = 1e-12;

}  // namespace

PrimalProblem::PrimalProblem(const Design& design, const Loss& loss, double intercept_price,
                             ThreadPool& pool)
    : NewtonProblem(design.shape(loss.outputs()).size(), Vector(loss.outputs()), design.rows()),
      design_(design),
      loss_(loss),
      shape_(design.shape(loss.outputs())),
      intercept_price_(intercept_price),
      pool_(pool) {
  for (const double mean_square : design.column_mean_squares(pool))
    column_sizes_.push_back(std::sqrt(mean_square));
  intercept_step_.resize(loss.outputs());
}

void PrimalProblem::set_intercepts(Values intercepts) {
  std::ranges::copy(intercepts, &coefficients_[shape_.intercepts()]);
  add_intercepts(intercepts, 1, scores_);
}

void PrimalProblem::start_from(Values weights) {
  step_.assign(weights.begin(), weights.end());
  add_scaled(-1, coefficients_, step_);
  const NewtonDirection direction = describe_step(design_.multiply(step_, shape_.outputs, pool_));
  advance(direction, search_line(*this, loss_, loss_.evaluate(scores_, pool_), direction, pool_));
}

void PrimalProblem::advance(const NewtonDirection& direction, double step) {
  NewtonProblem::advance(direction, step);
  const auto wild = [](double move) { return !(std::abs(move) * kWildStep < 1); };
  damps_weights_ = damps_weights_ || (step < 1e-3 && std::ranges::any_of(direction.scores, wild));
}

void PrimalProblem::scale_weights(double factor) {
  for (double& weight : coefficients_) weight *= factor;
  for (double& score : scores_) score *= factor;
}

void PrimalProblem::refresh() {
  scores_ = design_.multiply(coefficients_, shape_.outputs, pool_);
  applied_.clear();
}

bool PrimalProblem::raise_precision() {
  refresh();
  strictness_ /= 1e3;
  return strictness_ > 1e-10;
}

Residuals PrimalProblem::update_gradient(const LossState& state) {
  double largest = 0;
  size_t unchanged = 0;
  for (const double value : state.gradient) largest = std::max(largest, std::abs(value));
  for (size_t e = 0; e < applied_.size(); ++e)
    unchanged += applied_[e] == state.gradient[e] && applied_[e] != 0 ? 1 : 0;
  // Few rows of a hinge loss change between steps. The sums keep the errors of their largest terms.
  if (10 * unchanged > design_.rows() && 30 * largest > largest_applied_) {
    for (size_t e = 0; e < applied_.size(); ++e) applied_[e] = state.gradient[e] - applied_[e];
    add_scaled(1, design_.multiply_transposed(applied_, shape_.outputs, pool_), gradient_);
    largest_applied_ = std::max(largest_applied_, largest);
  } else {
    gradient_ = design_.multiply_transposed(state.gradient, shape_.outputs, pool_);
    gradient_[shape_.intercepts()] += intercept_price_;
    largest_applied_ = largest;
  }
  applied_ = state.gradient;

  mass_ = sum_terms(applied_.size(), [&](size_t e) { return std::abs(applied_[e]); }) +
          intercept_price_;
  blur_ = kRelativeNoise * mass_;
  const double excess = sum_terms(shape_.outputs, [&](size_t o) {
    return std::max(std::abs(gradient_[shape_.intercepts() + o]) - blur_, 0.0);
  });
  const double imbalance = 2 * excess / (mass_ + 1e-300);
  reaches_.clear();
  if (blur_ * design_.largest_norm() <= 1e-4 * std::min(std::sqrt(std::abs(state.value)), 1.0))
    return {imbalance, excess * design_.largest_norm()};

  // An outlier whose β is 0 must not excuse its column's gradient.
  Vector sizes(design_.rows());
  for (size_t first = 0; first < applied_.size(); first += sizes.size()) {
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] += std::abs(applied_[first + i]);
  }
  reaches_ = design_.absolute_sums(sizes, pool_);
  for (double& value : reaches_) value /= mass_;
  return {imbalance,
          excess * std::min(2 * std::sqrt(dot(reaches_, reaches_)), design_.largest_norm())};
}

double PrimalProblem::damping(FunctionRef<double(size_t)> slope) const {
  double largest = 0;
  for (size_t j = damps_weights_ ? 0 : shape_.features; j <= shape_.features; ++j) {
    const double size = j < shape_.features ? column_sizes_[j] : 1;
    if (size == 0) continue;
    for (size_t o = 0; o < shape_.outputs; ++o)
      largest = std::max(largest, std::abs(slope(j * shape_.stride() + o)) / size);
  }
  return largest / kLongestMove;
}

double RidgeProblem::penalty() const {
  const Values weights = Values(coefficients_).first(shape_.intercepts());
  return dot(weights, weights) / 2 + intercept_price_ * coefficients_[shape_.intercepts()];
}

std::pair<double, double> RidgeProblem::measure(const LossState& state) {
  const Residuals residuals = update_gradient(state);
  const size_t stride = shape_.stride();
  const auto excess = [&](size_t j, size_t e) {
    return square(std::max(std::abs(coefficients_[e] + gradient_[e]) - noise(j), 0.0));
  };
  const double distance = sum_terms(shape_.features, [&](size_t j) {
    if (stride == 1) return excess(j, j);
    return sum_terms(stride, [&](size_t o) { return excess(j, j * stride + o); });
  });
  return {square(std::sqrt(distance) + residuals.shift) / 2, residuals.imbalance};
}

double RidgeProblem::duality_gap(const LossState& state) {
  const auto [distance, imbalance] = measure(state);
  return distance + imbalance * state.value;
}

NewtonDirection RidgeProblem::direction(const LossState& state, double /*gap*/, double forcing,
                                        double enough) {
  Vector right_side(shape_.size());
  add_scaled(-1, gradient_, right_side);
  add_scaled(-1, Values(coefficients_).first(shape_.intercepts()), right_side);
  const Hessian hessian(design_, loss_.curvatures(state), shape_.outputs,
                        damping([&](size_t e) { return right_side[e]; }), damps_weights_, pool_);
  inverse_.update(hessian);

  Vector scores(hessian.has_all_rows() ? scores_.size() : 0);
  Vector moved(scores.size());
  Vector preconditioned = inverse_.apply(right_side);
  const auto multiply = [&](Values values) { return hessian.multiply(values, moved); };
  const auto precondition = [&](Values /*residual*/) { return std::move(preconditioned); };
  const auto gap_of = [&](Values residual) {
    const Values slopes = residual.subspan(shape_.intercepts());
    return dot(residual, residual) + (square(design_.largest_norm()) + 1) * dot(slopes, slopes) +
           2 * std::sqrt(real(shape_.outputs) * dot(slopes, slopes)) * std::abs(state.value) /
               (mass_ + 1e-300);
  };
  const double first_gap = gap_of(right_side);
  ConjugateGradient cg(std::move(right_side));
  for (size_t steps = 0; steps < kMaxCgSteps; ++steps) {
    pool_.monitor().check();
    const std::optional<double> length = cg.step(multiply, precondition);
    if (!length) break;
    add_scaled(*length, moved, scores);
    const Vector& residual = cg.residual();
    const double left = gap_of(residual);
    if (left < strictness_ * enough) break;
    preconditioned = inverse_.apply(residual);
    // With a good preconditioner this is what further steps could gain. A step that gains next to
    // nothing serves only to close the gap, in which a large column counts for far more.
    const bool gained = dot(residual, preconditioned) / 2 <= strictness_ * forcing * cg.decrease();
    const bool settled = cg.decrease() < std::max(enough, 1e-8 * std::abs(state.value));
    if (gained && (!settled || left < 1e-3 * first_gap || steps >= 100)) break;
    if (inverse_.charge(hessian)) {
      cg.restart();
      preconditioned = inverse_.apply(residual);
    }
  }
  step_ = cg.solution();
  predicted_decrease_ = cg.decrease();
  return describe_step(scores.empty() ? design_.multiply(step_, shape_.outputs, pool_)
                                      : std::move(scores));
}

NewtonDirection RidgeProblem::describe_step(Vector scores) const {
  const Values step = Values(step_).first(shape_.intercepts());
  const double slope = dot(step, coefficients_) + intercept_price_ * step_[shape_.intercepts()];
  return {std::move(scores), slope, dot(step, step), 0, 16};
}

}  // namespace fastklr
