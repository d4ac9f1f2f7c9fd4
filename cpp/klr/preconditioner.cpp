#include "klr/preconditioner.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "kernel/pivoted_cholesky.hpp"

namespace fastklr {
namespace {

constexpr size_t kLargestInnerSize = 4096;
constexpr size_t kRowsPerTask = 512;

/// Eigenvalues this small, beside the system's identity, cost CG no steps.
constexpr double kSmallestGain = 0.6;

/// Woodbury's identity cancels about as many digits as the weighted trace of K has.
constexpr double kLargestFloat32Trace = 2e6;

/// Estimates, in nanoseconds, of what a rank per output costs.
class RankCosts {
 public:
  RankCosts(const KernelOperator& kernel, const Entries& entries, size_t value_bytes)
      : entries_(real(entries.size())),
        outputs_(real(entries.outputs())),
        width_(real(value_bytes) / sizeof(float)),
        entry_cost_(kernel.entry_cost()) {
    Vector per_row(entries.row_count);
    for (const Index row : entries.rows) ++per_row[row];
    for (const double count : per_row) linked_entries_ += count * std::min(count, 8.0);
  }

  double build(size_t rank) const {
    const double m = real(rank);
    const double products = (entries_ + linked_entries_) * m * (m + 48) / 2;
    return width_ * (entries_ * m * (entry_cost_ + 0.5) + 0.014 * products) +
           0.007 * std::pow(outputs_ * m, 3);
  }

  double apply(size_t rank) const {
    return 0.25 * (width_ * entries_ + outputs_ * outputs_ * real(rank)) * real(rank);
  }
  double bytes(size_t rank) const { return 4 * width_ * entries_ * real(rank); }

 private:
  double entries_;
  double outputs_;
  double width_;
  double entry_cost_;
  double linked_entries_ = 0;
};

/// Positions of the values that two increasing lists share.
std::pair<std::vector<Index>, std::vector<Index>> intersect(Indices a, Indices b) {
  std::vector<Index> in_a(std::min(a.size(), b.size()) + 1);
  std::vector<Index> in_b(in_a.size());
  if (!a.empty() && a.size() == b.size() && a.size() == a.back() + size_t{1} &&
      a.back() == b.back()) {
    return {index_range(a.size()), index_range(a.size())};  // both are 0, 1, 2, ...
  }
  size_t count = 0;
  for (Index i = 0, j = 0; i < a.size() && j < b.size();) {
    in_a[count] = i;
    in_b[count] = j;
    const Index x = a[i];
    const Index y = b[j];
    count += x == y ? 1 : 0;
    i += x <= y ? 1 : 0;
    j += y <= x ? 1 : 0;
  }
  in_a.resize(count);
  in_b.resize(count);
  return {std::move(in_a), std::move(in_b)};
}

template <class T>
class Woodbury final : public Preconditioner {
 public:
  Woodbury(const KernelOperator& kernel, Indices points, const Curvature& curvature,
           const PreconditionerBudget& budget, const Lapack& lapack, ThreadPool& pool)
      : entries_(curvature.entries()),
        lapack_(lapack),
        pool_(pool),
        negligible_weight_(budget.negligible_weight),
        factors_(factor_kernel(kernel, points, curvature, budget)),
        offsets_(append_ones(curvature.has_intercept())) {
    for (size_t o = 0; o < factors_.size(); ++o) {
      for (size_t i = 0; i < entries_.rows_of(o).size(); i += kRowsPerTask)
        tasks_.emplace_back(o, i);
    }
  }

  void reweight(const Curvature& curvature) override {
    damped_ = Curvature(entries_, damped_weights(curvature), curvature.has_intercept(), pool_);
    inner_ = Cholesky(inner_matrix(), sizeof(T) == sizeof(float) ? 2e-6 : 1e-14, pool_);
  }

  Vector apply(Values residual) const override {
    // The constants can dwarf the rest; taking them out first keeps the result's sums at 0.
    const Vector constants = damped_.intercepts_of(residual);
    Vector projection = multiply_transposed_factor(damped_.apply(residual, constants));
    inner_.solve(projection, 1, pool_);
    Vector rest(residual.begin(), residual.end());
    for (size_t o = 0; o < constants.size(); ++o) {
      for (double& value : entries_.part(std::span(rest), o)) value -= constants[o];
      projection[offsets_[o + 1] - 1] = 0;  // the last centring finds the intercepts
    }
    subtract_factor_product(projection, rest);
    return damped_.apply_centred(rest);
  }

