#include "kernel/row_cache.hpp"

#include <algorithm>
#include <utility>

namespace fastklr {
namespace {

constexpr double kDearEntryCost = 1.2;  // nanoseconds
constexpr size_t kSmallProblem = 4096;  // points whose rows are read from the CPU's caches
constexpr size_t kChunkBytes = size_t{16} << 20U;
constexpr size_t kFewestFreshRows = 64;
constexpr size_t kBatch = 256;  // rows at a time; a multiple of the routines' summation group

/// Writes a tile's columns to the rows `out`, in which the sweep's first row has place `offset`.
template <class T>
void store_transposed(const Tile<T>& tile, T* const* out, size_t offset) {
  std::vector<const T*> lines(tile.block.rows);
  for (size_t i = 0; i < lines.size(); ++i) lines[i] = tile.block.values + i * tile.block.stride;
  simd::routines<T>().transpose(lines.data(), lines.size(), tile.block.columns,
                                out + tile.first_column, offset + tile.first_row);
}

template <class T>
void mirror_lower_triangle(T* values, size_t stride, size_t size, ThreadPool& pool) {
  constexpr size_t kSide = 16;
  std::vector<T*> rows(size);
  for (size_t i = 0; i < size; ++i) rows[i] = values + i * stride;
  pool.run_ranges(size, kSide, real(size) / 4, [&](size_t begin, size_t end) {
    simd::routines<T>().transpose(&rows[begin], end - begin, begin, rows.data(), begin);
    for (size_t i = begin; i < end; ++i) {
      for (size_t j = begin; j < i; ++j) rows[j][i] = rows[i][j];
    }
  });
}

}  // namespace

RowCache::RowCache(const KernelOperator& kernel, std::vector<Index> points, size_t budget_bytes)
    : kernel_(kernel),
      points_(std::move(points)),
      budget_bytes_(budget_bytes),
      // A large problem with a short cut has too few rounds to repay its rows.
      dear_(kernel.entry_cost() >= kDearEntryCost &&
            (points_.size() < 2 * kSmallProblem ||
             kernel.product_cost(points_.size(), kBatch) >
                 real(points_.size() * kBatch) * kernel.entry_cost() / 2)),
      keeps_rows_(dear_ || points_.size() < kSmallProblem) {}

double RowCache::product_cost(size_t targets, size_t sources) const {
  const double computed = kernel_.product_cost(targets, sources);
  return keeps_rows_ ? std::min(computed, real(targets) * real(sources) * kReadCost) : computed;
}

void RowCache::use_value_size(size_t bytes) {
  // An odd number of cache lines keeps the rows from sharing cache sets.
  const size_t row_bytes = (simd::padded(points_.size()) | simd::kPadding) * bytes;
  if (row_bytes == row_bytes_) return;
  row_bytes_ = row_bytes;
  capacity_ = std::min(budget_bytes_ / row_bytes, points_.size());
  rows_per_chunk_ = std::max<size_t>(kChunkBytes / row_bytes, 1);
  slot_of_.assign(points_.size(), kAbsent);
  slots_.clear();
  chunks_.clear();
}

template <class T>
T* RowCache::row(Index point) {
  const size_t slot = slot_of_[point];
  if (slot == kAbsent) return nullptr;
  return reinterpret_cast<T*>(
      &chunks_[slot / rows_per_chunk_][slot % rows_per_chunk_ * row_bytes_]);
}

std::vector<Index> RowCache::admit(Indices sources) {
  std::vector<Index> idle;  // slots that this product does not use, oldest last
  const auto absent = std::ranges::count(gather(slot_of_, sources), kAbsent);
  if (slots_.size() + static_cast<size_t>(absent) > capacity_) {
    for (Index slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].last_use < clock_) idle.push_back(slot);
    }
    std::ranges::sort(idle, std::greater(), [&](Index slot) { return slots_[slot].last_use; });
  }
  std::vector<Index> admitted;
  for (const Index point : sources) {
    if (slot_of_[point] != kAbsent) continue;
    if (slots_.size() < capacity_) {
      if (slots_.size() % rows_per_chunk_ == 0) {
        chunks_.emplace_back(std::min(rows_per_chunk_, capacity_ - slots_.size()) * row_bytes_);
      }
      slot_of_[point] = static_cast<Index>(slots_.size());
      slots_.emplace_back();
    } else if (!idle.empty()) {
      slot_of_[point] = std::exchange(slot_of_[slots_[idle.back()].point], kAbsent);
      idle.pop_back();
    } else {
      break;
    }
    slots_[slot_of_[point]] = {point, clock_};
    admitted.push_back(point);
  }
  return admitted;
}

