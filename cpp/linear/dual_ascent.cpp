#include "linear/heavy_columns.hpp"
#include "linear/margin_solver.hpp"
#include "linear/shuffle.hpp"
#include "linear/smoothed_loss.hpp"

namespace fastklr {
namespace {

constexpr size_t kRowsInCache = 100000;
constexpr double kSmallestRho = 1e-4;  // a shorter step than the row allows is always safe

template <class Margin>
class DualAscent {
 public:
  DualAscent(const Design& design, const Margin& margin, const NewtonOptions& options,
             MarginState& state, ThreadPool& pool)
      : design_(design),
        margin_(margin),
        options_(options),
        state_(state),
        pool_(pool),
        shape_(design.shape(margin.outputs())),
        block_(design.make_block(margin.outputs())),
        heavy_(design, margin.outputs(), 2 * margin.ridge * real(design.rows()) / sum(margin.costs),
               pool),
        active_(index_range(design.rows())),
        near_(design.rows()),
        imbalances_(margin.outputs()),
        scores_(shape_.stride()),
        changes_(shape_.stride()) {
    const double mean_cost = sum(margin.costs) / real(design.rows());
    if (design.has_intercept()) {
      intercept_gain_ = 2 * (heavy_.level() + 1 / (mean_cost * real(design.rows())));
      largest_gain_ = design.mean_squared_norm() + 0.1 / mean_cost;
    }
  }

  void solve(double patience) {
    const Vector start = std::exchange(state_.weights, Vector(shape_.size()));
    if (dot(start, start) > 0) start_from(start);
    NewtonSummary& summary = state_.summary;
    double passes = 0;
    double last_estimate = HUGE_VAL;
    double checked_gap = HUGE_VAL;
    for (double checked_at = 0;;) {
      if (kPiecewise && summary.steps >= 12 && summary.steps % 4 == 0) extrapolate();
      passes += real(active_.size() + 1) / real(design_.rows());
      const double estimate = options_.max_steps > 0 ? run_pass() : 0;
      summary.steps += options_.max_steps > 0 ? 1 : 0;
      // The estimate is of the gap in the middle of the pass, and on the active rows.
      const double expected = estimate * std::min(estimate / last_estimate, 1.0);
      const bool first = std::isinf(std::exchange(last_estimate, estimate));
      const bool limited = summary.steps >= options_.max_steps || pool_.monitor().out_of_time();
      const double goal = rough_objective() * options_.tolerance;
      // Rows that were set aside may by now matter more than the active ones.
      const bool stale = 2 * active_.size() < design_.rows() && estimate < checked_gap / 100;
      const bool due = passes >= checked_at + std::max(6.0, checked_at / 3);
      const bool promising = !first && expected <= goal;
      if (!limited && !due && !stale && !promising) continue;

      Check result = check();
      const double gap = result.gap;
      const double target =
          record_gap(result.objective, gap, 0, options_, summary, pool_.monitor());
      state_.finished = gap <= target || limited;
      summary.stop = gap <= target                         ? Stop::converged
                     : summary.steps >= options_.max_steps ? Stop::iteration_limit
                                                           : Stop::time_limit;
      if (state_.finished) {
        state_.weights = std::move(result.weights);
        return;
      }
      passes += 0.3;
      const double rate = std::log(checked_gap / gap) / (passes - checked_at);
      const bool hopeless = passes > std::max(checked_at + 5, patience / 10) &&
                            std::log(gap / target) > rate * patience;
      if (hopeless || passes > 2 * patience || 2 * summary.steps > options_.max_steps + 20) return;
      checked_gap = gap;
      checked_at = passes;
    }
  }

 private:
  struct Check {
    double objective;
    double gap;
    Vector weights;
  };

  static constexpr bool kPiecewise = !std::is_same_v<Margin, EntropyLoss>;

  // Logarithms are dear, and the logistic loss's gap is spread over all rows.
  static constexpr size_t kGapSpacing = kPiecewise ? 1 : 8;

