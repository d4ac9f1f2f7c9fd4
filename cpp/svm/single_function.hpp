// The models that fit one function f(x) = Σ βⱼK(xⱼ, x) + b to all of a kernel's rows.
#pragma once

#include <cstdint>
#include <vector>

#include "svm/dual_solver.hpp"

namespace fastklr {

/// min ½ βᵀKβ - valuesᵀβ + ε Σ|β|  subject to  Σβ = 0  and  |β| ≤ penalty · weights.
///
/// The values should be centred, and of a size near 1.
struct SvrProblem {
  Vector values;
  Vector weights;
  double penalty;  ///< may be infinite
  double epsilon;
  double nu;  ///< if positive, ε is not given but found, so that Σ|β| ≤ ν · penalty · Σ weights
  bool estimate_noise;
  Vector start;  ///< or empty
};

/// min ½ βᵀKβ  subject to  Σβ = ν Σ weights  and  0 ≤ β ≤ weights.
struct OneClassProblem {
  Vector weights;
  double nu;
  Vector start;  ///< or empty
};

struct SingleFunction {
  /// Makes this the solution of the problem whose targets and bounds are `factor` times as large.
  void rescale(double factor);

  Vector coefficients;
  Vector scores;  ///< f at each row
  double intercept;
  double objective;  ///< the minimum above
  size_t steps;
  Stop stop;
  Vector violations;
  double tolerance;  ///< the one that was in force at the end
  double epsilon = 0;

  /// A lower penalty than the one asked for, if that was beyond float64 and would matter; else 0.
  double lowered_penalty = 0;

  double noise = 0;  ///< the scale of a Laplace distribution fitted to out-of-fold residuals
};

/// The median of ½‖φ(x) - φ(y)‖² over pairs of sampled rows that the kernel tells apart.
double typical_distance(const KernelOperator& kernel, ThreadPool& pool);

SingleFunction fit_svr(const KernelOperator& kernel, const SvrProblem& problem, SmoOptions options,
                       size_t cache_bytes, ThreadPool& pool);

/// Rows that weigh at most the share ν have a score under a small positive margin, which is about
/// the result's tolerance.
SingleFunction fit_one_class(const KernelOperator& kernel, const OneClassProblem& problem,
                             SmoOptions options, size_t cache_bytes, ThreadPool& pool);

}  // namespace fastklr
