#include "klr/nystrom_problem.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/pivoted_cholesky.hpp"
#include "kernel/storage_rule.hpp"
#include "newton/conjugate_gradient.hpp"

namespace fastklr {
namespace {

constexpr size_t kMaxCgSteps = 200;
constexpr double kLargestFloat32Noise = 30;
constexpr double kHessianRowsPerLandmark = 40;
constexpr double kFinestForcing = 1e-3;  // a sampled Hessian is no more accurate

}  // namespace

NystromProblem::NystromProblem(const KlrContext& context, const LandmarkBasis& basis,
                               std::optional<LandmarkPreconditioner>& preconditioner,
                               Indices points, const KernelLoss& loss, bool certify)
    : NewtonProblem(loss.outputs() * basis.size(),
                    context.intercept ? loss.best_intercepts() : Vector(loss.outputs()),
                    loss.rows()),
      context_(context),
      basis_(basis),
      preconditioner_(preconditioner),
      points_(points),
      loss_(loss),
      certify_(certify) {
  // Rounding errors in K_nm act as extra features, of a size that K_mm⁻¹ sets.
  Vector signs(basis.size());
  for (size_t j = 0; j < signs.size(); ++j) signs[j] = (scramble(j + 1) & 1U) != 0 ? 1 : -1;
  const double noise = square(1e-7 * context.kernel.largest_entry()) *
                       dot(signs, basis.solve(signs)) * sum(loss.costs());
  const bool float64 = !context.kernel.allows_float32() || noise > kLargestFloat32Noise;
  (float64 ? exact_ : rough_) = make_tiles(points_, float64, true);
}

/// K(points, landmarks). If it `may_store`, it gets the storage that the others have left.
std::unique_ptr<RectangleCache> NystromProblem::make_tiles(Indices points, bool float64,
                                                           bool may_store) const {
  const size_t free = context_.cache_bytes - (rough_ ? rough_->stored_bytes() : 0) -
                      (exact_ ? exact_->stored_bytes() : 0);
  const bool stores =
      may_store &&
      is_worth_storing(context_.kernel, real(points.size() * basis_.size() * sizeof(float)));
  return context_.products.rectangle(context_.kernel, {points, basis_.landmarks(), float64},
                                     stores ? free : 0);
}

KlrExpansion NystromProblem::expansion() const {
  return {{basis_.landmarks().begin(), basis_.landmarks().end()}, coefficients_, intercepts_};
}

void NystromProblem::start_from(const KlrExpansion& start) {
  step_ = std::ranges::equal(start.support, basis_.landmarks())
              ? start.coefficients
              : basis_.solve(basis_.project(start.support, start.coefficients));
  intercept_step_ = context_.intercept ? start.intercepts : intercepts_;
  add_scaled(-1, intercepts_, intercept_step_);
  const NewtonDirection direction = describe_step();
  advance(direction, search_line(*this, loss_, loss_.evaluate(scores_, context_.pool), direction,
                                 context_.pool));
  sample_growth_ = last_step_ = 1;
}

double NystromProblem::penalty() const {
  return dot(coefficients_, basis_.multiply(coefficients_)) / 2;
}

double NystromProblem::duality_gap(const LossState& state) {
  rows_swept_ += real(loss_.rows());
  gradient_ = features().multiply_transposed(state.gradient, loss_.outputs(), context_.pool);
  add_scaled(1, basis_.multiply(coefficients_), gradient_);
  solved_gradient_ = basis_.solve(gradient_);
  gap_ = std::max(dot(gradient_, solved_gradient_) / 2, 0.0);
  return gap_;
}

NystromProblem::WeightedRows NystromProblem::draw_rows(Values traces, size_t count) {
  WeightedRows sample{draw_by_weight(traces, count, context_.seed + ++draws_), {}};
  const double spacing = sum(traces) / real(count);
  for (const Index row : sample.rows)
    sample.factors.push_back(std::max(spacing / traces[row], 1.0));
  return sample;
}

Vector NystromProblem::sample_weights(const LossState& state, const WeightedRows& sample) const {
  Vector weights;
  for (size_t o = 0; o < loss_.outputs(); ++o) {
    for (size_t i = 0; i < sample.rows.size(); ++i) {
      weights.push_back(loss_.hessian_weight(state, o, sample.rows[i]) * sample.factors[i]);
    }
  }
  return weights;
}

/// A new preconditioner is made once CG has spent as much as it costs. It may cost a few products,
/// and more as CG's work adds up.
void NystromProblem::update_preconditioner(const LossState& state, Values traces,
                                           double product_cost) {
  const CoarseShape shape = plan_coarse_shape(context_.kernel, basis_.size(), loss_.outputs(),
                                              3 * product_cost + cg_cost_ / 3);
  if (preconditioner_ && cg_cost_ - cg_cost_at_renewal_ < shape.cost) return;
  cg_cost_at_renewal_ = cg_cost_;
  WeightedRows sample = draw_rows(traces, shape.rows);
  if (sample.rows.empty()) sample = {{0}, {1.0}};  // no row has any curvature
  preconditioner_.emplace(context_, basis_, shape.size, gather(points_, sample.rows),
                          sample_weights(state, sample));
}

NewtonDirection NystromProblem::direction(const LossState& state, double /*gap*/, double forcing,
                                          double enough) {
  const size_t outputs = loss_.outputs();
  const Vector traces = loss_.hessian_traces(state);

  const double wanted = sample_growth_ * (kHessianRowsPerLandmark * real(basis_.size()) + 1e4) *
                        real(std::min<size_t>(outputs, 4));
  WeightedRows sample = draw_rows(traces, static_cast<size_t>(std::min(wanted, 1e12)));
  const std::vector<Index> sample_points = gather(points_, sample.rows);
  const double entry_cost = context_.kernel.entry_cost();
  const double reading_cost =
      real(loss_.rows() * basis_.size()) < 5e8 ? std::min(entry_cost, 0.25) : entry_cost;
  std::unique_ptr<RectangleCache> sampled;
  double product_cost = real(sample.rows.size()) * entry_cost;
  if (!sample.rows.empty() &&
      product_cost <
          0.8 * real(loss_.rows()) * (entry_cost < kCostWorthStoring ? entry_cost : reading_cost)) {
    sampled = make_tiles(sample_points, !rough_, true);
  } else {
    sample = {index_range(loss_.rows()), Vector(loss_.rows(), 1.0)};
    product_cost = real(loss_.rows()) * reading_cost;
  }
  RectangleCache& tiles = sampled ? *sampled : rough_ ? *rough_ : *exact_;
  const Entries entries = Entries::all(outputs, sample.rows.size());
  const Curvature curvature(entries, sample_weights(state, sample), context_.intercept,
                            context_.pool);
  product_cost = 2 * real(basis_.size()) * (product_cost + 0.012 * real(entries.size()));
  update_preconditioner(state, traces, product_cost);

  Vector scores;
  const auto multiply_hessian = [&](Values vectors) {
    scores = tiles.multiply(vectors, outputs, context_.pool);
    Vector out = tiles.multiply_transposed(curvature.apply_centred(scores), outputs, context_.pool);
    add_scaled(1, basis_.multiply(vectors), out);
    return out;
  };
  Vector solved(gradient_.size());  // K⁻¹ · CG's residual
  add_scaled(-1, solved_gradient_, solved);
  const auto precondition = [&](Values residual) {
    return preconditioner_->apply(residual, solved);
  };
  Vector right_side(gradient_.size());
  add_scaled(-1, gradient_, right_side);
  ConjugateGradient cg(std::move(right_side));
  Vector moved(entries.size());
  size_t steps = 0;
  while (steps < kMaxCgSteps) {
    const std::optional<double> length = cg.step(multiply_hessian, precondition);
    if (!length) break;
    ++steps;
    add_scaled(*length, scores, moved);
    solved = basis_.solve(cg.residual());
    if (dot(cg.residual(), solved) / 2 <=
        std::max(std::max(forcing, kFinestForcing) * gap_, enough))
      break;
  }
  rows_swept_ += 2 * real(steps * sample.rows.size());
  cg_cost_ += real(steps) * product_cost;
  nearly_done_ = certify_ && (cg.decrease() < 1e-6 * state.value || forcing * gap_ < enough);
  is_close_ = certify_ && cg.decrease() < 1e-4 * state.value;
  step_ = cg.solution();
  intercept_step_ = curvature.intercepts_of(moved);
  for (double& value : intercept_step_) value = -value;
  return describe_step();
}

NewtonDirection NystromProblem::describe_step() {
  rows_swept_ += real(loss_.rows());
  Vector scores = features().multiply(step_, loss_.outputs(), context_.pool);
  add_intercepts(intercept_step_, 1, scores);
  const Vector product = basis_.multiply(step_);
  return {std::move(scores), dot(coefficients_, product), dot(step_, product), 0, 4};
}

void NystromProblem::advance(const NewtonDirection& direction, double step) {
  NewtonProblem::advance(direction, step);
  if (step < 0.5) sample_growth_ *= 2;
  // A short step near the optimum, or two in a row, suggest that float32's noise has taken over.
  const bool noisy = is_close_ ? step < 0.75 : std::max(step, last_step_) < 0.5;
  last_step_ = step;
  if (!exact_ && (nearly_done_ || noisy)) {
    refresh();
  } else {
    settle_intercepts();
  }
}

void NystromProblem::settle_intercepts() {
  const Entries entries = Entries::all(loss_.outputs(), context_.intercept ? loss_.rows() : 0);
  for (int i = 0; i < 30 && context_.intercept; ++i) {
    const LossState state = loss_.evaluate(scores_, context_.pool);
    const Curvature curvature(entries, loss_.hessian_weights(state), true, context_.pool);
    const Vector slopes = curvature.totals(state.gradient);
    if (std::sqrt(dot(slopes, slopes)) < (exact_ ? 1e-11 : 1e-6) * state.value) return;
    const Vector step = curvature.solve_intercepts(slopes);
    // The loss's curvature changes by at most e^|step|, so this damping always descends.
    const double length = 2 * std::abs(std::ranges::max(step, {}, square)) + 1e-300;
    const double damping = -std::log1p(length) / length;
    add_scaled(damping, step, intercepts_);
    add_intercepts(step, damping, scores_);
    if (length < 1e-13) return;
  }
}

RoundingError NystromProblem::rounding_error(const LossState& /*state*/) {
  return exact_ ? RoundingError{} : RoundingError{HUGE_VAL, HUGE_VAL};
}

void NystromProblem::refresh() {
  if (!exact_) {  // it is swept a few times only, so storing pays for dearer entries alone
    exact_ = make_tiles(points_, true, context_.kernel.entry_cost() > 2 * kCostWorthStoring);
  }
  rows_swept_ += real(loss_.rows());
  scores_ = exact_->multiply(coefficients_, loss_.outputs(), context_.pool);
  add_intercepts(intercepts_, 1, scores_);
  settle_intercepts();
}

bool NystromProblem::raise_precision() {
  if (!rough_ && sample_growth_ > 1e6) return false;
  rough_.reset();
  sample_growth_ = 1e9;
  refresh();
  return true;
}

}  // namespace fastklr