 private:
  /// Grows all outputs' factors in step, while the next block is likely to repay its price.
  std::vector<PivotedCholesky<T>> factor_kernel(const KernelOperator& kernel, Indices points,
                                                const Curvature& curvature,
                                                const PreconditionerBudget& budget) const {
    const size_t outputs = entries_.outputs();
    const size_t block = outputs > 4 ? 16 : kFactorBlock;
    const RankCosts costs(kernel, entries_, sizeof(T));
    const double product = budget.product_cost + 3e4 + 20 * real(entries_.size());
    const double urgency = budget.urgency;
    const double smallest_gain = kSmallestGain / urgency;
    size_t max_rank = std::clamp<size_t>(kLargestInnerSize / outputs - 1, 1, 16);
    // With many classes and few rows even the first block can cost more than all of CG.
    while (outputs > 4 && max_rank > 1 && costs.build(max_rank) > 3 * urgency * product)
      max_rank /= 2;
    for (size_t rank = block; max_rank >= 16 && rank * outputs < kLargestInnerSize; rank += block) {
      if (costs.build(rank) > 40 * urgency * product || costs.apply(rank) > 2 * urgency * product ||
          costs.bytes(rank) > real(budget.bytes)) {
        break;
      }
      max_rank = rank;
    }

    const Vector weights = curvature.diagonal();
    const double smallest_pivot =
        kernel.largest_entry() * (sizeof(T) == sizeof(float) ? 2e-5 : 1e-13);
    std::vector<PivotedCholesky<T>> factors;
    for (size_t o = 0; o < outputs; ++o) {
      const Values part = entries_.part(Values(weights), o);
      factors.emplace_back(kernel, gather(points, entries_.rows_of(o)),
                           Vector(part.begin(), part.end()), 4 * block, max_rank, smallest_pivot,
                           budget.seed + o);
    }
    Vector gains(outputs, HUGE_VAL);
    size_t rank = 0;
    double steps = HUGE_VAL;
    do {
      // With the intercept's column, the factor fills whole vectors.
      pool_.run(outputs, costs.build(block), [&](size_t o) {
        if (gains[o] > smallest_gain)
          gains[o] =
              factors[o].extend(block - (factors[o].rank() + 1) % simd::kPadding, lapack_, pool_);
      });
      rank = 0;
      for (const auto& factor : factors) rank = std::max(rank, factor.rank());
      // CG's steps grow as the root of the largest eigenvalue that is left.
      steps = std::max(2 * std::sqrt(std::ranges::max(gains)), 3 * urgency);
    } while (std::ranges::max(gains) > smallest_gain && rank < max_rank &&
             costs.build(rank + block) + steps * costs.apply(rank + block) < 2.5 * steps * product);
    return factors;
  }

  Vector damped_weights(const Curvature& curvature) const {
    Vector weights(curvature.weights().begin(), curvature.weights().end());
    for (size_t o = 0, e = 0; o < factors_.size(); ++o) {
      for (const double residual : factors_[o].residuals()) {
        weights[e] /= 1 + weights[e] * std::max(residual, 0.0);
        ++e;
      }
    }
    return weights;
  }

  /// Adds the intercept's column, and returns where each output's columns start among all.
  std::vector<size_t> append_ones(bool intercept) {
    std::vector<size_t> offsets{0};
    for (PivotedCholesky<T>& factor : factors_) {
      const size_t rank = factor.rank();
      for (size_t i = 0; i < factor.factor().rows(); ++i) {
        T* row = factor.factor()[i];
        std::fill(row + rank, row + simd::padded(rank + 1), T{0});
        row[rank] = intercept ? 1 : 0;
      }
      offsets.push_back(offsets.back() + rank + 1);
    }
    return offsets;
  }

  simd::Block<const T> columns_of(size_t output) const {
    const DenseMatrix<T>& factor = factors_[output].factor();
    return factor.view(0, 0, factor.rows(), offsets_[output + 1] - offsets_[output]);
  }

  /// Writes all links between outputs by one product, for when every entry is active.
  void write_all_links(DenseMatrix<double>& inner) const {
    const size_t rows = entries_.row_count;
    DenseMatrix<T> scaled(std::min(rows, kRowsPerTask), offsets_.back());
    for (size_t first = 0; first < rows; first += kRowsPerTask) {
      const std::vector<Index> all = index_range(std::min(kRowsPerTask, rows - first));
      pool_.run_ranges(all.size(), 64, real(offsets_.back()), [&](size_t begin, size_t end) {
        for (size_t o = 0; o < factors_.size(); ++o) {
          for (size_t i = begin; i < end; ++i) {
            const T* line = factors_[o].factor()[first + i];
            const auto row = static_cast<Index>(first + i);
            const auto weight = static_cast<T>(damped_.weights()[o * rows + row] *
                                               std::sqrt(damped_.inverse_total(row)));
            std::transform(line, line + offsets_[o + 1] - offsets_[o], scaled[i] + offsets_[o],
                           [weight](T value) { return weight * value; });
          }
        }
      });
      const RowSelection<T> part{scaled.view(0, 0, all.size(), offsets_.back()), all};
      add_weighted_gram(part, part, Vector(all.size(), -1.0), true, inner[0], inner.stride(),
                        pool_);
    }
    for (size_t o = 0; o < factors_.size(); ++o) {
      for (size_t j = offsets_[o]; j < offsets_[o + 1]; ++j)
        std::fill(inner[j] + offsets_[o], inner[j] + offsets_[o + 1], 0);
    }
  }

