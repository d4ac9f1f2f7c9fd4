#pragma once

#include "svm/active_set.hpp"

namespace fastklr {

/// Finds the KKT violation that a float64 check from scratch would find, without its full cost.
///
/// A sample of exact gradients measures the rounding noise. Only the variables that are within
/// that noise of breaking the tolerance are then recomputed.
class Certifier {
 public:
  Certifier(ActiveSet& active, const RowCache& cache) : active_(active), cache_(cache) {}

  /// Returns an upper bound, which is tight near `tolerance`. Nothing may be shrunk.
  double violation(double tolerance);

  /// Call when all gradients have been recomputed.
  void forget_noise() { noise_ = 0; }

 private:
  void measure_noise(Values scales, double tolerance);

  ActiveSet& active_;
  const RowCache& cache_;
  double noise_ = 0;  // bounds a gradient's error, divided by its row's rounding scale
};

}  // namespace fastklr
