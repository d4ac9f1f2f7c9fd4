#pragma once

#include "linear/design.hpp"

namespace fastklr {

/// A diagonal preconditioner for dual coordinate ascent, whose steps are as short as a row's
/// heaviest columns make them: the commonest words, or a column that was never scaled.
///
/// Such a weight is tied to an anchor, w = gain · Xᵀβ + (1 - gain) · anchor, and the anchor follows
/// it after each pass. That is the proximal point method, so the optimum stays the same.
class HeavyColumns {
 public:
  /// `diagonal` is what the loss itself adds to each row's squared norm in the dual.
  HeavyColumns(const Design& design, size_t outputs, double diagonal, ThreadPool& pool);

  /// The mean square to which the heavy columns are brought down.
  double level() const { return level_; }

  /// Σ gainⱼ · xⱼ² of a row.
  double squared_norm(size_t row) const {
    return gains_.empty() ? design_.squared_norm(row) : squared_norms_[row];
  }

  /// Changes the weights as a change of a row's β does.
  void add_row(const RowBlock& block, size_t place, const double* changes, double* weights) const;

  /// Turns a change of Xᵀβ into that of the weights.
  void apply_gains(std::span<double> change) const;

  /// For weights that are Xᵀβ: ties them to these anchors.
  void tie(std::span<double> weights, Values anchors);

  void move_anchors(std::span<double> weights);

  /// ‖w - Xᵀβ‖.
  double distance(Values weights) const;

 private:
  /// Calls visit(place in the weights, place in the anchors, gain).
  template <class Visit>
  void for_each_heavy(const Visit& visit) const;

  const Design& design_;
  WeightShape shape_;
  double level_ = 0;
  std::vector<Index> heavy_;
  Vector gains_;  // by feature; empty if all would be near 1
  Vector anchors_;
  Vector squared_norms_;
};

}  // namespace fastklr
