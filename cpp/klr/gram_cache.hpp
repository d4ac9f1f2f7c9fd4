#pragma once

#include <memory>

#include "kernel/block_cache.hpp"
#include "newton/curvature.hpp"

namespace fastklr {

/// What a cache's products cost the solver, beside the same work on its own threads.
struct Pace {
  double latency = 0;   ///< per product, in nanoseconds of one core
  double slowdown = 1;  ///< of the work itself
  double bytes = 0;     ///< storage that it has besides the solver's budget
  bool copies = true;   ///< whether active squares are copied from a stored whole
};

/// K(points, points) in one precision, with one vector for each output in every product.
///
/// Besides the whole matrix it holds, for one Newton step at a time, each output's square on the
/// active entries. Those are read most often, so they take storage from the whole if need be.
class GramCache {
 public:
  virtual ~GramCache() = default;

  virtual Pace pace() const { return {}; }

  virtual Vector multiply_whole(Values vectors, ThreadPool& pool) = 0;

  /// The same product on these entries only, computed afresh.
  virtual Vector multiply_into(const Entries& entries, Values vectors, ThreadPool& pool) = 0;

  /// Prepares `multiply_active`; null gives the storage back. The entries must outlive their use.
  virtual void activate(const Entries* entries, ThreadPool& pool) = 0;

  /// Each output's square times its part of a vector over the active entries.
  virtual Vector multiply_active(Values values, ThreadPool& pool) = 0;
};

struct GramShape {
  Indices points;
  size_t outputs;
  bool float64;
};

/// A cache in this process. The whole and active products of all shares add up to the matrix's.
std::unique_ptr<GramCache> make_gram_cache(const KernelOperator& kernel, const GramShape& shape,
                                           size_t bytes, Share share = {});

}  // namespace fastklr
