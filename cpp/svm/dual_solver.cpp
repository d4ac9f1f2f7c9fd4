#include "svm/dual_solver.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "runtime/tune.hpp"
#include "svm/certificate.hpp"
#include "svm/pivoting.hpp"
#include "svm/working_set.hpp"

namespace fastklr {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLargestFloat32Noise = 0.02;  // in the gradient, where the margin is 1
constexpr size_t kLargestPivotingSet = 2560;

/// Notices when SMO has stopped making headway, and whether pivoting is then worth its price.
class StallWatch {
 public:
  /// Steps that take a variable to or from a bound are progress, whatever the violation does.
  void record_round(double violation, size_t steps, size_t bound_changes, double nanoseconds) {
    if (violation < best_violation_ / 2) {
      restart();
      best_violation_ = violation;
      fruitless_pivotings_ = 0;
    }
    idle_steps_ = std::max(idle_steps_ + real(steps) - 10 * real(bound_changes), 0.0);
    nanoseconds_ += nanoseconds;
  }

  void record_pivoting(double nanoseconds, bool lowered_objective) {
    pivoting_cost_ = nanoseconds;
    nanoseconds_ = 0;
    fruitless_pivotings_ = lowered_objective ? 0 : fruitless_pivotings_ + 1;
  }

  /// Pivoting is tried once SMO has spent as much as it would cost, so neither wastes much.
  bool wants_pivoting(size_t free_count) const {
    const double free = real(std::min(free_count, kLargestPivotingSet));
    const double cost = pivoting_cost_ > 0 ? pivoting_cost_ : 0.2 * std::pow(free + 50, 3);
    return idle_steps_ > TUNE(STALL, 20) * (real(free_count) + 100) && nanoseconds_ > TUNE(PCOST, 0.5) * cost;
  }

  bool is_hopeless() const { return fruitless_pivotings_ >= 4; }

  void restart() {
    best_violation_ = kInfinity;
    idle_steps_ = 0;
    nanoseconds_ = 0;
  }

 private:
  double best_violation_ = kInfinity;
  double idle_steps_ = 0;
  double nanoseconds_ = 0;
  double pivoting_cost_ = 0;
  int fruitless_pivotings_ = 0;
};

class DualSolver {
 public:
  DualSolver(RowCache& cache, const DualProblem& problem, DualState start,
             const SmoOptions& options, ThreadPool& pool)
      : cache_(cache),
        problem_(problem),
        options_(options),
        pool_(pool),
        state_(std::move(start)),
        active_(cache, problem, state_, pool),
        selector_(active_),
        certifier_(active_, cache),
        squared_norm_(dot(state_.coefficients, state_.coefficients)) {}

  DualSolution solve() && {
    start_on_subsample();
    const Stop stop = optimise();
    active_.restore_all();
    const double b = intercept();
    double objective = 0;
    for (size_t v = 0; v < problem_.size(); ++v) {
      objective -= state_.coefficients[v] * (problem_.target[v] + state_.gradient[v]) / 2;
    }
    return {std::move(state_), b, objective, steps_, stop};
  }

 private:
  /// Iterative refinement: descend on the running gradient, check it in float64, and repeat.
  Stop optimise() {
    double target = options_.tolerance * 0.9;  // the rest is room for rounding
    double last_violation = kInfinity;
    for (int float64_checks = 0;;) {
      const Stop stop = descend(target);
      if (stop != Stop::converged || !options_.certify) return stop;
      const double violation = certifier_.violation(options_.tolerance);
      if (violation <= options_.tolerance) return Stop::converged;
      if (state_.float64 && ++float64_checks == 5) return Stop::precision_limit;
      if (violation > std::min(last_violation * 0.7, 0.1)) switch_to_float64();
      last_violation = violation;
      target = options_.tolerance / 2;
      stall_.restart();
    }
  }

  /// Runs rounds until the running gradient of all variables meets `target`.
  Stop descend(double target) {
    while (true) {
      pool_.monitor().check();
      const bool pivoting = stall_.wants_pivoting(active_.free_count());
      const double noise = cache_.kernel().largest_entry() * std::sqrt(std::max(squared_norm_, 0.0));
      if (pivoting || noise * 1e-7 > kLargestFloat32Noise) switch_to_float64();
      const double room = cache_.kernel().entry_cost() > 1 && !state_.float64 ? TUNE(ROOM, 2.4e-6) * noise : 0;
      const double reachable = std::max(std::max(target - room, target / 3), 2e-16 * (noise + 4));

      const Extremes range = select(pivoting);
      const double violation = range.violation();
      const double goal = std::max(reachable, active_.review_below());
      if (!(violation > goal)) {
        if (!active_.is_shrunk()) return Stop::converged;
        restore();
        continue;
      }
      if (steps_ >= options_.max_steps) return Stop::iteration_limit;
      if (pool_.monitor().out_of_time()) return Stop::time_limit;
      if (stall_.is_hopeless()) return Stop::precision_limit;
      report_progress(violation);

      const size_t moved = state_.float64 ? run_round<double>(range, goal, pivoting)
                                          : run_round<float>(range, goal, false);
      if (moved == 0 && steps_ < options_.max_steps && !pool_.monitor().out_of_time()) {
        if (state_.float64) return Stop::precision_limit;
        switch_to_float64();
      }
    }
  }

