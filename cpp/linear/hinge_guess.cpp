#include "linear/hinge_guess.hpp"

#include <algorithm>

#include "linear/margin_solver.hpp"

namespace fastklr {

Vector guess_hinge_coefficients(const Design& design, Indices rows, Values bounds,
                                ThreadPool& pool) {
  if (real(rows.size()) < 2000 + 12 * design.entries_per_row()) return {};
  const NewtonOptions options{.tolerance = 1e-5, .max_steps = 2000, .progress_share = 0};
  std::vector<Index> order = index_range(rows.size());  // that of the caller's memory
  std::ranges::sort(order, {}, [&](Index v) { return rows[v]; });
  IntervalLoss hinge;
  for (const Index v : order) {
    hinge.costs.push_back(std::abs(bounds[v]));
    hinge.targets.push_back(std::copysign(1.0, bounds[v]));
  }
  const Design part = design.select(gather(rows, order));
  MarginState state = try_dual_ascent(part, hinge, {}, options, pool);
  if (!state.finished) solve_by_multipliers(part, hinge, options, state, pool);
  Vector coefficients(rows.size());
  for (size_t i = 0; i < order.size(); ++i)
    coefficients[order[i]] = hinge.costs[i] * state.duals[i];
  return coefficients;
}

}  // namespace fastklr
