#include "tuning/klr_paths.hpp"

#include <cmath>
#include <deque>
#include <memory>

#include "klr/exact_problem.hpp"
#include "newton/logistic_loss.hpp"
#include "newton/squared_loss.hpp"
#include "tuning/standing.hpp"

namespace fastklr {
namespace {

constexpr size_t kMostRemembered = 3;
constexpr double kLargestMagnification = 16;

struct Solution {
  double log_penalty;
  ExactIterate iterate;
};

/// Lagrange's weights for the value at `target`, from the newest `count` solutions.
Vector extrapolation_weights(const std::deque<Solution>& past, size_t count, double target) {
  Vector weights(count, 1.0);
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < count; ++j) {
      if (j == i) continue;
      weights[i] *= (target - past[j].log_penalty) / (past[i].log_penalty - past[j].log_penalty);
    }
  }
  return weights;
}

/// Of the highest degree that does not magnify the solutions' errors much.
ExactIterate extrapolate(const std::deque<Solution>& past, double target) {
  Vector weights{std::exp((target - past[0].log_penalty) / 2)};
  for (size_t count = 2; count <= past.size(); ++count) {
    const Vector higher = extrapolation_weights(past, count, target);
    const double size = sum_terms(count, [&](size_t i) { return std::abs(higher[i]); });
    if (size < kLargestMagnification) weights = higher;
  }
  const auto combine = [&](Vector ExactIterate::* part) {
    Vector total((past[0].iterate.*part).size());
    for (size_t i = 0; i < weights.size(); ++i)
      add_scaled(weights[i], past[i].iterate.*part, total);
    return total;
  };
  return {combine(&ExactIterate::coefficients), combine(&ExactIterate::intercepts),
          combine(&ExactIterate::scores)};
}

/// By how much extrapolation missed the scores at one C, in the folds so far. The next fold's
/// will miss by about the same.
class Misses {
 public:
  Misses(size_t points, size_t outputs) : points_(points), outputs_(outputs) {}

  void record(Indices points, Values guessed, Values solved) {
    counts_.resize(points_);
    totals_.resize(outputs_ * points_);
    for (const Index point : points) ++counts_[point];
    for (size_t o = 0, e = 0; o < outputs_; ++o) {
      for (size_t i = 0; i < points.size(); ++i, ++e)
        totals_[o * points_ + points[i]] += solved[e] - guessed[e];
    }
  }

  /// Empty if nothing has been recorded.
  Vector corrected(Indices points, Vector guessed) const {
    if (counts_.empty()) return {};
    for (size_t o = 0, e = 0; o < outputs_; ++o) {
      for (const Index point : points)
        guessed[e++] += totals_[o * points_ + point] / std::max(counts_[point], 1.0);
    }
    return guessed;
  }

 private:
  size_t points_;
  size_t outputs_;
  Vector counts_;
  Vector totals_;
};

std::unique_ptr<KernelLoss> loss_on(const PathProblem& problem, Indices points, Vector costs) {
  if (problem.classes == 1)
    return std::make_unique<SquaredLoss>(gather(problem.values, points), std::move(costs));
  return std::make_unique<LogisticLoss>(gather(problem.labels, points), std::move(costs),
                                        problem.classes);
}

class FoldPath {
 public:
  FoldPath(const KlrContext& context, const PathProblem& problem, const Fold& fold)
      : context_(context),
        fold_(fold),
        points_(indices_where(fold.weights.size(), [&](Index v) { return fold.weights[v] > 0; })),
        loss_(loss_on(problem, points_, gather(fold.weights, points_))) {}

  /// `penalty` must be above the last.
  Stop solve(double penalty, Misses& misses, const NewtonOptions& options) {
    Vector costs = gather(fold_.weights, points_);
    for (double& cost : costs) cost *= penalty;
    loss_->set_costs(std::move(costs));
    ExactIterate guess;
    try {
      const Monitor::TimeLimitScope scope(context_.pool.monitor());
      if (past_.empty()) {
        start_cold();
      } else {
        guess = extrapolate(past_, std::log(penalty));
        if (!exact_) exact_ = std::make_unique<ExactProblem>(context_, points_, *loss_);
        exact_->resume(past_[0].iterate, guess, misses.corrected(points_, guess.scores));
      }
    } catch (const OutOfTime&) {
      return Stop::time_limit;
    }
    const NewtonSummary summary = minimise(*exact_, *loss_, options, context_.pool);
    // The misses carry other folds' held-out labels, which only a close solve forgets.
    // A quadratic loss is the same everywhere, so it has no use for them.
    if (!past_.empty() && !loss_->is_quadratic() && summary.stop == Stop::converged &&
        options.tolerance <= 1e-4 && options.max_steps >= 20)
      misses.record(points_, guess.scores, exact_->scores());
    past_.push_front({std::log(penalty), exact_->iterate()});
    if (past_.size() > kMostRemembered) past_.pop_back();
    const ExactIterate& solved = past_[0].iterate;
    unscored_.insert(unscored_.end(), solved.coefficients.begin(), solved.coefficients.end());
    intercepts_.insert(intercepts_.end(), solved.intercepts.begin(), solved.intercepts.end());
    return summary.stop;
  }

