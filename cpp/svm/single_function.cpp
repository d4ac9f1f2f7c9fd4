#include "svm/single_function.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "svm/coarse_start.hpp"
#include "svm/warm_start.hpp"

namespace fastklr {
namespace {

constexpr size_t kFolds = 5;
constexpr size_t kPatientSteps = 100;  // per point

SingleFunction function_of(const DualProblem& dual, const DualSolution& solution, size_t points) {
  SingleFunction function{Vector(points), Vector(points), solution.intercept, solution.objective,
                          solution.steps, solution.stop,  solution.violations};
  for (size_t v = 0; v < dual.size(); ++v)
    function.coefficients[v % points] += solution.state.coefficients[v];
  for (size_t v = 0; v < points; ++v)
    function.scores[v] = dual.target[v] - solution.state.gradient[v] + solution.intercept;
  return function;
}

/// Each point has a variable for the positive part of β and, after those, one for the negative.
/// As Σβ = 0, taking `centre` from the values moves only the intercept; it keeps their digits.
DualProblem tube_problem(const SvrProblem& problem, Values costs, double centre) {
  const size_t points = costs.size();
  DualProblem dual{Vector(2 * points), Vector(2 * points), Vector(2 * points)};
  for (size_t i = 0; i < points; ++i) {
    dual.target[i] = problem.values[i] - centre - problem.epsilon;
    dual.target[points + i] = problem.values[i] - centre + problem.epsilon;
    dual.upper[i] = costs[i];
    dual.lower[points + i] = -costs[i];
  }
  if (problem.nu > 0) {
    const double total = problem.nu * sum(costs) / 2;
    dual.totals = {total, -total};
    dual.split = points;
  }
  return dual;
}

/// Takes out what each point's two variables cancel, which changes no gradient. Returns Σ|β|.
double cancel_overlaps(Vector& coefficients) {
  const size_t points = coefficients.size() / 2;
  double total = 0;
  for (size_t i = 0; i < points; ++i) {
    const double net = coefficients[i] + coefficients[points + i];
    coefficients[i] = std::max(net, 0.0);
    coefficients[points + i] = std::min(net, 0.0);
    total += std::abs(net);
  }
  return total;
}

/// If ν allows more than the fit needs, the tube has width 0 and the surplus cancels within points.
/// That is degenerate, and slow. So a long ν solve with a surplus goes on as the problem of ε = 0,
/// whose solution is the answer if ν allows it.
DualSolution solve_tube(RowCache& cache, const DualProblem& dual, Vector guess,
                        const SmoOptions& options, ThreadPool& pool) {
  SmoOptions stage = options;
  if (dual.groups() == 2)
    stage.max_steps = std::min(options.max_steps, kPatientSteps * cache.points().size());
  DualSolution solution = solve_from(cache, dual, std::move(guess), stage, pool);
  if (solution.stop != Stop::iteration_limit || stage.max_steps == options.max_steps)
    return solution;
  const auto go_on = [&](const DualProblem& problem, DualState state) {
    const size_t steps = solution.steps;
    stage.max_steps = options.max_steps - steps;
    solution = solve_dual(cache, problem, std::move(state), stage, pool);
    solution.steps += steps;
  };
  const double allowed = 2 * dual.totals[0];
  DualState cancelled = solution.state;
  DualState unfinished = solution.state;
  if (cancel_overlaps(cancelled.coefficients) < 0.9 * allowed) {
    go_on({dual.target, dual.lower, dual.upper}, std::move(cancelled));
    if (cancel_overlaps(solution.state.coefficients) <= allowed) return solution;
    unfinished = starting_state(cache, dual, solution.state.coefficients, pool);
  }
  go_on(dual, std::move(unfinished));
  return solution;
}

/// The weighted mean of the residuals, leaving out those beyond five standard deviations.
double laplace_scale(Values residuals, Vector weights) {
  const double limit = 5 * std::numbers::sqrt2 * dot(residuals, weights) / sum(weights);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (residuals[i] > limit) weights[i] = 0;
  }
  return dot(residuals, weights) / sum(weights);
}

/// Each fold starts from the full solution and shares its cache.
double out_of_fold_noise(RowCache& cache, const SvrProblem& problem, double centre,
                         const DualSolution& full, SmoOptions options, ThreadPool& pool) {
  const size_t points = problem.costs.size();
  if (points == 1) return 0;
  options.certify = false;
  options.deadline = HUGE_VAL;  // a fold that ends early must show in `out_of_time`
  options.progress_start += options.progress_share;
  options.progress_share /= kFolds;
  Vector residuals(points);
  for (size_t fold = 0; fold < std::min(kFolds, points); ++fold) {
    Vector costs = problem.costs;
    for (size_t i = fold; i < points; i += kFolds) costs[i] = 0;
    const DualProblem dual = tube_problem(problem, costs, centre);
    DualState state = full.state;
    move_state(cache, dual, state, make_feasible(state.coefficients, dual, state.gradient), pool);
    const Vector scores =
        function_of(dual, solve_dual(cache, dual, std::move(state), options, pool), points).scores;
    for (size_t i = fold; i < points; i += kFolds)
      residuals[i] = std::abs(problem.values[i] - centre - scores[i]);
    options.progress_start += options.progress_share;
  }
  return laplace_scale(residuals, problem.costs);
}

}  // namespace

SingleFunction fit_svr(const KernelOperator& kernel, const SvrProblem& problem, SmoOptions options,
                       size_t cache_bytes, ThreadPool& pool) {
  const size_t points = kernel.size();
  Vector sample = gather(problem.values, spaced_indices(points, 255));
  std::ranges::sort(sample);
  const double centre = sample[sample.size() / 2];
  const DualProblem dual = tube_problem(problem, problem.costs, centre);
  RowCache cache(kernel, index_range(points), cache_bytes);
  Vector guess = problem.start;  // the box keeps the part that each variable stands for
  guess.insert(guess.end(), problem.start.begin(), problem.start.end());
  options.progress_share = problem.estimate_noise ? 0.5 : 1;
  const DualSolution solution = solve_tube(cache, dual, std::move(guess), options, pool);

  SingleFunction function = function_of(dual, solution, points);
  function.intercept += centre;
  for (double& score : function.scores) score += centre;
  function.epsilon = problem.nu > 0 ? std::max(0.0, -solution.margin) : problem.epsilon;
  if (problem.estimate_noise) {
    function.noise = out_of_fold_noise(cache, problem, centre, solution, options, pool);
    if (pool.monitor().out_of_time()) function.stop = Stop::time_limit;
  }
  return function;
}

SingleFunction fit_one_class(const KernelOperator& kernel, const OneClassProblem& problem,
                             SmoOptions options, size_t cache_bytes, ThreadPool& pool) {
  const size_t points = kernel.size();
  const DualProblem dual{
      Vector(points), Vector(points), problem.weights, {problem.nu * sum(problem.weights), 0}};
  RowCache cache(kernel, index_range(points), cache_bytes);
  options.progress_share = 1;
  return function_of(dual, solve_from(cache, dual, problem.start, options, pool), points);
}

}  // namespace fastklr
