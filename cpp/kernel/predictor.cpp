#include "kernel/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

namespace fastklr {
namespace {

constexpr double kRowCostWorthFloat32 = 150;  // nanoseconds; below it, calls and input dominate
constexpr size_t kProbeRows = 48;
constexpr double kFloat32Rounding = 3e-8;  // the root-mean-square relative error of one rounding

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
  float64_.largest_norm = HUGE_VAL;
  if (kernel_.allows_float32() && real(rows.size()) * kernel_.entry_cost() > kRowCostWorthFloat32) {
    float32_.largest_norm = float32_reach(allowed_error, pool);
    if (float32_.largest_norm > 0) float32_.engine = &kernel_.engine();
    if (kernel_.keep_bytes(pool)) bytes_.largest_norm = float32_reach(allowed_error, pool);
    if (bytes_.largest_norm > 0) bytes_.engine = &kernel_.float32_engine();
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
double Predictor::float32_reach(double allowed_error, ThreadPool& pool) const {
  const size_t size = kernel_.size();
  Vector weights;
  std::vector<Index> distinct;
  for (size_t j = 0; j < columns_.size(); ++j) {
    if (j > 0 && columns_[j] == columns_[j - 1]) continue;
    double largest = 0;
    for (size_t r = 0; r < depth_; ++r) {
      const double coefficient = coefficients_[r * columns_.size() + j];
      if (std::abs(coefficient) > std::abs(largest)) largest = coefficient;
    }
    weights.push_back(largest);
    distinct.push_back(columns_[j]);
  }
  const std::vector<Index> probes = spaced_indices(size, kProbeRows);
  const std::vector<Index> all = index_range(size);
  Vector errors = multiply<float>(kernel_, probes, all, weights, 1, pool);
  const Vector sums = multiply<double>(kernel_, probes, all, weights, 1, pool);
  add_scaled(-1, sums, errors);
  for (double& error : errors) error /= allowed_error;  // first, as tiny squares would underflow
  const double variance = dot(errors, errors) / real(errors.size());
  const KernelFunction& function = kernel_.engine().function();
  if (!(variance <= 1)) return 0;
  if (function.is_radial() || (function.type == KernelType::polynomial && function.degree == 0))
    return HUGE_VAL;

  // The variance of the error grows as (γ‖x‖² + |coef0|)^degree. Probes of small whole numbers may
  // show none, so it counts as at least that of rounding their sums.
  const double degree = function.type == KernelType::polynomial ? function.degree : 1;
  const double shift = std::abs(function.coef0);
  double growth = 0;
  double rounding = 0;
  for (size_t i = 0; i < probes.size(); ++i) {
    growth += std::pow(scaled_norm(vectors_, distinct[probes[i]]) + shift, degree);
    rounding += square(kFloat32Rounding * sums[i] / allowed_error);
  }
  const double reach = growth / std::max(variance * real(probes.size()), rounding);
  return std::max(std::pow(reach, 1 / degree) - shift, 0.0);
}

double Predictor::scaled_norm(const Matrix& matrix, size_t row) const {
  double norm = 0;
  matrix.for_each_entry(row, [&](size_t /*column*/, double value) { norm += value * value; });
  return kernel_.engine().function().gamma * norm;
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
    const T norm = row.frequent_norm + row.rare_norm;  // bytes have 0 if they are on the grid
    const bool measures = route.engine->packing().grid && std::isfinite(route.largest_norm);
    if (norm < largest_norm &&
        (measures ? scaled_norm(matrix, rows[i]) : norm) <= route.largest_norm) {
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