  /// Frees the kernel blocks, and returns the decisions of the fits since the last call.
  std::vector<Vector> score(double tolerance) {
    exact_.reset();
    const Vector coefficients = std::exchange(unscored_, {});
    const Vector intercepts = std::exchange(intercepts_, {});
    const size_t outputs = loss_->outputs();
    const size_t rows = fold_.held_out.size();
    std::vector<Vector> decisions(intercepts.size() / outputs, Vector(rows * outputs));
    if (decisions.empty()) return decisions;
    const Vector sums = (float32_suffices(tolerance)
                             ? multiply<float>
                             : multiply<double>)(context_.kernel, fold_.held_out, points_,
                                                 coefficients, intercepts.size(), context_.pool);
    for (size_t line = 0; line < intercepts.size(); ++line) {
      for (size_t i = 0; i < rows; ++i) {
        decisions[line / outputs][i * outputs + line % outputs] =
            sums[line * rows + i] + intercepts[line];
      }
    }
    return decisions;
  }

  void forget() { past_.clear(); }

 private:
  void start_cold() {
    const KlrExpansion start = fit_pilot(context_, points_, *loss_).expansion;
    exact_ = std::make_unique<ExactProblem>(context_, points_, *loss_);
    if (!start.support.empty()) exact_->start_from(start);
  }

  /// An objective within the tolerance pins the scores down only to about its root.
  bool float32_suffices(double tolerance) const {
    const KernelOperator& kernel = context_.kernel;
    const Values largest = past_[0].iterate.coefficients;
    const double variance = sum_terms(largest.size(), [&](size_t e) {
      return square(largest[e] * kernel.rounding_scale(points_[e % points_.size()]));
    });
    return kernel.allows_float32() &&
           1e-14 * variance * kernel.largest_entry() < tolerance * real(loss_->outputs());
  }

  const KlrContext& context_;
  const Fold& fold_;
  std::vector<Index> points_;
  std::unique_ptr<KernelLoss> loss_;
  std::unique_ptr<ExactProblem> exact_;
  std::deque<Solution> past_;  // newest first
  Vector unscored_;            // coefficients, fit after fit
  Vector intercepts_;
};

}  // namespace

HeldOutFits cross_validate_klr(const KlrContext& context, const PathProblem& problem,
                               const NewtonOptions& options, bool by_penalty) {
  const size_t count = problem.penalties.size();
  HeldOutFits fits(count, std::vector<HeldOutFit>(problem.folds.size()));
  std::deque<FoldPath> paths;
  for (const Fold& fold : problem.folds) paths.emplace_back(context, problem, fold);
  std::vector misses(count,
                     Misses(context.kernel.size(), problem.classes <= 2 ? 1 : problem.classes));
  size_t finished = 0;
  const size_t stretch = by_penalty ? 1 : count;
  for (size_t first = 0; first < count; first += stretch) {
    for (size_t f = 0; f < paths.size(); ++f) {
      for (size_t c = first; c < first + stretch; ++c) {
        fits[c][f].stop = paths[f].solve(problem.penalties[c], misses[c], options);
        if (fits[c][f].stop == Stop::time_limit) {
          for (size_t late = first; late < c; ++late) fits[late][f].stop = Stop::time_limit;
          return fits;
        }
        context.pool.monitor().report(real(++finished) / real(count * paths.size()));
      }
      std::vector<Vector> decisions = paths[f].score(options.tolerance);
      for (size_t i = 0; i < stretch; ++i) fits[first + i][f].decisions = std::move(decisions[i]);
      if (!by_penalty) paths[f].forget();
    }
  }
  return fits;
}

}  // namespace fastklr
