#include "linear/margin_solver.hpp"

#include "linear/gram.hpp"
#include "linear/hessian_inverse.hpp"

namespace fastklr {

double record_gap(double objective, double gap, double floor, const NewtonOptions& options,
                  NewtonSummary& summary, Monitor& monitor) {
  const double scale = std::max({std::abs(objective), floor, 1e-300});
  const double target = scale * options.tolerance / (1 + options.tolerance);
  summary.objective = objective;
  summary.relative_gap = std::min(gap / scale, 1.0);
  summary.gap_history.resize(summary.steps + 1,
                             summary.gap_history.empty() ? 1 : summary.gap_history.back());
  summary.gap_history.back() = summary.relative_gap;
  monitor.report(options.progress_share * logarithmic_progress(scale, gap, target));
  return target;
}

template <class Margin>
MarginState try_dual_ascent(const Design& design, const Margin& margin, Values start,
                            const NewtonOptions& options, ThreadPool& pool) {
  const size_t outputs = margin.outputs();
  MarginState state{{start.begin(), start.end()}, Vector(design.rows() * outputs), {}};
  state.weights.resize(design.shape(outputs).size());

  // Coordinate ascent needs passes in proportion to cost · ‖x‖², but no more as the rows get
  // wider. Newton's method takes some tens of steps whatever the scale.
  double patience = margin.ridge > 0 ? 400 : 4000;
  double expected = 0;
  if (HessianInverse::can_factor(design, outputs)) {
    const double width = real(design.features() + 1);
    const double sample = std::min(real(design.rows()), 4 * width * real(outputs));
    const double step = 2 * design.pass_cost(outputs) + 20 * real(design.rows() * outputs) +
                        sample * gram_row_cost(design, design.features()) +
                        real(outputs) * square(width) * (2 + 0.008 * width);
    const double pass = 3 * design.pass_cost(outputs) + 20 * real(design.rows());
    patience = (margin.ridge > 0 ? 4 : 20) * step / pass;
    const double stiffness = sum(margin.costs) / real(design.rows()) * design.mean_squared_norm();
    expected =
        (margin.ridge > 0 ? 8 : 20) + std::min(4 * stiffness, 10 * real(design.rows()) / width);
  }
  // A one-class problem hangs on its equality constraint, which ascent meets only slowly.
  if (expected < patience && margin.intercept_price == 0)
    ascend_dual(design, margin, patience, options, state, pool);
  return state;
}

template MarginState try_dual_ascent(const Design&, const IntervalLoss&, Values,
                                     const NewtonOptions&, ThreadPool&);
template MarginState try_dual_ascent(const Design&, const EntropyLoss&, Values,
                                     const NewtonOptions&, ThreadPool&);
template MarginState try_dual_ascent(const Design&, const CrammerSingerLoss&, Values,
                                     const NewtonOptions&, ThreadPool&);

}  // namespace fastklr
