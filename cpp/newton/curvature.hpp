#pragma once

#include <vector>

#include "linalg/growing_cholesky.hpp"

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
  /// `entries` must outlive it.
  Curvature(const Entries& entries, Vector weights, bool intercept);

  const Entries& entries() const { return *entries_; }
  Values weights() const { return weights_; }
  bool has_intercept() const { return intercept_; }

  /// 1 / Σw of a row.
  double inverse_total(Index row) const { return inverse_totals_[row]; }

  /// The diagonal of W.
  Vector diagonal() const;

  Vector apply(Values scores) const;
  Vector apply_centred(Values scores) const;

  /// (1ᵀW1)⁺ · totals, one value per output; zeros if there is no intercept.
  Vector solve_intercepts(Vector totals) const;

  /// Sums over each output's entries, and the reverse: a constant for each output.
  Vector totals(Values values) const;
  Vector spread(Values constants) const;

 private:
  void factor_intercepts();

  const Entries* entries_;
  Vector weights_;
  bool intercept_;
  Vector inverse_totals_;
  GrowingCholesky intercept_factor_;
};

}  // namespace fastklr
