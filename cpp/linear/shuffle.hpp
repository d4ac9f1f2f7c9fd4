#pragma once

#include <algorithm>

#include "runtime/basics.hpp"

namespace fastklr {

/// Unlike std::shuffle, it gives the same order with every standard library.
inline void shuffle(std::span<Index> values, std::uint64_t seed) {
  const std::uint64_t stream = scramble(seed + 1);
  for (size_t size = values.size(); size > 1; --size)
    std::swap(values[size - 1], values[(scramble(stream + size) >> 32U) * size >> 32U]);
}

/// A random order that is kinder to the caches: runs of `run` neighbours are dealt at random into
/// windows, and only each window is shuffled.
inline std::vector<Index> shuffled_by_runs(Indices values, size_t run, std::uint64_t seed) {
  constexpr size_t kRunsPerWindow = 64;
  std::vector<Index> runs = index_range(ceil_div(values.size(), run));
  shuffle(runs, seed);
  std::vector<Index> order(values.size());
  size_t size = 0;
  for (size_t r = 0, window = 0; r < runs.size(); ++r) {
    for (size_t k = runs[r] * run; k < std::min((runs[r] + 1) * run, values.size()); ++k)
      order[size++] = values[k];
    if (run == 1 || ((r + 1) % kRunsPerWindow != 0 && r + 1 < runs.size())) continue;
    shuffle(std::span(order).subspan(window, size - window), scramble(seed) + r);
    window = size;
  }
  return order;
}

}  // namespace fastklr
