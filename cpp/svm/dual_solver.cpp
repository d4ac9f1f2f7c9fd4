#include "svm/dual_solver.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>

#include "svm/certificate.hpp"
#include "svm/interior_point.hpp"
#include "svm/pivoting.hpp"
#include "svm/round.hpp"
#include "svm/working_set.hpp"

namespace fastklr {
namespace {

constexpr double kLargestFloat32Noise = 0.02;  // in the gradient, as a share of its unit

constexpr double kFloat64Precision = 2e-16;

// A violation of this many times the float64 noise is reached without chasing rounding errors.
constexpr double kResolvedNoise = 30;

// The one-class intercept is 0 if the origin lies among the rows in feature space, so the tolerance
// follows it only down to this share of the scores' spread. With K = I the share is 1 / rows.
constexpr double kSmallestIntercept = 1e-4;

// Sizes of working sets.
constexpr size_t kWholeProblem = 448;  // up to this, all active variables make one set
constexpr size_t kFewestNewcomers = 96;
constexpr size_t kMostNewcomers = 256;
constexpr size_t kRecentFree = 256;
constexpr size_t kManyRecentFree = 768;  // once small rounds crawl
constexpr size_t kMostFree = 2048;
constexpr size_t kLargeBasis = 400;  // from which the interior-point method beats pivoting
constexpr size_t kMostInterior = 6144;

// The start on subsamples; violations are in units of the first one, which for a classifier is 2.
constexpr size_t kLargestWithoutSubsample = 4096;
constexpr size_t kSubsampleStride = 4;
constexpr double kSubsampleViolation = 0.5;
constexpr double kGuessedReach = 0.17;  // rows further than this from violating are set aside
constexpr double kReviewViolation = 0.15;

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
        rounds_(cache, problem, active_, pool),
        certifier_(active_, cache),
        stall_(std::isfinite(options.unbounded_gain)),
        first_objective_(objective_at(problem, state_)),
        squared_norm_(dot(state_.coefficients, state_.coefficients)),
        tolerance_(options.tolerance) {
    for (const double target : problem.target)
      largest_target_ = std::max(largest_target_, std::abs(target));
    const double typical = std::sqrt(dot(problem.target, problem.target) / real(problem.size()));
    if (typical > 0) unit_ = typical;
  }

  DualSolution solve() && {
    start_on_subsample();
    const Stop stop = optimise();
    active_.restore_all();
    const auto [first, second] = active_.levels();
    const double objective = objective_at(problem_, state_);
    const double noise = float64_noise();
    return {.state = std::move(state_),
            .intercept = (first + second) / 2,
            .margin = (second - first) / 2,
            .objective = objective,
            .steps = steps_,
            .stop = stop,
            .violations = std::move(violations_),
            .tolerance = tolerance_,
            .noise = noise};
  }

 private:
  /// Iterative refinement: descend on the running gradient, check it in float64, and repeat.
  Stop optimise() {
    double share = 0.9;  // of the tolerance; the rest is room for rounding
    double last_violation = HUGE_VAL;
    for (int float64_checks = 0;;) {
      const Stop stop = descend(share);
      if (stop != Stop::converged || !options_.certify) return stop;
      if (!has_time_for(float64_cost(active_.free_count()))) return Stop::time_limit;
      const double violation = certifier_.violation(tolerance_);
      if (float64_noise() > tolerance_) return Stop::precision_limit;
      if (violation <= tolerance_) return Stop::converged;
      if (state_.float64 && ++float64_checks == 5) return Stop::precision_limit;
      if (violation > std::min(last_violation * 0.7, 0.1 * unit_) && !switch_to_float64())
        return Stop::time_limit;
      last_violation = violation;
      share = 0.5;
      stall_.restart();
    }
  }

  /// The gradient's rounding error is about this, times the precision.
  double rounding_scale() const {
    return cache_.kernel().largest_entry() * std::sqrt(std::max(squared_norm_, 0.0));
  }

