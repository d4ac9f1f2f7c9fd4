#include "tuning/block_smo.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tuning/standing.hpp"

namespace fastklr {
namespace {

constexpr size_t kStepsPerVariable = 250;
constexpr size_t kSpareRows = 6;  // the gradient, and SMO's scratch

/// A dual problem whose kernel matrix is stored.
class Block {
 public:
  Block(Vector lower, Vector upper, Vector coefficients, Buffer<float>& memory)
      : lower_(std::move(lower)),
        upper_(std::move(upper)),
        coefficients_(std::move(coefficients)),
        stride_(simd::padded(size()) | simd::kPadding) {
    memory.require((size() + kSpareRows) * stride_);
    kernel_ = memory.data();
    std::fill_n(gradient(), stride_, 0.0F);
  }

  size_t size() const { return coefficients_.size(); }
  size_t stride() const { return stride_; }
  float* row(size_t i) const { return kernel_ + i * stride_; }
  float* gradient() const { return row(size()); }
  const Vector& coefficients() const { return coefficients_; }

  /// Each step is taken from `budget`.
  void solve(double tolerance, size_t& budget, Monitor& monitor) {
    const simd::WorkingSet<float> set{.kernel = {kernel_, stride_, size(), size()},
                                      .lower = lower_.data(),
                                      .upper = upper_.data(),
                                      .coefficients = coefficients_.data(),
                                      .gradient = gradient(),
                                      .scratch = gradient() + stride_};
    while (budget > 0 && !monitor.out_of_time()) {
      monitor.check();
      const size_t burst = std::min(2 * size() + 200, budget);
      const simd::SmoProgress progress = simd::routines<float>().run_smo(set, tolerance, burst);
      budget -= progress.steps;
      if (progress.steps < burst) return;
      const std::vector<Index> some = unsettled();
      if (10 * some.size() < 7 * size() && !some.empty())
        solve_part(some, std::max(tolerance, progress.violation / 10), budget, monitor);
    }
  }

 private:
  /// The variables that are free, or near enough to violating that they may yet move.
  std::vector<Index> unsettled() const {
    const float* values = gradient();
    float highest = -HUGE_VALF;
    float lowest = HUGE_VALF;
    for (size_t v = 0; v < size(); ++v) {
      if (coefficients_[v] < upper_[v]) highest = std::max(highest, values[v]);
      if (coefficients_[v] > lower_[v]) lowest = std::min(lowest, values[v]);
    }
    const float room = (highest - lowest) / 3;
    return indices_where(size(), [&](Index v) {
      return (coefficients_[v] > lower_[v] || values[v] >= lowest - room) &&
             (coefficients_[v] < upper_[v] || values[v] <= highest + room);
    });
  }

  void solve_part(Indices some, double tolerance, size_t& budget, Monitor& monitor) {
    Buffer<float> memory;
    Block part(gather(lower_, some), gather(upper_, some), gather(coefficients_, some), memory);
    for (size_t i = 0; i < some.size(); ++i) {
      const float* from = row(some[i]);
      float* to = part.row(i);
      for (size_t j = 0; j < some.size(); ++j) to[j] = from[some[j]];
      std::fill(to + some.size(), to + part.stride_, 0.0F);
      part.gradient()[i] = gradient()[some[i]];
    }
    part.solve(tolerance, budget, monitor);
    std::vector<const float*> rows;
    std::vector<float> changes;
    for (size_t i = 0; i < some.size(); ++i) {
      const double before = std::exchange(coefficients_[some[i]], part.coefficients_[i]);
      if (before == part.coefficients_[i]) continue;
      rows.push_back(row(some[i]));
      changes.push_back(static_cast<float>(part.coefficients_[i] - before));
    }
    Vector product(size());
    simd::routines<float>().add_weighted_rows(rows.data(), changes.data(), rows.size(), 0, size(),
                                              product.data());
    for (size_t v = 0; v < size(); ++v) gradient()[v] -= static_cast<float>(product[v]);
  }

  Vector lower_;
  Vector upper_;
  Vector coefficients_;
  size_t stride_;
  float* kernel_;
};

}  // namespace

BlockSolution solve_block(RowCache& cache, const DualProblem& problem, const DualState& state,
                          Indices variables, double tolerance, Buffer<float>& memory,
                          ThreadPool& pool) {
  Block block(gather(problem.lower, variables), gather(problem.upper, variables),
              gather(state.coefficients, variables), memory);
  cache.fill_square(variables, block.row(0), block.stride(), pool);
  // Only differences of gradients matter; centring them keeps their digits in float32.
  const Vector gradient = gather(state.gradient, variables);
  const double mean = sum(gradient) / real(gradient.size());
  for (size_t v = 0; v < gradient.size(); ++v)
    block.gradient()[v] = static_cast<float>(gradient[v] - mean);
  size_t budget = kStepsPerVariable * variables.size();
  block.solve(tolerance, budget, pool.monitor());
  return {block.coefficients(), budget == 0};
}

}  // namespace fastklr
