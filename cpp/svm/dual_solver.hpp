#pragma once

#include <limits>

#include "kernel/row_cache.hpp"
#include "svm/dual_problem.hpp"

namespace fastklr {

struct SmoOptions {
  double tolerance = 1e-3;  ///< the largest KKT violation

  /// Where float64 cannot resolve `tolerance`, the solver may settle for as much as this.
  double loosest_tolerance = 0;

  size_t max_steps = std::numeric_limits<size_t>::max();

  /// The monitor's time limit, if the solver should stop early enough to finish within it.
  double deadline = std::numeric_limits<double>::infinity();

  bool certify = true;  ///< whether the tolerance must survive a float64 check

  /// For a hard margin: a fall of the objective below 0 that shows the classes not to be separable.
  double unbounded_gain = std::numeric_limits<double>::infinity();

  /// For the ν classifier, whose scores are later divided by the margin: where that is under 1, the
  /// tolerance shrinks with it.
  bool tolerance_follows_margin = false;

  /// For the one-class model: by how much its scores can differ between rows. If this is positive,
  /// the tolerance shrinks with the smaller of it and the intercept, where that is under `unit`.
  double score_spread = 0;
  double unit = 1;

  /// The part of the monitor's progress that this solve covers.
  double progress_start = 0;
  double progress_share = 0;
};

struct DualSolution {
  DualState state;
  double intercept;
  double margin;  ///< half the second level less the first; 0 with one group
  double objective;
  size_t steps;
  Stop stop;
  Vector violations = {};  ///< at the start of each round, among the variables that it looked at
  double tolerance = 0;    ///< the one that was in force at the end
  double noise = 0;        ///< the rounding error of a gradient in float64
};

/// The state at β = 0.
DualState zero_state(const RowCache& cache, const DualProblem& problem);

/// Whether work of so many nanoseconds on one core would end before the time limit.
bool has_time_for(double nanoseconds, const SmoOptions& options, const ThreadPool& pool);

/// The rounding error of Kβ in float64, for coefficients of this norm, whatever their rows.
double float64_error(const KernelOperator& kernel, double norm);

/// The margin below which float64 cannot tell it from 0.
double smallest_margin(const KernelOperator& kernel, double squared_norm);

/// Moves `state` to other coefficients, paying only for those that differ.
void move_state(RowCache& cache, const DualProblem& problem, DualState& state, Values coefficients,
                ThreadPool& pool);

/// Solves `problem` from a feasible start.
///
/// Each round runs SMO on a working set whose kernel block fits in L2, then updates the gradient
/// with the rows of the coefficients that moved. Tiles are float32 until their rounding matters.
/// When SMO stalls, a round solves all free variables together by pivoting.
DualSolution solve_dual(RowCache& cache, const DualProblem& problem, DualState start,
                        const SmoOptions& options, ThreadPool& pool);

}  // namespace fastklr