  /// A definite kernel has |Kᵢⱼ| ≤ √(KᵢᵢKⱼⱼ). That bound is far sharper than the largest entry
  /// where the diagonal is uneven, as at a high degree, but it takes a pass over the coefficients.
  double float64_noise() const {
    const KernelOperator& kernel = cache_.kernel();
    const double of_targets = 4 * kFloat64Precision * largest_target_;
    const double rough = kFloat64Precision * rounding_scale() + of_targets;
    if (kResolvedNoise * rough < tolerance_ / 100 || !kernel.is_surely_definite()) return rough;
    const Indices points = cache_.points();
    double total = 0;
    for (size_t v = 0; v < problem_.size(); ++v) {
      if (state_.coefficients[v] != 0)
        total += square(state_.coefficients[v]) * kernel.diagonal(points[v % points.size()]);
    }
    return kFloat64Precision * std::sqrt(kernel.largest_entry()) * std::sqrt(total) + of_targets;
  }

  /// Where a float64 check is dear, it pays to leave room for the float32 noise instead.
  double reachable(double target) const {
    const double room =
        cache_.entries_are_dear() && !state_.float64 ? 2.4e-6 * rounding_scale() : 0;
    return std::max({target - room, target / 3, float64_noise()});
  }

  /// Runs rounds until the running gradient of all variables meets a share of the tolerance.
  Stop descend(double share) {
    for (bool spread = true;;) {
      pool_.monitor().check();
      const Method method = choose_method();
      const bool noisy = 1e-7 * rounding_scale() > kLargestFloat32Noise * unit_;
      if ((method != Method::smo || noisy) && !switch_to_float64()) return Stop::time_limit;

      if (method == Method::interior_point) active_.restore_all();
      const Extremes range = select(method, spread);
      update_tolerance(range);
      const double goal = std::max(reachable(share * tolerance_), active_.review_below());
      spread = range.violation() > goal || selector_.saw_all();
      if (!spread) continue;
      if (!(range.violation() > goal)) {
        if (!active_.is_shrunk()) return Stop::converged;
        restore();
        continue;
      }
      if (steps_ >= options_.max_steps) return Stop::iteration_limit;
      if (!has_time_for(0)) return Stop::time_limit;
      if (stall_.is_hopeless(problem_.size())) return Stop::precision_limit;
      report_progress(range.violation());

      anticipate_rows();
      const size_t moved = run_round(range, goal, method);
      if (moved == 0 && steps_ < options_.max_steps && !pool_.monitor().out_of_time()) {
        if (state_.float64) return Stop::precision_limit;
        if (!switch_to_float64()) return Stop::time_limit;
      } else if (active_.variables().size() > kWholeProblem && selector_.saw_all()) {
        active_.shrink(range.middles(), range.violation() / 2, 0);
      }
    }
  }

  void update_tolerance(const Extremes& range) {
    if (options_.tolerance_follows_margin) return follow_margin(range);
    double wanted = options_.tolerance;
    double loosest = options_.loosest_tolerance;
    if (const double spread = options_.score_spread; spread > 0) {
      const double scale =
          std::clamp(std::abs(range.middles()[0]), kSmallestIntercept * spread, spread);
      unit_ = std::min(scale, options_.unit);
      wanted = options_.tolerance * unit_ / options_.unit;
      loosest = options_.tolerance * scale / options_.unit;
    }
    tolerance_ =
        loosest > wanted ? std::clamp(kResolvedNoise * float64_noise(), wanted, loosest) : wanted;
  }

  void follow_margin(const Extremes& range) {
    if (active_.variables(0).empty() || active_.variables(1).empty()) return;
    const auto [first, second] = range.middles();
    const double margin = (second - first) / 2;
    const double smallest = smallest_margin(cache_.kernel(), squared_norm_);
    // A margin that is as good as 0 need only be shown to be so.
    tolerance_ = margin < smallest / 2 ? smallest / 2 : options_.tolerance * std::min(margin, 1.0);
    unit_ = std::max(margin, 0.0) + std::max(range.violation(), 0.0);
  }

  /// Early rounds would spend whole rows on coefficients that are soon undone. A loose solution
  /// on a subsample is cheaper, and tells which rows are worth a look. Cached rows are computed
  /// whole in any case.
  void start_on_subsample() {
    first_violation_ = active_.extremes().violation();
    if (squared_norm_ > 0 || cache_.entries_are_dear() || !(first_violation_ > 0)) return;
    for (size_t size = cache_.points().size(); size > kLargestWithoutSubsample;
         size /= kSubsampleStride) {
      active_.thin(kSubsampleStride, kSubsampleViolation * first_violation_);
      ++subsample_layers_;
    }
  }

