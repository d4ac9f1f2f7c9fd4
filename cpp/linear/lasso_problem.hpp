#pragma once

#include "linear/primal_problem.hpp"

namespace fastklr {

/// With the penalty r‖w‖₁ + ½(1 - r)‖w‖², by proximal Newton steps (Yuan, Ho and Lin, JMLR 2012).
///
/// A step minimises the loss's quadratic model by coordinate descent, on the weights that are not
/// 0 and those that most want to leave it.
class LassoProblem final : public PrimalProblem {
 public:
  /// A feature's non-zero values.
  struct Column {
    std::vector<Index> rows;
    Vector values;
    bool loaded = false;
  };

  LassoProblem(const Design& design, const Loss& loss, double l1_ratio, ThreadPool& pool)
      : PrimalProblem(design, loss, 0, pool), l1_(l1_ratio), l2_(1 - l1_ratio) {}

  double penalty() const override { return penalty_of(coefficients_); }
  double duality_gap(const LossState& state) override;
  NewtonDirection direction(const LossState& state, double gap, double forcing,
                            double enough) override;

 private:
  double penalty_of(Values weights) const;
  NewtonDirection describe_step(Vector scores) const override;
  std::vector<size_t> choose_places() const;
  void load_columns(Indices features);

  template <class Quadratic>
  void descend(Quadratic& quadratic, const std::vector<size_t>& places, double forcing);

  double l1_;
  double l2_;
  std::vector<Column> columns_;  // by feature, and then the intercept's
};

}  // namespace fastklr
