#pragma once

#include <cstdint>
#include <memory>

#include "kernel/kernel_operator.hpp"
#include "linalg/lapack.hpp"
#include "newton/curvature.hpp"

namespace fastklr {

/// The inverse of K + W⁻¹ with each output's kernel replaced by LLᵀ + D, low rank plus diagonal.
///
/// With V = (W⁻¹ + D)⁻¹, which has W's form, Woodbury's identity gives
/// V - VL(I + LᵀVL)⁻¹LᵀV. The inner matrix couples all outputs; leaving that out would miss
/// the very directions in which two classes move together. The intercept is one more column of
/// L, without the I, so results sum to 0 over each output.
class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  /// Takes new weights on the same entries, and keeps L and D.
  virtual void reweight(const Curvature& curvature) = 0;

  virtual Vector apply(Values residual) const = 0;
};

struct PreconditionerBudget {
  double product_cost;       ///< nanoseconds for one product with K, which the rank is to save
  double negligible_weight;  ///< a sum of Hessian weights that barely changes the system
  double urgency;  ///< from 1; the higher, the more a rank may cost and the less it need gain
  size_t bytes;
  bool float64;  ///< required; it may also choose float64 itself
  std::uint64_t seed;
};

/// `points` are the kernel's rows. The curvature's entries must outlive the result, which is
/// ready once it has been reweighted.
std::unique_ptr<Preconditioner> make_preconditioner(const KernelOperator& kernel, Indices points,
                                                    const Curvature& curvature,
                                                    const PreconditionerBudget& budget,
                                                    const Lapack& lapack, ThreadPool& pool);

}  // namespace fastklr
