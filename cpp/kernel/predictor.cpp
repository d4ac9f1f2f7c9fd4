#include "kernel/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

namespace fastklr {
namespace {

constexpr double kRowCostWorthFloat32 = 150;  // nanoseconds; below it, calls and input dominate
constexpr size_t kProbeRows = 48;

}  // namespace

Predictor::Predictor(const Matrix& vectors, const KernelFunction& function,
                     const Expansion& expansion, double allowed_error, ThreadPool& pool)
    : Predictor(vectors,
                find_distinct_rows(vectors, expansion.group_of, Vector(vectors.rows(), 1.0), pool),
                function, expansion, allowed_error, pool) {}

Predictor::Predictor(const Matrix& vectors, const DistinctRows& distinct,
                     const KernelFunction& function, const Expansion& expansion,
                     double allowed_error, ThreadPool& pool)
    : vectors_(vectors),
      kernel_(vectors, distinct.rows, function, false, pool),
      targets_(expansion.targets),
      depth_(targets_.size() / expansion.groups),
      intercepts_(expansion.intercepts) {
  const Indices rows = distinct.rows;
  std::vector<size_t> positions;
  for (size_t group = 0; group < expansion.groups; ++group) {
    while (positions.size() < rows.size() && expansion.group_of[rows[positions.size()]] == group) {
      columns_.push_back(rows[positions.size()]);
      positions.push_back(columns_.size() - 1);
    }
    while (columns_.size() % simd::kPadding != 0) columns_.push_back(columns_.back());
    group_ends_.push_back(columns_.size());
  }
  coefficients_.resize(depth_ * columns_.size());
  for (size_t r = 0; r < depth_; ++r) {
    for (size_t j = 0; j < vectors.rows(); ++j) {
      const size_t column = positions[static_cast<size_t>(distinct.groups[j])];
      coefficients_[r * columns_.size() + column] += expansion.coefficients[r * vectors.rows() + j];
    }
  }
  uses_float32_ = kernel_.allows_float32() &&
                  real(rows.size()) * kernel_.entry_cost() > kRowCostWorthFloat32 &&
                  float32_is_within(allowed_error, pool);
  if (uses_float32_) {
    packed<float>(pool);
  } else {
    packed<double>(pool);
  }
}

/// Compares both precisions on a few of the vectors, for the widest of the sums.
bool Predictor::float32_is_within(double allowed_error, ThreadPool& pool) const {
  const size_t size = kernel_.size();
  Vector weights;
  for (size_t j = 0; j < columns_.size(); ++j) {
    if (j > 0 && columns_[j] == columns_[j - 1]) continue;
    double largest = 0;
    for (size_t r = 0; r < depth_; ++r) {
      const double coefficient = coefficients_[r * columns_.size() + j];
      if (std::abs(coefficient) > std::abs(largest)) largest = coefficient;
    }
    weights.push_back(largest);
  }
  const std::vector<Index> probes = spaced_indices(size, kProbeRows);
  const std::vector<Index> all = index_range(size);
  Vector errors = multiply<float>(kernel_, probes, all, weights, 1, pool);
  add_scaled(-1, multiply<double>(kernel_, probes, all, weights, 1, pool), errors);
  return std::sqrt(dot(errors, errors) / real(errors.size())) <= allowed_error;
}

template <class T>
const Predictor::Packed<T>& Predictor::packed(ThreadPool& pool) const {
  Packed<T>& result = std::get<Packed<T>&>(std::tie(float32_, float64_));
  std::call_once(result.once, [&] {
    const TileEngine& engine = kernel_.engine();
    const PackedRows<T> rows(vectors_, columns_, engine.packing(), pool);
    result.columns = engine.pack_columns(rows.rows(), pool);
    result.coefficients = TileVectors<T>(coefficients_, depth_);
  });
  return result;
}

template <class T>
bool Predictor::score(const Matrix& matrix, Indices rows, double* out, ThreadPool& pool) const {
  const PackedRows<T> part(matrix, rows, kernel_.engine().packing(), pool);
  const T largest_norm = sizeof(T) == sizeof(float) ? T(1e15) : static_cast<T>(1e300);
  for (const PackedRow<T>& row : part.rows()) {
    if (!(row.frequent_norm + row.rare_norm < largest_norm)) return false;
  }
  const Packed<T>& model = packed<T>(pool);
  const size_t count = rows.size();
  Vector sums(targets_.size() * count);
  const auto consume = [&](const Tile<T>& tile) {
    const size_t last = tile.first_column + tile.block.columns;
    auto end = std::ranges::upper_bound(group_ends_, tile.first_column);
    for (size_t column = tile.first_column; column < last; column = *end++) {
      const auto group = static_cast<size_t>(end - group_ends_.begin());
      simd::Block<const T> piece = tile.block;
      piece.values += column - tile.first_column;
      piece.columns = std::min(*end, last) - column;
      model.coefficients.add_products(piece, column, &sums[group * depth_ * count + tile.first_row],
                                      count);
    }
  };
  kernel_.engine().sweep<T>(part.rows(), 0, model.columns, 0, consume);
  for (size_t i = 0; i < count; ++i) {
    double* scores_of_row = std::ranges::copy(intercepts_, out + i * scores()).out - scores();
    for (size_t t = 0; t < targets_.size(); ++t) scores_of_row[targets_[t]] += sums[t * count + i];
  }
  return std::all_of(out, out + count * scores(), [](double x) { return std::isfinite(x); });
}

void Predictor::predict(const Matrix& matrix, size_t first, size_t count, double* out,
                        ThreadPool& pool) const {
  const double entry_cost = kernel_.entry_cost() + 0.01 * real(depth_);
  const size_t chunk = kernel_.engine().rows_per_task(count, columns_.size());
  pool.run_ranges(
      count, chunk, 30 + real(columns_.size()) * entry_cost, [&](size_t begin, size_t end) {
        const auto attempt = [&](Indices rows, double* target) {
          return uses_float32_ ? score<float>(matrix, rows, target, pool)
                               : score<double>(matrix, rows, target, pool);
        };
        const std::vector<Index> rows = index_range(end - begin, first + begin);
        if (attempt(rows, out + begin * scores())) return;
        for (const Index& row : rows) {
          double* target = out + (row - first) * scores();
          matrix.require_finite(row);
          if (attempt({&row, 1}, target) || score<double>(matrix, {&row, 1}, target, pool))
            continue;
          throw std::invalid_argument("The values in row " + std::to_string(row) +
                                      " of X are too large: the kernel overflows float64.");
        }
      });
}

}  // namespace fastklr
