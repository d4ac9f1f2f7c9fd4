#include "svm/platt.hpp"

#include <algorithm>
#include <cmath>

#include "data/folds.hpp"
#include "svm/warm_start.hpp"

namespace fastklr {
namespace {

constexpr size_t kFolds = 5;

/// Estimating two parameters adds about 1 to the total loss, so this leaves about 0.3%.
constexpr double kSufficientLoss = 300;

/// f(x) = Kβ + b, from the gradient.
double score(const DualProblem& problem, const DualSolution& solution, size_t v) {
  return problem.target[v] - solution.state.gradient[v] + solution.intercept;
}

/// Two parameters average the folds' errors out. So a fold needs far less accuracy than the model,
/// and that in proportion to the spread of the scores, which small C narrows.
double fold_tolerance(const DualProblem& problem, const DualSolution& full, double tolerance) {
  Vector scores(problem.size());
  for (size_t v = 0; v < scores.size(); ++v) scores[v] = score(problem, full, v);
  const double mean = sum(scores) / real(scores.size());
  for (double& value : scores) value -= mean;
  const double deviation = std::sqrt(dot(scores, scores) / real(scores.size()));
  return std::min(100 * tolerance, 0.1) * std::clamp(deviation, 1e-5, 1.0);
}

/// Solves without the `held_out` share of each row; returns `full` if a class would vanish, or the
/// time is up.
DualSolution solve_fold(RowCache& cache, const DualProblem& problem, const DualSolution& full,
                        const PlattRows& rows, Values held_out, const SmoOptions& options,
                        ThreadPool& pool) {
  if (pool.monitor().out_of_time() || full.stop == Stop::time_limit) return full;
  DualProblem fold = problem;
  Vector start = full.state.coefficients;
  const auto thin_class = [&](size_t begin, size_t end) {
    const Values weights = rows.weights.subspan(begin, end - begin);
    const double kept = 1 - dot(weights, held_out.subspan(begin)) / sum(weights);
    // A small class does not divide by five. Left so, the fold would lean against the class that
    // lost more rows, which are the very rows that it then scores.
    const double balance =
        std::abs(kept - 0.8) < 0.01 || std::isfinite(options.unbounded_gain) ? 1 : 0.8 / kept;
    for (size_t v = begin; v < end; ++v) {
      const double factor = (1 - held_out[v]) * balance;
      fold.lower[v] *= factor;
      fold.upper[v] *= factor;
      start[v] *= factor;
    }
    return kept > 1e-6;
  };
  if (!thin_class(0, rows.positives) || !thin_class(rows.positives, problem.size())) return full;
  DualState state = full.state;
  move_state(cache, fold, state, make_feasible(std::move(start), fold, state.gradient), pool);
  return solve_dual(cache, fold, std::move(state), options, pool);
}

}  // namespace

Sigmoid calibrate(RowCache& cache, const DualProblem& problem, const DualSolution& full,
                  const PlattRows& rows, const SmoOptions& options, ThreadPool& pool) {
  std::vector<Index> labels(problem.size(), 1);
  std::fill_n(labels.begin(), rows.positives, 0);
  const std::vector<Index> folds = assign_folds({rows.keys, labels, rows.repeats}, kFolds, true);
  SmoOptions fold_options = options;
  fold_options.tolerance = fold_tolerance(problem, full, options.tolerance);
  fold_options.certify = false;
  fold_options.deadline = HUGE_VAL;  // a fold that ends early must show in `out_of_time`
  fold_options.progress_share /= kFolds;

  std::vector<LabelledScore> scores;
  double error_count = 0;  // a cheap sign of when the loss may suffice
  for (Index fold = 0; fold < kFolds; ++fold) {
    Vector held_out(folds.size());
    for (size_t v = 0; v < folds.size(); ++v) {
      held_out[v] = folds[v] == kEveryFold ? 1.0 / kFolds : real(folds[v] == fold ? 1 : 0);
    }
    if (sum(held_out) == 0) continue;
    const DualSolution solution =
        solve_fold(cache, problem, full, rows, held_out, fold_options, pool);
    fold_options.progress_start += fold_options.progress_share;
    for (size_t v = 0; v < folds.size(); ++v) {
      if (held_out[v] == 0) continue;
      scores.push_back(
          {score(problem, solution, v), held_out[v] * rows.weights[v], v < rows.positives});
      error_count += (scores.back().score > 0) != scores.back().positive ? 1 : 0;
    }
    if (error_count > kSufficientLoss / 5) {
      const Sigmoid sigmoid = fit_sigmoid(scores);
      if (sigmoid.loss >= kSufficientLoss) return sigmoid;
    }
  }
  return fit_sigmoid(scores);
}

}  // namespace fastklr
