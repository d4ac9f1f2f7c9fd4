#include "data/column_panels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "simd/dispatch.hpp"

namespace fastklr {

using simd::kPanel;

template <class T>
InvertedIndex<T>::InvertedIndex(std::span<const PackedRow<T>> rows) {
  size_t total = 0;
  for (const PackedRow<T>& row : rows) total += row.rare;
  const auto bits = static_cast<unsigned>(std::clamp<size_t>(std::bit_width(total) + 1, 1, 24));
  shift_ = 32 - bits;
  starts_.assign((size_t{1} << bits) + 1, 0);
  for (const PackedRow<T>& row : rows) {
    for (size_t k = 0; k < row.rare; ++k) ++starts_[bucket(row.indices[k])];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  postings_.require(total);
  for (size_t j = rows.size(); j-- > 0;) {
    const PackedRow<T>& row = rows[j];
    for (size_t k = 0; k < row.rare; ++k) {
      const Index feature = row.indices[k];
      postings_[--starts_[bucket(feature)]] = {feature, static_cast<Index>(j),
                                               row.rare_values()[k]};
    }
  }
}

template <class T>
void InvertedIndex<T>::add_matches(const PackedRow<T>& row, bool absolute, T* out) const {
  // Looking up a batch first, without branches, lets its cache misses overlap.
  constexpr size_t kBatch = 64;
  struct Hit {
    const Posting* begin;
    const Posting* end;
    size_t entry;
  };
  const auto add_all = [&](const auto& pairing) {
    for (size_t first = 0; first < row.rare; first += kBatch) {
      Hit hits[kBatch];
      size_t count = 0;
      for (size_t k = first; k < std::min<size_t>(first + kBatch, row.rare); ++k) {
        const size_t b = bucket(row.indices[k]);
        hits[count] = {postings_.data() + starts_[b], postings_.data() + starts_[b + 1], k};
        prefetch(hits[count].begin);
        count += starts_[b] != starts_[b + 1] ? 1 : 0;
      }
      for (const Hit& hit : std::span(hits, count)) {
        const Index feature = row.indices[hit.entry];
        const T factors[] = {0, row.rare_values()[hit.entry]};
        for (const Posting* posting = hit.begin; posting != hit.end; ++posting) {
          out[posting->column] +=
              pairing(factors[posting->feature == feature ? 1 : 0], posting->value);
        }
      }
    }
  };
  if (absolute) {
    add_all([](T a, T b) { return (std::abs(a) + std::abs(b)) - std::abs(a - b); });
  } else {
    add_all([](T a, T b) { return a * b; });
  }
}

template <class T>
ColumnPanels<T>::ColumnPanels(std::span<const PackedRow<T>> rows, const Layout& layout,
                              ThreadPool& pool)
    : size_(rows.size()),
      depth_(layout.width()),
      chunk_(chunk_width(layout)),
      values_(round_up(size_, kPanel) * depth_) {
  pool.run_ranges(size_, kPanel, 5 + real(depth_) / 2, [&](size_t begin, size_t end) {
    fill_panel(rows.subspan(begin, end - begin), layout.sparse, values_.data() + begin * depth_);
  });
  if (!layout.has_rare) return;
  indices_.resize(ceil_div(size_, chunk_));
  pool.run_ranges(size_, chunk_, 200, [&](size_t begin, size_t end) {
    indices_[begin / chunk_] = InvertedIndex<T>(rows.subspan(begin, end - begin));
  });
}

template <class T>
void ColumnPanels<T>::fill_panel(std::span<const PackedRow<T>> rows, bool sparse, T* panel) const {
  if (sparse || rows.size() < kPanel) std::fill_n(panel, depth_ * kPanel, T{0});
  if (sparse) {
    for (size_t j = 0; j < rows.size(); ++j) {
      const PackedRow<T>& row = rows[j];
      for (size_t k = 0; k < row.frequent; ++k) panel[row.slots()[k] * kPanel + j] = row.values[k];
    }
    return;
  }
  const T* sources[kPanel];
  T* lines[kPanel];
  for (size_t first = 0; first < depth_; first += kPanel) {
    const size_t count = std::min(kPanel, depth_ - first);
    for (size_t j = 0; j < rows.size(); ++j) sources[j] = rows[j].values + first;
    for (size_t k = 0; k < count; ++k) lines[k] = panel + (first + k) * kPanel;
    simd::routines<T>().transpose(sources, rows.size(), count, lines, 0);
  }
}

template <class T>
simd::Panels<T> ColumnPanels<T>::panels(size_t first) const {
  return {.values = values_.data() + first * depth_,
          .panel_stride = depth_ * kPanel,
          .depth_stride = kPanel,
          .depth = depth_,
          .columns = std::min(chunk_, size_ - first)};
}

template class InvertedIndex<float>;
template class InvertedIndex<double>;
template class ColumnPanels<float>;
template class ColumnPanels<double>;

}  // namespace fastklr