  /// Restores the newest layer or, if one is due for review, all down to that one.
  void restore() {
    const double due = active_.review_below();
    do {
      active_.restore_layer();
    } while (due > 0 && active_.depth() > subsample_layers_ && active_.review_below() >= due);
    stall_.restart();
    if (active_.depth() >= subsample_layers_) return;
    subsample_layers_ = active_.depth();
    active_.shrink(active_.levels(), kGuessedReach * first_violation_,
                   kReviewViolation * first_violation_);
  }

  /// If nearly all rows still violate once the model has taken shape, most will be needed.
  void anticipate_rows() {
    if (!cache_.entries_are_dear() || cache_.share_kept() < 0.08 || cache_.share_kept() > 0.25)
      return;
    const ByGroup<double> levels = active_.levels();
    const auto violates = [&](Index v) { return active_.excess(v, levels) > 0; };
    if (10 * std::ranges::count_if(active_.variables(), violates) < 7 * std::ssize(cache_.points()))
      return;
    if (has_time_for(cache_.cost_of_all_rows())) cache_.keep_all(state_.float64, pool_);
  }

  /// While violators are plentiful the worst of them crowd together, and a few steps satisfy them
  /// all. Taking the worst of every so many variables spreads them out, and most of them move.
  size_t spreading_stride(size_t newcomers) const {
    const Indices active = active_.variables();
    if (active.size() < 8 * newcomers || spreading_ < 2) return 1;
    const ByGroup<double> levels = active_.extremes(selector_.variables()).middles();
    const std::vector<Index> sample = gather(active, spaced_indices(active.size(), 256));
    const auto violators = std::ranges::count_if(sample, [&](Index v) {
      return active_.freedom(v) != ActiveSet::kFree && active_.excess(v, levels) > 0;
    });
    const double share = static_cast<double>(violators) / real(sample.size());
    return static_cast<size_t>(
        std::clamp(share * real(active.size()) / real(newcomers), 1.0, spreading_));
  }

  /// The free variables, and most of those that may join them.
  size_t interior_size() const {
    const size_t free = active_.free_count();
    const size_t useful = std::max(cache_.points().size(), 5 * free / 4);  // few points use two
    return std::min({3 * free / 2, useful, problem_.size(), kMostInterior});
  }

  Method choose_method() const {
    const size_t free = active_.free_count();
    const size_t size = interior_size();
    const bool fits =
        size <= kMostInterior / 2 || 3 * sizeof(double) * size * size <= cache_.budget();
    const bool large_basis = std::min(free, rank_.value_or(free)) >= kLargeBasis;
    if (large_basis && fits && 8 * free <= 7 * kMostInterior &&
        cache_.kernel().is_surely_definite() && !std::isfinite(options_.unbounded_gain) &&
        failed_interior_rounds_ < 2) {
      const double cost = interior_point_cost(size);
      return stall_.wants_interior_point(free, cost) && has_time_for(cost) ? Method::interior_point
                                                                           : Method::smo;
    }
    return stall_.wants_pivoting(std::min(free, kMostFree), rank_.value_or(kMostFree))
               ? Method::pivoting
               : Method::smo;
  }

  Extremes select(Method method, bool spread) {
    const bool pivoting = method == Method::pivoting;
    const size_t active = active_.variables().size();
    const size_t free = active_.free_count();
    if (active <= kWholeProblem) return selector_.select_all();
    if (method == Method::interior_point) {
      const size_t size = interior_size();
      return size == active ? selector_.select_all()
                            : selector_.select(size - free + 4, free, true);
    }
    const size_t newcomers = std::clamp(active / 16, kFewestNewcomers, kMostNewcomers);
    // Free variables that are split over rounds converge slowly. Once they are a good part of
    // what is active, and it is about known which they are, a round with all costs little more.
    if (pivoting || (active <= 4 * free && free <= kMostFree && !bounds_are_busy_)) {
      const size_t wanted =
          std::max(pivoting ? 2 * kMostNewcomers : newcomers, std::min(free, kMostFree) / 4);
      return selector_.select(wanted, kMostFree, true);
    }
    if (stall_.is_crawling(free) && free > kManyRecentFree)
      return selector_.select(newcomers, kManyRecentFree, false);
    return selector_.select(newcomers, kRecentFree, false,
                            spread ? spreading_stride(newcomers) : 1);
  }

