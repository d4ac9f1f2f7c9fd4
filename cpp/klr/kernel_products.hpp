#pragma once

#include <memory>

#include "kernel/rectangle_cache.hpp"
#include "klr/gram_cache.hpp"

namespace fastklr {

/// The source of all the large kernel products of a KLR fit. This class computes them in the
/// calling process; a subclass may compute them elsewhere.
class KernelProducts {
 public:
  virtual ~KernelProducts() = default;

  static const KernelProducts& local() {
    static const KernelProducts products;
    return products;
  }

  virtual std::unique_ptr<GramCache> gram(const KernelOperator& kernel, const GramShape& shape,
                                          size_t bytes) const {
    return make_gram_cache(kernel, shape, bytes);
  }

  virtual std::unique_ptr<RectangleCache> rectangle(const KernelOperator& kernel,
                                                    const RectangleShape& shape,
                                                    size_t bytes) const {
    return make_rectangle_cache(kernel, shape, bytes);
  }

  /// A single product with `count` vectors.
  virtual Vector multiply_once(const KernelOperator& kernel, const RectangleShape& shape,
                               Values vectors, size_t count, ThreadPool& pool) const {
    return shape.float64 ? multiply<double>(kernel, shape.rows, shape.columns, vectors, count, pool)
                         : multiply<float>(kernel, shape.rows, shape.columns, vectors, count, pool);
  }
};

}  // namespace fastklr