  /// Early rounds would spend whole rows on coefficients that are soon undone. A loose solution
  /// on a subsample is cheaper, and tells which rows are worth a look.
  void start_on_subsample() {
    if (squared_norm_ > 0 || (cache_.keeps_rows() && !TUNE(PILOTC, 0))) return;
    scale_ = active_.extremes().violation() / 2;
    while (active_.variables().size() > TUNE(PILOTN, 4000)) {
      active_.thin(TUNE(STRIDE, 4), TUNE(PTOL, 1) * scale_);
      ++subsample_layers_;
    }
  }

  /// Restores the newest layer, and all layers down to one that is due for review.
  void restore() {
    const double due = active_.review_below();
    do {
      active_.restore_layer();
    } while (due > 0 && active_.depth() >= subsample_layers_ + 1 && active_.review_below() >= due);
    stall_.restart();
    if (active_.depth() < subsample_layers_) {
      subsample_layers_ = active_.depth();
      const double b = intercept();
      const double reach = TUNE(REACH, 0.5) * scale_;
      active_.shrink({.highest = b + TUNE(REACH2, 0.5) * scale_, .lowest = b - reach}, TUNE(REVIEW, 0.1) * scale_);
    }
  }

  Extremes select(bool pivoting) {
    const size_t active = active_.variables().size();
    const size_t free = active_.free_count();
    if (pivoting) return selector_.select(512, kLargestPivotingSet - 512, true);
    if (active <= TUNE(WHOLE, 256)) return selector_.select(2 * active + 2, active, false);
    const size_t newcomers = std::clamp<size_t>(active / TUNE(NEWDIV, 16), TUNE(NEWMIN, 96), TUNE(NEWMAX, 256));
    // Free variables that are split over rounds converge slowly. Once they are most of what is
    // active, a round with all of them costs little more.
    if (active <= TUNE(ALLF, 3) * free && free <= TUNE(MAXF, 2048)) return selector_.select(std::max<size_t>(newcomers, free * TUNE(NEWF, 0.25)), free, true);
    return selector_.select(newcomers, TUNE(KEPT, 256), false);
  }

