#include "linear/columns.hpp"

namespace fastklr {

void Columns::load(Indices features, ThreadPool& pool) {
  const size_t rows = design_.rows();
  if (columns_.empty()) {
    all_rows_ = index_range(rows);
    ones_.assign(rows, 1);
    columns_.resize(design_.features());
    columns_.push_back({ones_.data(), all_rows_.data(), rows});
    if (!design_.is_dense()) load_sparse(pool);
  }
  std::vector<Index> missing;
  for (const Index j : features) {
    if (columns_[j].values == nullptr) missing.push_back(j);
  }
  if (missing.empty()) return;
  double* values = values_.emplace_back(missing.size() * rows).data();
  const auto copy = [&](size_t /*part*/, const RowBlock& block, size_t first) {
    for (size_t m = 0; m < missing.size(); ++m) {
      for (size_t i = 0; i < block.size(); ++i)
        values[m * rows + first + i] = block.values(i)[missing[m]];
    }
  };
  design_.for_each_block(design_.task_count(1, 0), 1, copy, pool);
  for (size_t m = 0; m < missing.size(); ++m)
    columns_[missing[m]] = {values + m * rows, all_rows_.data(), rows};
}

void Columns::load_sparse(ThreadPool& pool) {
  const size_t features = design_.features();
  std::vector<std::vector<size_t>> places(design_.task_count(1, 4 * real(features)),
                                          std::vector<size_t>(features));
  const auto for_each_entry = [&](const auto& visit) {
    const auto each = [&](size_t part, const RowBlock& block, size_t first) {
      size_t* next = places[part].data();
      for (size_t i = 0; i < block.size(); ++i)
        block.for_each_entry(i, [&](size_t j, double x) { visit(next[j]++, first + i, x); });
    };
    design_.for_each_block(places.size(), 1, each, pool);
  };
  for_each_entry([](size_t /*place*/, size_t /*row*/, double /*value*/) {});
  size_t total = 0;
  for (size_t j = 0; j < features; ++j) {
    for (std::vector<size_t>& part : places) {
      columns_[j].size += part[j];
      total += std::exchange(part[j], total);
    }
  }
  rows_ = Buffer<Index>(total);
  double* values = values_.emplace_back(total).data();
  for (size_t j = 0; j < features; ++j) {
    columns_[j].values = values + places[0][j];
    columns_[j].indices = rows_.data() + places[0][j];
  }
  for_each_entry([values, rows = rows_.data()](size_t place, size_t row, double value) {
    rows[place] = static_cast<Index>(row);
    values[place] = value;
  });
}

}  // namespace fastklr
