#pragma once

#include <memory>
#include <optional>

#include "kernel/rectangle_cache.hpp"
#include "klr/landmark_preconditioner.hpp"
#include "newton/curvature.hpp"

namespace fastklr {

/// KLR with coefficients on the m landmarks alone: min ½ βᵀK_mm β + loss(K_nm β + b).
///
/// The intercepts are kept optimal, so -∇loss is a dual point and the gap is ½ gᵀK_mm⁻¹g for the
/// gradient g. That magnifies rounding, so the last gradients are float64. The Hessian only
/// steers, and uses float32 tiles on a weighted sample of the rows.
class NystromProblem final : public NewtonProblem {
 public:
  /// `points`, a row of the kernel for each row of the loss, must outlive it. So must the
  /// preconditioner, which may be empty or come from a pilot, and is renewed in place.
  NystromProblem(const KlrContext& context, const LandmarkBasis& basis,
                 std::optional<LandmarkPreconditioner>& preconditioner, Indices points,
                 const KernelLoss& loss, bool certify);

  /// Starts from the best multiple of the projection of `start` on the landmarks.
  void start_from(const KlrExpansion& start);

  KlrExpansion expansion() const;
  double passes() const { return rows_swept_ / real(context_.kernel.size()); }

  double penalty() const override;
  double duality_gap(const LossState& state) override;
  NewtonDirection direction(const LossState& state, double gap, double forcing,
                            double enough) override;
  void advance(const NewtonDirection& direction, double step) override;
  RoundingError rounding_error(const LossState& state) override;
  void refresh() override;
  bool raise_precision() override;

 private:
  struct WeightedRows {
    std::vector<Index> rows;
    Vector factors;  ///< 1 / the probability of having been drawn
  };

  WeightedRows draw_rows(Values traces, size_t count);
  Vector sample_weights(const LossState& state, const WeightedRows& sample) const;
  void update_preconditioner(const LossState& state, Values traces, double product_cost);
  std::unique_ptr<RectangleCache> make_tiles(Indices points, bool float64, bool may_store) const;
  RectangleCache& features() const { return exact_ ? *exact_ : *rough_; }
  NewtonDirection describe_step();
  void settle_intercepts();

  const KlrContext& context_;
  const LandmarkBasis& basis_;
  std::optional<LandmarkPreconditioner>& preconditioner_;
  Indices points_;
  const KernelLoss& loss_;
  bool certify_;
  std::unique_ptr<RectangleCache> rough_;  // float32; absent if that will not do
  std::unique_ptr<RectangleCache> exact_;  // float64; absent until it is needed

  Vector gradient_;
  Vector solved_gradient_;  // K⁻¹ times it
  double gap_ = 0;
  double last_step_ = 1;
  bool is_close_ = false;
  bool nearly_done_ = false;
  double cg_cost_ = 0;             // nanoseconds so far
  double cg_cost_at_renewal_ = 0;  // of the preconditioner
  double sample_growth_ = 1;
  size_t draws_ = 0;
  double rows_swept_ = 0;
};

}  // namespace fastklr