  /// Among rows that are nearly dependent, the duals drift by many small steps. This goes on in
  /// the direction of the last passes, the previous such move included, as far as that gains.
  void extrapolate() {
    const size_t outputs = shape_.outputs;
    if (earlier_duals_.empty()) earlier_duals_ = state_.duals;
    const size_t count = active_.size();
    const Vector zeros(outputs);
    Vector far(outputs);
    Vector moves(count * outputs);         // by row
    Vector coefficients(count * outputs);  // by output
    double gain = 0;
    for (size_t k = 0; k < count; ++k) {
      const size_t i = active_[k];
      const double* u = &state_.duals[i * outputs];
      double* move = &moves[k * outputs];
      for (size_t o = 0; o < outputs; ++o)
        far[o] = u[o] + boldness_ * (u[o] - earlier_duals_[i * outputs + o]);
      if (std::equal(far.begin(), far.end(), u)) continue;
      margin_.step(i, zeros.data(), far.data(), 1e30, move);  // the nearest point that is allowed
      gain += margin_.costs[i] * (margin_.gain(i, move) - margin_.gain(i, u));
      for (size_t o = 0; o < outputs; ++o) {
        move[o] -= u[o];
        coefficients[o * count + k] = margin_.costs[i] * move[o];
        gain += margin_.ridge / 2 * margin_.costs[i] * square(move[o]);
      }
    }
    earlier_duals_ = state_.duals;
    const Vector sums = design_.select(active_).multiply_transposed(coefficients, outputs, pool_);
    Vector change = sums;
    heavy_.apply_gains(change);
    for (size_t o = 0; o < outputs; ++o) change[shape_.intercepts() + o] *= intercept_gain_;
    double curvature = dot(sums, change) + 1e-300;
    for (size_t k = 0; k < count && margin_.ridge > 0; ++k)
      curvature += margin_.ridge * moves[k] * coefficients[k];
    const double length = std::clamp((gain - dot(sums, state_.weights)) / curvature, 0.0, 1.0);
    boldness_ = std::clamp(boldness_ * (length == 1 ? 2 : std::max(1.5 * length, 0.5)), 1.0, 1e3);
    add_scaled(length, change, state_.weights);
    add_scaled(length, Values(sums).subspan(shape_.intercepts(), outputs), imbalances_);
    for (size_t k = 0; k < count; ++k)
      add_scaled(length, Values(moves).subspan(k * outputs, outputs),
                 std::span(state_.duals).subspan(active_[k] * outputs));
  }

  /// The multipliers' step. It lengthens while the imbalance keeps its sign and most of its size.
  void move_intercepts() {
    const bool lags =
        dot(last_imbalances_, imbalances_) > 0.7 * dot(last_imbalances_, last_imbalances_);
    lagging_passes_ = lags ? lagging_passes_ + 1 : 0;
    if (lagging_passes_ >= 3 && 2 * intercept_gain_ < largest_gain_) intercept_gain_ *= 2;
    last_imbalances_ = imbalances_;
    add_scaled(intercept_gain_, imbalances_,
               std::span(state_.weights).subspan(shape_.intercepts()));
  }

  /// The size of the dual objective, from a sample.
  double rough_objective() const {
    const std::vector<Index> sample = spaced_indices(design_.rows(), 512);
    const double gain = sum_terms(sample.size(), [&](size_t k) {
      return margin_.costs[sample[k]] *
             margin_.gain(sample[k], &state_.duals[sample[k] * shape_.outputs]);
    });
    const Values weights = Values(state_.weights).first(shape_.intercepts());
    const double penalty = dot(weights, weights) / 2;
    return std::max(gain * real(design_.rows()) / real(sample.size()) - penalty, penalty);
  }

