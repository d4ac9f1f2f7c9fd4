// Learns the distance in a Laplacian or RBF kernel, by Adam (Kingma and Ba, 2015) on the
// leave-one-out loss of small samples. Its cost does not grow with the number of rows.
//
// A random sample is sparse, so it teaches only the kernel that would suit a small table. Most
// samples are therefore a row's nearest neighbours, which lie as densely as the real data does.
// The others are random, and show the columns that hardly vary within a neighbourhood.
#pragma once

#include <cstdint>

#include "learning/metric.hpp"

namespace fastklr {

/// One metric to learn. A row of the table may have several targets, one for each of its labels.
struct LearningTask {
  bool laplacian;
  double noise;  ///< the ridge penalty for a row of average weight, or where it starts
  bool learns_noise;
  size_t classes;           ///< 0 for a regression
  std::vector<Index> rows;  ///< increasing, with repeats
  Vector targets;           ///< a class's number, or a standardised value
  Vector weights;           ///< positive
  double table_share;       ///< the share of all training rows that the table holds
};

struct LearningOptions {
  size_t samples_per_step;
  std::uint64_t seed;

  /// Empty, or a number for each row of the table. A sample takes one row at most from a group,
  /// since rows that the folds keep together must not vouch for each other here either.
  Indices groups;
};

struct LearnedMetric {
  Vector widths;
  Vector costs;
  double noise;
};

/// The tasks advance side by side. At the time limit each returns what it has.
std::vector<LearnedMetric> learn_metrics(const LearningTable& table,
                                         std::span<const LearningTask> tasks,
                                         const LearningOptions& options, ThreadPool& pool);

/// For tests: the loss of all of a task's rows as one sample, and its gradient. Parameters that
/// are not given keep their first values.
struct MetricLoss {
  LearnedMetric metric;
  double value;
  Vector gradient;
};
MetricLoss metric_loss(const LearningTable& table, const LearningTask& task, Values changes);

}  // namespace fastklr
