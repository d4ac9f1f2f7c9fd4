// The models that fit one function f(x) = Σ βⱼK(xⱼ, x) + b to all of a kernel's rows.
#pragma once

#include <cstdint>
#include <vector>

#include "svm/dual_solver.hpp"

namespace fastklr {

/// min ½ βᵀKβ - valuesᵀβ + ε Σ|β|  subject to  Σβ = 0  and  |β| ≤ costs.
struct SvrProblem {
  Vector values;
  Vector costs;
  double epsilon;
  double nu;  ///< if positive, ε is not given but found, so that Σ|β| ≤ ν Σ costs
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
  Vector coefficients;
  Vector scores;  ///< f at each row
  double intercept;
  double objective;  ///< the minimum above
  size_t steps;
  Stop stop;
  Vector violations;
  double epsilon = 0;
  double noise = 0;  ///< the scale of a Laplace distribution fitted to out-of-fold residuals
};

SingleFunction fit_svr(const KernelOperator& kernel, const SvrProblem& problem, SmoOptions options,
                       size_t cache_bytes, ThreadPool& pool);

SingleFunction fit_one_class(const KernelOperator& kernel, const OneClassProblem& problem,
                             SmoOptions options, size_t cache_bytes, ThreadPool& pool);

}  // namespace fastklr