  /// The duals that these weights would have at an optimum, scaled to their best multiple.
  void start_from(const Vector& weights) {
    const size_t rows = design_.rows();
    const size_t outputs = shape_.outputs;
    Vector coefficients(rows * outputs);
    const Vector zeros(outputs);
    const auto guess = [&](size_t i, const double* f, double* u) {
      margin_.step(i, f, zeros.data(), margin_.ridge > 0 ? 0 : 0.1, u);
      std::copy_n(u, outputs, &state_.duals[i * outputs]);
      for (size_t o = 0; o < outputs; ++o) coefficients[o * rows + i] = margin_.costs[i] * u[o];
      // The gain as a parabola in the multiple of u.
      const double whole = margin_.gain(i, u);
      for (size_t o = 0; o < outputs; ++o) u[o] /= 2;
      const double half = margin_.gain(i, u);
      return LinePoint{0, 4 * half - whole, 4 * (2 * half - whole)};
    };
    const LinePoint gain =
        sum_over_margins(margin_, design_.multiply(weights, outputs, pool_), {}, 0, pool_, guess);
    const Vector sums = design_.multiply_transposed(coefficients, outputs, pool_);
    const Values implied = Values(sums).first(shape_.intercepts());
    const double scale =
        std::clamp(gain.slope / (gain.curvature + dot(implied, implied) + 1e-300), 0.0, 1.0);
    for (double& u : state_.duals) u *= scale;
    add_scaled(scale, implied, state_.weights);
    heavy_.tie(state_.weights, weights);
    for (size_t o = 0; o < outputs; ++o) {
      state_.weights[shape_.intercepts() + o] = weights[shape_.intercepts() + o];
      imbalances_[o] += scale * sums[shape_.intercepts() + o];
    }
  }

  /// Returns the sum of the rows' gaps as it met them.
  double run_pass() {
    const bool scattered = design_.rows() > kRowsInCache && design_.entries_per_row() < 100;
    const std::vector<Index> order =
        shuffled_by_runs(active_, scattered ? 32 : 1, state_.summary.steps);
    heavy_.move_anchors(state_.weights);
    move_intercepts();
    const double reach = std::exchange(squared_moves_, 0) / std::max(std::exchange(moves_, 0), 1.0);
    reach_ = reach > 0 ? 4 * std::sqrt(reach) : HUGE_VAL;
    double estimate = 0;
    std::vector<Index> rows(block_.capacity());
    for (size_t first = 0; first < active_.size(); first += block_.capacity()) {
      if (first % (16 * block_.capacity()) == 0) pool_.monitor().check();
      const size_t count = std::min(block_.capacity(), active_.size() - first);
      for (size_t r = 0; r < count; ++r) {
        const Index i = order[first + r];
        rows[r] = design_.matrix_rows()[i];
        prefetch(&state_.duals[i * shape_.outputs]);
        prefetch(&margin_.costs[i]);
      }
      block_.load(Indices(rows).first(count));
      block_.prefetch_row(0);
      block_.prefetch_row(1);
      for (size_t r = 0; r < count; ++r) {
        block_.prefetch_row(r + 2);
        near_[order[first + r]] = update_row(r, order[first + r], estimate) ? 1 : 0;
      }
    }
    std::erase_if(active_, [&](Index i) { return near_[i] == 0; });
    return estimate;
  }

  /// Returns whether the row is to stay active.
  bool update_row(size_t place, size_t i, double& estimate) {
    const size_t outputs = margin_.outputs();
    double* weights = state_.weights.data();
    double* u = &state_.duals[i * outputs];
    const double cost = margin_.costs[i];
    block_.multiply(place, 1, weights, scores_.data());
    const double clearance = margin_.clearance(i, scores_.data(), u);
    if (clearance > 0) return clearance < reach_;

    if (place % kGapSpacing == 0)
      estimate += kGapSpacing * cost * row_gap(margin_, i, scores_.data(), u);
    const double rho = std::max(cost * (heavy_.squared_norm(i) + intercept_gain_), kSmallestRho);
    margin_.step(i, scores_.data(), u, rho, changes_.data());
    for (size_t o = 0; o < outputs; ++o) {
      const double change = changes_[o] - u[o];
      u[o] = std::exchange(changes_[o], cost * change);
      squared_moves_ += square(rho * change);
      imbalances_[o] += changes_[o];
      weights[shape_.intercepts() + o] += intercept_gain_ * changes_[o];
    }
    ++moves_;
    heavy_.add_row(block_, place, changes_.data(), weights);
    return true;
  }

