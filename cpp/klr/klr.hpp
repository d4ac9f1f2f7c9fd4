// Kernel logistic regression and kernel ridge regression: min ½‖w‖² + loss(f), with f = Σ βⱼK(xⱼ,
// ·) + b.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "klr/kernel_products.hpp"
#include "linalg/lapack.hpp"
#include "newton/kernel_loss.hpp"
#include "newton/newton.hpp"

namespace fastklr {

class IndefiniteKernel : public std::invalid_argument {
 public:
  IndefiniteKernel()
      : std::invalid_argument(
            "The kernel is not positive semi-definite on this data, so the objective has no "
            "minimum. Choose another kernel, set n_components to fit on rows where it is, or use "
            "SVC or SVR. A kernel computed in float32 may only need float64.") {}
};

/// f as an expansion over some of the kernel's rows.
struct KlrExpansion {
  std::vector<Index> support;
  Vector coefficients;  ///< one vector over `support` for each output
  Vector intercepts;
};

struct KlrModel {
  KlrExpansion expansion;
  NewtonSummary summary;  ///< its objective is NaN if time ran out before a pass over all rows
  double passes = 0;      ///< kernel entries used, in units of the model's whole matrix
};

/// What every part of a fit needs.
struct KlrContext {
  const KernelOperator& kernel;
  const Lapack& lapack;
  ThreadPool& pool;
  bool intercept;
  size_t cache_bytes;
  std::uint64_t seed;
  const KernelProducts& products = KernelProducts::local();

  /// Keeps even a rough solution the same, to many digits, whatever the cache or the CPU.
  bool reproducible = false;
};

/// A rough fit on a subsample, to start the exact model from; empty if the problem is small.
KlrModel fit_pilot(const KlrContext& context, Indices points, const KernelLoss& loss);

/// The exact model on the kernel's rows `points`, in increasing order and with a row of `loss`
/// each. `start` may be empty, and its support must be among the points.
KlrModel fit_exact_klr(const KlrContext& context, Indices points, const KernelLoss& loss,
                       const KlrExpansion& start, const NewtonOptions& options);

/// The model restricted to at most `components` rows. They are chosen from the support of
/// `start`, unless that is empty.
KlrModel fit_nystrom_klr(const KlrContext& context, const KernelLoss& loss, size_t components,
                         const KlrExpansion& start, const NewtonOptions& options);

}  // namespace fastklr
