// The distance between rows that is learned, and its parameters.
//
// A number is placed on an axis that is cut into bins, and each bin has a width of its own. Equal
// changes to all widths are a bandwidth; unequal ones warp the axis, so that the kernel can change
// quickly where the target has a step, as a tree would. Each level of a category has a cost.
//
// The log of a width or a cost is a sum of three parameters: one common to all columns, one for its
// column, and a deviation within the column. The last two have normal priors. So a column with
// little evidence stays like the others, and a bin or a level like the rest of its column.
#pragma once

#include <span>
#include <vector>

#include "learning/sample_loss.hpp"

namespace fastklr {

struct Axis {
  Vector widths;          ///< of the bins, before learning
  double warp;            ///< the prior's standard deviation of their log changes
  double largest_weight;  ///< a limit on the factor by which the axis counts in the distance
};

/// The rows to learn from, which are all distinct.
struct LearningTable {
  size_t rows;
  std::vector<Axis> axes;
  std::vector<Index> levels;         ///< how many each category has
  std::span<const float> positions;  ///< by row and axis: the bin plus the fraction of it
  Indices codes;                     ///< by row and category
};

class Metric {
 public:
  /// The table must outlive it. Parameter 0 is the log of the noise.
  Metric(const LearningTable& table, bool laplacian, double noise);

  Values parameters() const { return parameters_; }

  /// The leading parameters are the noise and the columns' weights; the rest are deviations.
  size_t weight_count() const { return kFirstColumn + columns_; }

  /// Brings the parameters within their bounds, and adopts them.
  void set_parameters(Values parameters);

  double noise() const;
  Values widths() const { return widths_; }  ///< axis after axis
  Values costs() const { return costs_; }    ///< category after category

  /// Writes the rows' coordinates, codes and costs.
  void place(Indices rows, Sample& sample) const;

  /// The gradient by the parameters, from that by a sample of these rows.
  Vector pull_back(Indices rows, const SampleGradient& gradient) const;

  /// Adds the gradient of the priors' negative log-density.
  void add_prior(std::span<double> gradient) const;

 private:
  static constexpr size_t kCommon = 1;
  static constexpr size_t kFirstColumn = 2;

  /// A position's bin among all axes' bins, and its fraction. The outer bins extend outwards.
  std::pair<size_t, double> locate(size_t axis, float position) const;

  const LearningTable* table_;
  double power_;  // a weight multiplies a distance, so a width goes by its root with squares
  size_t columns_;
  std::vector<size_t> bin_starts_{0};
  std::vector<size_t> level_starts_{0};
  Vector parameters_;
  Vector widths_;
  Vector edges_;  // where each bin starts
  Vector costs_;
};

}  // namespace fastklr
