#include "linalg/growing_cholesky.hpp"

#include <cmath>
#include <utility>

namespace fastklr {

bool GrowingCholesky::append(Vector column, double smallest_pivot) {
  const std::span<double> head(column.data(), size());
  solve_lower(head);
  const double pivot = column.back() - dot(head, head);
  if (!(pivot > smallest_pivot)) return false;
  column.back() = std::sqrt(pivot);
  rows_.push_back(std::move(column));
  return true;
}

// Without the row, each later one has an entry right of the diagonal; Givens rotations clear it.
void GrowingCholesky::remove(size_t position) {
  rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(position));
  std::vector<std::pair<double, double>> rotations;
  for (size_t i = position; i < size(); ++i) {
    Vector& row = rows_[i];
    double carried = row[position];
    for (size_t k = position; k < i; ++k) {
      const auto [cosine, sine] = rotations[k - position];
      row[k] = cosine * carried + sine * row[k + 1];
      carried = cosine * row[k + 1] - sine * carried;
    }
    row[i] = std::hypot(carried, row[i + 1]);
    rotations.emplace_back(carried / row[i], row[i + 1] / row[i]);
    row.pop_back();
  }
}

void GrowingCholesky::solve_lower(std::span<double> x, size_t first) const {
  for (size_t i = first; i < size(); ++i)
    x[i] = (x[i] - dot(x.subspan(first, i - first), Values(rows_[i]).subspan(first))) / rows_[i][i];
}

void GrowingCholesky::solve(std::span<double> x) const {
  solve_lower(x);
  for (size_t i = size(); i-- > 0;) {
    x[i] /= rows_[i][i];
    add_scaled(-x[i], Values(rows_[i]).first(i), x);
  }
}

}  // namespace fastklr