  /// Returns how many coefficients moved.
  template <class T>
  size_t run_round(const Extremes& range, double target, bool pivoting) {
    const Indices variables = selector_.variables();
    const size_t size = variables.size();
    const size_t stride = simd::padded(size) | simd::kPadding;
    block_.require((size + 4) * stride * sizeof(T));
    T* kernel = reinterpret_cast<T*>(block_.data());
    cache_.fill_square(active_.points_of(variables), kernel, stride, pool_);

    // Only differences of gradients matter; centring them keeps their digits in float32.
    T* gradient = kernel + size * stride;
    const double middle = (range.highest + range.lowest) / 2;
    std::fill_n(gradient, stride, T{0});
    for (size_t i = 0; i < size; ++i) gradient[i] = static_cast<T>(state_.gradient[variables[i]] - middle);
    const Vector lower = gather(problem_.lower, variables);
    const Vector upper = gather(problem_.upper, variables);
    Vector coefficients = gather(state_.coefficients, variables);
    const simd::WorkingSet<T> set{.kernel = {kernel, stride, size, size},
                                  .lower = lower.data(),
                                  .upper = upper.data(),
                                  .coefficients = coefficients.data(),
                                  .gradient = gradient,
                                  .scratch = gradient + stride};

    // Solving a part exactly is wasted, as the rest of the problem will disturb it.
    const bool whole = size == active_.variables().size();
    const double tolerance = std::max(range.violation() * (whole ? 1e-4 : size > active_.free_count() && active_.variables().size() < 2 * size ? TUNE(INNERF, 0.03) : TUNE(INNER, 0.1)), target * TUNE(INNERT, 0.8));
    const size_t allowed = options_.max_steps - steps_;
    size_t steps = 0;
    double pivoting_cost = 0;
    if constexpr (std::is_same_v<T, double>) {
      if (pivoting) {
        const auto progress = solve_by_pivoting(set, target / 2, std::min(8 * size, allowed), pool_.monitor());
        steps = progress.steps;
        pivoting_cost = progress.nanoseconds;
      }
    }
    steps += simd::routines<T>().run_smo(set, tolerance, std::min<size_t>(TUNE(CAP, 8) * size, allowed - steps)).steps;
    steps_ += steps;

    size_t bound_changes = 0;
    double gain = 0;
    for (size_t i = 0; i < size; ++i) {
      const double before = state_.coefficients[variables[i]];
      if (coefficients[i] == before) continue;
      const bool on_bound = coefficients[i] == lower[i] || coefficients[i] == upper[i];
      if (options_.hard_margin && on_bound && coefficients[i] != 0) throw_not_separable();
      bound_changes += on_bound || before == lower[i] || before == upper[i] ? 1 : 0;
      squared_norm_ += square(coefficients[i]) - square(before);
      gain += (coefficients[i] - before) * (state_.gradient[variables[i]] - middle + gradient[i]) / 2;
    }
    total_gain_ += gain;
    const size_t moved = active_.assign(variables, coefficients);
    if (TUNE(TRACE, 0)) fprintf(stderr, "viol %.3g active %zu set %zu steps %zu moved %zu free %zu f64 %d piv %.0f t %.2f\n", range.violation(), active_.variables().size(), size, steps, moved, active_.free_count(), state_.float64, pivoting_cost, pool_.monitor().elapsed_seconds() * 1e3);

    const double entry_cost = cache_.keeps_rows() ? 0.2 : cache_.kernel().entry_cost();
    stall_.record_round(range.violation(), steps, bound_changes,
                        real(steps) * (60 + real(size) / 4) +
                            real(size * size + moved * active_.variables().size()) * entry_cost);
    if (pivoting) stall_.record_pivoting(pivoting_cost + 1, gain > 1e-14 * total_gain_);
    shrink(range);
    return moved;
  }

  void shrink(const Extremes& range) {
    if (active_.variables().size() <= TUNE(WHOLE, 256)) return;
    const double inward = range.violation() * TUNE(INWARD, 0);
    active_.shrink({.highest = range.highest - inward, .lowest = range.lowest + inward}, 0);
  }

  void switch_to_float64() {
    if (std::exchange(state_.float64, true)) return;
    active_.forget_layers();
    subsample_layers_ = 0;
    active_.recompute(active_.variables());
    certifier_.forget_noise();
  }

  [[noreturn]] static void throw_not_separable() {
    throw std::invalid_argument(
        "C=inf asks for a hard margin, but the classes are not separable with this kernel (to "
        "float64 precision). Use a finite C.");
  }

  void report_progress(double violation) {
    first_violation_ = std::max(first_violation_, violation);
    const double done = logarithmic_progress(first_violation_, violation, options_.tolerance);
    pool_.monitor().report(options_.progress_start + options_.progress_share * done);
  }

  /// The mean gradient of the free variables, or else the middle of the range that is optimal.
  double intercept() const {
    if (active_.free_count() == 0) {
      const Extremes range = active_.extremes();
      if (!std::isfinite(range.highest)) return std::isfinite(range.lowest) ? range.lowest : 0;
      return std::isfinite(range.lowest) ? (range.highest + range.lowest) / 2 : range.highest;
    }
    double total = 0;
    for (const Index v : active_.variables()) {
      if (active_.freedom(v) == ActiveSet::kFree) total += state_.gradient[v];
    }
    return total / real(active_.free_count());
  }

  RowCache& cache_;
  const DualProblem& problem_;
  const SmoOptions& options_;
  ThreadPool& pool_;
  DualState state_;
  ActiveSet active_;
  WorkingSetSelector selector_;
  Certifier certifier_;
  StallWatch stall_;
  Buffer<std::byte> block_;
  double squared_norm_;
  double total_gain_ = 0;
  double first_violation_ = 0;
  size_t steps_ = 0;
  size_t subsample_layers_ = 0;
  double scale_ = 1;
};

}  // namespace

DualState zero_state(const RowCache& cache, const DualProblem& problem) {
  return {Vector(problem.size()), problem.target, !cache.kernel().allows_float32()};
}

void move_state(RowCache& cache, const DualProblem& problem, DualState& state, Values coefficients,
                ThreadPool& pool) {
  ActiveSet active(cache, problem, state, pool);
  active.assign(active.variables(), coefficients);
}

DualSolution solve_dual(RowCache& cache, const DualProblem& problem, DualState start,
                        const SmoOptions& options, ThreadPool& pool) {
  return DualSolver(cache, problem, std::move(start), options, pool).solve();
}

}  // namespace fastklr