  /// Returns how many coefficients moved.
  size_t run_round(const Extremes& range, double goal, Method method) {
    // Solving a part exactly is wasted, as the rest of the problem will disturb it.
    const Indices variables = selector_.variables();
    const double share = method == Method::interior_point                 ? 0
                         : variables.size() == active_.variables().size() ? 1e-4
                         : method == Method::pivoting                     ? 1e-2
                                                                          : 0.05;
    auto [coefficients, report] =
        rounds_.solve({.variables = variables,
                       .range = range,
                       .tolerance = std::max(share * range.violation(), 0.8 * goal),
                       .max_steps = options_.max_steps - steps_,
                       .method = method});
    steps_ += report.steps;
    const Vector before = gather(state_.coefficients, variables);
    squared_norm_ += dot(coefficients, coefficients) - dot(before, before);
    const size_t moved = active_.assign(variables, coefficients);
    report.nanoseconds += cache_.product_cost(active_.variables().size(), moved);
    stall_.record(report);
    failed_interior_rounds_ += method == Method::interior_point && report.exhausted ? 1 : 0;
    bounds_are_busy_ = 3 * report.bound_changes > moved;
    const bool few_moved = 2 * moved < variables.size();
    spreading_ = std::clamp(spreading_ * (few_moved ? 2 : 0.7), 1.0, 64.0);
    if (report.exhausted && !rank_ && active_.free_count() > kRecentFree / 2)
      rank_ = estimate_rank(cache_, pool_);
    if (stall_.total_gain() - first_objective_ > options_.unbounded_gain) {
      throw std::invalid_argument(
          "C=inf asks for a hard margin, but the classes are not separable with this kernel (to "
          "float64 precision). Use a finite C or, if the features differ much in scale, "
          "standardise them.");
    }
    return moved;
  }

  /// Whether the deadline leaves room for this much work, and for restoring what is shrunk.
  bool has_time_for(double nanoseconds) const {
    if (std::isfinite(options_.deadline)) nanoseconds += active_.restoring_cost();
    return fastklr::has_time_for(nanoseconds, options_, pool_);
  }

  /// Of recomputing so many gradients.
  double float64_cost(size_t variables) const {
    return 2 * cache_.kernel().product_cost(std::min(variables, cache_.points().size()),
                                            active_.support_count());
  }

  /// Returns false if there is no time for it.
  bool switch_to_float64() {
    if (state_.float64) return true;
    if (!has_time_for(float64_cost(problem_.size()))) return false;
    state_.float64 = true;
    active_.forget_layers();
    subsample_layers_ = 0;
    active_.recompute(active_.variables());
    certifier_.forget_noise();
    return true;
  }

  void report_progress(double violation) {
    violations_.push_back(violation);
    const double done = logarithmic_progress(first_violation_, violation, tolerance_);
    pool_.monitor().report(options_.progress_start + options_.progress_share * done);
  }

  RowCache& cache_;
  const DualProblem& problem_;
  const SmoOptions& options_;
  ThreadPool& pool_;
  DualState state_;
  ActiveSet active_;
  WorkingSetSelector selector_;
  RoundSolver rounds_;
  Certifier certifier_;
  StallWatch stall_;
  std::optional<size_t> rank_;
  double first_objective_;
  double squared_norm_;
  double tolerance_;
  double largest_target_ = 0;
  double unit_ = 1;  // the size of the gradients that matter: a classifier's margin
  double first_violation_ = 0;
  Vector violations_;
  double spreading_ = 1;  // the largest stride of the selection; it grows while few variables move
  bool bounds_are_busy_ = false;       // many of the last round's moves were to or from a bound
  size_t failed_interior_rounds_ = 0;  // that left work for SMO
  size_t steps_ = 0;
  size_t subsample_layers_ = 0;
};

}  // namespace

DualState zero_state(const RowCache& cache, const DualProblem& problem) {
  return {Vector(problem.size()), problem.target, !cache.kernel().allows_float32()};
}

bool has_time_for(double nanoseconds, const SmoOptions& options, const ThreadPool& pool) {
  const Monitor& monitor = pool.monitor();
  return !monitor.out_of_time() &&
         monitor.elapsed_seconds() + pool.expected_seconds(nanoseconds) < options.deadline;
}

double float64_error(const KernelOperator& kernel, double norm) {
  return kFloat64Precision * kernel.largest_entry() * norm;
}

double smallest_margin(const KernelOperator& kernel, double squared_norm) {
  return 1e-12 * kernel.largest_entry() * std::sqrt(std::max(squared_norm, 0.0));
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
