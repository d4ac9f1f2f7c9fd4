#pragma once

#include <memory>

#include "kernel/kernel_operator.hpp"
#include "newton/curvature.hpp"

namespace fastklr {

/// Nanoseconds per entry, from which even a large matrix is kept.
constexpr double kCostWorthStoring = 0.45;

/// The kernel products of exact KLR, in one precision and within one byte budget.
///
/// Besides the whole matrix it holds, for one Newton step at a time, each output's square on the
/// active entries. Those are read most often, so they take storage from the whole if need be.
class GramProducts {
 public:
  virtual ~GramProducts() = default;

  /// K times one vector over all rows for each output.
  virtual Vector multiply_whole(Values vectors) = 0;

  /// The same product, needed on the active entries only.
  virtual Vector multiply_into(const Entries& entries, Values vectors) = 0;

  /// Prepares `multiply_active`; null gives the storage back. The entries must outlive their use.
  virtual void activate(const Entries* entries) = 0;

  /// Each output's square times its part of a vector over the active entries.
  virtual Vector multiply_active(Values values) = 0;

  /// Estimates in nanoseconds.
  virtual double whole_cost() const = 0;
  virtual double active_cost(const Entries& entries) const = 0;
  virtual double activation_cost(const Entries& entries) const = 0;
};

struct CacheBudget {
  size_t bytes;
  size_t planned_bytes;  ///< what the cost estimates assume
};

/// `passes` is increased by the entries used, in units of the whole triangle.
std::unique_ptr<GramProducts> make_gram_products(const KernelOperator& kernel, Indices points,
                                                 size_t outputs, bool float64, CacheBudget budget,
                                                 double& passes, ThreadPool& pool);

}  // namespace fastklr