/// Writes K(sources[i], targets) to out[i], padded with zeros. `targets` are the kernel's rows.
template <class T>
void RowCache::compute_rows(Indices sources, Indices targets, std::span<T* const> out,
                            ThreadPool& pool) {
  const auto transpose = [&](const Tile<T>& tile) { store_transposed<T>(tile, out.data(), 0); };
  kernel_.sweep(targets, gather(points_, sources), transpose, pool);
  for (T* line : out) std::fill(line + targets.size(), line + simd::padded(targets.size()), T{0});
}

template <class T>
void RowCache::keep_all(ThreadPool& pool) {
  use_value_size(sizeof(T));
  const size_t size = points_.size();
  if (capacity_ < size) return;
  admit(index_range(size));
  std::vector<T*> rows(size);
  for (Index i = 0; i < size; ++i) rows[i] = row<T>(i);
  const size_t width = size > 20 * kBatch ? 2 * kBatch : kBatch;  // diagonal blocks are done twice
  for (size_t first = 0; first < size; first += width) {
    const size_t end = std::min(first + width, size);
    const auto store = [&](const Tile<T>& tile) {
      store_transposed<T>(tile, &rows[first], first);
      for (size_t i = 0; i < tile.block.rows; ++i) {
        const size_t point = first + tile.first_row + i;
        if (point < end) continue;  // the diagonal block is its own transpose
        std::copy_n(tile.block.values + i * tile.block.stride, tile.block.columns,
                    rows[point] + first + tile.first_column);
      }
    };
    kernel_.sweep(points().subspan(first), points().subspan(first, end - first), store, pool);
  }
  for (T* line : rows) std::fill(line + size, line + simd::padded(size), T{0});
}

void RowCache::keep_all(bool float64, ThreadPool& pool) {
  if (float64) {
    keep_all<double>(pool);
  } else {
    keep_all<float>(pool);
  }
}

template <class T>
Vector RowCache::multiply(Indices targets, Indices sources, Values weights, ThreadPool& pool) {
  const double reading = real(targets.size()) * real(sources.size()) * kReadCost;
  if (!keeps_rows_ || kernel_.product_cost(targets.size(), sources.size()) < reading / 2) {
    return kernel_.product(gather(points_, targets), gather(points_, sources), weights,
                           std::is_same_v<T, double>, pool);
  }
  use_value_size(sizeof(T));
  ++clock_;
  size_t absent = sources.size();
  for (const Index point : sources) {
    if (slot_of_[point] == kAbsent) continue;
    slots_[slot_of_[point]].last_use = clock_;
    --absent;
  }
  // Whole rows take a pass over all the data, however few they are. For a few targets they can
  // wait until they are many.
  const bool few_targets = targets.size() * 4 < points_.size();
  const bool wait = few_targets && absent < kFewestFreshRows;
  const std::vector<Index> admitted = admit(wait ? Indices() : sources);
  std::vector<T*> fresh(admitted.size());
  std::ranges::transform(admitted, fresh.begin(), [&](Index point) { return row<T>(point); });
  compute_rows<T>(admitted, points_, fresh, pool);

  // Streaming a whole row beats picking from it, unless most of its cache lines are skipped.
  const bool whole_rows =
      !few_targets || (targets.size() * 12 > points_.size() && admitted.size() == absent);
  Vector out(whole_rows ? points_.size() : targets.size());
  for (size_t first = 0; first < sources.size(); first += kBatch) {
    const size_t count = std::min(kBatch, sources.size() - first);
    add_batch<T>(targets, whole_rows, sources.subspan(first, count), weights.subspan(first, count),
                 out, pool);
  }
  return whole_rows ? gather(out, targets) : out;
}

