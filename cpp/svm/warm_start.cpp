#include "svm/warm_start.hpp"

#include <algorithm>
#include <cmath>

namespace fastklr {

Vector make_feasible(Vector coefficients, const DualProblem& problem, Values gradient) {
  double magnitude = 0;
  for (size_t v = 0; v < problem.size(); ++v) {
    coefficients[v] = std::clamp(coefficients[v], problem.lower[v], problem.upper[v]);
    magnitude = std::max(magnitude, std::abs(coefficients[v]));
  }
  double excess = sum(coefficients);
  const double sign = excess > 0 ? 1 : -1;
  std::vector<Index> heavy;
  for (Index v = 0; v < problem.size(); ++v) {
    if (sign * coefficients[v] > 0) heavy.push_back(v);
  }
  std::ranges::stable_sort(heavy, {}, [&](Index v) { return sign * gradient[v]; });
  for (const Index v : heavy) {
    if (sign * excess <= 1e-13 * magnitude) break;
    const double taken = sign * std::min(sign * excess, sign * coefficients[v]);
    coefficients[v] -= taken;
    excess -= taken;
  }
  return coefficients;
}

}  // namespace fastklr
