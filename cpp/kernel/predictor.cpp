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
  float64_.engine = &kernel_.engine();
  if (kernel_.allows_float32() && real(rows.size()) * kernel_.entry_cost() > kRowCostWorthFloat32) {
    if (float32_is_within(allowed_error, pool)) float32_.engine = &kernel_.engine();
    if (kernel_.keep_bytes(pool) && float32_is_within(allowed_error, pool))
      bytes_.engine = &kernel_.float32_engine();
  }
  // The usual route is packed now, while all threads are free for it.
  Route<float>& rough = bytes_.engine != nullptr ? bytes_ : float32_;
  if (rough.engine != nullptr) {
    prepare(rough, pool);
  } else {
    prepare(float64_, pool);
  }
}

/// Compares float64 with the kernel's float32 tiles, which come from bytes once it keeps those. It
/// does so on a few of the vectors, for the widest of the sums.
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
  for (double& error : errors) error /= allowed_error;  // first, as tiny squares would underflow
  return dot(errors, errors) <= real(errors.size());
}

template <class T>
void Predictor::prepare(Route<T>& route, ThreadPool& pool) const {
  std::call_once(route.once, [&] {
    const PackedRows<T> rows(vectors_, columns_, route.engine->packing(), pool);
    route.columns = route.engine->pack_columns(rows.rows(), pool);
    route.coefficients = TileVectors<T>(coefficients_, depth_);
  });
}

template <class T>
std::vector<Index> Predictor::score(Route<T>& route, const Matrix& matrix, std::vector<Index> rows,
                                    size_t first, double* out, ThreadPool& pool) const {
  if (route.engine == nullptr || rows.empty()) return rows;
  const PackedRows<T> part(matrix, rows, route.engine->packing(), pool);
  const T largest_norm = sizeof(T) == sizeof(float) ? T(1e15) : static_cast<T>(1e300);
  std::vector<Index> refused;
  std::vector<PackedRow<T>> taken;
  taken.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const PackedRow<T>& row = part.rows()[i];
    if (row.frequent_norm + row.rare_norm < largest_norm) {
      rows[taken.size()] = rows[i];
      taken.push_back(row);
    } else {
      refused.push_back(rows[i]);
    }
  }
  if (taken.empty()) return refused;
  prepare(route, pool);
  const size_t count = taken.size();
  Vector sums(targets_.size() * count);
  const auto consume = [&](const Tile<T>& tile) {
    const size_t last = tile.first_column + tile.block.columns;
    auto end = std::ranges::upper_bound(group_ends_, tile.first_column);
    for (size_t column = tile.first_column; column < last; column = *end++) {
      const auto group = static_cast<size_t>(end - group_ends_.begin());
      simd::Block<const T> piece = tile.block;
      piece.values += column - tile.first_column;
      piece.columns = std::min(*end, last) - column;
      route.coefficients.add_products(piece, column, &sums[group * depth_ * count + tile.first_row],
                                      count);
    }
  };
  route.engine->template sweep<T>(taken, 0, route.columns, 0, consume);
  for (size_t i = 0; i < count; ++i) {
    const std::span line(out + (rows[i] - first) * scores(), scores());
    std::ranges::copy(intercepts_, line.begin());
    for (size_t t = 0; t < targets_.size(); ++t) line[targets_[t]] += sums[t * count + i];
    if (!std::ranges::all_of(line, [](double x) { return std::isfinite(x); }))
      refused.push_back(rows[i]);
  }
  return refused;
}

void Predictor::predict(const Matrix& matrix, size_t first, size_t count, double* out,
                        ThreadPool& pool) const {
  const double entry_cost = kernel_.entry_cost() + 0.01 * real(depth_);
  const size_t chunk = kernel_.engine().rows_per_task(count, columns_.size());
  pool.run_ranges(
      count, chunk, 30 + real(columns_.size()) * entry_cost, [&](size_t begin, size_t end) {
        std::vector<Index> left = index_range(end - begin, first + begin);
        left = score(bytes_, matrix, std::move(left), first, out, pool);
        left = score(float32_, matrix, std::move(left), first, out, pool);
        left = score(float64_, matrix, std::move(left), first, out, pool);
        if (left.empty()) return;
        const Index row = std::ranges::min(left);
        matrix.require_finite(row);
        throw std::invalid_argument("The values in row " + std::to_string(row) +
                                    " of X are too large: the kernel overflows float64.");
      });
}

}  // namespace fastklr
