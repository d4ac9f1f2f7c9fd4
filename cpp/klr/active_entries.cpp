#include "klr/active_entries.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace fastklr {
namespace {

/// Leaving out more of the weight would also mislead the intercept, which has no penalty.
constexpr double kLargestShareLeftOut = 0.03;

/// Histogram bins are half an octave wide: a float32's exponent and first mantissa bit.
size_t bin_of(double weight) { return std::bit_cast<std::uint32_t>(static_cast<float>(weight)) >> 22U; }

std::vector<Index> likeliest_classes(const LogisticLoss& loss, const LossState& state) {
  std::vector<Index> likeliest(loss.rows());
  Vector best(loss.rows());
  for (Index c = 0; c < loss.classes(); ++c) {
    for (size_t i = 0; i < loss.rows(); ++i) {
      const double probability = state.probabilities[c * loss.rows() + i];
      likeliest[i] = probability > best[i] ? c : likeliest[i];
      best[i] = std::max(best[i], probability);
    }
  }
  return likeliest;
}

}  // namespace

Entries select_entries(const LogisticLoss& loss, const LossState& state, double allowed_total,
                       double allowed_weight) {
  const size_t rows = loss.rows();
  const size_t outputs = loss.outputs();
  const std::vector<Index> likeliest = outputs > 1 ? likeliest_classes(loss, state) : std::vector<Index>(rows, 1);
  std::vector<std::uint8_t> chosen(outputs * rows);
  for (size_t o = 0; o < outputs; ++o) {
    const auto weight = [&](size_t i) { return likeliest[i] == o ? 0 : loss.hessian_weight(state, o, i); };
    Vector histogram(1024);
    for (size_t i = 0; i < rows; ++i) histogram[bin_of(weight(i))] += weight(i);
    double allowance = std::min(allowed_total, kLargestShareLeftOut * sum(histogram));
    size_t first_bin = 0;
    for (; first_bin < bin_of(allowed_weight) && histogram[first_bin] < allowance; ++first_bin) {
      allowance -= histogram[first_bin];
    }
    for (size_t i = 0; i < rows; ++i) {
      if (likeliest[i] == o || bin_of(weight(i)) < first_bin) continue;
      chosen[o * rows + i] = 1;
      if (outputs > 1) chosen[likeliest[i] * rows + i] = 1;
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