  /// The objective and its gap on all rows, from which it also chooses the active ones anew.
  Check check() {
    Vector weights = state_.weights;
    const size_t outputs = shape_.outputs;
    const auto measure = [&](size_t i, const double* f, double* /*room*/) {
      const double* u = &state_.duals[i * outputs];
      near_[i] = margin_.clearance(i, f, u) < reach_ ? 1 : 0;
      return LinePoint{margin_.value(i, f), row_gap(margin_, i, f, u),
                       sum_terms(outputs, [&](size_t o) { return std::abs(u[o]); })};
    };
    const Vector scores = design_.multiply(weights, outputs, pool_);
    const auto [loss, rows_gap, mass] = sum_over_margins(margin_, scores, {}, 0, pool_, measure);
    active_.clear();
    for (Index i = 0; i < near_.size(); ++i) {
      if (near_[i] != 0) active_.push_back(i);
    }
    const Values penalised = Values(weights).first(shape_.intercepts());
    const double penalty = dot(penalised, penalised) / 2;
    const double gain = stretch_gain(margin_, scores, penalty, loss, options_.tolerance, pool_);
    const double excess = sum_terms(design_.has_intercept() ? outputs : 0,
                                    [&](size_t o) { return std::abs(imbalances_[o]); });
    const double distance = heavy_.distance(state_.weights) + excess * design_.largest_norm();
    const double gap = std::max(rows_gap - gain, 0.0) + square(distance) / 2;
    for (double& weight : weights) weight *= gain > 0 ? stretch_factor(options_.tolerance) : 1;
    // Taking a share off β, to balance it, costs a smooth loss only in the second order.
    const double share = 2 * excess / (mass + 1e-300);
    return {
        penalty + loss - gain,
        margin_.ridge > 0 ? square(std::sqrt(gap) + share * std::sqrt(loss)) : gap + share * loss,
        std::move(weights)};
  }

  const Design& design_;
  const Margin& margin_;
  const NewtonOptions& options_;
  MarginState& state_;
  ThreadPool& pool_;
  WeightShape shape_;
  RowBlock block_;
  HeavyColumns heavy_;
  std::vector<Index> active_;       // increasing
  std::vector<std::uint8_t> near_;  // by row: whether it is active
  Vector imbalances_;               // Σβ, by output
  double intercept_gain_ = 0;       // the square of the feature that the intercept acts as
  double largest_gain_ = 0;
  Vector last_imbalances_;
  size_t lagging_passes_ = 0;

  Vector earlier_duals_;
  double boldness_ = 1;

  // A row is set aside if its scores would have to move much further than they have of late.
  double reach_ = HUGE_VAL;
  double squared_moves_ = 0;
  double moves_ = 0;

  Vector scores_;
  Vector changes_;
};

}  // namespace

template <class Margin>
void ascend_dual(const Design& design, const Margin& margin, double patience,
                 const NewtonOptions& options, MarginState& state, ThreadPool& pool) {
  DualAscent(design, margin, options, state, pool).solve(patience);
}

template void ascend_dual(const Design&, const IntervalLoss&, double, const NewtonOptions&,
                          MarginState&, ThreadPool&);
template void ascend_dual(const Design&, const EntropyLoss&, double, const NewtonOptions&,
                          MarginState&, ThreadPool&);
template void ascend_dual(const Design&, const CrammerSingerLoss&, double, const NewtonOptions&,
                          MarginState&, ThreadPool&);

}  // namespace fastklr
