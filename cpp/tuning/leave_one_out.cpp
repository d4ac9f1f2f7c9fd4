#include "tuning/leave_one_out.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.hpp"
#include "newton/newton.hpp"

namespace fastklr {
namespace {

constexpr size_t kBatch = 128;  // points whose columns are solved for at once
constexpr double kInflation = 1e-14;

/// The blocks Vᵢ, as in Rasmussen and Williams's Laplace approximation.
///
/// For each output, E = D^½(I + D^½KD^½)⁻¹D^½, with its Hessian weights in D. One output has
/// V = K - KEK. Softmax adds KEₐM⁻¹E_bK to block (a, b), where M = ΣE.
class Posterior {
 public:
  /// An intercept without a penalty is the limit of a large constant added to K.
  Posterior(const KernelOperator& kernel, Values weights, bool has_intercept, ThreadPool& pool)
      : kernel_(kernel), pool_(pool), size_(kernel.size()), outputs_(weights.size() / size_) {
    double lightest = HUGE_VAL;
    for (size_t o = 0; o < outputs_; ++o)
      lightest = std::min(lightest, sum(weights.subspan(o * size_, size_)));
    constant_ = has_intercept ? 1e3 * (1 / lightest + kernel.largest_entry()) : 0;
    for (const double weight : weights) roots_.push_back(std::sqrt(weight));
    for (size_t o = 0; o < outputs_; ++o) factor_output(o);
    if (outputs_ > 1) factor_coupling();
  }

  /// outputs × outputs values for each of these points.
  Vector blocks(Indices points) const {
    const size_t count = points.size();
    const Vector columns = kernel_columns(points);
    std::vector<Vector> products(outputs_, columns);
    Vector blocks(count * outputs_ * outputs_);
    const auto entry = [&](size_t i, size_t a, size_t b) -> double& {
      return blocks[(i * outputs_ + a) * outputs_ + b];
    };
    const auto column = [&](const Vector& all, size_t i) {
      return Values(all).subspan(i * size_, size_);
    };
    for (size_t a = 0; a < outputs_; ++a) {
      apply_e(a, products[a]);
      for (size_t i = 0; i < count; ++i)
        entry(i, a, a) =
            column(columns, i)[points[i]] - dot(column(columns, i), column(products[a], i));
    }
    for (size_t a = 0; a < outputs_ && outputs_ > 1; ++a) {
      Vector solved = products[a];
      coupling_.solve(solved, count, pool_);
      pool_.run(count, 0.3 * real(solved.size() * a), [&](size_t i) {
        for (size_t b = 0; b <= a; ++b)
          entry(i, b, a) = entry(i, a, b) += dot(column(solved, i), column(products[b], i));
      });
    }
    return blocks;
  }

 private:
  Vector kernel_columns(Indices points) const {
    DenseMatrix<double> block(points.size(), size_);
    fill_block(kernel_, points, index_range(size_), block[0], block.stride(), pool_);
    Vector columns;
    for (size_t i = 0; i < points.size(); ++i)
      columns.insert(columns.end(), block[i], block[i] + size_);
    for (double& value : columns) value += constant_;
    return columns;
  }

  /// Factors the matrix whose rows `compute` returns, for a batch of points at a time.
  Cholesky factor_rows(FunctionRef<Vector(Indices)> compute) const {
    DenseMatrix<double> matrix = Cholesky::blank(size_);
    for (size_t first = 0; first < size_; first += kBatch) {
      pool_.monitor().check();
      const size_t count = std::min(kBatch, size_ - first);
      const Vector rows = compute(index_range(count, first));
      for (size_t i = 0; i < count; ++i) std::copy_n(&rows[i * size_], size_, matrix[first + i]);
    }
    return {matrix, kInflation, pool_};
  }

  void factor_output(size_t output) {
    factors_.push_back(factor_rows([&](Indices points) {
      Vector rows = kernel_columns(points);
      scale_by_roots(output, rows);
      for (size_t i = 0; i < points.size(); ++i) {
        for (size_t j = 0; j < size_; ++j)
          rows[i * size_ + j] *= roots_[output * size_ + points[i]];
        rows[i * size_ + points[i]] += 1;
      }
      return rows;
    }));
  }

