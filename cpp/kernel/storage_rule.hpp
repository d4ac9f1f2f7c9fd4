// When keeping kernel values pays. Costs are nanoseconds per float32 entry on one core.
#pragma once

#include "kernel/kernel_operator.hpp"

namespace fastklr {

constexpr double kReadCost = 0.2;
constexpr double kCopyCost = 1;

/// The price of an entry from which even a large matrix is kept.
constexpr double kCostWorthStoring = 0.45;

/// Fresh memory is dear too, so the more there is to store, the more it has to save.
inline bool is_worth_storing(const KernelOperator& kernel, double bytes) {
  constexpr double kAlwaysStoredBytes = 24e6;
  constexpr double kModestBytes = 128e6;
  return bytes < kAlwaysStoredBytes ||
         kernel.entry_cost() > (bytes < kModestBytes ? 1.5 * kReadCost : kCostWorthStoring);
}

}  // namespace fastklr
