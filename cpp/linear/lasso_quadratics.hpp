// Two ways to keep XᵀWX · d while coordinate descent changes d one entry at a time.
#pragma once

#include <algorithm>

#include "linear/gram.hpp"
#include "linear/lasso_problem.hpp"

namespace fastklr {

/// By the matrix itself, for one output and few features.
class GramQuadratic {
 public:
  static constexpr double kPrecision = 1e-3;

  GramQuadratic(const Hessian& hessian, Indices features, ThreadPool& pool)
      : gram_(weighted_gram(hessian.design(), hessian.weights(), features, pool)),
        products_(gram_.rows()),
        price_(real(hessian.design().rows()) * gram_row_cost(hessian.design(), features.size())) {
    for (size_t i = 0; i < gram_.rows(); ++i) {
      for (size_t j = 0; j < i; ++j) gram_[j][i] = gram_[i][j];
    }
  }

  size_t affordable_passes() const {
    return 100 + static_cast<size_t>((2 * price_ + 1e6) / (0.2 * square(real(gram_.rows()) + 30)));
  }
  double diagonal(size_t v) const { return gram_[v][v]; }
  double product(size_t v) const { return products_[v]; }
  void move(size_t v, double change) { add_scaled(change, {gram_[v], gram_.rows()}, products_); }

 private:
  DenseMatrix<double> gram_;
  Vector products_;
  double price_;
};

/// By the scores X · d, through copies of the columns.
class ColumnQuadratic {
 public:
  static constexpr double kPrecision = 1;

  ColumnQuadratic(const std::vector<LassoProblem::Column>& columns,
                  const std::vector<size_t>& places, WeightShape shape, Vector weights)
      : columns_(columns),
        places_(places),
        stride_(shape.stride()),
        rows_(weights.size() / shape.outputs),
        weights_(std::move(weights)),
        scores_(weights_.size()),
        inverse_totals_(shape.outputs > 1 ? rows_ : 0),
        means_(inverse_totals_.size()) {
    for (size_t o = 0; o < shape.outputs && shape.outputs > 1; ++o)
      add_scaled(1, Values(weights_).subspan(o * rows_, rows_), inverse_totals_);
    for (double& total : inverse_totals_) total = 1 / total;
    for (size_t v = 0; v < places.size(); ++v) {
      diagonal_.push_back(sum_over(v, [&](size_t e, size_t i, double x) {
        const double share = means_.empty() ? 0 : weights_[e] * inverse_totals_[i];
        return weights_[e] * (1 - share) * x * x;
      }));
    }
  }

  static size_t affordable_passes() { return 100; }
  double diagonal(size_t v) const { return diagonal_[v]; }
  Vector scores() && { return std::move(scores_); }

  double product(size_t v) const {
    if (means_.empty())
      return sum_over(v, [&](size_t e, size_t, double x) { return x * weights_[e] * scores_[e]; });
    return sum_over(
        v, [&](size_t e, size_t i, double x) { return x * weights_[e] * (scores_[e] - means_[i]); });
  }

  void move(size_t v, double change) {
    const auto& [rows, values, loaded] = columns_[places_[v] / stride_];
    const size_t offset = places_[v] % stride_ * rows_;
    for (size_t k = 0; k < rows.size(); ++k) scores_[offset + rows[k]] += change * values[k];
    for (size_t k = 0; k < rows.size() && !means_.empty(); ++k)
      means_[rows[k]] += change * values[k] * weights_[offset + rows[k]] * inverse_totals_[rows[k]];
  }

 private:
  /// Σ term(entry of the scores, row, value) over a variable's column.
  template <class Term>
  double sum_over(size_t v, const Term& term) const {
    const LassoProblem::Column& column = columns_[places_[v] / stride_];
    const size_t offset = places_[v] % stride_ * rows_;
    return sum_terms(column.rows.size(), [&](size_t k) {
      return term(offset + column.rows[k], column.rows[k], column.values[k]);
    });
  }

  const std::vector<LassoProblem::Column>& columns_;
  const std::vector<size_t>& places_;
  size_t stride_;
  size_t rows_;
  Vector weights_;
  Vector scores_;
  Vector inverse_totals_;  // of each row's weights, for several outputs
  Vector means_;           // of each row's scores, by those weights
  Vector diagonal_;
};

}  // namespace fastklr
