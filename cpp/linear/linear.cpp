#include "linear/linear.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "linear/lasso_problem.hpp"
#include "linear/margin_solver.hpp"
#include "linear/smoothed_loss.hpp"
#include "newton/logistic_loss.hpp"
#include "newton/subsample.hpp"

namespace fastklr {
namespace {

/// One-class weights by a few Frank-Wolfe steps, each towards the share ν of the rows that score
/// lowest; and the spread of the scores.
std::pair<Vector, double> guess_boundary(const Design& design, Values costs, double nu,
                                         ThreadPool& pool) {
  const size_t intercept = design.features();
  Vector weights = design.multiply_transposed(costs, 1, pool);
  for (double& weight : weights) weight *= nu;
  std::vector<Index> order = index_range(design.rows());
  const size_t count = std::min(static_cast<size_t>(nu * real(order.size())), order.size() - 1);
  for (int step = 0;; ++step) {
    weights[intercept] = 0;
    const Vector scores = design.multiply(weights, 1, pool);
    std::ranges::nth_element(order, order.begin() + static_cast<std::ptrdiff_t>(count), {},
                             [&](Index i) { return scores[i]; });
    if (step == 3) {
      const double level = scores[order[count]];
      const double spread =
          sum_terms(scores.size(), [&](size_t i) { return std::abs(scores[i] - level); });
      weights[intercept] = -level;
      return {std::move(weights),
              spread / real(scores.size()) + 1e-4 * costs[0] * design.mean_squared_norm()};
    }
    Vector lowest(order.size());
    for (const Index i : Indices(order).first(count + 1)) lowest[i] = costs[i];
    Vector direction = design.multiply_transposed(lowest, 1, pool);
    const double factor = nu * sum(costs) / std::exchange(direction[intercept], 0);
    for (size_t j = 0; j < intercept; ++j) direction[j] = factor * direction[j] - weights[j];
    const double length = -dot(weights, direction) / (dot(direction, direction) + 1e-300);
    add_scaled(std::clamp(length, 0.0, 1.0), direction, weights);
  }
}

/// One optimisation problem. Its weights are laid out as in WeightShape, for centred columns.
class Subproblem {
 public:
  Subproblem(const Design& design, const LinearProblem& problem, Vector start,
             const NewtonOptions& options, bool with_coefficients, ThreadPool& pool)
      : design_(design),
        problem_(problem),
        start_(std::move(start)),
        options_(options),
        with_coefficients_(with_coefficients),
        pool_(pool) {}

  /// All classes at once; or with two, the second against the first.
  LinearModel solve_whole() {
    Vector costs = copy_of(problem_.costs);
    for (size_t i = 0; i < problem_.labels.size(); ++i)
      costs[i] *= problem_.class_weights[problem_.labels[i]];
    switch (problem_.loss) {
      case LinearLoss::logistic:
        return solve_logistic({copy_of(problem_.labels), std::move(costs), problem_.classes()});
      case LinearLoss::crammer_singer:
        if (problem_.classes() == 2) return solve_two_class_crammer_singer(std::move(costs));
        return solve_margin(
            CrammerSingerLoss{std::move(costs), problem_.labels, problem_.classes()});
      case LinearLoss::epsilon_insensitive:
      case LinearLoss::squared_epsilon_insensitive:
        return solve_regression(std::move(costs));
      case LinearLoss::one_class:
        return solve_one_class(std::move(costs));
      default:
        return solve_binary(1, std::move(costs));
    }
  }

  LinearModel solve_against_rest(Index label) {
    Vector costs = copy_of(problem_.costs);
    for (size_t i = 0; i < costs.size(); ++i)
      costs[i] *= problem_.labels[i] == label ? problem_.class_weights[label] : 1;
    return solve_binary(label, std::move(costs));
  }

 private:
  LinearModel solve_binary(Index positive, Vector costs) {
    if (problem_.loss == LinearLoss::logistic_each) {
      std::vector<Index> labels = copy_of(problem_.labels);
      for (Index& label : labels) label = label == positive ? 1 : 0;
      return solve_logistic({std::move(labels), std::move(costs), 2});
    }
    IntervalLoss margin{std::move(costs), Vector(design_.rows())};
    for (size_t i = 0; i < design_.rows(); ++i)
      margin.targets[i] = problem_.labels[i] == positive ? 1 : -1;
    margin.ridge = problem_.loss == LinearLoss::squared_hinge ? 0.5 : 0;
    return solve_margin(margin);
  }

  /// The classes' weights are ±w/2, so this is the hinge loss at twice the cost, halved.
  LinearModel solve_two_class_crammer_singer(Vector costs) {
    for (double& cost : costs) cost *= 2;
    LinearModel model = solve_binary(1, std::move(costs));
    model.summary.objective /= 2;
    return model;
  }

