#pragma once

#include "runtime/basics.hpp"

namespace fastklr {

/// Unlike std::shuffle, it gives the same order with every standard library.
inline void shuffle(std::span<Index> values, std::uint64_t seed) {
  const std::uint64_t stream = scramble(seed + 1);
  for (size_t size = values.size(); size > 1; --size)
    std::swap(values[size - 1], values[(scramble(stream + size) >> 32U) * size >> 32U]);
}

}  // namespace fastklr