  DenseMatrix<double> inner_matrix() const {
    DenseMatrix<double> inner = Cholesky::blank(offsets_.back());
    const Vector diagonal = damped_.diagonal();
    const size_t outputs = entries_.outputs();
    // With narrow factors, picking the rows that link two outputs costs more than using them all.
    const bool at_once = entries_.is_all() && outputs > 4 && offsets_.back() <= 32 * outputs;
    if (at_once) write_all_links(inner);
    pool_.run(outputs * outputs, 0.01 * real(entries_.size() * offsets_[1] * offsets_[1]),
              [&](size_t task) {
                const size_t a = task / outputs;
                const size_t b = task % outputs;
                if (b > a || (at_once && b < a)) return;
                auto [in_a, in_b] = intersect(entries_.rows_of(a), entries_.rows_of(b));
                // Most links, those between two unlikely classes, are too weak to matter even in
                // sum.
                const double weakest =
                    a == b ? 0 : negligible_weight_ / real(outputs * in_a.size() + 1);
                Vector weights(in_a.size());
                size_t count = 0;
                for (size_t i = 0; i < weights.size(); ++i) {
                  const size_t e = entries_.starts[a] + in_a[i];
                  weights[count] = a == b ? diagonal[e]
                                          : -damped_.weights()[e] *
                                                damped_.inverse_total(entries_.rows[e]) *
                                                damped_.weights()[entries_.starts[b] + in_b[i]];
                  in_a[count] = in_a[i];
                  in_b[count] = in_b[i];
                  count += std::abs(weights[count]) >= weakest ? 1 : 0;
                }
                weights.resize(count);
                add_weighted_gram<T>({columns_of(a), in_a}, {columns_of(b), in_b}, weights, a == b,
                                     inner[offsets_[a]] + offsets_[b], inner.stride(), pool_);
              });
    for (size_t o = 0; o < outputs; ++o) {
      const size_t last = offsets_[o + 1] - 1;
      for (size_t j = offsets_[o]; j < last; ++j) inner[j][j] += 1;
      if (inner[last][last] == 0) inner[last][last] = 1;
    }
    return inner;
  }

  double task_cost() const { return 0.1 * real(entries_.size() * offsets_[1]); }

  Vector multiply_transposed_factor(Values values) const {
    std::vector<Vector> parts(tasks_.size());
    pool_.run(tasks_.size(), task_cost(), [&](size_t t) {
      const auto [output, first] = tasks_[t];
      const simd::Block<const T> factor = columns_of(output);
      const size_t count = std::min(kRowsPerTask, factor.rows - first);
      const T* rows[kRowsPerTask];
      T weights[kRowsPerTask];
      for (size_t i = 0; i < count; ++i) {
        rows[i] = factor.values + (first + i) * factor.stride;
        weights[i] = static_cast<T>(values[entries_.starts[output] + first + i]);
      }
      parts[t].resize(factor.columns);
      simd::routines<T>().add_weighted_rows(rows, weights, count, 0, factor.columns,
                                            parts[t].data());
    });
    Vector total(offsets_.back());
    for (size_t t = 0; t < tasks_.size(); ++t)
      add_scaled(1, parts[t], std::span(total).subspan(offsets_[tasks_[t].first]));
    return total;
  }

  void subtract_factor_product(Vector coefficients, Vector& out) const {
    for (double& value : coefficients) value = -value;
    pool_.run(tasks_.size(), task_cost(), [&](size_t t) {
      const auto [output, first] = tasks_[tasks_.size() - 1 - t];  // the last read are still cached
      simd::Block<const T> factor = columns_of(output);
      factor.values += first * factor.stride;
      factor.rows = std::min(kRowsPerTask, factor.rows - first);
      const TileVectors<T> vector(Values(coefficients).subspan(offsets_[output], factor.columns),
                                  1);
      vector.add_products(factor, 0, &out[entries_.starts[output] + first], 0);
    });
  }

  const Entries& entries_;
  const Lapack& lapack_;
  ThreadPool& pool_;
  double negligible_weight_;
  std::vector<PivotedCholesky<T>> factors_;
  std::vector<size_t> offsets_;
  Curvature damped_;
  Cholesky inner_;
  std::vector<std::pair<size_t, size_t>> tasks_;  // an output and its first row
};

}  // namespace

std::unique_ptr<Preconditioner> make_preconditioner(const KernelOperator& kernel, Indices points,
                                                    const Curvature& curvature,
                                                    const PreconditionerBudget& budget,
                                                    const Lapack& lapack, ThreadPool& pool) {
  const double trace =
      std::ranges::max(curvature.totals(curvature.diagonal())) * kernel.largest_entry();
  if (budget.float64 || trace > kLargestFloat32Trace || trace < 1e-12) {
    return std::make_unique<Woodbury<double>>(kernel, points, curvature, budget, lapack, pool);
  }
  return std::make_unique<Woodbury<float>>(kernel, points, curvature, budget, lapack, pool);
}

}  // namespace fastklr