  /// The solvers expect scores of about 1, so the targets are brought to that size.
  LinearModel solve_regression(Vector costs) {
    const bool squared = problem_.loss == LinearLoss::squared_epsilon_insensitive;
    Vector targets = copy_of(problem_.targets);
    const double total = sum(costs);
    const double origin = targets[0];
    const auto mean = [&](const auto& term) {
      return sum_terms(costs.size(), [&](size_t i) { return costs[i] / total * term(targets[i]); });
    };
    const double offset =
        design_.has_intercept() ? origin + mean([&](double y) { return y - origin; }) : 0;
    const double spread = mean([&](double y) { return std::abs(y - offset); });
    const double unit = spread > 1e-100 ? spread : 1;
    for (double& target : targets) target = (target - offset) / unit;
    for (double& cost : costs) cost /= squared ? 1 : unit;
    const size_t intercept = design_.features();
    if (!start_.empty()) start_[intercept] -= offset;
    for (double& weight : start_) weight /= unit;

    LinearModel model = solve_margin(IntervalLoss{
        std::move(costs), std::move(targets), problem_.epsilon / unit, squared ? 0.5 : 0, false});
    for (double& weight : model.weights) weight *= unit;
    for (double& coefficient : model.coefficients) coefficient *= unit;
    model.weights[intercept] += offset;
    model.summary.objective *= unit * unit;
    return model;
  }

  /// The solvers expect scores that spread by about 1; costs in that unit scale w and b alike.
  LinearModel solve_one_class(Vector costs) {
    auto [weights, spread] = guess_boundary(design_, costs, problem_.nu, pool_);
    const double unit = std::max(spread, 1e-100);
    for (double& cost : costs) cost /= unit;
    for (double& weight : weights) weight /= unit;
    start_ = std::move(weights);
    const double price = problem_.nu * sum(costs);
    LinearModel model =
        solve_margin(IntervalLoss{std::move(costs), Vector(design_.rows()), 0, 0, true, price});
    for (double& weight : model.weights) weight *= unit;
    model.summary.objective *= unit * unit;
    return model;
  }

  template <class Margin>
  LinearModel solve_margin(const Margin& margin) {
    const size_t rows = design_.rows();
    const size_t outputs = margin.outputs();
    if (problem_.l1_ratio > 0) {
      const SmoothedLoss loss(margin, Vector(rows * outputs), 0);
      return solve_smooth(design_, loss, Vector(outputs), start_, options_);
    }
    MarginState state = try_dual_ascent(design_, margin, start_, options_, pool_);
    if (!state.finished) solve_by_multipliers(design_, margin, options_, state, pool_);
    return model_of(std::move(state), margin);
  }

  template <class Margin>
  LinearModel model_of(MarginState state, const Margin& margin) const {
    const size_t rows = design_.rows();
    const size_t outputs = margin.outputs();
    LinearModel model{std::move(state.weights), std::move(state.summary)};
    for (size_t o = 0; o < outputs && with_coefficients_; ++o) {
      for (size_t i = 0; i < rows; ++i)
        model.coefficients.push_back(margin.costs[i] * state.duals[i * outputs + o]);
    }
    return model;
  }

  LinearModel solve_logistic(const LogisticLoss& loss) {
    if (loss.outputs() > 1 || problem_.l1_ratio > 0) return solve_logistic(design_, loss, options_);
    EntropyLoss margin{loss.costs(), Vector(loss.rows())};
    for (size_t i = 0; i < loss.rows(); ++i) margin.targets[i] = 2 * real(loss.labels()[i]) - 1;
    MarginState state = try_dual_ascent(design_, margin, start_, options_, pool_);
    if (state.finished) return model_of(std::move(state), margin);
    if (state.summary.steps > 0) start_ = std::move(state.weights);
    NewtonOptions rest = options_;
    rest.max_steps -= state.summary.steps;
    LinearModel model = solve_logistic(design_, loss, rest);
    Vector& history = model.summary.gap_history;
    state.summary.gap_history.resize(state.summary.steps);
    history.insert(history.begin(), state.summary.gap_history.begin(),
                   state.summary.gap_history.end());
    model.summary.steps += state.summary.steps;
    return model;
  }

  /// Where rows far outnumber the weights, a sample of them gets most of the way.
  LinearModel solve_logistic(const Design& design, const KernelLoss& loss,
                             const NewtonOptions& options) {
    Vector start = start_;
    if (start.empty() && design.rows() > 4000 + 20 * (design.features() + 10) * loss.outputs()) {
      const Subsample sample = thin_rows(loss, design.rows() / 6, 0.7);
      const NewtonOptions rough{
          .tolerance = 0.01, .max_steps = 20, .certify = false, .progress_share = 0};
      start = solve_logistic(design.select(sample.rows), *sample.loss, rough).weights;
    }
    return solve_smooth(design, loss,
                        design.has_intercept() ? loss.best_intercepts() : Vector(loss.outputs()),
                        start, options);
  }

