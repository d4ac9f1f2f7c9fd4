#include "linear/design.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

namespace fastklr {
namespace {

constexpr size_t kRowsForScales = 4000;
constexpr double kLargestSquaredNorm = 1e240;
constexpr size_t kLargestReusedBlock = size_t{28} << 20U;

double median(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

/// A centre for these features, in increasing order, and 0 for the others: the mean of some
/// medians of medians. A plain mean would follow an outlier, and cost all other rows their digits.
Vector robust_centre(const Matrix& matrix, Indices rows, Indices features) {
  constexpr size_t kGroups = 7;
  const size_t width = features.size();
  Vector values(9 * width);
  Vector first(width);
  Vector centre(matrix.columns());
  for (size_t group = 0; group < kGroups; ++group) {
    for (size_t r = 0; r < 9; ++r) {
      size_t next = 0;
      const Index row = rows[(r * kGroups + group) * rows.size() / (9 * kGroups)];
      matrix.for_each_entry(row, [&](size_t j, double value) {
        if (next < width && features[next] == j) values[r * width + next++] = value;
      });
    }
    for (size_t k = 0; k < width; ++k) {
      const auto third = [&](size_t r) {
        return median(values[r * width + k], values[(r + 3) * width + k],
                      values[(r + 6) * width + k]);
      };
      const double middle = median(third(0), third(1), third(2));
      if (group == 0) centre[features[k]] = first[k] = middle;  // so a constant column's is exact
      centre[features[k]] += (middle - first[k]) / kGroups;
    }
  }
  for (double& value : centre) value = std::isfinite(value) ? value : 0;
  return centre;
}

/// The features that every one of these sparse rows has.
std::vector<Index> full_columns(const Matrix& matrix, Indices rows) {
  std::vector<Index> full;
  matrix.for_each_entry(rows[0], [&](size_t j, double) { full.push_back(static_cast<Index>(j)); });
  for (size_t i = 1; i < rows.size() && !full.empty(); ++i) {
    size_t next = 0;
    size_t kept = 0;
    matrix.for_each_entry(rows[i], [&](size_t j, double /*value*/) {
      while (next < full.size() && full[next] < j) ++next;
      if (next < full.size() && full[next] == j) full[kept++] = full[next++];
    });
    full.resize(kept);
  }
  return full;
}

Vector choose_centre(const Matrix& matrix, Indices rows) {
  const std::vector<Index> full =
      matrix.is_dense() ? index_range(matrix.columns()) : full_columns(matrix, rows);
  return full.empty() ? Vector() : robust_centre(matrix, rows, full);
}

[[noreturn]] void refuse_row(const Matrix& matrix, size_t row, const char* consequence) {
  matrix.require_finite(row);
  throw std::invalid_argument("The values in row " + std::to_string(row) +
                              " of X are too large: " + consequence);
}

}  // namespace

Design::Design(const Matrix& matrix, std::vector<Index> rows, bool intercept, bool centre,
               ThreadPool& pool)
    : shared_(new Shared{matrix, intercept}), rows_(std::move(rows)) {
  // glibc returns freed memory to the system unless it has seen a larger block freed. The solvers'
  // vectors would then be faulted in afresh at every step.
  if (rows_.size() + features() > 4000) Buffer<std::byte>(kLargestReusedBlock).data();
  shared_->rows = rows_;
  shared_->centre =
      centre ? choose_centre(matrix, rows_) : Vector(matrix.is_dense() ? features() : 0);
  measure_rows(pool);
}

void Design::measure_rows(ThreadPool& pool) {
  Vector& norms = shared_->squared_norms;
  norms.resize(matrix().rows());
  const Design whole(shared_, index_range(norms.size()));
  const auto measure = [&](size_t /*part*/, const RowBlock& block, size_t first) {
    for (size_t i = 0; i < block.size(); ++i)
      norms[first + i] = dot(block.values(i), block.values(i));
  };
  whole.for_each_block(whole.task_count(1, 0), 1, measure, pool);
  for (size_t row = 0; row < norms.size(); ++row) {
    if (!(norms[row] < kLargestSquaredNorm)) matrix().require_finite(row);
  }
  double largest = 0;
  for (const Index row : rows_) {
    if (!(norms[row] < kLargestSquaredNorm))
      refuse_row(matrix(), row, "the limit is 1e120. Rescale the features.");
    largest = std::max(largest, norms[row]);
  }
  shared_->largest_norm = std::sqrt(largest);
  shared_->mean_squared_norm =
      sum_terms(rows(), [&](size_t i) { return squared_norm(i); }) / real(rows());
}

Design Design::select(Indices positions) const { return {shared_, gather(rows_, positions)}; }

double Design::pass_cost(size_t outputs) const {
  const double lines = outputs == 1 ? 0 : real(shape(outputs).stride());
  const double entry = is_dense() ? 0.35 + 0.025 * lines : 0.6 + 0.15 * lines;
  return real(rows()) * (4 + lines + entry * entries_per_row());
}

size_t Design::task_count(size_t outputs, double values_per_task) const {
  const double affordable = pass_cost(outputs) / (2e4 + 6 * values_per_task);
  if (affordable < 2) return pass_cost(outputs) > 2e4 + 2 * values_per_task ? 2 : 1;
  return static_cast<size_t>(std::min(affordable, 64.0)) / 2 * 2;
}

void Design::for_each_block(size_t parts, size_t outputs,
                            FunctionRef<void(size_t, const RowBlock&, size_t)> visit,
                            ThreadPool& pool) const {
  const auto rows_between_checks =
      static_cast<size_t>(1e6 * real(rows()) / (pass_cost(outputs) + 1));
  pool.run(parts, pass_cost(outputs), [&](size_t part) {
    RowBlock block = make_block(outputs);
    const size_t end = rows() * (part + 1) / parts;
    for (size_t first = rows() * part / parts, checked = first; first < end;
         first += block.capacity()) {
      if (first > checked + rows_between_checks) {
        pool.monitor().check();
        checked = first;
      }
      block.load(matrix_rows().subspan(first, std::min(block.capacity(), end - first)));
      visit(part, block, first);
    }
  });
}

Vector Design::sum_over_blocks(size_t size, size_t outputs,
                               FunctionRef<void(const RowBlock&, size_t, double*)> add,
                               ThreadPool& pool) const {
  std::vector<Vector> sums(task_count(outputs, real(size)));
  const auto visit = [&](size_t part, const RowBlock& block, size_t first) {
    if (sums[part].empty()) sums[part].resize(size);
    add(block, first, sums[part].data());
  };
  for_each_block(sums.size(), outputs, visit, pool);
  std::erase_if(sums, [](const Vector& part) { return part.empty(); });
  if (sums.empty()) return Vector(size);
  pool.run_ranges(size, 8192, 0.3 * real(sums.size() - 1), [&](size_t begin, size_t end) {
    for (size_t part = 1; part < sums.size(); ++part)
      add_scaled(1, Values(sums[part]).subspan(begin, end - begin),
                 std::span(sums[0]).subspan(begin));
  });
  return std::move(sums[0]);
}

Vector Design::measure_columns(ThreadPool& pool) const {
  const auto add = [](const RowBlock& block, size_t /*first*/, double* sums) {
    for (size_t i = 0; i < block.size(); ++i)
      block.for_each_entry(i, [&](size_t j, double value) { sums[j] += value * value; });
  };
  Vector squares = sum_over_blocks(features(), 1, add, pool);
  for (double& value : squares) value /= real(rows());
  return squares;
}

Vector Design::absolute_sums(Values weights, ThreadPool& pool) const {
  const auto add = [&](const RowBlock& block, size_t first, double* sums) {
    for (size_t i = 0; i < block.size(); ++i) {
      const double weight = weights[first + i];
      block.for_each_entry(i, [&](size_t j, double value) { sums[j] += weight * std::abs(value); });
    }
  };
  return sum_over_blocks(features(), 1, add, pool);
}

Values Design::column_mean_squares(ThreadPool& pool) const {
  std::call_once(shared_->measured_columns, [&] {
    const Design whole(shared_, shared_->rows);
    const bool sample = is_dense() && whole.rows() > 4 * kRowsForScales;
    shared_->column_mean_squares =
        (sample ? whole.select(spaced_indices(whole.rows(), kRowsForScales)) : whole)
            .measure_columns(pool);
  });
  return shared_->column_mean_squares;
}

Vector Design::scaled_norms(Values scales, ThreadPool& pool) const {
  Vector norms(rows());
  const auto measure = [&](size_t /*part*/, const RowBlock& block, size_t first) {
    for (size_t i = 0; i < block.size(); ++i) {
      double total = 0;
      if (const Values row = block.values(i); is_dense()) {
        total = sum_terms(row.size(), [&](size_t j) { return square(row[j]) * scales[j]; });
      } else {
        block.for_each_entry(i, [&](size_t j, double x) { total += x * x * scales[j]; });
      }
      norms[first + i] = total;
    }
  };
  for_each_block(task_count(1, 0), 1, measure, pool);
  return norms;
}

Vector Design::leverages(ThreadPool& pool) const {
  std::call_once(shared_->measured_leverages, [&] {
    const Design whole(shared_, shared_->rows);
    // A feature that the sample lacks is rare, so its rows are to stand out in any case.
    Vector scales = copy_of(column_mean_squares(pool));
    for (double& scale : scales) scale = 1 / (scale + 1e-60);
    const Vector norms = whole.scaled_norms(scales, pool);
    shared_->leverages.resize(matrix().rows());
    for (size_t i = 0; i < norms.size(); ++i)
      shared_->leverages[whole.rows_[i]] =
          static_cast<float>(1 + std::min(norms[i], real(kRowsForScales)));
  });
  Vector values(rows());
  for (size_t i = 0; i < rows(); ++i) values[i] = shared_->leverages[rows_[i]];
  return values;
}

void Design::shift_intercepts(std::span<double> weights, size_t outputs, double sign) const {
  const WeightShape layout = shape(outputs);
  const Vector& centre = shared_->centre;
  for (size_t o = 0; o < outputs; ++o) {
    weights[layout.intercepts() + o] += sign * sum_terms(centre.size(), [&](size_t j) {
                                          return centre[j] * weights[j * layout.stride() + o];
                                        });
  }
}

Vector Design::multiply(Values weights, size_t outputs, ThreadPool& pool) const {
  const size_t stride = shape(outputs).stride();
  Vector scores(outputs * rows());
  std::vector<Vector> lines(task_count(outputs, 0));
  const auto visit = [&](size_t part, const RowBlock& block, size_t first) {
    if (outputs == 1) return block.multiply(0, block.size(), weights.data(), &scores[first]);
    lines[part].resize(RowBlock::kMostRows * stride);
    block.multiply(0, block.size(), weights.data(), lines[part].data());
    for (size_t o = 0; o < outputs; ++o) {
      for (size_t i = 0; i < block.size(); ++i)
        scores[o * rows() + first + i] = lines[part][i * stride + o];
    }
  };
  for_each_block(lines.size(), outputs, visit, pool);
  return scores;
}

Vector Design::multiply_transposed(Values factors, size_t outputs, ThreadPool& pool) const {
  const size_t stride = shape(outputs).stride();
  std::vector<Index> used(rows());
  size_t count = 0;
  for (Index i = 0; i < rows(); ++i) {
    size_t o = 0;
    while (o + 1 < outputs && factors[o * rows() + i] == 0) ++o;
    used[count] = i;
    count += factors[o * rows() + i] != 0 ? 1 : 0;
  }
  used.resize(count);
  const auto fill = [&](size_t first, size_t size, double* lines) {
    for (size_t o = 0; o < outputs; ++o) {
      for (size_t i = 0; i < size; ++i)
        lines[i * stride + o] = factors[o * rows() + used[first + i]];
    }
  };
  return count == rows() ? sweep({}, outputs, fill, pool)
                         : select(used).sweep({}, outputs, fill, pool);
}

Vector Design::sweep(Values weights, size_t outputs, Exchange exchange, ThreadPool& pool) const {
  const WeightShape layout = shape(outputs);
  const size_t stride = layout.stride();
  // A block's lines are kept behind its task's sums.
  const auto add = [&](const RowBlock& block, size_t first, double* sums) {
    double* lines = sums + layout.size();
    if (!weights.empty()) block.multiply(0, block.size(), weights.data(), lines);
    exchange(first, block.size(), lines);
    block.add_rows(0, block.size(), lines, sums);
    for (size_t o = 0; o < outputs && has_intercept(); ++o) {
      sums[layout.intercepts() + o] +=
          sum_terms(block.size(), [&](size_t i) { return lines[i * stride + o]; });
    }
  };
  Vector sums = sum_over_blocks(layout.size() + RowBlock::kMostRows * stride, outputs, add, pool);
  sums.resize(layout.size());
  return sums;
}

void linear_scores(const Matrix& matrix, size_t first, size_t count, Values weights,
                   Values intercepts, double* out, ThreadPool& pool) {
  const WeightShape shape{matrix.columns(), intercepts.size()};
  const size_t outputs = shape.outputs;
  const auto score_by_entry = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const std::span scores(out + i * outputs, outputs);
      std::ranges::copy(intercepts, scores.begin());
      double total = 0;
      const auto add_one = [&](size_t j, double value) { total += value * weights[j]; };
      const auto add_all = [&](size_t j, double value) {
        add_scaled(value, weights.subspan(j * outputs, outputs), scores);
      };
      outputs == 1 ? matrix.for_each_entry(first + i, add_one)
                   : matrix.for_each_entry(first + i, add_all);
      scores[0] += total;
    }
  };
  // Packing the weights costs as much as a few dense rows.
  Vector packed;
  const Vector no_centre(matrix.is_dense() && count > 4 ? shape.features : 0);
  if (!no_centre.empty()) {
    Vector plain(weights.begin(), weights.end());
    plain.insert(plain.end(), intercepts.begin(), intercepts.end());
    packed = shape.pack(plain);
  }
  const auto score_by_block = [&](size_t begin, size_t end) {
    RowBlock block(matrix, no_centre, outputs, end - begin);
    Vector lines(block.capacity() * shape.stride());
    const std::vector<Index> rows = index_range(end - begin, first + begin);
    for (size_t done = 0; done < rows.size(); done += block.size()) {
      block.load(Indices(rows).subspan(done, std::min(block.capacity(), rows.size() - done)));
      block.multiply(0, block.size(), packed.data(), lines.data());
      for (size_t i = 0; i < block.size(); ++i) {
        for (size_t o = 0; o < outputs; ++o)
          out[(begin + done + i) * outputs + o] = lines[i * shape.stride() + o];
      }
    }
  };
  const double row_cost =
      5 + real(matrix.stored()) / real(matrix.rows() + 1) * (0.4 + 0.05 * real(outputs));
  const size_t chunk = round_up(1 + static_cast<size_t>(1e5 / row_cost), RowBlock::kMostRows);
  pool.run_ranges(count, chunk, row_cost, [&](size_t begin, size_t end) {
    packed.empty() ? score_by_entry(begin, end) : score_by_block(begin, end);
    for (size_t e = begin * outputs; e < end * outputs; ++e) {
      if (!std::isfinite(out[e]))
        refuse_row(matrix, first + e / outputs, "the scores overflow float64.");
    }
  });
}

}  // namespace fastklr
