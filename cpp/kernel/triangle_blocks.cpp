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
  const auto [first, count] = share.of(sides * (sides + 1) / 2);
  std::vector<std::pair<size_t, size_t>> blocks;
  size_t place = 0;
  for (size_t top = 0; top < sides; top += height) {
    const size_t bottom = std::min(top + height, sides);
    for (size_t column = 0; column < bottom; ++column) {
      for (size_t row = std::max(top, column); row < bottom; ++row, ++place) {
        if (place >= first && place < first + count) blocks.emplace_back(row, column);
      }
    }
  }
  std::ranges::sort(blocks);
  return blocks;
}

std::vector<Index> touched_positions(Share share, size_t size) {
  const std::vector<size_t> edges = block_edges(size);
  std::vector<bool> touched(edges.size() - 1);
  for (const auto& [row, column] : blocks_of(share, edges)) touched[row] = touched[column] = true;
  std::vector<Index> positions;
  for (size_t b = 0; b < touched.size(); ++b) {
    for (size_t i = edges[b]; touched[b] && i < edges[b + 1]; ++i)
      positions.push_back(static_cast<Index>(i));
  }
  return positions;
}

}  // namespace fastklr
