// How the lower triangle of a symmetric matrix is cut into blocks, and dealt out to processes.
#pragma once

#include <utility>
#include <vector>

#include "runtime/basics.hpp"

namespace fastklr {

/// A part of a job: the fractions [from, to) of it. Shares that tile [0, 1) do each bit once.
struct Share {
  bool is_whole() const { return from == 0 && to == 1; }

  double from = 0;
  double to = 1;
};

/// Where the blocks begin along a side, and where the last one ends.
std::vector<size_t> block_edges(size_t size);

/// The (row, column) of a share's blocks, row by row; column ≤ row.
///
/// The shares are compact: one of 1/k of the triangle touches some 2/√k of the positions, so only
/// that much of a vector has to travel to it.
std::vector<std::pair<size_t, size_t>> blocks_of(Share share, std::span<const size_t> edges);

/// The [begin, end) ranges of the positions in the rows or columns of a share's blocks.
std::vector<std::pair<size_t, size_t>> touched_ranges(Share share, size_t size);

}  // namespace fastklr
