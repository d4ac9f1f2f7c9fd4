#include "linear/margin_solver.hpp"
#include "linear/primal_problem.hpp"
#include "linear/smoothed_loss.hpp"

namespace fastklr {
namespace {

constexpr double kSharpest = 1e-8;  // below this ρ, rounding of the scores blurs u
constexpr double kForcing = 0.02;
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
        floor_(1e-3 * margin.intercept_price * margin.costs[0] * design.mean_squared_norm()),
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
      stretched_ = false;
      summary_.objective =
          problem_.penalty() + loss_.true_loss_and_gap(problem_.scores(), pool_).first;
    }
    loss_.recentre(problem_.scores(), loss_.rho(), pool_);
    state.duals = std::move(loss_.centre());
    if (stretched_) problem_.scale_weights(stretch_factor(options_.tolerance));
    state.weights = problem_.weights();
    state.finished = true;
  }

 private:
  /// A loss that is far steeper than the penalty would let each step pass only a few corners.
  double first_rho(const Design& design) const {
    const double stiffness = sum(margin_.costs) / real(design.rows()) * design.mean_squared_norm();
    const double soft = std::min(stiffness / 1e3, 1e4);
    if (margin_.intercept_price > 0) return 0.03;  // a one-class problem starts near its end
    return margin_.ridge > 0 && soft < 1 ? 0 : std::max(soft, 1.5);
  }

  Stop iterate() {
    double best_gap = HUGE_VAL;
    for (size_t idle_steps = 0;;) {
      pool_.monitor().check();
      const LossState state = loss_.evaluate(problem_.scores(), pool_);
      const auto [distance, imbalance] = problem_.measure(state);
      const auto [loss, rows_gap] = loss_.rho() > 0
                                        ? loss_.true_loss_and_gap(problem_.scores(), pool_)
                                        : std::pair(state.value, 0.0);
      const double penalty = problem_.penalty();
      const double gain =
          loss > 2 * rows_gap + penalty
              ? 0
              : stretch_gain(margin_, problem_.scores(), penalty, loss, options_.tolerance, pool_);
      const double smoothing = rows_gap - gain;
      const double unsolved = distance + imbalance * (loss - gain);
      const double gap = std::max(smoothing, 0.0) + unsolved;
      const double target =
          record_gap(penalty + loss - gain, gap, floor_, options_, summary_, pool_.monitor());
      stretched_ = gain > 0;
      if (gap <= target) return Stop::converged;
      if (summary_.steps >= options_.max_steps) return Stop::iteration_limit;
      const bool idle =
          gap > 0.9 * best_gap && last_step_ * problem_.predicted_decrease() < 1e-6 * target;
      idle_steps = idle ? idle_steps + 1 : gap < 0.9 * best_gap ? 0 : idle_steps;
      best_gap = std::min(best_gap, gap);
      if (idle_steps == kIdleStepsToStall) return Stop::precision_limit;

      // The smoothed problem need only be solved to a part of what the smoothing costs, and of
      // how far its centre is to move.
      const double enough = 0.1 * std::min(smoothing, 4 * loss_.pull(state));
      if (steps_at_rho_ > 0 && std::min(unsolved, remainder_) < enough && smoothing > target / 2) {
        sharpen(state, target);
      } else {
        const bool finishing = smoothing <= target / 2 || idle_steps > 5;
        const double forcing = finishing && last_step_ == 1 ? 1e-3 : kForcing;
        const double superlinear =
            std::clamp(0.3 * std::sqrt(summary_.relative_gap), 1e-6, forcing);
        step(state, state, finishing ? superlinear : forcing, target);
        ++steps_at_rho_;
      }
    }
  }

  /// Most free rows would at once reach a bound, and come back one Newton step after another. So
  /// the first step assumes that they stay free.
  void sharpen(const LossState& state, double target) {
    const double factor = steps_at_rho_ <= 2    ? 5
                          : steps_at_rho_ <= 6  ? 3
                          : steps_at_rho_ <= 15 ? 2
                                                : 1;
    double rho = std::max(loss_.rho() / factor, kSharpest);
    if (rho < margin_.ridge) rho = 0;
    const LossState guess = loss_.extrapolate(state, rho);
    loss_.recentre(problem_.scores(), rho, pool_);
    problem_.measure(guess);
    step(guess, loss_.evaluate(problem_.scores(), pool_), kForcing, target);
    steps_at_rho_ = 0;
  }

  void step(const LossState& assumed, const LossState& state, double forcing, double target) {
    const NewtonDirection direction = problem_.direction(assumed, 0, forcing, target / 6);
    last_step_ = search_line(problem_, loss_, state, direction, pool_);
    problem_.advance(direction, last_step_);
    remainder_ = problem_.predicted_decrease() * (last_step_ > 0.7 ? 0.1 : 1);
    ++summary_.steps;
  }

  const Margin& margin_;
  const NewtonOptions& options_;
  NewtonSummary& summary_;
  ThreadPool& pool_;
  double floor_;  // a one-class objective is 0 if the data surrounds the origin
  SmoothedLoss<Margin> loss_;
  RidgeProblem problem_;
  size_t steps_at_rho_ = 0;
  double last_step_ = 0;
  bool stretched_ = false;       // whether the summary is that of the stretched weights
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
