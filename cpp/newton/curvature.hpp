#pragma once

#include <vector>

#include "linalg/growing_cholesky.hpp"
#include "runtime/thread_pool.hpp"

namespace fastklr {

/// Chosen (output, row) pairs, output by output and with rows increasing. A vector over entries
/// is laid out in that order.
struct Entries {
  static Entries all(size_t outputs, size_t row_count);

  size_t size() const { return rows.size(); }
  size_t outputs() const { return starts.size() - 1; }
  bool is_all() const { return size() == outputs() * row_count; }
  Indices rows_of(size_t output) const { return part(Indices(rows), output); }

  template <class T>
  std::span<T> part(std::span<T> values, size_t output) const {
    return values.subspan(starts[output], starts[output + 1] - starts[output]);
  }

  /// From and to a vector over all outputs and rows.
  Vector pick(Values full) const;
  void add_to(Values values, std::span<double> full) const;

  size_t row_count = 0;
  std::vector<size_t> starts{0};
  std::vector<Index> rows;
};

/// W, the loss's Hessian in the scores, on some entries. A row's block is w for one output and
/// diag(w) - wwᵀ/Σw for several.
///
/// An unpenalised intercept absorbs a constant per output; `apply_centred` is W with that
/// eliminated, W - W1(1ᵀW1)⁺1ᵀW, so each output of its result sums to 0.
class Curvature {
 public:
  Curvature() = default;

  /// `entries` must outlive it.
  Curvature(const Entries& entries, Vector weights, bool intercept, ThreadPool& pool);

  const Entries& entries() const { return *entries_; }
  Values weights() const { return weights_; }
  bool has_intercept() const { return intercept_; }

  /// 1 / Σw of a row.
  double inverse_total(Index row) const { return inverse_totals_[row]; }

  /// The diagonal of W.
  Vector diagonal() const;

  /// W · (scores - a constant for each output).
  Vector apply(Values scores, Values constants) const;

  /// The constants that are nearest to the scores in W's norm; zeros if there is no intercept.
  Vector intercepts_of(Values scores) const;

  Vector apply_centred(Values scores) const { return apply(scores, intercepts_of(scores)); }

  /// (1ᵀW1)⁺ · totals, one value per output; zeros if there is no intercept.
  Vector solve_intercepts(Vector totals) const;

  /// Sums over each output's entries.
  Vector totals(Values values) const;

 private:
  Vector link_totals() const;
  void factor_intercepts();
  size_t chunk_count() const { return chunk_starts_.size() / entries_->outputs() - 1; }

  /// Calls sink(piece, first entry, values) with `apply`'s result, by chunk of rows and output.
  template <class Sink>
  void for_each_product(Values scores, Values constants, const Sink& sink) const;

  const Entries* entries_ = nullptr;
  ThreadPool* pool_ = nullptr;
  std::vector<size_t> chunk_starts_;  // by chunk of rows, then output
  Vector weights_;
  bool intercept_ = false;
  Vector inverse_totals_;
  GrowingCholesky intercept_factor_;
};

}  // namespace fastklr
