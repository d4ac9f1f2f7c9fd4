#pragma once

#include <memory>
#include <vector>

#include "kernel/kernel_operator.hpp"

namespace fastklr {

/// K(rows, columns) for many rows, swept again and again; what fits in the budget is kept.
/// Products take and return `count` vectors, laid one after the other.
class RectangleCache {
 public:
  virtual ~RectangleCache() = default;
  virtual size_t stored_bytes() const = 0;
  virtual Vector multiply(Values vectors, size_t count, ThreadPool& pool) = 0;
  virtual Vector multiply_transposed(Values vectors, size_t count, ThreadPool& pool) = 0;
};

struct RectangleShape {
  Indices rows;
  Indices columns;
  bool float64;
};

/// The shape's lists must outlive the result.
std::unique_ptr<RectangleCache> make_rectangle_cache(const KernelOperator& kernel,
                                                     const RectangleShape& shape,
                                                     size_t budget_bytes);

}  // namespace fastklr
