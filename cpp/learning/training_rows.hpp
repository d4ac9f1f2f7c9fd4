#pragma once

#include "learning/learn_metric.hpp"

namespace fastklr {

/// A task's distinct rows with their targets, and the samples that are drawn from them. A sample
/// lists members, which are positions in `rows`.
class TrainingRows {
 public:
  /// The table, the task and the groups must outlive it.
  TrainingRows(const LearningTable& table, const LearningTask& task, Indices groups);

  Indices rows() const { return rows_; }

  /// The rows that one sample could have: all of them, or one from each group.
  size_t independent_rows() const { return group_count_; }

  /// By output; empty for a regression.
  const Vector& class_shares() const { return class_shares_; }

  Sample blank_sample(size_t rows) const;

  /// Places all rows by this metric, for the neighbourhoods that follow.
  void survey(const Metric& metric);

  std::vector<Index> random_members(size_t count, std::uint64_t seed) const;

  /// The members nearest to a random one.
  std::vector<Index> neighbours(size_t count, std::uint64_t seed) const;

  /// Writes the members' targets and weights.
  void label(Indices members, Sample& sample) const;

 private:
  size_t outputs() const { return std::max<size_t>(class_shares_.size(), 1); }

  /// The members with the highest scores, from different groups, in increasing order.
  std::vector<Index> best_members(std::span<const float> scores, size_t count) const;

  const LearningTable* table_;
  const LearningTask* task_;
  std::vector<Index> rows_;
  std::vector<size_t> starts_;  // of each row's entries in the task
  Vector weights_;              // by row, with a mean of 1
  Vector class_shares_;
  std::vector<Index> groups_;  // by row, numbered from 0; empty if rows are independent
  size_t group_count_;
  Sample placed_;
};

}  // namespace fastklr
