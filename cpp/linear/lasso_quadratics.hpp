// Two ways to keep XᵀWX · d while coordinate descent changes d one entry at a time. Variables are
// positions in a list of places in the weights. Costs are in nanoseconds.
#pragma once

#include <algorithm>

#include "linear/columns.hpp"
#include "linear/sampled_hessian.hpp"

namespace fastklr {

/// By the matrix itself, for few features.
class GramQuadratic {
 public:
  /// `features` are those of the places, in order. The matrix is estimated from `sample` terms.
  GramQuadratic(const Hessian& hessian, Indices features, const std::vector<size_t>& places,
                size_t sample, std::uint64_t seed, ThreadPool& pool)
      : gram_(places.size(), places.size()), products_(places.size()) {
    const Design& design = hessian.design();
    const size_t stride = design.shape(hessian.outputs()).stride();
    const size_t width = features.size() + (design.has_intercept() ? 1 : 0);
    auto whole = DenseMatrix<double>::zeros(width * hessian.outputs(), width * hessian.outputs());
    add_sampled_hessian(hessian, features, sample, seed, {&whole, 1}, pool);
    std::vector<size_t> slots;
    for (const size_t e : places) {
      const auto feature = std::ranges::lower_bound(features, e / stride) - features.begin();
      slots.push_back(e % stride * width + static_cast<size_t>(feature));
    }
    for (size_t a = 0; a < slots.size(); ++a) {
      for (size_t b = 0; b < slots.size(); ++b)
        gram_[a][b] = whole[std::max(slots[a], slots[b])][std::min(slots[a], slots[b])];
    }
  }

  Values row(size_t v) const { return {gram_[v], gram_.rows()}; }
  double pass_cost() const { return real(gram_.rows()) * cost(0); }
  double cost(size_t /*variable*/) const { return 15 + 0.2 * real(gram_.rows()); }
  double diagonal(size_t v) const { return gram_[v][v]; }
  double product(size_t v) const { return products_[v]; }
  void move(size_t v, double change) { add_scaled(change, row(v), products_); }

 private:
  DenseMatrix<double> gram_;
  Vector products_;
};

/// By W times the scores X · d, through copies of the columns.
class ColumnQuadratic {
 public:
  ColumnQuadratic(const Columns& columns, const std::vector<size_t>& places, WeightShape shape,
                  Vector weights, ThreadPool& pool)
      : columns_(columns),
        places_(places),
        stride_(shape.stride()),
        rows_(weights.size() / shape.outputs),
        weights_(std::move(weights)),
        weighted_(weights_.size()),
        inverse_totals_(shape.outputs > 1 ? rows_ : 0),
        means_(inverse_totals_.size()),
        diagonal_(places.size()) {
    for (size_t o = 0; o < shape.outputs && shape.outputs > 1; ++o)
      add_scaled(1, Values(weights_).subspan(o * rows_, rows_), inverse_totals_);
    for (double& total : inverse_totals_) total = 1 / total;
    pass_cost_ = sum_terms(places.size(), [&](size_t v) { return cost(v); });
    pool.run_ranges(places.size(), 64, pass_cost_ / real(2 * places.size() + 1),
                    [&](size_t v, size_t end) {
                      for (; v < end; ++v) {
                        diagonal_[v] = sum_over(v, [&](size_t e, size_t i, double x) {
                          return weights_[e] * x * x *
                                 (means_.empty() ? 1 : 1 - weights_[e] * inverse_totals_[i]);
                        });
                      }
                    });
  }

  double pass_cost() const { return pass_cost_; }
  double cost(size_t v) const { return 40 + real(column(v).size); }
  double diagonal(size_t v) const { return diagonal_[v]; }

  double product(size_t v) const {
    double total = 0;
    simd::routines<double>().sparse_dots(&column(v), 1, &weighted_[offset(v)], &total);
    if (means_.empty()) return total;
    return total -
           sum_over(v, [&](size_t e, size_t i, double x) { return x * weights_[e] * means_[i]; });
  }

  void move(size_t v, double change) {
    const auto [values, rows, size] = column(v);
    const double* weights = &weights_[offset(v)];
    double* weighted = &weighted_[offset(v)];
    for (size_t k = 0; k < size; ++k) weighted[rows[k]] += change * values[k] * weights[rows[k]];
    if (means_.empty()) return;
    for (size_t k = 0; k < size; ++k)
      means_[rows[k]] += change * values[k] * weights[rows[k]] * inverse_totals_[rows[k]];
  }

 private:
  const simd::SparseRow<double>& column(size_t v) const { return columns_[places_[v] / stride_]; }
  size_t offset(size_t v) const { return places_[v] % stride_ * rows_; }

  /// Σ term(entry of the scores, row, value) over a variable's column.
  template <class Term>
  double sum_over(size_t v, const Term& term) const {
    const simd::SparseRow<double> entries = column(v);
    const size_t first = offset(v);
    return sum_terms(entries.size, [&](size_t k) {
      return term(first + entries.indices[k], entries.indices[k], entries.values[k]);
    });
  }

  const Columns& columns_;
  const std::vector<size_t>& places_;
  size_t stride_;
  size_t rows_;
  Vector weights_;
  Vector weighted_;
  Vector inverse_totals_;  // of each row's weights, for several outputs
  Vector means_;           // of each row's scores, by those weights
  Vector diagonal_;
  double pass_cost_;
};

}  // namespace fastklr
