#include "tuning/standing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fastklr {
namespace {

// By a variable's freedom, whose bits say whether it can rise and fall.
constexpr size_t kFree = 3;
constexpr double kRiseBlock[] = {HUGE_VAL, 0, HUGE_VAL, 0};
constexpr double kFallBlock[] = {HUGE_VAL, HUGE_VAL, 0, 0};
constexpr double kSlackSign[] = {0, -1, 1, 0};
constexpr double kSlackOffset[] = {HUGE_VAL, 0, 0, -HUGE_VAL};
constexpr double kIsFree[] = {0, 0, 0, 1};

constexpr size_t kQuantileSample = 48;

}  // namespace

Standing::Standing(const DualProblem& problem, const DualState& state) : slack(problem.size()) {
  std::vector<Index> freedoms(slack.size());
  double highest = -HUGE_VAL;
  double lowest = HUGE_VAL;
  double free_total = 0;
  size_t free = 0;
  size_t support = 0;
  for (size_t v = 0; v < slack.size(); ++v) {
    const double coefficient = state.coefficients[v];
    const Index freedom = static_cast<Index>(coefficient < problem.upper[v]) +
                          2 * static_cast<Index>(coefficient > problem.lower[v]);
    freedoms[v] = freedom;
    highest = std::max(highest, state.gradient[v] - kRiseBlock[freedom]);
    lowest = std::min(lowest, state.gradient[v] + kFallBlock[freedom]);
    free_total += state.gradient[v] * kIsFree[freedom];
    free += static_cast<size_t>(freedom == kFree);
    support += static_cast<size_t>(coefficient != 0);
  }
  free_count = free;
  bounded_count = support - free;
  violation = highest - lowest;
  const double level = free > 0 ? free_total / real(free) : (highest + lowest) / 2;
  intercept = level;
  for (size_t v = 0; v < slack.size(); ++v)
    slack[v] = kSlackSign[freedoms[v]] * (state.gradient[v] - level) + kSlackOffset[freedoms[v]];
}

std::vector<Index> Standing::within(double reach, size_t limit) const {
  const auto below = [&](double bound) {
    return indices_where(slack.size(), [&](Index v) { return slack[v] < bound; });
  };
  std::vector<Index> chosen = below(reach);
  if (chosen.size() <= limit) return chosen;
  Vector sample = gather(slack, gather(chosen, spaced_indices(chosen.size(), kQuantileSample)));
  const auto cut =
      sample.begin() + static_cast<std::ptrdiff_t>(sample.size() * limit / chosen.size());
  std::ranges::nth_element(sample, cut);
  return below(std::max(*cut, std::numeric_limits<double>::lowest()));
}

}  // namespace fastklr
