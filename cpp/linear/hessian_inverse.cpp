#include "linear/hessian_inverse.hpp"

#include <algorithm>
#include <cmath>

#include "linear/gram.hpp"
#include "linear/sampled_hessian.hpp"

namespace fastklr {
namespace {

constexpr size_t kSmallFactor = 160;  // up to this, blocks and threads gain nothing
constexpr double kFactorBytes = 48e6;
constexpr double kTermsPerUnknown = 4;

/// Pure Jacobi scaling spoils the cluster of eigenvalues at 1 that wide data has (Hsia, Chiang and
/// Lin, ACML 2018).
constexpr double kDiagonalShare = 0.01;

double factor_cost(size_t size) { return square(real(size)) * (2 + 0.008 * real(size)) + 2e3; }

}  // namespace

bool HessianInverse::can_factor(const Design& design, size_t outputs) {
  const double input = 4 * real(design.rows()) * design.entries_per_row();
  return 8 * square(real(design.features())) * real(2 * outputs + 2) < kFactorBytes + input / 3;
}

HessianInverse::Plan HessianInverse::plan(const Hessian& hessian, double ambition) const {
  const Design& design = hessian.design();
  const size_t outputs = shape_.outputs;
  const size_t width = design.features() + 1;
  const double row_cost = gram_row_cost(design, design.features());
  const double most = real(design.rows()) * std::max(real(outputs) * real(outputs - 1) / 2, 1.0);
  double sample = ambition * std::max(kTermsPerUnknown * real(width * outputs),
                                      hessian.product_cost() / row_cost);
  if (2 * sample > most) sample = most;
  const double drawing = sample * row_cost + 3 * real(design.rows() * outputs);
  const double whole = factor_cost(width * outputs);
  const bool coupled = outputs > 1 && 16 * square(real(width * outputs)) < 4 * kFactorBytes &&
                       whole < 5 * drawing + 1e6 * ambition;
  return {static_cast<size_t>(sample), coupled,
          drawing + (coupled ? whole : real(outputs) * factor_cost(width))};
}

void HessianInverse::update(const Hessian& hessian) {
  const Design& design = hessian.design();
  shape_ = design.shape(hessian.outputs());
  intercept_ = design.has_intercept();
  fresh_ = false;
  if (can_factor(design, shape_.outputs)) {
    const Plan next = plan(hessian, ambition_);
    if (next.cost < spent_ + 4 * hessian.product_cost()) return factor(hessian, next);
  }
  if (!factors_.empty()) return;
  const double weight = kDiagonalShare * hessian.total_weight();
  inverse_diagonal_.clear();
  const Values mean_squares = design.column_mean_squares(pool_);
  for (size_t j = 0; j <= design.features(); ++j)
    inverse_diagonal_.push_back(
        1 / (hessian.ridge(j) + weight * (j < design.features() ? mean_squares[j] : 1)));
}

bool HessianInverse::charge(const Hessian& hessian) {
  spent_ += hessian.product_cost();
  if ((fresh_ && exact_) || !can_factor(hessian.design(), shape_.outputs)) return false;
  const double ambition = fresh_ ? 4 * ambition_ : ambition_;
  const Plan next = plan(hessian, ambition);
  if (spent_ < 1.5 * next.cost + 5 * hessian.product_cost()) return false;
  ambition_ = ambition;
  factor(hessian, next);
  return true;
}

void HessianInverse::factor(const Hessian& hessian, const Plan& plan) {
  const Design& design = hessian.design();
  const size_t outputs = shape_.outputs;
  const size_t width = design.features() + (intercept_ ? 1 : 0);
  const size_t size = plan.coupled ? width * outputs : width;
  factors_.clear();
  fresh_ = true;
  spent_ = 0;
  std::vector<DenseMatrix<double>> matrices(plan.coupled ? 1 : outputs);
  for (DenseMatrix<double>& matrix : matrices)
    matrix = size > kSmallFactor ? Cholesky::blank(size) : DenseMatrix<double>::zeros(size, size);
  const auto matrix_of = [&](size_t o) -> auto& { return matrices[plan.coupled ? 0 : o]; };
  const auto offset = [&](size_t o) { return plan.coupled ? o * width : 0; };
  const bool complete = add_sampled_hessian(hessian, index_range(design.features()), plan.sample,
                                            ++draws_, matrices, pool_);
  exact_ = complete && (outputs == 1 || plan.coupled || ambition_ > 1e3);
  for (size_t o = 0; o < outputs; ++o) {
    for (size_t j = 0; j < width; ++j) {
      double& entry = matrix_of(o)[offset(o) + j][offset(o) + j];
      entry += 1e-14 * entry + hessian.ridge(j);
    }
  }
  for (const DenseMatrix<double>& matrix : matrices) {
    if (size > kSmallFactor) {
      factors_.emplace_back(Cholesky(matrix, 0, pool_));
      continue;
    }
    GrowingCholesky small;
    for (size_t i = 0; i < size; ++i) {
      Vector column(matrix[i], matrix[i] + i + 1);
      const double diagonal = column[i];
      for (double inflation = 1e-13; !small.append(column, 0); inflation *= 100) {
        if (!std::isfinite(column[i])) throw_badly_scaled();
        column[i] = diagonal * (1 + inflation);
      }
    }
    factors_.emplace_back(std::move(small));
  }
}

// A change common to all outputs does nothing for the loss, and the optimum has none.
Vector HessianInverse::apply(Values residual) const {
  const size_t outputs = shape_.outputs;
  const size_t stride = shape_.stride();
  const size_t width = shape_.features + (intercept_ ? 1 : 0);
  Vector out(residual.size());
  if (factors_.empty()) {
    pool_.run_ranges(width, 4096, 0.5 * real(stride), [&](size_t begin, size_t end) {
      for (size_t j = begin; j < end; ++j) {
        const Values line = residual.subspan(j * stride, outputs);
        const double common = outputs == 1 ? 0 : sum(line) / real(outputs);
        for (size_t o = 0; o < outputs; ++o)
          out[j * stride + o] = inverse_diagonal_[j] * (line[o] - common);
      }
    });
    return out;
  }
  Vector x(width * outputs);
  for (size_t e = 0; e < x.size(); ++e) x[e] = residual[e % width * stride + e / width];
  const size_t size = x.size() / factors_.size();
  pool_.run(factors_.size(), 0.3 * real(x.size() * size), [&](size_t f) {
    const std::span part = std::span(x).subspan(f * size, size);
    if (const auto* small = std::get_if<GrowingCholesky>(&factors_[f])) {
      small->solve(part);
    } else {
      std::get<Cholesky>(factors_[f]).solve(part, 1, pool_);
    }
  });
  for (size_t j = 0; j < width; ++j) {
    const double common =
        outputs == 1 ? 0 : sum_terms(outputs, [&](size_t o) { return x[o * width + j]; });
    for (size_t o = 0; o < outputs; ++o)
      out[j * stride + o] = x[o * width + j] - common / real(outputs);
  }
  return out;
}

}  // namespace fastklr
