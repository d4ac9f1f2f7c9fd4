#include "data/variance.hpp"

#include <algorithm>

namespace fastklr {
namespace {

/// Weighted sums of stored values, less the first row's: a large offset then costs no digits,
/// and a constant column has a variance of exactly 0.
struct Moments {
  explicit Moments(size_t columns) : weight(columns), first(columns), second(columns) {}

  double total_weight = 0;
  Vector weight;
  Vector first;
  Vector second;
};

template <class Position>
Spread spread_over(const Matrix& matrix, Indices rows, Values weights, size_t columns,
                   const Position& position, ThreadPool& pool) {
  Vector shift(columns);
  matrix.for_each_entry(rows[0], [&](size_t j, double value) { shift[position(j)] = value; });
  const size_t count = std::clamp<size_t>(matrix.stored() / (64 * columns + 32768), 1, 32);
  std::vector<Moments> parts(count, Moments(columns));
  pool.run(count, real(matrix.stored()), [&](size_t p) {
    Moments& part = parts[p];
    double total_weight = 0;
    for (size_t i = rows.size() * p / count; i < rows.size() * (p + 1) / count; ++i) {
      const double weight = weights[i];
      total_weight += weight;
      matrix.for_each_entry(rows[i], [&](size_t column, double value) {
        const size_t j = position(column);
        const double deviation = value - shift[j];
        part.weight[j] += weight;
        part.first[j] += weight * deviation;
        part.second[j] += weight * deviation * deviation;
      });
    }
    part.total_weight = total_weight;
  });

  Spread spread{};
  const double total_weight = sum(weights);
  Vector means(columns);
  for (size_t j = 0; j < columns; ++j) {
    double first = 0;
    double second = 0;
    for (const Moments& part : parts) {
      const double absent = part.total_weight - part.weight[j];
      first += part.first[j] - absent * shift[j];
      second += part.second[j] + absent * shift[j] * shift[j];
    }
    means[j] = shift[j] + first / total_weight;
    spread.within_columns += std::max(second / total_weight - square(first / total_weight), 0.0);
  }
  const double mean = sum(means) / real(matrix.columns());
  spread.between_columns = real(matrix.columns() - columns) * square(mean);
  for (const double column_mean : means) spread.between_columns += square(column_mean - mean);
  return spread;
}

}  // namespace

Spread measure_spread(const Matrix& matrix, Indices rows, Values weights, ThreadPool& pool) {
  if (matrix.columns() <= 2 * matrix.stored() + 65536) {
    return spread_over(matrix, rows, weights, matrix.columns(), [](size_t j) { return j; }, pool);
  }
  // Most columns are empty: number the others, so that a huge index costs no memory.
  std::vector<size_t> used;
  for (const Index row : rows) {
    matrix.for_each_entry(row, [&](size_t j, double /*value*/) { used.push_back(j); });
  }
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  const auto rank = [&](size_t j) {
    return static_cast<size_t>(std::ranges::lower_bound(used, j) - used.begin());
  };
  return spread_over(matrix, rows, weights, used.size(), rank, pool);
}

}  // namespace fastklr