  LinearModel solve_smooth(const Design& design, const Loss& loss, Values intercepts, Values start,
                           const NewtonOptions& options) {
    const auto solve = [&](PrimalProblem&& primal) {
      primal.set_intercepts(intercepts);
      if (!start.empty()) primal.start_from(start);
      const NewtonSummary summary = minimise(primal, loss, options, pool_);
      LinearModel model{primal.weights(), summary};
      if (with_coefficients_) model.coefficients = loss.evaluate(primal.scores(), pool_).gradient;
      for (double& coefficient : model.coefficients) coefficient = -coefficient;
      return model;
    };
    return problem_.l1_ratio > 0 ? solve(LassoProblem(design, loss, problem_.l1_ratio, pool_))
                                 : solve(RidgeProblem(design, loss, 0, pool_));
  }

  const Design& design_;
  const LinearProblem& problem_;
  Vector start_;
  const NewtonOptions& options_;
  bool with_coefficients_;
  ThreadPool& pool_;
};

/// Makes each line of several outputs sum to 0, from a feature on. That changes no prediction.
void remove_common_part(std::span<double> weights, const WeightShape& shape, size_t first) {
  for (size_t j = first; j <= shape.features && shape.outputs > 1; ++j) {
    const std::span line = weights.subspan(j * shape.stride(), shape.outputs);
    const double common = sum(line) / real(shape.outputs);
    for (double& weight : line) weight -= common;
  }
}

/// The summary of independent problems, as if they were one.
NewtonSummary combine(const std::vector<LinearModel>& models) {
  NewtonSummary total;
  for (const LinearModel& model : models) {
    total.objective += model.summary.objective;
    total.steps = std::max(total.steps, model.summary.steps);
    total.stop = std::max(total.stop, model.summary.stop);
  }
  total.gap_history.resize(total.steps + 1);
  for (const LinearModel& model : models) {
    const Vector& gaps = model.summary.gap_history;
    const double share = model.summary.objective / (total.objective + 1e-300);
    for (size_t step = 0; step <= total.steps; ++step)
      total.gap_history[step] +=
          share * (step < gaps.size() ? gaps[step] : model.summary.relative_gap);
  }
  total.relative_gap = total.gap_history.back();
  return total;
}

}  // namespace

LinearModel fit_linear(const Design& design, const LinearProblem& problem, Values start,
                       const NewtonOptions& options, bool with_coefficients, ThreadPool& pool) {
  const size_t outputs = problem.outputs();
  const auto solve = [&](Values plain, size_t count, const NewtonOptions& limits, const auto& how) {
    const WeightShape shape = design.shape(count);
    // Only an L1 penalty may prefer weights that have a part common to all outputs.
    const size_t first_centred = problem.l1_ratio > 0 ? shape.features : 0;
    Vector weights;
    if (!plain.empty()) {
      weights = shape.pack(plain);
      design.shift_intercepts(weights, count, 1);
      if (!design.has_intercept()) std::fill_n(&weights[shape.intercepts()], count, 0);
      remove_common_part(weights, shape, first_centred);
    }
    LinearModel model =
        how(Subproblem(design, problem, std::move(weights), limits, with_coefficients, pool));
    design.shift_intercepts(model.weights, count, -1);
    remove_common_part(model.weights, shape, shape.features);
    model.weights = shape.unpack(model.weights);
    return model;
  };
  if (outputs == 1 || problem.loss == LinearLoss::logistic ||
      problem.loss == LinearLoss::crammer_singer)
    return solve(start, outputs, options, [](Subproblem&& whole) { return whole.solve_whole(); });

  std::vector<LinearModel> models(outputs);
  NewtonOptions quiet = options;
  quiet.progress_share = 0;
  std::atomic<size_t> finished = 0;
  const size_t width = design.features() + 1;
  pool.run(outputs, real(outputs) * (5e4 + 20 * design.pass_cost(1)), [&](size_t o) {
    Vector column(start.empty() ? 0 : width);
    for (size_t j = 0; j < column.size(); ++j) column[j] = start[j * outputs + o];
    models[o] = solve(column, 1, quiet, [&](Subproblem&& part) {
      return part.solve_against_rest(static_cast<Index>(o));
    });
    pool.monitor().report(options.progress_share * real(++finished) / real(outputs));
  });
  LinearModel model{Vector(width * outputs), combine(models)};
  pool.run_ranges(width, 512, real(outputs), [&](size_t begin, size_t end) {
    for (size_t o = 0; o < outputs; ++o) {
      for (size_t j = begin; j < end; ++j) model.weights[j * outputs + o] = models[o].weights[j];
    }
  });
  for (const LinearModel& part : models)
    model.coefficients.insert(model.coefficients.end(), part.coefficients.begin(),
                              part.coefficients.end());
  return model;
}

}  // namespace fastklr
