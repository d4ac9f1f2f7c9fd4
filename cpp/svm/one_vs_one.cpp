#include "svm/one_vs_one.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "kernel/external_kernel.hpp"
#include "linalg/dense.hpp"
#include "svm/coarse_start.hpp"
#include "svm/platt.hpp"

namespace fastklr {
namespace {

/// The largest hard-margin objective, in units of 1 / the largest kernel entry. Past it the margin
/// is under a millionth of the data's radius, and a float64 score has few correct digits.
constexpr double kHardMarginObjective = 1e12;

constexpr size_t kLargestStored = 1500;
constexpr size_t kRowsPerSmallClass = 12;

struct ClassPair {
  size_t number;
  size_t first;
  size_t second;
  double share;  ///< of the estimated work
};

class OneVsOne {
 public:
  OneVsOne(const KernelOperator& kernel, const SvcProblem& problem, ThreadPool& pool)
      : kernel_(kernel), problem_(problem), pool_(pool), starts_(problem.class_sizes.size() + 1) {
    std::partial_sum(problem.class_sizes.begin(), problem.class_sizes.end(), starts_.begin() + 1);
  }

  SvcModel fit(SmoOptions options, size_t cache_bytes) && {
    const std::vector<ClassPair> pairs = pairs_by_size();
    model_.coefficients.resize((problem_.class_sizes.size() - 1) * kernel_.size());
    model_.slacks.resize(model_.coefficients.size());
    model_.at_bound.resize(model_.coefficients.size());
    model_.intercepts.resize(pairs.size());
    model_.penalties.resize(pairs.size(), problem_.penalty);
    model_.squared_norms.resize(pairs.size());
    model_.objectives.resize(pairs.size());
    model_.steps.resize(pairs.size());
    model_.stops.resize(pairs.size());
    model_.violations.resize(pairs.size());
    model_.sigmoids.resize(problem_.fold_keys.empty() ? 0 : pairs.size());
    if (std::isinf(problem_.penalty)) options.unbounded_gain = hard_margin_objective();

    // A thread to a pair wastes least, but a pair that would leave the others idle gets them all.
    size_t next = 0;
    for (; next < pairs.size(); ++next) {
      const double remaining = 1 - options.progress_start;
      if (pairs[next].share * 2 * real(pool_.threads()) < remaining && pairs[next].share < 0.1)
        break;
      options.progress_share = pairs[next].share;
      fit_pair(pairs[next], options, cache_bytes);
      options.progress_start += pairs[next].share;
    }
    options.progress_share = 0;
    std::atomic<size_t> finished = 0;
    const size_t count = pairs.size() - next;
    pool_.run(count, 2e4 * real(count) + 200 * real(kernel_.size()), [&](size_t i) {
      fit_pair(pairs[next + i], options, cache_bytes / pool_.threads());
      pool_.monitor().report(std::lerp(options.progress_start, 1, real(++finished) / real(count)));
    });
    return std::move(model_);
  }

 private:
  std::vector<ClassPair> pairs_by_size() const {
    const std::vector<Index>& sizes = problem_.class_sizes;
    std::vector<ClassPair> pairs;
    double total = 0;
    for (size_t i = 0; i < sizes.size(); ++i) {
      for (size_t j = i + 1; j < sizes.size(); ++j) {
        pairs.push_back(
            {pairs.size(), i, j, real(sizes[i] + sizes[j]) * real(std::min(sizes[i], sizes[j]))});
        total += pairs.back().share;
      }
    }
    for (ClassPair& pair : pairs) pair.share /= total;
    std::ranges::stable_sort(pairs, std::greater(), &ClassPair::share);
    return pairs;
  }

  double hard_margin_objective() const {
    return kHardMarginObjective / std::max(kernel_.largest_entry(), 1e-140);
  }

  DualProblem margin_problem(Values weights, size_t positives) const {
    // The optimal objective is at least every coefficient, so this bound is never the answer.
    const double hard_bound = 10 * hard_margin_objective();
    DualProblem dual;
    for (size_t v = 0; v < weights.size(); ++v) {
      const double bound =
          std::isinf(problem_.penalty) ? hard_bound : problem_.penalty * weights[v];
      dual.target.push_back(v < positives ? 1 : -1);
      dual.lower.push_back(v < positives ? 0 : -bound);
      dual.upper.push_back(v < positives ? bound : 0);
    }
    return dual;
  }

  /// Solves min ½ βᵀKβ in the box of `dual`, and divides by the margin. That is the solution of
  /// the C problem for C = 1 / margin, which `dual` becomes, so all that follows is shared.
  DualSolution solve_nu(RowCache& cache, DualProblem& dual, size_t positives, Vector guess,
                        SmoOptions options, double& penalty) const {
    const double weights[] = {sum(dual.upper), -sum(dual.lower)};
    const double wanted = problem_.nu * (weights[0] + weights[1]) / 2;
    const double total = std::min({wanted, weights[0], weights[1]});
    const DualProblem nu{Vector(dual.size()), dual.lower, dual.upper, {total, -total}, positives};
    rescale_guess(guess, dual, total);
    options.tolerance_follows_margin = true;
    DualSolution solution = solve_from(cache, nu, std::move(guess), options, pool_);
    DualState& state = solution.state;
    const double smallest = smallest_margin(kernel_, dot(state.coefficients, state.coefficients));
    if (solution.stop == Stop::iteration_limit || solution.stop == Stop::time_limit) {
      // The levels may not have parted yet, but the optimal margin is at least ‖w‖² / Σα.
      solution.margin = std::max({solution.margin, solution.objective / total, smallest, 1e-100});
    } else if (!(solution.margin > smallest)) {
      penalty = HUGE_VAL;
      return solution;
    }
    // A class that is too light for ν is all at its bound, so any wider margin on its side is
    // optimal too. As its weight vanishes, the boundary recedes to its farthest row.
    const double retreat = solution.margin * square(1 - std::sqrt(total / wanted));
    solution.intercept += weights[0] < weights[1] ? -retreat : retreat;
    penalty = 1 / (solution.margin + retreat);
    solution.intercept *= penalty;
    for (size_t v = 0; v < dual.size(); ++v) {
      dual.lower[v] *= penalty;
      dual.upper[v] *= penalty;
      state.coefficients[v] *= penalty;
      state.gradient[v] = dual.target[v] + penalty * state.gradient[v];
    }
    return solution;
  }