  void factor_coupling() {
    coupling_ = factor_rows([&](Indices points) {
      Vector total(points.size() * size_);
      for (size_t o = 0; o < outputs_; ++o) {
        Vector units(total.size());
        for (size_t i = 0; i < points.size(); ++i) units[i * size_ + points[i]] = 1;
        apply_e(o, units);
        add_scaled(1, units, total);
      }
      return total;
    });
  }

  void scale_by_roots(size_t output, Vector& vectors) const {
    for (size_t first = 0; first < vectors.size(); first += size_) {
      for (size_t j = 0; j < size_; ++j) vectors[first + j] *= roots_[output * size_ + j];
    }
  }

  void apply_e(size_t output, Vector& vectors) const {
    pool_.monitor().check();
    scale_by_roots(output, vectors);
    factors_[output].solve(vectors, vectors.size() / size_, pool_);
    scale_by_roots(output, vectors);
  }

  const KernelOperator& kernel_;
  ThreadPool& pool_;
  size_t size_;
  size_t outputs_;
  double constant_;
  Vector roots_;
  std::vector<Cholesky> factors_;
  Cholesky coupling_;
};

/// Solves a small dense system by elimination with row pivoting.
Vector solve_dense(std::vector<Vector> matrix, Vector values) {
  const size_t size = values.size();
  for (size_t k = 0; k < size; ++k) {
    size_t pivot = k;
    for (size_t i = k + 1; i < size; ++i) {
      if (std::abs(matrix[i][k]) > std::abs(matrix[pivot][k])) pivot = i;
    }
    std::swap(matrix[k], matrix[pivot]);
    std::swap(values[k], values[pivot]);
    if (matrix[k][k] == 0) matrix[k][k] = 1e-16;
    for (size_t i = 0; i < size; ++i) {
      if (i == k) continue;
      const double factor = -matrix[i][k] / matrix[k][k];
      add_scaled(factor, matrix[k], matrix[i]);
      values[i] += factor * values[k];
    }
  }
  for (size_t k = 0; k < size; ++k) values[k] /= matrix[k][k];
  return values;
}

/// The change in one row's scores: d with (I - VW)d = V∇, for the row's own W and ∇.
Vector newton_step(Values block, Values weights, Values gradient) {
  const size_t outputs = gradient.size();
  const double total = sum(weights);
  std::vector<Vector> matrix(outputs, Vector(outputs));
  Vector pull(outputs);
  for (size_t a = 0; a < outputs; ++a) {
    const Values line = block.subspan(a * outputs, outputs);
    const double mean = outputs > 1 ? dot(line, weights) / total : 0;
    for (size_t b = 0; b < outputs; ++b) matrix[a][b] = -(line[b] - mean) * weights[b];
    matrix[a][a] += 1;
    pull[a] = dot(line, gradient);
  }
  return solve_dense(std::move(matrix), std::move(pull));
}

}  // namespace

Vector leave_one_out_scores(const KernelOperator& kernel, const LogisticLoss& loss,
                            Values coefficients, Values intercepts, bool has_intercept,
                            std::span<const LeftOut> rows, ThreadPool& pool) {
  const size_t size = kernel.size();
  const size_t outputs = loss.outputs();
  const std::vector<Index> points = index_range(size);
  Vector scores = multiply<double>(kernel, points, points, coefficients, outputs, pool);
  add_intercepts(intercepts, 1, scores);
  const LossState state = loss.evaluate(scores, pool);
  const Vector weights = loss.hessian_weights(state);
  const Posterior posterior(kernel, weights, has_intercept, pool);
  Vector blocks;
  for (size_t first = 0; first < size; first += kBatch) {
    const Vector part = posterior.blocks(index_range(std::min(kBatch, size - first), first));
    blocks.insert(blocks.end(), part.begin(), part.end());
  }

  Vector result(rows.size() * outputs);
  pool.run(rows.size(), real(rows.size()) * (200 + std::pow(real(outputs), 3)), [&](size_t i) {
    const auto of_row = [&](Values all, double factor) {
      Vector values(outputs);
      for (size_t o = 0; o < outputs; ++o) values[o] = factor * all[o * size + rows[i].point];
      return values;
    };
    Vector moved = of_row(scores, 1);
    const Values block =
        Values(blocks).subspan(rows[i].point * outputs * outputs, outputs * outputs);
    add_scaled(
        1,
        newton_step(block, of_row(weights, rows[i].share), of_row(state.gradient, rows[i].share)),
        moved);
    std::ranges::copy(moved, &result[i * outputs]);
  });
  return result;
}

}  // namespace fastklr
