#include "svm/single_function.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "linalg/dense.hpp"
#include "svm/coarse_start.hpp"
#include "svm/warm_start.hpp"

namespace fastklr {
namespace {

constexpr size_t kFolds = 5;
constexpr size_t kPatientSteps = 100;  // per point

// The cost of a regression, times the largest kernel entry, from which ν seldom leaves a tube.
// Solving for ν first would also lose as many digits to the coefficients that cancel.
constexpr double kCostWithoutTube = 1e7;

// The rounding error in a prediction, as a share of the values' size, up to which the penalty may
// rise. It is half the default tolerance, so that a fit at that penalty can converge.
constexpr double kLargestNoise = 5e-4;

// The one-class boundary keeps this many times the estimated float64 noise from its rows. The
// estimate leaves out the errors of the kernel's entries, which grow with the features and degree.
constexpr double kNoiseInMargin = 500;

constexpr size_t kSpreadSample = 32;  // rows; their 496 pairs give a steady median

SingleFunction function_of(const DualProblem& dual, const DualSolution& solution, size_t points) {
  SingleFunction function{Vector(points), Vector(points), solution.intercept,  solution.objective,
                          solution.steps, solution.stop,  solution.violations, solution.tolerance};
  for (size_t v = 0; v < dual.size(); ++v)
    function.coefficients[v % points] += solution.state.coefficients[v];
  for (size_t v = 0; v < points; ++v)
    function.scores[v] = dual.target[v] - solution.state.gradient[v] + solution.intercept;
  return function;
}

/// Each point has a variable for the positive part of β and, after those, one for the negative.
DualProblem tube_problem(const SvrProblem& problem, Values weights, double penalty) {
  const size_t points = weights.size();
  DualProblem dual{Vector(2 * points), Vector(2 * points), Vector(2 * points)};
  for (size_t i = 0; i < points; ++i) {
    dual.target[i] = problem.values[i] - problem.epsilon;
    dual.target[points + i] = problem.values[i] + problem.epsilon;
    dual.upper[i] = penalty * weights[i];
    dual.lower[points + i] = -dual.upper[i];
  }
  if (problem.nu > 0) {
    const double total = problem.nu * sum(dual.upper) / 2;
    dual.totals = {total, -total};
    dual.split = points;
  }
  return dual;
}

DualProblem without_nu(const DualProblem& dual) { return {dual.target, dual.lower, dual.upper}; }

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
DualSolution solve_tube(RowCache& cache, const DualProblem& dual, const Vector& start,
                        const SmoOptions& options, ThreadPool& pool) {
  Vector guess = start;  // the box keeps the part that each variable stands for
  guess.insert(guess.end(), start.begin(), start.end());
  if (dual.groups() == 1) return solve_from(cache, dual, std::move(guess), options, pool);

  const DualProblem tubeless = without_nu(dual);
  const double allowed = 2 * dual.totals[0];
  SmoOptions stage = options;
  DualSolution solution{};
  const auto go_on = [&](const DualProblem& problem, DualState state) {
    const size_t steps = solution.steps;
    stage.max_steps = options.max_steps - steps;
    solution = solve_dual(cache, problem, std::move(state), stage, pool);
    solution.steps += steps;
  };
  if (std::ranges::max(dual.upper) * cache.kernel().largest_entry() > kCostWithoutTube) {
    go_on(tubeless, starting_state(cache, tubeless, std::move(guess), pool));
  } else {
    stage.max_steps = std::min(options.max_steps, kPatientSteps * cache.points().size());
    solution = solve_from(cache, dual, std::move(guess), stage, pool);
    if (solution.stop != Stop::iteration_limit || stage.max_steps == options.max_steps)
      return solution;
    DualState cancelled = solution.state;
    if (cancel_overlaps(cancelled.coefficients) >= 0.9 * allowed) {
      go_on(dual, solution.state);
      return solution;
    }
    go_on(tubeless, std::move(cancelled));
  }
  if (cancel_overlaps(solution.state.coefficients) > allowed)
    go_on(dual, starting_state(cache, dual, solution.state.coefficients, pool));
  return solution;
}

/// Whether a higher penalty would give another solution.
bool penalty_binds(const DualProblem& dual, const DualSolution& solution) {
  const Vector& coefficients = solution.state.coefficients;
  const size_t points = dual.size() / 2;
  for (size_t i = 0; i < points; ++i) {
    if (std::abs(coefficients[i] + coefficients[points + i]) >= dual.upper[i]) return true;
  }
  return -solution.margin > solution.tolerance;
}

/// Coefficients that are huge beside the values cancel, and leave rounding errors in place of the
/// function. So the penalty starts where that cannot happen, and rises for as long as it matters
/// and the noise allows. Sets `penalty` to the last one, and returns its solution.
DualSolution solve_within_float64(RowCache& cache, const SvrProblem& problem, double& penalty,
                                  SmoOptions options, ThreadPool& pool) {
  constexpr double kLeastRise = 4;  // a smaller one is not worth a solve
  const size_t points = problem.weights.size();
  const double allowed = std::max(kLargestNoise, options.loosest_tolerance / 2);
  const double heaviest = std::ranges::max(problem.weights);
  const double highest = std::min(problem.penalty, 1e140 / heaviest);  // its square is finite
  Vector start = problem.start;
  DualSolution solution{};
  const auto solve = [&](const DualProblem& dual) {
    const size_t steps = solution.steps;
    solution = solve_tube(cache, dual, start, options, pool);
    options.max_steps -= solution.steps;
    solution.steps += steps;
    start = function_of(dual, solution, points).coefficients;
  };

  // On the way up ν is left out, which makes a tube of width 0.
  bool binds = true;
  penalty = allowed / float64_error(cache.kernel(), heaviest * std::sqrt(real(points)));
  while (kLeastRise * penalty < highest) {
    const DualProblem dual = without_nu(tube_problem(problem, problem.weights, penalty));
    solve(dual);
    if (solution.stop == Stop::iteration_limit || solution.stop == Stop::time_limit)
      return solution;
    binds = penalty_binds(dual, solution);
    const double rise = allowed / solution.noise;
    if (!binds || (rise < kLeastRise && kLeastRise * rise * penalty < highest)) break;
    penalty *= rise;
  }
  if (kLeastRise * penalty >= highest) {
    penalty = highest;
    solve(tube_problem(problem, problem.weights, penalty));
  } else if (problem.nu > 0) {
    const double used = cancel_overlaps(solution.state.coefficients);
    if (used > problem.nu * (binds ? penalty : highest) * sum(problem.weights)) {
      if (!binds) penalty = highest;
      solve(tube_problem(problem, problem.weights, penalty));
    }
  }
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
double out_of_fold_noise(RowCache& cache, const SvrProblem& problem, double penalty,
                         const DualSolution& full, SmoOptions options, ThreadPool& pool) {
  const size_t points = problem.weights.size();
  if (points == 1) return 0;
  options.certify = false;
  options.deadline = HUGE_VAL;  // a fold that ends early must show in `out_of_time`
  options.progress_start += options.progress_share;
  options.progress_share /= kFolds;
  Vector residuals(points);
  for (size_t fold = 0; fold < std::min(kFolds, points); ++fold) {
    Vector weights = problem.weights;
    for (size_t i = fold; i < points; i += kFolds) weights[i] = 0;
    const DualProblem dual = tube_problem(problem, weights, penalty);
    DualState state = full.state;
    move_state(cache, dual, state, make_feasible(state.coefficients, dual, state.gradient), pool);
    const Vector scores =
        function_of(dual, solve_dual(cache, dual, std::move(state), options, pool), points).scores;
    for (size_t i = fold; i < points; i += kFolds)
      residuals[i] = std::abs(problem.values[i] - scores[i]);
    options.progress_start += options.progress_share;
  }
  return laplace_scale(residuals, problem.weights);
}

/// At the optimum, the rows on the boundary have a score of 0, so the solver's errors would decide
/// their side. This intercept puts them inside, by a margin that the errors of prediction respect.
double enclosing_intercept(const DualProblem& dual, const DualSolution& solution) {
  const Vector& gradient = solution.state.gradient;  // the score is the intercept less this
  std::vector<Index> order = index_range(dual.size());
  std::ranges::sort(order, std::greater(), [&](Index v) { return gradient[v]; });
  double outside = 0;
  const auto first_inlier = std::ranges::find_if(
      order, [&](Index v) { return (outside += dual.upper[v]) > dual.totals[0] * (1 + 1e-13); });
  if (first_inlier == order.end()) return solution.intercept;

  // The gradients are approximate, but none that can rise is more than the tolerance above that
  // of a support vector.
  double lowest = gradient[*first_inlier];
  for (const Index v : order) {
    if (solution.state.coefficients[v] > 0) lowest = std::min(lowest, gradient[v]);
  }
  const double boundary = std::max(gradient[*first_inlier], lowest + solution.tolerance);
  const double margin = std::max(0.9 * solution.tolerance, kNoiseInMargin * solution.noise);
  return std::max(solution.intercept, boundary + margin);
}

}  // namespace

double typical_distance(const KernelOperator& kernel, ThreadPool& pool) {
  const std::vector<Index> sample = spaced_indices(kernel.size(), kSpreadSample);
  DenseMatrix<double> block(sample.size(), sample.size());
  fill_block(kernel, sample, sample, block[0], block.stride(), pool);
  Vector distances;
  for (size_t i = 0; i < sample.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double distance = std::abs((block[i][i] + block[j][j]) / 2 - block[i][j]);
      if (distance > 1e-13 * std::abs(block[i][j])) distances.push_back(distance);
    }
  }
  if (distances.empty()) return kernel.largest_entry() > 0 ? kernel.largest_entry() : 1;
  std::ranges::sort(distances);
  return distances[distances.size() / 2];
}

void SingleFunction::rescale(double factor) {
  for (Vector* values : {&coefficients, &scores, &violations}) {
    for (double& value : *values) value *= factor;
  }
  for (double* value : {&intercept, &tolerance, &epsilon, &lowered_penalty, &noise})
    *value *= factor;
  objective = objective * factor * factor;
}

SingleFunction fit_svr(const KernelOperator& kernel, const SvrProblem& problem, SmoOptions options,
                       size_t cache_bytes, ThreadPool& pool) {
  const size_t points = kernel.size();
  RowCache cache(kernel, index_range(points), cache_bytes);
  options.progress_share = problem.estimate_noise ? 0.5 : 1;
  double penalty = 0;
  const DualSolution solution = solve_within_float64(cache, problem, penalty, options, pool);

  const DualProblem dual = tube_problem(problem, problem.weights, penalty);
  SingleFunction function = function_of(dual, solution, points);
  if (penalty < problem.penalty && penalty_binds(dual, solution)) {
    function.lowered_penalty = penalty;
    if (function.stop == Stop::converged) function.stop = Stop::precision_limit;
  }
  function.epsilon = problem.nu > 0 ? std::max(0.0, -solution.margin) : problem.epsilon;
  if (problem.estimate_noise) {
    function.noise = out_of_fold_noise(cache, problem, penalty, solution, options, pool);
    if (pool.monitor().out_of_time()) function.stop = Stop::time_limit;
  }
  return function;
}

SingleFunction fit_one_class(const KernelOperator& kernel, const OneClassProblem& problem,
                             SmoOptions options, size_t cache_bytes, ThreadPool& pool) {
  const size_t points = kernel.size();
  // The scores are proportional to Σβ. The solver works on a sum of at least 1, in range of
  // float32.
  const double total = problem.nu * sum(problem.weights);
  const double scale = std::min(std::exp2(std::floor(std::log2(total))), 1.0);
  DualProblem dual{Vector(points), Vector(points), problem.weights, {total / scale, 0}};
  for (double& bound : dual.upper) bound = std::min(bound / scale, 2 * dual.totals[0]);
  Vector start = problem.start;
  for (double& coefficient : start) coefficient /= scale;
  options.score_spread = dual.totals[0] * typical_distance(kernel, pool);
  options.unit = 1 / scale;
  options.tolerance /= 2 * scale;  // the other half is for `enclosing_intercept`
  options.progress_share = 1;
  RowCache cache(kernel, index_range(points), cache_bytes);
  DualSolution solution = solve_from(cache, dual, std::move(start), options, pool);
  solution.intercept = enclosing_intercept(dual, solution);

  SingleFunction function = function_of(dual, solution, points);
  function.rescale(scale);
  return function;
}

}  // namespace fastklr
