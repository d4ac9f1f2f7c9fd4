#include "klr/klr.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "klr/exact_problem.hpp"
#include "klr/nystrom_problem.hpp"
#include "newton/subsample.hpp"

namespace fastklr {
namespace {

constexpr size_t kSmallestWithPilot = 1000;
constexpr size_t kLargestLandmarkPilot = 40000;

// A pilot fit on a subsample stands in for the early Newton steps, which only find the rough
// shape of f and would cost as much as the later ones.
constexpr NewtonOptions kPilotOptions{
    .tolerance = 0.03, .max_steps = 20, .certify = false, .progress_share = 0};

/// If time runs out on the way from the pilot, the pilot is the result, provided it `qualifies`.
template <class Problem>
KlrModel solve_from(Problem& problem, const KlrModel& pilot, bool qualifies, const KernelLoss& loss,
                    const NewtonOptions& options, ThreadPool& pool) {
  try {
    std::optional<Monitor::TimeLimitScope> scope;
    if (qualifies) scope.emplace(pool.monitor());
    if (!pilot.expansion.support.empty()) problem.start_from(pilot.expansion);
  } catch (const OutOfTime&) {
    return {pilot.expansion, {std::nan(""), 1, 0, Stop::time_limit}, pilot.passes};
  }
  const NewtonSummary summary = minimise(problem, loss, options, pool);
  return {problem.expansion(), summary, pilot.passes + problem.passes()};
}

KlrModel fit_on_landmarks(const KlrContext& context, const LandmarkBasis& basis,
                          std::optional<LandmarkPreconditioner>& preconditioner, Indices points,
                          const KernelLoss& loss, KlrModel pilot, const NewtonOptions& options) {
  if (loss.rows() > 64 * basis.size() + 16 * kSmallestWithPilot) {
    const Subsample sample = thin_rows(loss, loss.rows() / 8, 1);
    pilot = fit_on_landmarks(context, basis, preconditioner, gather(points, sample.rows),
                             *sample.loss, pilot, kPilotOptions);
  }
  NystromProblem problem(context, basis, preconditioner, points, loss, options.certify);
  const bool small_enough = pilot.expansion.support.size() <= basis.size();
  return solve_from(problem, pilot, small_enough, loss, options, context.pool);
}

/// Other landmarks would be another model. So the pilot is reproducible and sees its own rows
/// only, which makes it the same wherever the other rows are kept.
KlrExpansion landmark_pilot(const KlrContext& context, const KernelLoss& loss, size_t components) {
  // Many classes make the pilot dearer, and leave fewer rows that are far from every boundary.
  const size_t rows = loss.outputs() > 1 ? 3 * components / 2 : 4 * components;
  const size_t wanted =
      std::clamp(rows, 2 * kSmallestWithPilot, std::max(kLargestLandmarkPilot, 2 * components));
  const Subsample sample = thin_rows(loss, std::min(wanted, loss.rows()), 0.5);
  const std::unique_ptr<KernelOperator> kernel =
      context.kernel.restricted(sample.rows, context.pool);
  KlrContext local{*kernel,           context.lapack,      context.pool,
                   context.intercept, context.cache_bytes, context.seed};
  local.reproducible = true;
  try {
    NewtonOptions options = kPilotOptions;
    options.max_steps = 3;
    KlrExpansion pilot =
        fit_exact_klr(local, index_range(kernel->size()), *sample.loss, {}, options).expansion;
    pilot.support = gather(sample.rows, pilot.support);
    return pilot;
  } catch (const IndefiniteKernel&) {  // the landmarks will be rows on which it is definite
    return {sample.rows, Vector(loss.outputs() * sample.rows.size()),
            sample.loss->best_intercepts()};
  }
}

}  // namespace

KlrModel fit_pilot(const KlrContext& context, Indices points, const KernelLoss& loss) {
  if (loss.is_quadratic()) return {};  // it has no early steps to save
  if (loss.rows() < std::max<size_t>(kSmallestWithPilot, 40 * loss.classes())) return {};
  const Subsample sample = thin_rows(loss, loss.rows() / 4, 0.5);
  return fit_exact_klr(context, gather(points, sample.rows), *sample.loss, {}, kPilotOptions);
}

KlrModel fit_exact_klr(const KlrContext& context, Indices points, const KernelLoss& loss,
                       const KlrExpansion& start, const NewtonOptions& options) {
  const KlrModel pilot =
      start.support.empty() ? fit_pilot(context, points, loss) : KlrModel{start, {}};
  ExactProblem problem(context, points, loss);
  return solve_from(problem, pilot, true, loss, options, context.pool);
}

KlrModel fit_nystrom_klr(const KlrContext& context, const KernelLoss& loss, size_t components,
                         const KlrExpansion& start, const NewtonOptions& options) {
  const std::vector<Index> points = index_range(loss.rows());
  const bool cold = start.support.empty();
  const KlrExpansion pilot = cold ? landmark_pilot(context, loss, components) : start;
  std::vector<Index> landmarks = choose_landmarks(context, pilot, loss, components);
  if (landmarks.empty()) return fit_exact_klr(context, points, loss, {}, options);  // K = 0
  const LandmarkBasis basis(context, std::move(landmarks));
  std::optional<LandmarkPreconditioner> preconditioner;
  return fit_on_landmarks(context, basis, preconditioner, points, loss, {pilot, {}}, options);
}

}  // namespace fastklr
