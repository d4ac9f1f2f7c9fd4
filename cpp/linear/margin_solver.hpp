// min ½‖w‖² + Σ costᵢ · loss(w·xᵢ + b) for the losses of margin_losses.hpp.
#pragma once

#include "linear/design.hpp"
#include "linear/margin_losses.hpp"
#include "newton/newton.hpp"

namespace fastklr {

/// The iterate that the two solvers hand on.
struct MarginState {
  Vector weights;  ///< as in WeightShape
  Vector duals;    ///< u, a line of outputs for each row
  NewtonSummary summary;
  bool finished = false;
};

/// Records the objective and its gap, and reports progress. Returns the gap that is to be reached.
/// `floor` stands in for an objective that is nearly 0.
double record_gap(double objective, double gap, double floor, const NewtonOptions& options,
                  NewtonSummary& summary, Monitor& monitor);

/// Coordinate ascent on the dual (Hsieh et al., ICML 2008), from the state's duals. It leaves the
/// state unfinished if it would take more than `patience` passes over the data.
///
/// The intercept is the multiplier of Σβ = 0 in an augmented Lagrangian, updated each pass.
template <class Margin>
void ascend_dual(const Design& design, const Margin& margin, double patience,
                 const NewtonOptions& options, MarginState& state, ThreadPool& pool);

/// The method of multipliers: Newton's method on a smoothed loss, which is recentred on its own
/// solution and sharpened (Yan and Li, 2020). Only the rows near their margin have curvature.
template <class Margin>
void solve_by_multipliers(const Design& design, const Margin& margin, const NewtonOptions& options,
                          MarginState& state, ThreadPool& pool);

/// Runs `ascend_dual` for as long as it is likely to beat Newton's method on data of this shape,
/// which may be not at all. `start` is weights, or empty.
template <class Margin>
MarginState try_dual_ascent(const Design& design, const Margin& margin, Values start,
                            const NewtonOptions& options, ThreadPool& pool);

}  // namespace fastklr
