#include "newton/subsample.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {

Subsample thin_rows(const KernelLoss& loss, size_t count, double compensation) {
  constexpr size_t kFewestPerClass = 8;
  std::vector<std::vector<Index>> members(loss.classes());
  for (Index i = 0; i < loss.rows(); ++i) members[loss.labels()[i]].push_back(i);
  std::vector<Index> rows;
  Vector factors;
  const double thinning = real(loss.rows()) / real(count);
  for (const std::vector<Index>& all : members) {
    const size_t wanted = std::max(kFewestPerClass, all.size() * count / loss.rows());
    const std::vector<Index> kept = gather(all, spaced_indices(all.size(), wanted));
    factors.push_back(sum(gather(loss.costs(), all)) / sum(gather(loss.costs(), kept)) *
                      std::pow(thinning, compensation - 1));
    rows.insert(rows.end(), kept.begin(), kept.end());
  }
  std::ranges::sort(rows);
  Vector costs;
  for (const Index row : rows) costs.push_back(loss.costs()[row] * factors[loss.labels()[row]]);
  return {rows, loss.subset(rows, std::move(costs))};
}

}  // namespace fastklr
