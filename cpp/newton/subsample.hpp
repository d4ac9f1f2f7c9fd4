#pragma once

#include <vector>

#include "newton/kernel_loss.hpp"

namespace fastklr {

struct Subsample {
  std::vector<Index> rows;
  std::unique_ptr<KernelLoss> loss;
};

/// About `count` evenly spaced rows, with some from every class.
///
/// Costs rise so that the classes keep their shares, and the total by (all rows / kept rows) to
/// the power `compensation`: with 1 the loss stands in for the whole.
Subsample thin_rows(const KernelLoss& loss, size_t count, double compensation);

}  // namespace fastklr
