#pragma once

#include "runtime/thread_pool.hpp"

namespace fastklr {

/// The loss and its derivatives at some scores. Arrays hold one vector of rows after another.
struct LossState {
  double value = 0;
  Vector probabilities;  ///< by class, for the logistic loss
  Vector gradient;       ///< by output
  Vector weights = {};   ///< `curvatures`, if they come at no cost
};

/// The loss along a line, with its first two derivatives.
struct LinePoint {
  double value = 0;
  double slope = 0;
  double curvature = 0;
};

/// A convex sum over rows, each of which has `outputs` scores, with a continuous gradient.
class Loss {
 public:
  virtual ~Loss() = default;

  virtual size_t rows() const = 0;
  virtual size_t outputs() const = 0;

  virtual LossState evaluate(Values scores, ThreadPool& pool) const = 0;

  /// At scores + step · direction.
  virtual LinePoint along(Values scores, Values direction, double step, ThreadPool& pool) const = 0;

  /// A row's Hessian is w for one output, and diag(w) - wwᵀ/Σw for more. These are the w.
  virtual Vector curvatures(const LossState& state) const = 0;
};

/// Adds up part(begin, end) over ranges of `chunk` rows, in order.
template <class Part>
LinePoint sum_over_rows(size_t rows, size_t chunk, double nanoseconds_per_row, ThreadPool& pool,
                        const Part& part) {
  std::vector<LinePoint> parts(ceil_div(rows, chunk));
  pool.run_ranges(rows, chunk, nanoseconds_per_row,
                  [&](size_t begin, size_t end) { parts[begin / chunk] = part(begin, end); });
  LinePoint total;
  for (const LinePoint& each : parts) {
    total = {total.value + each.value, total.slope + each.slope, total.curvature + each.curvature};
  }
  return total;
}

}  // namespace fastklr
