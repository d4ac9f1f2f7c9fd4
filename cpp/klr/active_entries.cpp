#include "klr/active_entries.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace fastklr {
namespace {

/// Leaving out more of the weight would also mislead the intercept, which has no penalty.
constexpr double kLargestShareLeftOut = 0.03;

/// Histogram bins are half an octave wide: a float32's exponent and first mantissa bit.
size_t bin_of(double weight) {
  return std::bit_cast<std::uint32_t>(static_cast<float>(weight)) >> 22U;
}

std::vector<Index> heaviest_outputs(Values weights, size_t outputs) {
  const size_t rows = weights.size() / outputs;
  std::vector<Index> heaviest(rows);
  Vector best(rows);
  for (Index o = 0; o < outputs; ++o) {
    for (size_t i = 0; i < rows; ++i) {
      heaviest[i] = weights[o * rows + i] > best[i] ? o : heaviest[i];
      best[i] = std::max(best[i], weights[o * rows + i]);
    }
  }
  return heaviest;
}

}  // namespace

Entries select_entries(Values weights, size_t outputs, double allowed_total,
                       double allowed_weight) {
  const size_t rows = weights.size() / outputs;
  const std::vector<Index> heaviest =
      outputs > 1 ? heaviest_outputs(weights, outputs) : std::vector<Index>(rows, 1);
  std::vector<std::uint8_t> chosen(outputs * rows);
  for (size_t o = 0; o < outputs; ++o) {
    const auto weight = [&](size_t i) { return heaviest[i] == o ? 0 : weights[o * rows + i]; };
    Vector histogram(1024);
    for (size_t i = 0; i < rows; ++i) histogram[bin_of(weight(i))] += weight(i);
    double allowance = std::min(allowed_total, kLargestShareLeftOut * sum(histogram));
    size_t first_bin = 0;
    for (; first_bin < bin_of(allowed_weight) && histogram[first_bin] < allowance; ++first_bin) {
      allowance -= histogram[first_bin];
    }
    for (size_t i = 0; i < rows; ++i) {
      if (heaviest[i] == o || bin_of(weight(i)) < first_bin) continue;
      chosen[o * rows + i] = 1;
      if (outputs > 1) chosen[heaviest[i] * rows + i] = 1;
    }
  }
  Entries entries{rows, {0}, {}};
  for (size_t o = 0; o < outputs; ++o) {
    for (Index i = 0; i < rows; ++i) {
      if (chosen[o * rows + i] != 0) entries.rows.push_back(i);
    }
    entries.starts.push_back(entries.size());
  }
  return entries;
}

}  // namespace fastklr
