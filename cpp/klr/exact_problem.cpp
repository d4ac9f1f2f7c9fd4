#include "klr/exact_problem.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/pivoted_cholesky.hpp"
#include "klr/active_entries.hpp"
#include "newton/conjugate_gradient.hpp"

namespace fastklr {
namespace {

constexpr size_t kMaxCgSteps = 300;
constexpr size_t kPlanningBytes = size_t{2} << 30U;
constexpr size_t kProbeRows = 48;
constexpr double kCheapRefresh = 2e5;  // nanoseconds
constexpr double kLargestFloat32Noise = 0.1;
constexpr double kPoorStep = 0.3;

/// With a quadratic loss, restarting CG for another Newton step only loses its progress. So a step
/// closes the gap by about 1e-8, which float32 products still resolve.
constexpr double kQuadraticForcing = 1e-6;

// For resumed fits, which start near their solution.
constexpr double kSmallChange = 0.04;  // of the Hessian weights, up to which the last ones serve
constexpr double kForcingAtHint = 0.03;

// Curvature that a step may ignore, times the kernel's entries: in all, and on one row.
constexpr double kNegligibleWeight = 3;
constexpr double kHeaviestLeftOut = 0.3;

/// The mean |K(i, j)| of distinct rows: a row's weight disturbs the others in this proportion.
double typical_entry(const KernelOperator& kernel, Indices points, ThreadPool& pool) {
  const std::vector<Index> sample = gather(points, spaced_indices(points.size(), 64));
  DenseMatrix<double> block(sample.size(), sample.size());
  fill_block(kernel, sample, sample, block[0], block.stride(), pool);
  double total = kernel.largest_entry();
  for (size_t i = 0; i < sample.size(); ++i) {
    for (size_t j = 0; j < i; ++j) total += 2 * std::abs(block[i][j]);
  }
  return total / square(real(sample.size()));
}

Vector divided(Vector values, Values divisors) {
  for (size_t e = 0; e < values.size(); ++e) values[e] /= divisors[e];
  return values;
}

}  // namespace

ExactProblem::ExactProblem(const KlrContext& context, Indices points, const KernelLoss& loss)
    : NewtonProblem(loss.outputs() * loss.rows(),
                    context.intercept ? loss.best_intercepts() : Vector(loss.outputs()),
                    loss.rows()),
      context_(context),
      points_(points.begin(), points.end()),
      loss_(loss),
      typical_entry_(typical_entry(context.kernel, points, context.pool)) {
  for (const Index point : points) {
    const double diagonal = context.kernel.diagonal(point);
    if (diagonal < 0) throw IndefiniteKernel();
    feature_norms_.push_back(std::sqrt(diagonal));
  }
  use_precision(needs_float64());
}

bool ExactProblem::needs_float64() const {
  // Rounding K perturbs the system I + W^½KW^½ by a random matrix of about this norm.
  const double noise =
      3e-8 * std::sqrt(dot(loss_.costs(), loss_.costs())) * context_.kernel.largest_entry();
  return context_.reproducible || !context_.kernel.allows_float32() ||
         noise > kLargestFloat32Noise || noise < 1e-20;
}

/// Plans assume no more memory than a fixed amount, so that they do not vary with what is free.
size_t ExactProblem::planning_bytes() const {
  return context_.reproducible ? kPlanningBytes / 4
                               : std::min(context_.cache_bytes, kPlanningBytes);
}

void ExactProblem::use_precision(bool float64) {
  float64_ = float64;
  plan_ = {};
  gram_.reset();
  gram_ = std::make_unique<GramProducts>(
      context_.kernel, context_.products, GramShape{points_, loss_.outputs(), float64},
      CacheBudget{context_.cache_bytes, planning_bytes()}, passes_, context_.pool);
}

void ExactProblem::start_from(const KlrExpansion& start) {
  const size_t rows = loss_.rows();
  const size_t size = start.support.size();
  Vector coefficients = start.coefficients;
  step_.assign(coefficients_.size(), 0);
  intercept_step_.assign(loss_.outputs(), 0);
  for (size_t o = 0; o < loss_.outputs(); ++o) {
    const std::span part = std::span(coefficients).subspan(o * size, size);
    const double mean = context_.intercept ? sum(part) / real(size) : 0;
    for (size_t j = 0; j < size; ++j) {
      const auto row = std::ranges::lower_bound(points_, start.support[j]) - points_.begin();
      step_[o * rows + static_cast<size_t>(row)] = part[j] -= mean;
    }
    if (context_.intercept) intercept_step_[o] = start.intercepts[o] - intercepts_[o];
  }
  const bool narrow =
      3 * size < rows && !float64_ && context_.kernel.entry_cost() < kCostWorthStoring;
  if (narrow) passes_ += 2 * real(size) * real(rows) / square(real(context_.kernel.size()));
  const NewtonDirection direction = describe_step(
      narrow ? context_.products.multiply_once(context_.kernel, {points_, start.support, false},
                                               coefficients, loss_.outputs(), context_.pool)
             : gram_->multiply_whole(step_),
      0);
  advance(direction, search_line(*this, loss_, loss_.evaluate(scores_, context_.pool), direction,
                                 context_.pool));
  leniency_ = 1;
}

void ExactProblem::resume(ExactIterate last, const ExactIterate& guess, Vector hint) {
  hint_ = std::move(hint);
  if (!float64_ && needs_float64()) use_precision(true);
  plan_.preconditioner.reset();
  is_resumed_ = true;
  coefficients_ = std::move(last.coefficients);
  intercepts_ = std::move(last.intercepts);
  scores_ = std::move(last.scores);
  const auto less = [](Vector values, Values others) {
    add_scaled(-1, others, values);
    return values;
  };
  step_ = less(guess.coefficients, coefficients_);
  intercept_step_ = less(guess.intercepts, intercepts_);
  Vector product = less(guess.scores, scores_);
  add_intercepts(intercept_step_, -1, product);
  const NewtonDirection direction = describe_step(std::move(product), 0);
  advance(direction, search_line(*this, loss_, loss_.evaluate(scores_, context_.pool), direction,
                                 context_.pool));
  leniency_ = 1;
}

double ExactProblem::penalty() const {
  Vector products = scores_;
  add_intercepts(intercepts_, -1, products);
  return dot(coefficients_, products) / 2;
}

double ExactProblem::duality_gap(const LossState& state) {
  if (!context_.kernel.is_surely_definite() && penalty() < -1e-3 * state.value)
    throw IndefiniteKernel();
  return loss_.coefficient_gap(state, coefficients_, feature_norms_, context_.intercept,
                               context_.pool);
}

/// As a share of the total curvature.
double ExactProblem::change_between(Values weights, Values earlier) const {
  double change = 0;
  double total = 0;
  for (size_t e = 0; e < weights.size(); ++e) {
    // A softmax weight near the row's cost is that of a sure class, which has no curvature.
    const double cost = loss_.costs()[e % loss_.rows()];
    total += loss_.outputs() == 1 ? weights[e] : std::min(weights[e], std::abs(cost - weights[e]));
    change += std::abs(weights[e] - earlier[e]);
  }
  return change / total;
}

bool ExactProblem::plan_suits(Values weights) const {
  return plan_.preconditioner &&
         change_between(weights, plan_.weights) < (plan_.entries.is_all() ? 0.6 : 0.3);
}

void ExactProblem::make_plan(Vector weights) {
  plan_ = {};
  plan_.weights = std::move(weights);
  choose_entries();
  const Entries& entries = plan_.entries;
  gram_->activate(plan_.on_squares ? &entries : nullptr);
  // A resumed fit has fewer products to save.
  const PreconditionerBudget budget{
      .product_cost = (is_resumed_ ? 0.5 : 1) *
                      (plan_.on_squares ? gram_->active_cost(entries) : gram_->whole_cost()),
      .negligible_weight = kNegligibleWeight / typical_entry_,
      .urgency = urgency_,
      .bytes = std::clamp(planning_bytes() / 3, size_t{32} << 20U, size_t{512} << 20U),
      .float64 = float64_,
      .seed = scramble(context_.seed + ++plans_)};
  const Curvature curvature(entries, entries.pick(plan_.weights), context_.intercept,
                            context_.pool);
  plan_.preconditioner = make_preconditioner(context_.kernel, points_, curvature, budget,
                                             context_.lapack, context_.pool);
}

/// Leaving entries out makes CG's products cheaper, at the price of two more whole ones.
void ExactProblem::choose_entries() {
  Entries& entries = plan_.entries;
  entries =
      select_entries(plan_.weights, loss_.outputs(), leniency_ * kNegligibleWeight / typical_entry_,
                     leniency_ * kHeaviestLeftOut / context_.kernel.largest_entry());
  const double whole = gram_->whole_cost();
  const double on_squares = 2 * whole + gram_->activation_cost(entries) / 2 +
                            expected_cg_steps_ * gram_->active_cost(entries);
  plan_.on_squares = on_squares < expected_cg_steps_ * whole * (loss_.outputs() > 1 ? 1.5 : 1);
  if (!plan_.on_squares && (loss_.outputs() == 1 || 2 * entries.size() > coefficients_.size())) {
    entries = Entries::all(loss_.outputs(), loss_.rows());
  }
}

/// The part of the step that needs no solve: r off the active entries, and on them as much as
/// makes each row, and with an intercept each output of the new β, sum to 0.
Vector ExactProblem::step_outside(const Curvature& curvature, Values residual) const {
  const Entries& entries = curvature.entries();
  const size_t rows = loss_.rows();
  Vector step(residual.begin(), residual.end());
  Vector inside = entries.pick(residual);
  for (double& value : inside) value = -value;
  entries.add_to(inside, step);
  if (entries.outputs() > 1) {
    Vector excess(rows);
    for (size_t o = 0; o < entries.outputs(); ++o)
      add_scaled(1, Values(coefficients_).subspan(o * rows, rows), excess);
    for (size_t o = 0; o < entries.outputs(); ++o)
      add_scaled(1, Values(step).subspan(o * rows, rows), excess);
    for (size_t e = 0; e < entries.size(); ++e) {
      const Index row = entries.rows[e];
      inside[e] = -excess[row] * curvature.weights()[e] * curvature.inverse_total(row);
    }
    entries.add_to(inside, step);
  }
  Vector surpluses(entries.outputs());
  for (size_t o = 0; o < surpluses.size(); ++o) {
    surpluses[o] = sum(Values(step).subspan(o * rows, rows)) +
                   sum(Values(coefficients_).subspan(o * rows, rows));
  }
  entries.add_to(curvature.apply(Vector(entries.size()), curvature.solve_intercepts(surpluses)),
                 step);
  return step;
}

/// The residual and the Hessian weights, of the loss's quadratic model at the hint if there is one.
std::pair<Vector, Vector> ExactProblem::linearise(const LossState& state) {
  Vector residual(coefficients_.size());
  add_scaled(-1, coefficients_, residual);
  if (hint_.empty()) {
    add_scaled(-1, state.gradient, residual);
    Vector weights = loss_.step_weights(state, residual);
    return {std::move(residual), std::move(weights)};
  }
  Vector offset = std::exchange(hint_, {});
  const LossState there = loss_.evaluate(offset, context_.pool);
  Vector weights = loss_.hessian_weights(there);
  add_scaled(-1, scores_, offset);
  const Entries all = Entries::all(loss_.outputs(), loss_.rows());
  add_scaled(1, Curvature(all, weights, false, context_.pool).apply_centred(offset), residual);
  add_scaled(-1, there.gradient, residual);
  return {std::move(residual), std::move(weights)};
}

NewtonDirection ExactProblem::direction(const LossState& state, double gap, double forcing,
                                        double enough) {
  if (!hint_.empty()) forcing *= kForcingAtHint;
  if (loss_.is_quadratic()) forcing *= kQuadraticForcing;
  auto [residual, weights] = linearise(state);
  if (!plan_suits(weights)) make_plan(weights);
  // A few rows whose weights are far off hardly count as change, but they slow the descent.
  const bool is_quick = gap < std::exchange(last_gap_, gap) / 5;
  const bool may_keep = loss_.is_quadratic() || (is_resumed_ && is_quick);
  const bool keeps_weights = may_keep && !plan_.last_weights.empty() &&
                             change_between(weights, plan_.last_weights) < kSmallChange;
  if (!keeps_weights) plan_.last_weights = std::move(weights);
  const Entries& entries = plan_.entries;
  const Curvature curvature(entries, entries.pick(plan_.last_weights), context_.intercept,
                            context_.pool);
  if (!keeps_weights) plan_.preconditioner->reweight(curvature);

  // With all entries active that part only repairs rounding, which is seldom worth a pass.
  step_ = step_outside(curvature, residual);
  const double size = sum_terms(step_.size(), [&](size_t e) { return std::abs(step_[e]); });
  const bool outside =
      !entries.is_all() || size * size * context_.kernel.largest_entry() > enough / 10;
  if (!outside) std::ranges::fill(step_, 0);
  add_scaled(-1, step_, residual);
  Vector right_side = divided(entries.pick(residual), curvature.weights());
  Vector product(residual.size());  // K · step
  if (plan_.on_squares) {
    add_scaled(-1, gram_->multiply_into(entries, step_), right_side);
  } else if (outside) {
    product = gram_->multiply_whole(step_);
    add_scaled(-1, entries.pick(product), right_side);
  }
  const double error =
      solve_active(curvature, std::move(right_side), std::max(forcing * gap, enough), product);
  if (plan_.on_squares) product = gram_->multiply_whole(step_);
  return describe_step(std::move(product), std::clamp(error, gap / 100, gap / 8));
}

/// Completes the step by CG, and returns the gap that it will leave. If CG multiplies by the whole
/// matrix, `product` is kept equal to K · step.
double ExactProblem::solve_active(const Curvature& curvature, Vector right_side, double goal,
                                  Vector& product) {
  const Entries& entries = plan_.entries;
  Vector whole_product;
  const auto multiply_system = [&](Values values) {
    if (!plan_.on_squares) {
      Vector full(product.size());
      entries.add_to(values, full);
      whole_product = gram_->multiply_whole(full);
    }
    Vector out = plan_.on_squares ? gram_->multiply_active(values) : entries.pick(whole_product);
    for (size_t e = 0; e < out.size(); ++e) out[e] += values[e] / curvature.weights()[e];
    return out;
  };
  const auto precondition = [&](Values values) { return plan_.preconditioner->apply(values); };

  ConjugateGradient cg(std::move(right_side));
  double error = HUGE_VAL;
  size_t steps = 0;
  for (; error > goal && steps < kMaxCgSteps; ++steps) {
    context_.pool.monitor().check();
    const std::optional<double> length = cg.step(multiply_system, precondition);
    error = dot(cg.residual(), curvature.apply_centred(cg.residual())) / 2;
    if (!length) {
      const bool beyond_rounding = float64_ && cg.last_curvature() < 0 && error > goal;
      if (beyond_rounding && !context_.kernel.is_surely_definite()) throw IndefiniteKernel();
      break;
    }
    add_scaled(*length, whole_product, product);
  }
  expected_cg_steps_ = 1 + 1.2 * real(steps);
  urgency_ = std::clamp(urgency_ * std::clamp(std::sqrt(real(steps) / 20), 0.85, 3.0), 1.0, 30.0);
  entries.add_to(cg.solution(), step_);
  intercept_step_ = curvature.intercepts_of(cg.residual());
  return error;
}

NewtonDirection ExactProblem::describe_step(Vector product, double error) const {
  const double slope = dot(coefficients_, product);
  const double curvature = dot(step_, product);
  add_intercepts(intercept_step_, 1, product);
  // A step of 2 or more would magnify the coefficients' error in the kernel's null space.
  return {std::move(product), slope, curvature, error, 1.8};
}

void ExactProblem::advance(const NewtonDirection& direction, double step) {
  NewtonProblem::advance(direction, step);
  scores_are_exact_ = false;
  leniency_ = step < kPoorStep ? leniency_ / 4 : std::min(2 * leniency_, 1.0);
  if (step < kPoorStep) plan_.preconditioner.reset();
}

RoundingError ExactProblem::rounding_error(const LossState& state) {
  if (scores_are_exact_) {  // even float64 sums of huge coefficients round
    const double variance =
        square(1e-16 * context_.kernel.largest_entry()) * dot(coefficients_, coefficients_);
    return {variance * sum(loss_.hessian_traces(state)) / real(2 * loss_.outputs()), 0};
  }
  const size_t rows = loss_.rows();
  if (square(real(rows)) * (context_.kernel.entry_cost() + 0.05 * real(loss_.outputs())) <
      kCheapRefresh)
    return {HUGE_VAL, HUGE_VAL};

  // An error e in the scores adds ½eᵀWe to the gap: sample the rows by their part in that.
  Vector weights = loss_.hessian_traces(state);
  Vector scales(rows);
  for (size_t i = 0; i < rows; ++i) {
    scales[i] = square(context_.kernel.rounding_scale(points_[i]));
    weights[i] *= scales[i];
  }
  const std::vector<Index> probes = draw_by_weight(weights, kProbeRows, context_.seed + plans_);
  const Vector exact = multiply<double>(context_.kernel, gather(points_, probes), points_,
                                        coefficients_, loss_.outputs(), context_.pool);
  double variance = 0;
  double spread = 0;
  for (size_t o = 0; o < loss_.outputs(); ++o) {
    for (size_t j = 0; j < probes.size(); ++j) {
      const double error =
          exact[o * probes.size() + j] + intercepts_[o] - scores_[o * rows + probes[j]];
      variance += square(error) / scales[probes[j]] / real(exact.size());
    }
    for (size_t i = 0; i < rows; ++i) spread += square(coefficients_[o * rows + i]) * scales[i];
  }
  constexpr double kSafety = 4;
  if (is_resumed_) return {kSafety * variance * sum(weights) / 2, 0};  // no objective is reported
  return {kSafety * variance * sum(weights) / 2,
          std::sqrt(variance * spread) / 2 + (float64_ ? 0 : 1e-7 * penalty())};
}

void ExactProblem::refresh() {
  scores_ = float64_ ? gram_->multiply_whole(coefficients_)
                     : context_.products.gram(context_.kernel, {points_, loss_.outputs(), true}, 0)
                           ->multiply_whole(coefficients_, context_.pool);
  passes_ += float64_ ? 0 : 1;
  add_intercepts(intercepts_, 1, scores_);
  scores_are_exact_ = true;
}

bool ExactProblem::raise_precision() {
  if (float64_) return false;
  use_precision(true);
  refresh();
  return true;
}

}  // namespace fastklr
