#pragma once

#include <memory>

#include "klr/kernel_products.hpp"

namespace fastklr {

struct CacheBudget {
  size_t bytes;
  size_t planned_bytes;  ///< what the cost estimates assume
};

/// A `GramCache` with its accounts: what each product will cost, and the passes made so far.
class GramProducts {
 public:
  /// `passes` is increased by the entries used, in units of the kernel's whole triangle.
  GramProducts(const KernelOperator& kernel, const KernelProducts& source, const GramShape& shape,
               CacheBudget budget, double& passes, ThreadPool& pool);

  Vector multiply_whole(Values vectors);

  /// The same product, needed on the active entries only.
  Vector multiply_into(const Entries& entries, Values vectors);

  void activate(const Entries* entries);
  Vector multiply_active(Values values);

  /// Estimates in nanoseconds.
  double whole_cost() const;
  double active_cost(const Entries& entries) const;
  double activation_cost(const Entries& entries) const;

 private:
  double compute_cost() const { return width_ * kernel_.entry_cost(); }
  double sweep_cost(double size) const;
  double paced(double cost) const { return pace_.latency + pace_.slowdown * cost; }
  void count(double size);

  const KernelOperator& kernel_;
  std::unique_ptr<GramCache> cache_;
  Pace pace_;
  size_t rows_;
  size_t outputs_;
  double width_;            // of a value, in float32s
  double planned_storage_;  // in values
  double active_size_ = 0;
  double& passes_;
  ThreadPool& pool_;
};

}  // namespace fastklr