  /// Undoes an earlier fit's division by its margin: by Σα, unless the bounds tell it better.
  static void rescale_guess(Vector& guess, const DualProblem& dual, double total) {
    if (guess.empty()) return;
    double fullest = 0;
    for (size_t v = 0; v < guess.size(); ++v)
      fullest = std::max(fullest, std::abs(guess[v]) / (dual.upper[v] - dual.lower[v]));
    const double divisor = std::max(fullest, dot(guess, dual.target) / (2 * total));
    if (!(divisor > 0)) return;
    for (double& value : guess) value *= (1 + 1e-14) / divisor;  // so that bounds are met exactly
  }

  void fit_pair(const ClassPair& pair, SmoOptions options, size_t cache_bytes) {
    const size_t positives = problem_.class_sizes[pair.first];
    std::vector<Index> points = index_range(positives, starts_[pair.first]);
    for (size_t row = starts_[pair.second]; row < starts_[pair.second + 1]; ++row) {
      points.push_back(static_cast<Index>(row));
    }
    const auto place = [&](size_t v) {
      return (v < positives ? pair.second - 1 : pair.first) * kernel_.size() + points[v];
    };
    const Vector repeats = gather(problem_.weights, points);
    Vector weights = repeats;
    for (size_t v = 0; v < weights.size(); ++v)
      weights[v] *= problem_.class_weights[v < positives ? pair.first : pair.second];
    DualProblem dual = margin_problem(weights, positives);
    RowCache cache(kernel_, points, cache_bytes);

    Vector guess(problem_.start.empty() ? 0 : points.size());
    for (size_t v = 0; v < guess.size(); ++v) guess[v] = problem_.start[place(v)];
    if (guess.empty() && problem_.guess) guess = problem_.guess(points, dual, pool_);
    const bool platt = !problem_.fold_keys.empty();
    if (platt) options.progress_share /= 2;
    double& penalty = model_.penalties[pair.number];
    const DualSolution solution =
        problem_.nu > 0 ? solve_nu(cache, dual, positives, std::move(guess), options, penalty)
                        : solve_from(cache, dual, std::move(guess), options, pool_);
    if (problem_.nu > 0 && std::isinf(penalty)) return;
    for (size_t v = 0; v < points.size(); ++v) {
      const double coefficient = solution.state.coefficients[v];
      const double gradient = solution.state.gradient[v];
      model_.coefficients[place(v)] = coefficient;
      model_.squared_norms[pair.number] += coefficient * (dual.target[v] - gradient);
      model_.at_bound[place(v)] =
          coefficient == (v < positives ? dual.upper : dual.lower)[v] ? 1 : 0;
      model_.slacks[place(v)] = std::max(dual.target[v] * (gradient - solution.intercept), 0.0);
    }
    model_.intercepts[pair.number] = solution.intercept;
    model_.objectives[pair.number] =
        problem_.nu > 0 ? -model_.squared_norms[pair.number] / 2 : -solution.objective;
    model_.steps[pair.number] = solution.steps;
    model_.stops[pair.number] = solution.stop;
    model_.violations[pair.number] = solution.violations;
    if (!platt) return;

    options.progress_start += options.progress_share;
    const std::vector<std::uint64_t> keys = gather(problem_.fold_keys, points);
    if (!problem_.platt_weighs_classes) weights = repeats;
    model_.sigmoids[pair.number] =
        calibrate(cache, dual, solution, {positives, weights, repeats, keys}, options, pool_);
    if (pool_.monitor().out_of_time()) model_.stops[pair.number] = Stop::time_limit;
  }

  const KernelOperator& kernel_;
  const SvcProblem& problem_;
  ThreadPool& pool_;
  std::vector<size_t> starts_;
  SvcModel model_;
};

}  // namespace

SvcModel fit_one_vs_one(const KernelOperator& kernel, const SvcProblem& problem,
                        const SmoOptions& options, size_t cache_bytes, ThreadPool& pool) {
  // Pairs of a few rows would spend their time on packing them, again and again.
  const size_t size = kernel.size();
  const size_t classes = problem.class_sizes.size();
  if (classes > 3 && size <= std::min(kLargestStored, kRowsPerSmallClass * classes)) {
    const std::vector<Index> all = index_range(size);
    DenseMatrix<double> values(size, size);
    fill_block(kernel, all, all, values[0], values.stride(), pool);
    const ExternalKernel stored = ExternalKernel::of_stored(values, size, pool);
    return OneVsOne(stored, problem, pool).fit(options, cache_bytes);
  }
  return OneVsOne(kernel, problem, pool).fit(options, cache_bytes);
}

}  // namespace fastklr