template <class T>
void RowCache::add_batch(Indices targets, bool whole_rows, Indices sources, Values weights,
                         Vector& out, ThreadPool& pool) {
  const auto in_scratch = [&](Index point) { return !whole_rows || slot_of_[point] == kAbsent; };
  const size_t stride = simd::padded(out.size()) | simd::kPadding;
  scratch_.require(static_cast<size_t>(std::ranges::count_if(sources, in_scratch)) * stride *
                   sizeof(T));
  T* next = reinterpret_cast<T*>(scratch_.data());
  std::vector<T*> lines;
  std::vector<T*> absent_lines;
  std::vector<Index> absent;
  for (const Index point : sources) {
    lines.push_back(in_scratch(point) ? std::exchange(next, next + stride) : row<T>(point));
    if (slot_of_[point] != kAbsent) continue;
    absent.push_back(point);
    absent_lines.push_back(lines.back());
  }
  if (!absent.empty()) {
    compute_rows<T>(absent, whole_rows ? points_ : gather(points_, targets), absent_lines, pool);
  }
  if (!whole_rows) {
    pool.run_ranges(sources.size(), 8, 2 * real(targets.size()), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        const T* kept = row<T>(sources[i]);
        if (kept == nullptr) continue;
        for (size_t j = 0; j < targets.size(); ++j) lines[i][j] = kept[targets[j]];
        std::fill(lines[i] + targets.size(), lines[i] + stride, T{0});
      }
    });
  }
  const std::vector<T> factors(weights.begin(), weights.end());
  const size_t chunk =
      simd::padded(ceil_div(out.size(), round_up(ceil_div(out.size() + 1, 2048), 2)) + 1);
  pool.run_ranges(out.size(), chunk, 0.2 * real(sources.size()), [&](size_t begin, size_t end) {
    simd::routines<T>().add_weighted_rows(lines.data(), factors.data(), lines.size(), begin,
                                          end - begin, &out[begin]);
  });
}

template <class T>
void RowCache::fill_square(Indices set, T* out, size_t stride, ThreadPool& pool) {
  const std::vector<Index> rows = gather(points_, set);
  if (!entries_are_dear()) {
    fill_block(kernel_, rows, rows, out, stride, pool);
    return;
  }
  use_value_size(sizeof(T));
  std::vector<Index> absent;
  for (Index i = 0; i < set.size(); ++i) {
    if (slot_of_[set[i]] == kAbsent) absent.push_back(i);
  }
  pool.run_ranges(set.size(), 16, 3 * real(set.size()), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      std::fill(out + i * stride + set.size(), out + i * stride + simd::padded(set.size()), T{0});
      const T* kept = row<T>(set[i]);
      if (kept == nullptr) continue;
      // Only the lower half is fetched from memory, with the columns of the absent rows.
      for (size_t j = 0; j <= i; ++j) out[i * stride + j] = kept[set[j]];
      for (auto j = std::ranges::upper_bound(absent, i); j != absent.end(); ++j)
        out[i * stride + *j] = kept[set[*j]];
    }
  });
  // An absent row's entries stand in the kept rows too, except those among the absent.
  const std::vector<Index> absent_rows = gather(rows, absent);
  const size_t corner_stride = simd::padded(absent.size());
  Buffer<T> corner(absent.size() * corner_stride);
  fill_block(kernel_, absent_rows, absent_rows, corner.data(), corner_stride, pool);
  for (size_t a = 0; a < absent.size(); ++a) {
    T* line = out + absent[a] * stride;
    for (size_t j = 0; j < absent[a]; ++j) line[j] = out[j * stride + absent[a]];
    for (size_t b = 0; b <= a; ++b) line[absent[b]] = corner[a * corner_stride + b];
  }
  mirror_lower_triangle(out, stride, set.size(), pool);
}

template Vector RowCache::multiply<float>(Indices, Indices, Values, ThreadPool&);
template Vector RowCache::multiply<double>(Indices, Indices, Values, ThreadPool&);
template void RowCache::keep_all<float>(ThreadPool&);
template void RowCache::fill_square(Indices, float*, size_t, ThreadPool&);
template void RowCache::fill_square(Indices, double*, size_t, ThreadPool&);

}  // namespace fastklr
