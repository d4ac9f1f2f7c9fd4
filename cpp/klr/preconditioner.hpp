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
  virtual Vector apply(Values residual) const = 0;
};

struct PreconditionerBudget {
  double product_cost;  ///< nanoseconds for one product with K, which the rank is to save
  size_t bytes;
  bool float64;  ///< required; it may also choose float64 itself
  std::uint64_t seed;
};

/// `points` are the kernel's rows. The curvature's entries must outlive the result.
std::unique_ptr<Preconditioner> make_preconditioner(const KernelOperator& kernel, Indices points,
                                                    const Curvature& curvature,
                                                    const PreconditionerBudget& budget,
                                                    const Lapack& lapack, ThreadPool& pool);

}  // namespace fastklr
