#include <cstdio>
#include <cstdlib>
#include "linear/margin_solver.hpp"
#include "linear/primal_problem.hpp"
#include "linear/smoothed_loss.hpp"

namespace fastklr {
namespace {

double P(const char* n, double d) { const char* v = std::getenv(n); return v ? std::atof(v) : d; }
constexpr double kSharpest = 1e-8;  // below this ρ, rounding of the scores blurs u
constexpr size_t kIdleStepsToStall = 40;

template <class Margin>
class Multipliers {
 public:
  Multipliers(const Design& design, const Margin& margin, const NewtonOptions& options,
              MarginState& state, ThreadPool& pool)
      : margin_(margin),
        options_(options),
        summary_(state.summary),
        pool_(pool),
        floor_(objective_floor(design, margin)),
        loss_(margin, std::move(state.duals), first_rho(design)),
        problem_(design, loss_, margin.intercept_price, pool) {
    if (dot(state.weights, state.weights) > 0) problem_.start_from(state.weights);
  }

  void solve(MarginState& state) {
    try {
      const Monitor::TimeLimitScope scope(pool_.monitor());
      summary_.stop = iterate();
    } catch (const OutOfTime&) {
      summary_.stop = Stop::time_limit;
      summary_.objective =
          problem_.penalty() + loss_.true_loss_and_gap(problem_.scores(), pool_).first;
    }
    loss_.recentre(problem_.scores(), loss_.rho(), pool_);
    state.duals = std::move(loss_.centre());
    state.weights = problem_.weights();
    state.finished = true;
  }

 private:
  /// A loss that is far steeper than the penalty would let each step pass only a few corners.
  double first_rho(const Design& design) const {
    const double stiffness = sum(margin_.costs) / real(design.rows()) * design.mean_squared_norm();
    const double soft = std::min(stiffness / P("STIFF", 1e3), 1e4);
    return margin_.ridge > 0 && soft < 1 ? 0 : std::max(soft, P("RHO", 1));
  }

  Stop iterate() {
    double best_gap = HUGE_VAL;
    size_t idle_steps = 0;
    while (true) {
      pool_.monitor().check();
      const LossState state = loss_.evaluate(problem_.scores(), pool_);
      const auto [distance, imbalance] = problem_.measure(state);
      const auto [loss, rows_gap] = loss_.rho() > 0
                                        ? loss_.true_loss_and_gap(problem_.scores(), pool_)
                                        : std::pair(state.value, 0.0);
      const double gap = rows_gap + distance + imbalance * loss;
      const double previous = summary_.objective;
      const double target =
          record_gap(problem_.penalty() + loss, gap, floor_, options_, summary_, pool_.monitor());
      if (std::getenv("TRACE")) printf("%zu t=%.1f rho=%.2g obj=%.10g rows=%.2g dist=%.2g imb=%.2g dec=%.2g step=%.2g\n", summary_.steps, 1e3*pool_.monitor().elapsed_seconds(), loss_.rho(), summary_.objective, rows_gap, distance, imbalance*loss, problem_.predicted_decrease(), last_step_);
      if (gap <= target) return Stop::converged;
      if (summary_.steps >= options_.max_steps) return Stop::iteration_limit;
      const bool idle = gap > 0.9 * best_gap && std::abs(previous - summary_.objective) < target;
      idle_steps = idle ? idle_steps + 1 : gap < 0.9 * best_gap ? 0 : idle_steps;
      best_gap = std::min(best_gap, gap);
      if (idle_steps == kIdleStepsToStall) return Stop::precision_limit;

      // The smoothed problem need only be solved to a part of what the smoothing costs.
      const bool solved = distance + imbalance * loss < P("ETA", 0.1) * rows_gap ||
                          remainder_ < P("ETA", 0.1) * rows_gap;
      if (steps_at_rho_ > 0 && solved && rows_gap > target / 2) {
        sharpen();
      } else {
        step(state, gap, target, rows_gap <= target / 2 || idle_steps > 5);
      }
    }
  }

  void sharpen() {
    const double factor = steps_at_rho_ <= 2 ? P("F1", 5) : steps_at_rho_ <= 6 ? P("F2", 3) : steps_at_rho_ <= 15 ? 2 : 1;
    const double rho = std::max(loss_.rho() / factor, kSharpest);
    loss_.recentre(problem_.scores(), rho < margin_.ridge ? 0 : rho, pool_);
    steps_at_rho_ = 0;
  }

  void step(const LossState& state, double gap, double target, bool finishing) {
    const double forcing = finishing ? std::clamp(0.3 * std::sqrt(summary_.relative_gap), 1e-6, last_step_ == 1 ? P("FIN", 1e-3) : 0.02) : P("FORCE", 0.02);
    const NewtonDirection direction = problem_.direction(state, gap, forcing, target / 6);
    last_step_ = search_line(problem_, loss_, state, direction, pool_);
    problem_.advance(direction, last_step_);
    remainder_ = problem_.predicted_decrease() * (last_step_ > 0.7 ? P("REM", 0.1) : 1);
    ++summary_.steps;
    ++steps_at_rho_;
  }

  const Margin& margin_;
  const NewtonOptions& options_;
  NewtonSummary& summary_;
  ThreadPool& pool_;
  double floor_;
  SmoothedLoss<Margin> loss_;
  RidgeProblem problem_;
  size_t steps_at_rho_ = 0;
  double last_step_ = 0;
  double remainder_ = HUGE_VAL;  // a guess at how far the smoothed problem is from its minimum
};

}  // namespace

template <class Margin>
void solve_by_multipliers(const Design& design, const Margin& margin, const NewtonOptions& options,
                          MarginState& state, ThreadPool& pool) {
  Multipliers(design, margin, options, state, pool).solve(state);
}

template void solve_by_multipliers(const Design&, const IntervalLoss&, const NewtonOptions&,
                                   MarginState&, ThreadPool&);
template void solve_by_multipliers(const Design&, const CrammerSingerLoss&, const NewtonOptions&,
                                   MarginState&, ThreadPool&);

}  // namespace fastklr
