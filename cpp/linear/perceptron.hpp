#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "linear/design.hpp"

namespace fastklr {

/// Rosenblatt's rule for each class against the rest: w += rate · y · x at each mistake.
struct PerceptronProblem {
  // By row of the design.
  std::vector<Index> labels;
  Vector weights;
  std::vector<std::uint8_t> held_out;  ///< empty, or 1 for the rows that only decide when to stop

  /// Multiplies a class's rows; with more than two classes, only in the class's own problem.
  Vector class_weights;

  size_t outputs() const { return class_weights.size() > 2 ? class_weights.size() : 1; }
};

struct PerceptronOptions {
  double rate = 1;
  double l1 = 0;  ///< penalties, as in stochastic gradient descent
  double l2 = 0;

  /// Whether to return the weights that made the fewest mistakes, rather than the last (Gallant,
  /// 1990).
  bool pocket = true;
  bool shuffle = true;
  std::uint64_t seed = 0;

  /// It stops after `patience` passes that do not beat the best by `tolerance`: in the mean loss
  /// max(0, -y·f), or in the error rate of the held-out rows.
  double tolerance = -std::numeric_limits<double>::infinity();
  size_t patience = 5;
  size_t max_passes = 1000;
};

struct PerceptronModel {
  Vector weights;       ///< (features + 1) × outputs, the intercepts last
  double mistakes = 0;  ///< their weight on the training rows, summed over the outputs
  size_t passes = 0;
  Stop stop = Stop::converged;
};

/// `start` is laid out as the model's weights, or is empty.
PerceptronModel fit_perceptron(const Design& design, const PerceptronProblem& problem, Values start,
                               const PerceptronOptions& options, ThreadPool& pool);

}  // namespace fastklr
