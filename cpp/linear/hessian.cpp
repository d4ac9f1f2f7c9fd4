#include "linear/hessian.hpp"

#include <algorithm>

namespace fastklr {

Hessian::Hessian(const Design& design, Vector weights, size_t outputs, double damping,
                 bool damps_weights, ThreadPool& pool)
    : whole_(design),
      weights_(std::move(weights)),
      outputs_(outputs),
      mean_squares_(design.column_mean_squares(pool)),
      pool_(pool) {
  const size_t rows = design.rows();
  Vector traces;
  if (outputs > 1) {
    inverse_totals_.resize(rows);
    traces.resize(rows);
    for (size_t o = 0; o < outputs; ++o) {
      for (size_t i = 0; i < rows; ++i) {
        traces[i] += 2 * weights_[o * rows + i] * inverse_totals_[i];  // Σw² never cancels
        inverse_totals_[i] += weights_[o * rows + i];
      }
    }
    for (size_t i = 0; i < rows; ++i) {
      inverse_totals_[i] = inverse_totals_[i] > 0 ? 1 / inverse_totals_[i] : 0;
      traces[i] *= inverse_totals_[i];
    }
  }
  const Values curvatures = outputs == 1 ? weights_ : traces;
  total_weight_ = sum(curvatures) / real(outputs);
  damping_ = damping + 1e-14 * total_weight_ + 1e-290;
  weight_damping_ = damps_weights ? damping_ : 0;

  std::vector<Index> curved(rows);
  size_t count = 0;
  for (Index i = 0; i < rows; ++i) {
    curved[count] = i;
    count += curvatures[i] > 0 ? 1 : 0;
  }
  if (4 * count > 3 * rows) return;
  curved.resize(count);
  curved_ = design.select(curved);
  Vector kept;
  for (size_t o = 0; o < outputs; ++o) {
    for (const Index i : curved) kept.push_back(weights_[o * rows + i]);
  }
  weights_ = std::move(kept);
  if (outputs > 1) inverse_totals_ = gather(inverse_totals_, curved);
}

double Hessian::product_cost() const {
  return 1.5 * design().pass_cost(outputs_) + 3 * real(design().shape(outputs_).size()) + 1e3;
}

Vector Hessian::multiply(Values direction, std::span<double> scores) const {
  const WeightShape shape = design().shape(outputs_);
  const size_t rows = design().rows();
  const size_t stride = shape.stride();
  const auto apply_weights = [&](size_t first, size_t count, double* lines) {
    double means[RowBlock::kMostRows] = {};
    for (size_t o = 0; o < outputs_; ++o) {
      const double* weights = &weights_[o * rows + first];
      for (size_t i = 0; i < count && !scores.empty(); ++i)
        scores[o * rows + first + i] = lines[i * stride + o];
      for (size_t i = 0; i < count && outputs_ > 1; ++i)
        means[i] += weights[i] * lines[i * stride + o];
    }
    for (size_t i = 0; i < count && outputs_ > 1; ++i) means[i] *= inverse_totals_[first + i];
    for (size_t o = 0; o < outputs_; ++o) {
      const double* weights = &weights_[o * rows + first];
      for (size_t i = 0; i < count; ++i)
        lines[i * stride + o] = weights[i] * (lines[i * stride + o] - means[i]);
    }
  };
  Vector product = design().sweep(direction, outputs_, apply_weights, pool_);
  pool_.run_ranges(shape.features + 1, 4096, 0.5 * real(stride), [&](size_t begin, size_t end) {
    for (size_t j = begin; j < end; ++j) {
      const double entry = ridge(j);
      for (size_t e = j * stride; e < j * stride + outputs_; ++e)
        product[e] += entry * direction[e];
    }
  });
  return product;
}

}  // namespace fastklr
