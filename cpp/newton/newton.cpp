#include "newton/newton.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fastklr {
namespace {

constexpr int kMaxLineSteps = 40;
constexpr int kIdleStepsToStall = 6;
constexpr int kRefreshesPerPrecision = 3;

class Newton {
 public:
  Newton(NewtonProblem& problem, const Loss& loss, const NewtonOptions& options, ThreadPool& pool)
      : problem_(problem), loss_(loss), options_(options), pool_(pool) {}

  NewtonSummary run() {
    try {
      const Monitor::TimeLimitScope scope(pool_.monitor());
      summary_.stop = iterate();
    } catch (const OutOfTime&) {
      summary_.stop = Stop::time_limit;
      const double objective = problem_.penalty() + loss_.evaluate(problem_.scores(), pool_).value;
      gap_ = std::clamp(objective - lower_bound_, 0.0, objective);
      summary_.objective = objective;
    }
    summary_.relative_gap = gap_ / summary_.objective;
    summary_.gap_history.push_back(summary_.relative_gap);
    return summary_;
  }

 private:
  Stop iterate() {
    while (true) {
      pool_.monitor().check();
      const LossState state = loss_.evaluate(problem_.scores(), pool_);
      const double previous = std::exchange(summary_.objective, problem_.penalty() + state.value);
      const double whole_gap = problem_.duality_gap(state);
      gap_ = std::min(summary_.objective, whole_gap);
      lower_bound_ = summary_.objective - gap_;
      const double target = summary_.objective * options_.tolerance / (1 + options_.tolerance);
      pool_.monitor().report(options_.progress_share *
                             logarithmic_progress(summary_.objective, gap_, target));

      const bool settled = summary_.steps > 0 && previous - summary_.objective < 2 * target;
      if (!options_.certify && (gap_ <= target || settled)) return Stop::converged;
      if (gap_ <= target) {
        const RoundingError error = problem_.rounding_error(state);
        gap_ = square(std::sqrt(gap_) + std::sqrt(error.gap));
        if (error.gap > target / 4 || error.objective > target) {
          if (!refresh()) return Stop::precision_limit;
          continue;
        }
        if (gap_ <= target) return Stop::converged;
      }
      if (summary_.steps == options_.max_steps) return Stop::iteration_limit;
      if (is_stalled(previous - summary_.objective, std::max(gap_, whole_gap))) {
        if (!raise_precision()) return Stop::precision_limit;
        continue;
      }
      take_step(state, target);
    }
  }

  void take_step(const LossState& state, double target) {
    const double relative_gap = gap_ / summary_.objective;
    // Solves tighten as the gap closes, which keeps the convergence superlinear.
    const double forcing =
        caution_ * std::min(options_.certify ? 0.02 : 0.05, 0.3 * std::sqrt(relative_gap));
    const NewtonDirection direction =
        problem_.direction(state, gap_, forcing, caution_ * target / 3);
    const double step = search_line(problem_, loss_, state, direction, pool_);
    problem_.advance(direction, step);
    summary_.gap_history.push_back(relative_gap);
    ++summary_.steps;
  }

  /// A step that does not lower the gap calls for more care, and is idle if it leaves the
  /// objective alone too.
  bool is_stalled(double decrease, double whole_gap) {
    const bool slow = whole_gap > 0.7 * best_gap_ && decrease < 1e-3 * gap_;
    best_gap_ = std::min(best_gap_, whole_gap);
    idle_steps_ = slow && decrease < 1e-6 * gap_ ? idle_steps_ + 1 : slow ? idle_steps_ : 0;
    caution_ = std::clamp(slow ? caution_ / 10 : caution_ * 2, 1e-4, 1.0);
    return idle_steps_ >= kIdleStepsToStall;
  }

  bool refresh() {
    if (++refreshes_ > kRefreshesPerPrecision) return raise_precision();
    problem_.refresh();
    best_gap_ = std::numeric_limits<double>::infinity();
    return true;
  }

  bool raise_precision() {
    best_gap_ = std::numeric_limits<double>::infinity();
    refreshes_ = 0;
    idle_steps_ = 0;
    caution_ = 1;
    return problem_.raise_precision();
  }

  NewtonProblem& problem_;
  const Loss& loss_;
  const NewtonOptions& options_;
  ThreadPool& pool_;
  NewtonSummary summary_;
  double gap_ = 0;
  double lower_bound_ = 0;
  double best_gap_ = std::numeric_limits<double>::infinity();
  double caution_ = 1;
  int idle_steps_ = 0;
  int refreshes_ = 0;
};

}  // namespace

void add_intercepts(Values intercepts, double factor, std::span<double> scores) {
  const size_t rows = scores.size() / intercepts.size();
  for (size_t o = 0; o < intercepts.size(); ++o) {
    for (double& score : scores.subspan(o * rows, rows)) score += factor * intercepts[o];
  }
}

NewtonProblem::NewtonProblem(size_t coefficients, Vector intercepts, size_t rows)
    : coefficients_(coefficients),
      intercepts_(std::move(intercepts)),
      scores_(intercepts_.size() * rows) {
  add_intercepts(intercepts_, 1, scores_);
}

void NewtonProblem::advance(const NewtonDirection& direction, double step) {
  add_scaled(step, step_, coefficients_);
  add_scaled(step, intercept_step_, intercepts_);
  add_scaled(step, direction.scores, scores_);
}

double search_line(const NewtonProblem& problem, const Loss& loss, const LossState& state,
                   const NewtonDirection& direction, ThreadPool& pool) {
  const auto change_at = [&](double step) {
    const LinePoint point = loss.along(problem.scores(), direction.scores, step, pool);
    const double slope = direction.penalty_slope + step * direction.penalty_curvature;
    return LinePoint{point.value - state.value + step * (direction.penalty_slope + slope) / 2,
                     point.slope + slope, point.curvature + direction.penalty_curvature};
  };
  LinePoint point = change_at(1);
  // The objective cannot see coefficients in the kernel's null space, and only the full step
  // settles them. So that is taken unless another is better by more than the direction's error.
  if (point.value <= 2 * direction.error + 1e-14 * state.value &&
      square(point.slope) <= 2 * point.curvature * (direction.error + 1e-14 * state.value)) {
    return 1;
  }
  const double first_slope = direction.penalty_slope + dot(state.gradient, direction.scores);
  if (!(first_slope < 0)) return 0;

  double low = 0;
  double high = direction.longest_step;
  double step = 1;
  for (int i = 0; i < kMaxLineSteps && low < 0.9 * high; ++i) {
    if (point.value < 0 && std::abs(point.slope) <= -0.1 * first_slope) return step;
    (point.slope < 0 ? low : high) = step;
    step -= point.slope / point.curvature;
    if (!(step > low && step < high)) step = low > 0 ? std::sqrt(low * high) : high / 4;
    point = change_at(step);
  }
  return low;
}

NewtonSummary minimise(NewtonProblem& problem, const Loss& loss, const NewtonOptions& options,
                       ThreadPool& pool) {
  return Newton(problem, loss, options, pool).run();
}

}  // namespace fastklr
