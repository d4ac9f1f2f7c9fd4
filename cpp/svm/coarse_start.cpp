#include "svm/coarse_start.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "svm/warm_start.hpp"

namespace fastklr {
namespace {

constexpr size_t kFewestPoints = 2000;
constexpr size_t kStride = 8;
constexpr double kShareWorthAllRows = 0.42;  // they cost as much as half, and more will be needed

ByGroup<double> room_of(const DualProblem& problem, Indices variables) {
  ByGroup<double> room = {};
  for (const Index v : variables) room[problem.group_of(v)] += problem.upper[v] - problem.lower[v];
  return room;
}

/// The problem on `sample`, whose boxes widen so that each group keeps its room.
std::optional<DualProblem> sampled_problem(const DualProblem& problem, Indices sample) {
  const ByGroup<double> room = room_of(problem, index_range(problem.size()));
  const ByGroup<double> sampled_room = room_of(problem, sample);
  for (size_t group = 0; group < problem.groups(); ++group) {
    if (!(sampled_room[group] > room[group] / (8 * kStride))) return std::nullopt;
  }
  DualProblem sampled{gather(problem.target, sample), {}, {}, problem.totals, 0};
  for (const Index v : sample) {
    const size_t group = problem.group_of(v);
    sampled.lower.push_back(problem.lower[v] * room[group] / sampled_room[group]);
    sampled.upper.push_back(problem.upper[v] * room[group] / sampled_room[group]);
    sampled.split += group == 0 ? 1 : 0;
  }
  return sampled;
}

/// A sample's rough solution, as a state of the whole problem that is outside its box.
std::optional<DualSolution> solve_on_sample(const RowCache& cache, const DualProblem& problem,
                                            SmoOptions options, ThreadPool& pool) {
  if (problem.size() < kFewestPoints) return std::nullopt;
  const std::vector<Index> sample = spaced_indices(problem.size(), problem.size() / kStride);
  const std::optional<DualProblem> sampled = sampled_problem(problem, sample);
  if (!sampled) return std::nullopt;
  RowCache sampled_cache(cache.kernel(), gather(cache.points(), sample), cache.budget());
  options.max_steps = sample.size();
  options.certify = false;
  options.progress_share = 0;
  DualSolution rough = solve_from(sampled_cache, *sampled, {}, options, pool);

  DualState state = zero_state(cache, problem);
  std::vector<Index> support;
  for (size_t i = 0; i < sample.size(); ++i) {
    state.coefficients[sample[i]] = rough.state.coefficients[i];
    if (rough.state.coefficients[i] != 0) support.push_back(sample[i]);
  }
  add_scaled(-1,
             cache.kernel().product(cache.points(), gather(cache.points(), support),
                                    gather(state.coefficients, support), state.float64, pool),
             state.gradient);
  rough.state = std::move(state);
  rough.stop = Stop::time_limit;
  return rough;
}

}  // namespace

DualSolution solve_from(RowCache& cache, const DualProblem& problem, Vector guess,
                        const SmoOptions& options, ThreadPool& pool) {
  // With two variables per point, a start at β = 0 fills both and costs nothing.
  if (!guess.empty() || problem.totals == ByGroup<double>{} ||
      problem.size() > cache.points().size()) {
    return solve_dual(cache, problem, starting_state(cache, problem, std::move(guess), pool),
                      options, pool);
  }
  DualState state = zero_state(cache, problem);
  Vector start = make_feasible(state.coefficients, problem, {});
  const size_t filled = start.size() - static_cast<size_t>(std::ranges::count(start, 0.0));

  // Under a time limit the sample comes first: it shows how fast the machine is, and its model is
  // the result if the first gradient takes too long.
  const bool is_timed = std::isfinite(options.deadline);
  std::optional<DualSolution> rough;
  if (is_timed) rough = solve_on_sample(cache, problem, options, pool);
  try {
    std::optional<Monitor::TimeLimitScope> scope;
    if (rough) scope.emplace(pool.monitor());
    if (cache.entries_are_dear() && real(filled) > kShareWorthAllRows * real(start.size()) &&
        has_time_for(cache.cost_of_all_rows(), options, pool)) {
      cache.keep_all(state.float64, pool);
    }
    if (cache.share_kept() < 1) {
      if (!is_timed) rough = solve_on_sample(cache, problem, options, pool);
      if (rough) {
        if (!has_time_for(cache.kernel().product_cost(start.size(), filled), options, pool))
          return std::move(*rough);
        start = make_feasible(state.coefficients, problem, rough->state.gradient);
      }
    }
    move_state(cache, problem, state, start, pool);
  } catch (const OutOfTime&) {
    if (!rough) throw;
    return std::move(*rough);
  }
  return solve_dual(cache, problem, std::move(state), options, pool);
}

}  // namespace fastklr
