#include "kernel/triangle_blocks.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"

namespace fastklr {
namespace {

constexpr size_t kSmallestSide = 96;
constexpr size_t kLargestSide = 512;

/// Rows are taken in bands, and a band column by column. Every share must see the same order,
/// whatever its size, so bands are a fixed fraction of the side.
constexpr size_t kBands = 8;

}  // namespace

std::vector<size_t> block_edges(size_t size) {
  // With 4m + 3 blocks a side, each round of `BlockCache::multiply` has an even number of them.
  const size_t wanted = ceil_div(size, std::clamp<size_t>(size / 6, kSmallestSide, kLargestSide));
  const size_t count = wanted < 3 ? 1 : wanted | 3U;
  const size_t units = ceil_div(size, simd::kPadding);
  std::vector<size_t> edges;
  for (size_t b = 0; b <= count; ++b)
    edges.push_back(std::min(size, units * b / count * simd::kPadding));
  return edges;
}

std::vector<std::pair<size_t, size_t>> blocks_of(Share share, std::span<const size_t> edges) {
  const size_t sides = edges.size() - 1;
  const size_t height = ceil_div(sides, kBands);
  const double total = real(sides * (sides + 1) / 2);
  std::vector<std::pair<size_t, size_t>> blocks;
  double place = 0.5;
  for (size_t top = 0; top < sides; top += height) {
    const size_t bottom = std::min(top + height, sides);
    for (size_t column = 0; column < bottom; ++column) {
      for (size_t row = std::max(top, column); row < bottom; ++row, ++place) {
        if (place >= share.from * total && place < share.to * total)
          blocks.emplace_back(row, column);
      }
    }
  }
  std::ranges::sort(blocks);
  return blocks;
}

std::vector<std::pair<size_t, size_t>> touched_ranges(Share share, size_t size) {
  const std::vector<size_t> edges = block_edges(size);
  std::vector<bool> touched(edges.size() - 1);
  for (const auto& [row, column] : blocks_of(share, edges)) touched[row] = touched[column] = true;
  std::vector<std::pair<size_t, size_t>> ranges;
  for (size_t b = 0; b < touched.size(); ++b) {
    if (!touched[b]) continue;
    if (b == 0 || !touched[b - 1]) ranges.emplace_back(edges[b], 0);
    ranges.back().second = edges[b + 1];
  }
  return ranges;
}

}  // namespace fastklr
