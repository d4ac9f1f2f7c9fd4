// Cross-validation along C on one kernel matrix, which covers training and held-out rows alike.
#pragma once

#include <vector>

#include "runtime/basics.hpp"
#include "runtime/monitor.hpp"

namespace fastklr {

/// A point may be trained on and held out at once, if the caller's rows repeat.
struct Fold {
  Vector weights;  ///< by point, with the class's; every class has some
  std::vector<Index> held_out;
};

struct PathProblem {
  std::vector<Index> labels;  ///< by point, increasing
  size_t classes;             ///< 1 for a regression
  std::vector<Fold> folds;
  Vector penalties;  ///< C: finite and increasing
  Vector values;     ///< by point: what a regression is to predict
};

/// One fold's fit with one C.
struct HeldOutFit {
  Vector decisions;  ///< by held-out point: one score, or with over two classes one for each
  Stop stop = Stop::time_limit;
};

/// By C, then by fold.
using HeldOutFits = std::vector<std::vector<HeldOutFit>>;

}  // namespace fastklr
