#include "linear/gram.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {
namespace {

constexpr Index kUnused = ~Index{0};
constexpr size_t kRowsAtOnce = 384;

double dense_row_cost(size_t features) {
  const double width = real(simd::padded(features + 1));
  return width * (1.5 + (width < 400 ? 0.024 : 0.016) * width);
}

double sparse_row_cost(const Design& design) {
  const double entries = design.entries_per_row() + 1;
  return design.is_dense() ? HUGE_VAL : entries * (3 + 0.4 * entries);
}

void add_sparse_block(const RowBlock& block, Values weights, Indices slots, Index constant,
                      DenseMatrix<double>& gram) {
  Vector values(constant + 1);
  std::vector<Index> places(constant + 1);
  for (size_t i = 0; i < block.size(); ++i) {
    size_t size = 0;
    block.for_each_entry(i, [&](size_t j, double value) {
      values[size] = value;
      places[size] = slots[j];
      size += slots[j] != kUnused ? 1 : 0;
    });
    values[size] = 1;
    places[size++] = constant;
    for (size_t a = 0; a < size; ++a) {
      double* line = gram[places[a]];
      const double factor = weights[i] * values[a];
      for (size_t b = 0; b <= a; ++b) line[places[b]] += factor * values[b];
    }
  }
}

void add_dense_rows(const Design& design, Indices rows, Values weights, Indices slots,
                    DenseMatrix<double>& gram, ThreadPool& pool) {
  const size_t width = gram.rows();
  const bool whole = design.is_dense() && width == slots.size() + 1;
  RowBlock block = design.make_block(1);
  DenseMatrix<double> chunk(std::min(kRowsAtOnce, rows.size()), width);
  for (size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    pool.monitor().check();
    const size_t count = std::min(kRowsAtOnce, rows.size() - first);
    for (size_t done = 0; done < count; done += block.size()) {
      block.load(rows.subspan(first + done, std::min(block.capacity(), count - done)));
      for (size_t i = 0; i < block.size(); ++i) {
        double* line = chunk[done + i];
        if (whole) {
          std::ranges::copy(block.values(i), line);
        } else {
          std::fill_n(line, width, 0);
          block.for_each_entry(i, [&](size_t j, double value) {
            if (slots[j] != kUnused) line[slots[j]] = value;
          });
        }
        line[width - 1] = 1;
      }
    }
    const std::vector<Index> all = index_range(count);
    const RowSelection<double> selection{chunk.view(0, 0, count, width), all};
    add_weighted_gram(selection, selection, weights.subspan(first, count), true, gram[0],
                      gram.stride(), pool);
  }
}

}  // namespace

double gram_row_cost(const Design& design, size_t features) {
  return std::min(dense_row_cost(features), sparse_row_cost(design)) + design.entries_per_row();
}

DenseMatrix<double> weighted_gram(const Design& design, Values weights, Indices features,
                                  ThreadPool& pool) {
  const size_t width = features.size() + 1;
  std::vector<Index> slots(design.features(), kUnused);
  for (Index slot = 0; slot < features.size(); ++slot) slots[features[slot]] = slot;
  const bool sparse = sparse_row_cost(design) < dense_row_cost(features.size());

  // A wide product is shared out by its squares, any other by its rows.
  const double cost = real(design.rows()) * gram_row_cost(design, features.size());
  const double affordable = cost / (3e4 + 8 * square(real(width)));
  const size_t count =
      affordable < 2 || (width > 1000 && !sparse)
          ? 1
          : static_cast<size_t>(std::min(affordable, width > 200 ? 2.0 : 16.0)) / 2 * 2;
  std::vector<DenseMatrix<double>> parts(count);
  for (DenseMatrix<double>& part : parts) part = DenseMatrix<double>::zeros(width, width);
  if (sparse) {
    const auto add = [&](size_t part, const RowBlock& block, size_t first) {
      add_sparse_block(block, weights.subspan(first), slots, static_cast<Index>(width - 1),
                       parts[part]);
    };
    design.for_each_block(count, 1, add, pool);
  } else {
    pool.run(count, cost, [&](size_t part) {
      const size_t first = design.rows() * part / count;
      const size_t size = design.rows() * (part + 1) / count - first;
      add_dense_rows(design, design.matrix_rows().subspan(first, size),
                     weights.subspan(first, size), slots, parts[part], pool);
    });
  }
  for (size_t part = 1; part < count; ++part) {
    for (size_t i = 0; i < width; ++i) add_scaled(1, {parts[part][i], i + 1}, {parts[0][i], i + 1});
  }
  return std::move(parts[0]);
}

}  // namespace fastklr
