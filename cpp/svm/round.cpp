#include "svm/round.hpp"

#include <algorithm>

#include "svm/interior_point.hpp"
#include "svm/pivoting.hpp"

namespace fastklr {
namespace {

constexpr size_t kStepsPerVariable = 8;  // after which fresh violators are worth more

}  // namespace

RoundSolver::Result RoundSolver::solve(const RoundPlan& plan) {
  return active_.state().float64 ? solve_as<double>(plan) : solve_as<float>(plan);
}

template <class T>
RoundSolver::Result RoundSolver::solve_as(const RoundPlan& plan) {
  const size_t size = plan.variables.size();
  const size_t stride = simd::padded(size) | simd::kPadding;
  block_.require((size + 6) * stride * sizeof(T));
  T* kernel = reinterpret_cast<T*>(block_.data());
  cache_.fill_square(active_.points_of(plan.variables), kernel, stride, pool_);

  // Only differences of gradients matter; centring them keeps their digits in float32.
  Vector first_gradient = gather(active_.state().gradient, plan.variables);
  const ByGroup<double> middles = plan.range.middles();
  const auto split = static_cast<size_t>(
      std::ranges::count_if(plan.variables, [&](Index v) { return v < problem_.split; }));
  for (size_t i = 0; i < size; ++i) first_gradient[i] -= middles[i < split ? 0 : 1];
  T* gradient = kernel + size * stride;
  std::fill(std::ranges::copy(first_gradient, gradient).out, gradient + stride, T{0});
  const Vector lower = gather(problem_.lower, plan.variables);
  const Vector upper = gather(problem_.upper, plan.variables);
  const Vector before = gather(active_.state().coefficients, plan.variables);
  Vector after = before;
  const simd::WorkingSet<T> set{.kernel = {kernel, stride, size, size},
                                .lower = lower.data(),
                                .upper = upper.data(),
                                .coefficients = after.data(),
                                .gradient = gradient,
                                .scratch = gradient + stride,
                                .split = split};

  const bool direct = plan.method != Method::smo;
  RoundReport report{plan.range.violation(), 0, 0, 0, 0, direct, false};
  const size_t allowed = std::min(kStepsPerVariable * size, plan.max_steps);
  if constexpr (std::is_same_v<T, double>) {
    if (direct) {
      const PivotingProgress progress =
          plan.method == Method::pivoting
              ? solve_by_pivoting(set, plan.tolerance, allowed, pool_.monitor())
              : solve_by_interior_point(set, plan.tolerance, allowed, pool_);
      report.steps = progress.steps;
      report.nanoseconds = progress.nanoseconds;
    }
  }
  // After another method, SMO only picks up what that passed over.
  const size_t smo_allowed =
      direct ? std::min(size / 4 + 1, plan.max_steps - report.steps) : allowed;
  const size_t smo_steps = simd::routines<T>().run_smo(set, plan.tolerance, smo_allowed).steps;
  report.steps += smo_steps;
  report.exhausted = smo_steps == allowed;
  report.nanoseconds += real(smo_steps) * (60 + real(size * sizeof(T)) / 16) +
                        real(size * size) * cache_.entry_cost();

  for (size_t i = 0; i < size; ++i) {
    if (after[i] == before[i]) continue;
    const auto on_bound = [&](double value) { return value == lower[i] || value == upper[i]; };
    report.bound_changes += on_bound(before[i]) || on_bound(after[i]) ? 1 : 0;
    report.gain += (after[i] - before[i]) * (first_gradient[i] + gradient[i]) / 2;
  }
  return {std::move(after), report};
}

}  // namespace fastklr
