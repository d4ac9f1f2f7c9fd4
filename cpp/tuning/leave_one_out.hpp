#pragma once

#include "kernel/kernel_operator.hpp"
#include "newton/logistic_loss.hpp"

namespace fastklr {

/// A row to leave out: the point that stands for it, and its share of that point's cost.
struct LeftOut {
  Index point;
  double share;
};

/// Approximates the scores that exact KLR would give each row if it were fitted without that row,
/// by one Newton step from the fit on all rows (Cawley and Talbot, 2008).
///
/// With V = (K⁻¹ + W)⁻¹, and Vᵢ its block for row i, the scores fall by Vᵢ(I - WᵢVᵢ)⁻¹βᵢ. That
/// takes a Cholesky factor of the kernel matrix's size for each output.
///
/// `coefficients` and `intercepts` are the fit's. The result is by row, then by output.
Vector leave_one_out_scores(const KernelOperator& kernel, const LogisticLoss& loss,
                            Values coefficients, Values intercepts, bool has_intercept,
                            std::span<const LeftOut> rows, ThreadPool& pool);

}  // namespace fastklr
