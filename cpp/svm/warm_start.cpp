#include "svm/warm_start.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fastklr {
namespace {

void clip(Vector& coefficients, const DualProblem& problem) {
  for (size_t v = 0; v < problem.size(); ++v)
    coefficients[v] = std::clamp(coefficients[v], problem.lower[v], problem.upper[v]);
}

void restore_total(Vector& coefficients, const DualProblem& problem, size_t group,
                   Values gradient) {
  const size_t split = std::min(problem.split, problem.size());
  const size_t begin = group == 0 ? 0 : split;
  const size_t end = group == 0 ? split : problem.size();
  double magnitude = std::abs(problem.totals[group]);
  for (size_t v = begin; v < end; ++v) magnitude = std::max(magnitude, std::abs(coefficients[v]));
  const double negligible = 1e-13 * magnitude;
  const double excess =
      sum(Values(coefficients).subspan(begin, end - begin)) - problem.totals[group];
  const double sign = excess > 0 ? 1 : -1;
  double left = std::abs(excess);
  for (const bool past_zero : {false, true}) {
    if (left <= negligible) return;
    const Vector& bounds = excess > 0 ? problem.lower : problem.upper;
    const auto room = [&](Index v) {
      return sign * (coefficients[v] - (past_zero ? bounds[v] : 0));
    };
    std::vector<Index> movable = index_range(end - begin, begin);
    std::erase_if(movable, [&](Index v) { return room(v) <= 0; });
    if (!gradient.empty())
      std::ranges::stable_sort(movable, {}, [&](Index v) { return sign * gradient[v]; });
    for (const Index v : movable) {
      if (left <= negligible) return;
      if (room(v) > left + negligible) {
        coefficients[v] -= sign * left;
        return;
      }
      left -= room(v);
      coefficients[v] = past_zero ? bounds[v] : 0;
    }
  }
}

}  // namespace

Vector make_feasible(Vector coefficients, const DualProblem& problem, Values gradient) {
  clip(coefficients, problem);
  for (size_t group = 0; group < problem.groups(); ++group)
    restore_total(coefficients, problem, group, gradient);
  return coefficients;
}

DualState starting_state(RowCache& cache, const DualProblem& problem, Vector guess,
                         ThreadPool& pool) {
  DualState state = zero_state(cache, problem);
  const bool holds_zero = problem.totals == ByGroup<double>{};
  if (guess.empty()) {
    if (!holds_zero)
      move_state(cache, problem, state, make_feasible(state.coefficients, problem, {}), pool);
    return state;
  }
  clip(guess, problem);
  move_state(cache, problem, state, guess, pool);
  move_state(cache, problem, state, make_feasible(std::move(guess), problem, state.gradient), pool);
  const bool worse_than_none = holds_zero && !(objective_at(problem, state) < 0);
  return worse_than_none ? zero_state(cache, problem) : state;
}

}  // namespace fastklr
