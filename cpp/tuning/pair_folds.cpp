#include "tuning/pair_folds.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "svm/warm_start.hpp"

namespace fastklr {
namespace {

constexpr double kLargestRoundNoise = 0.1;
constexpr size_t kUnlimitedSteps = size_t{1} << 62U;

// The first round after C has grown, in units in which the margin is 1.
constexpr double kFirstReach = 0.3;
constexpr double kFirstViolation = 0.08;

FoldDual blank_fold(const RowCache& cache, size_t positives, const SmoOptions& options) {
  const size_t size = cache.points().size();
  FoldDual fold;
  fold.problem = {Vector(size, -1), Vector(size), Vector(size)};
  std::fill_n(fold.problem.target.begin(), positives, 1);
  fold.state = zero_state(cache, fold.problem);
  // Only the general solver counts its steps.
  fold.takes_rounds = cache.kernel().allows_float32() && options.max_steps >= kUnlimitedSteps;
  return fold;
}

}  // namespace

PairFolds::PairFolds(RowCache& cache, std::vector<Vector> weights, size_t positives,
                     const SmoOptions& options, ThreadPool& pool)
    : cache_(cache),
      options_(options),
      pool_(pool),
      weights_(std::move(weights)),
      duals_(cache, std::vector(weights_.size(), blank_fold(cache, positives, options)),
             options.tolerance, pool),
      results_(weights_.size()) {}

void PairFolds::solve(double penalty) {
  if (penalty_ == 0) {
    start_from_first_fold(penalty);
  } else {
    for (size_t f = 0; f < results_.size(); ++f) raise_penalty(f, penalty);
  }
  penalty_ = penalty;
  duals_.solve();
  for (size_t f = 0; f < results_.size(); ++f) finish(f);
}

void PairFolds::set_box(size_t fold, double penalty) {
  DualProblem& problem = duals_.folds()[fold].problem;
  for (size_t v = 0; v < problem.size(); ++v) {
    const double bound = problem.target[v] * penalty * weights_[fold][v];
    problem.lower[v] = std::min(bound, 0.0);
    problem.upper[v] = std::max(bound, 0.0);
  }
}

/// The other folds drop the rows that they hold out. What those labels leave in the start is gone
/// at the optimum.
void PairFolds::start_from_first_fold(double penalty) {
  for (size_t f = 0; f < results_.size(); ++f) set_box(f, penalty);
  finish(0);
  const FoldDual& first = duals_.folds()[0];
  // A loose tolerance would let those labels through.
  if (!first.takes_rounds || first.state.float64 || options_.tolerance > 0.01) return;
  std::vector<Vector> changes(results_.size());
  for (size_t f = 1; f < results_.size(); ++f) {
    FoldDual& fold = duals_.folds()[f];
    fold.state = first.state;
    Vector guess = first.state.coefficients;
    for (size_t v = 0; v < guess.size(); ++v) {  // rows new to this fold and inside the margin
      const double target = fold.problem.target[v];
      if (weights_[0][v] == 0 && target * (first.state.gradient[v] - intercept(0)) > 0)
        guess[v] = target * penalty * weights_[f][v];
    }
    fold.state.coefficients = make_feasible(std::move(guess), fold.problem, first.state.gradient);
    changes[f] = fold.state.coefficients;
    add_scaled(-1, first.state.coefficients, changes[f]);
    fold.drift = std::hypot(first.drift, duals_.noise_of(changes[f]));
  }
  duals_.subtract_products(changes);
  for (FoldDual& fold : duals_.folds().subspan(1)) duals_.plan_round(fold);
}

/// If most coefficients are at their bound, all follow C. Otherwise they stay where they are.
void PairFolds::raise_penalty(size_t f, double penalty) {
  Result& result = results_[f];
  if (result.stop == Stop::converged && result.standing->bounded_count == 0) return;  // hard margin
  Standing standing = std::move(*std::exchange(result.standing, nullptr));
  FoldDual& fold = duals_.folds()[f];
  DualState& state = fold.state;
  set_box(f, penalty);
  const bool follow = standing.bounded_count > standing.free_count;
  const double ratio = follow ? penalty / penalty_ : 1;
  const auto support =
      indices_where(state.coefficients.size(), [&](Index v) { return state.coefficients[v] != 0; });
  for (const Index v : support) {
    const double lower = fold.problem.lower[v];
    const double upper = fold.problem.upper[v];
    const bool stays_bounded = follow && std::isfinite(standing.slack[v]);
    state.coefficients[v] =
        stays_bounded ? lower + upper : std::clamp(ratio * state.coefficients[v], lower, upper);
    if (!stays_bounded) standing.slack[v] = -HUGE_VAL;
  }
  for (size_t v = 0; follow && v < state.gradient.size(); ++v)
    state.gradient[v] += (ratio - 1) * (state.gradient[v] - fold.problem.target[v]);
  fold.drift *= ratio;
  fold.takes_rounds = fold.takes_rounds && ratio * result.noise < kLargestRoundNoise;
  if (!fold.takes_rounds) return;

  state.float64 = false;
  fold.margin = standing.within(kFirstReach, 5 * support.size() / 4 + 32);
  if (fold.margin.size() > FoldDuals::kLargestMargin) fold.margin.clear();
  fold.goal = std::max(kFirstViolation, 0.75 * options_.tolerance);
}

/// Leaves the fold within the tolerance, by a float64 check if rounding could matter.
void PairFolds::finish(size_t f) {
  Result& result = results_[f];
  if (result.standing) return;
  FoldDual& fold = duals_.folds()[f];
  result.standing = std::make_unique<Standing>(fold.problem, fold.state);
  result.stop = Stop::converged;
  result.noise = duals_.noise_of(fold.state.coefficients);
  options_.certify = fold.drift >= options_.tolerance;
  bool is_open = options_.certify || result.standing->violation > options_.tolerance;
  while (is_open) {
    DualSolution solution =
        solve_dual(cache_, fold.problem, std::move(fold.state), options_, pool_);
    fold.state = std::move(solution.state);
    result.standing = std::make_unique<Standing>(fold.problem, fold.state);
    result.stop = solution.stop;
    result.noise = duals_.noise_of(fold.state.coefficients);
    fold.drift = std::max(fold.drift, result.noise);
    is_open = !std::exchange(options_.certify, true) && result.stop == Stop::converged &&
              fold.drift >= options_.tolerance;
  }
}

Vector PairFolds::scores(size_t f, Indices points, bool signs_only) const {
  const FoldDual& fold = duals_.folds()[f];
  Vector scores(points.size());
  for (size_t i = 0; i < points.size(); ++i)
    scores[i] = fold.problem.target[points[i]] - fold.state.gradient[points[i]] + intercept(f);
  if (fold.drift < options_.tolerance) return scores;
  const std::vector<Index> blurred = indices_where(
      points.size(), [&](Index i) { return !signs_only || std::abs(scores[i]) < 10 * fold.drift; });
  const Values all = coefficients(f);
  const auto support = indices_where(all.size(), [&](Index v) { return all[v] != 0; });
  const Vector exact =
      multiply<double>(cache_.kernel(), gather(cache_.points(), gather(points, blurred)),
                       gather(cache_.points(), support), gather(all, support), 1, pool_);
  for (size_t i = 0; i < blurred.size(); ++i) scores[blurred[i]] = exact[i] + intercept(f);
  return scores;
}

}  // namespace fastklr
