#include "data/distinct_rows.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace fastklr {
namespace {

struct Entry {
  std::uint64_t key;
  Index label;
  Index row;
};

std::uint64_t column_multiplier(size_t column) { return scramble(column + 1) | 1U; }

/// A sum over entries to which zeros add nothing, so dense and sparse rows hash alike.
template <class Multiplier>
std::uint64_t hash_row(const Matrix& matrix, size_t row, const Multiplier& multiplier) {
  constexpr std::uint64_t kExponent = 0x7ffULL << 52U;
  std::uint64_t hash = 0;
  std::uint64_t carries = 0;  // the top bit ends up set if an exponent is all ones
  matrix.for_each_entry(row, [&](size_t column, double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);  // -0 becomes 0
    carries |= (bits & kExponent) + (1ULL << 52U);
    hash += (bits ^ (bits >> 32U)) * multiplier(column);
  });
  if ((carries >> 63U) != 0) matrix.require_finite(row);
  return scramble(hash);
}

std::vector<std::uint64_t> hash_rows(const Matrix& matrix, ThreadPool& pool) {
  std::vector<std::uint64_t> table(matrix.is_dense() ? matrix.columns() : 0);
  for (size_t j = 0; j < table.size(); ++j) table[j] = column_multiplier(j);
  const auto look_up = [multipliers = table.data()](size_t j) { return multipliers[j]; };
  std::vector<std::uint64_t> keys(matrix.rows());
  const double row_cost = 5 + real(matrix.stored()) / real(matrix.rows() + 1);
  pool.run_ranges(matrix.rows(), 256, row_cost, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      keys[i] =
          table.empty() ? hash_row(matrix, i, column_multiplier) : hash_row(matrix, i, look_up);
    }
  });
  return keys;
}

/// Hashes are uniform, so a counting sort on the label and the top bits leaves tiny buckets.
std::vector<Entry> sorted_entries(const std::vector<std::uint64_t>& keys, Indices labels,
                                  Values weights, ThreadPool& pool) {
  const size_t classes = labels.empty() ? 1 : size_t{*std::ranges::max_element(labels)} + 1;
  const size_t per_class = std::clamp<size_t>(keys.size() / classes / 2, 1, 1U << 16U);
  const auto bucket = [&](size_t i) {
    return labels[i] * per_class + ((keys[i] >> 32U) * per_class >> 32U);
  };
  std::vector<size_t> ends(classes * per_class + 1);
  for (size_t i = 0; i < keys.size(); ++i) ends[bucket(i) + 1] += weights[i] > 0 ? 1 : 0;
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Entry> entries(ends.back());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (weights[i] > 0) entries[ends[bucket(i)]++] = {keys[i], labels[i], static_cast<Index>(i)};
  }
  pool.run_ranges(ends.size() - 1, 1024, 20, [&](size_t begin, size_t end) {
    for (size_t b = begin; b < end; ++b) {
      std::sort(entries.data() + (b == 0 ? 0 : ends[b - 1]), entries.data() + ends[b],
                [](const Entry& x, const Entry& y) {
                  return std::tie(x.key, x.row) < std::tie(y.key, y.row);
                });
    }
  });
  return entries;
}

using NonZeros = std::vector<std::pair<size_t, double>>;

const NonZeros& read_non_zeros(const Matrix& matrix, size_t row, NonZeros& out) {
  out.clear();
  matrix.for_each_entry(row, [&](size_t column, double value) {
    if (value != 0) out.emplace_back(column, value);
  });
  return out;
}

}  // namespace

DistinctRows find_distinct_rows(const Matrix& matrix, Indices labels, Values weights,
                                ThreadPool& pool) {
  const std::vector<Entry> entries = sorted_entries(hash_rows(matrix, pool), labels, weights, pool);
  DistinctRows distinct;
  distinct.rows.reserve(entries.size());
  distinct.keys.reserve(entries.size());
  distinct.weights.reserve(entries.size());
  distinct.groups.assign(matrix.rows(), -1);
  NonZeros left;
  NonZeros right;
  const Entry* head = nullptr;
  for (const Entry& entry : entries) {
    const bool repeats =
        head != nullptr && head->key == entry.key && head->label == entry.label &&
        read_non_zeros(matrix, head->row, left) == read_non_zeros(matrix, entry.row, right);
    if (!repeats) {
      head = &entry;
      distinct.rows.push_back(entry.row);
      distinct.keys.push_back(entry.key);
      distinct.weights.push_back(0);
    }
    distinct.weights.back() += weights[entry.row];
    distinct.groups[entry.row] = static_cast<std::int32_t>(distinct.rows.size() - 1);
  }
  return distinct;
}

}  // namespace fastklr
