#include "svm/active_set.hpp"

#include <algorithm>
#include <utility>

namespace fastklr {
namespace {

constexpr double kShareWorthShrinking = 0.4;

}  // namespace

ActiveSet::ActiveSet(RowCache& cache, const DualProblem& problem, DualState& state,
                     ThreadPool& pool)
    : cache_(cache),
      problem_(problem),
      state_(state),
      pool_(pool),
      active_(index_range(problem.size())),
      freedom_(problem.size()) {
  for (const Index variable : active_) update_freedom(variable);
}

void ActiveSet::update_freedom(Index variable) {
  const double coefficient = state_.coefficients[variable];
  free_count_ -= freedom_[variable] == kFree ? 1 : 0;
  freedom_[variable] = (coefficient < problem_.upper[variable] ? kRises : 0U) |
                       (coefficient > problem_.lower[variable] ? kFalls : 0U);
  free_count_ += freedom_[variable] == kFree ? 1 : 0;
}

std::vector<Index> ActiveSet::points_of(Indices variables) const {
  std::vector<Index> points(variables.begin(), variables.end());
  const auto count = static_cast<Index>(cache_.points().size());
  if (count < problem_.size()) {
    for (Index& point : points) point %= count;
  }
  return points;
}

Extremes ActiveSet::extremes() const {
  Extremes range;
  for (const Index variable : active_) {
    range.highest = std::max(range.highest, rise_urge(variable));
    range.lowest = std::min(range.lowest, -fall_urge(variable));
  }
  return range;
}

void ActiveSet::subtract_product(Indices targets, Indices sources, Values changes) {
  if (sources.empty()) return;
  const std::vector<Index> rows = points_of(targets);
  const std::vector<Index> columns = points_of(sources);
  const Vector product = state_.float64 ? cache_.multiply<double>(rows, columns, changes, pool_)
                                        : cache_.multiply<float>(rows, columns, changes, pool_);
  for (size_t i = 0; i < targets.size(); ++i) state_.gradient[targets[i]] -= product[i];
}

size_t ActiveSet::assign(Indices variables, Values coefficients) {
  std::vector<Index> moved;
  Vector changes;
  for (size_t i = 0; i < variables.size(); ++i) {
    const double before = std::exchange(state_.coefficients[variables[i]], coefficients[i]);
    if (before == coefficients[i]) continue;
    moved.push_back(variables[i]);
    changes.push_back(coefficients[i] - before);
    update_freedom(variables[i]);
  }
  subtract_product(active_, moved, changes);
  return moved.size();
}

void ActiveSet::shrink(const Extremes& limits, double review_below) {
  const auto settled = [&](Index v) {
    return freedom_[v] != kFree && rise_urge(v) < limits.lowest && -fall_urge(v) > limits.highest;
  };
  const std::vector<Index> sample = gather(active_, spaced_indices(active_.size(), 128));
  if (static_cast<double>(std::ranges::count_if(sample, settled)) <
      kShareWorthShrinking * real(sample.size()))
    return;
  set_aside(settled, review_below);
}

void ActiveSet::thin(size_t stride, double review_below) {
  size_t count = 0;
  set_aside([&](Index v) { return freedom_[v] != kFree && count++ % stride != 0; }, review_below);
}

void ActiveSet::set_aside(FunctionRef<bool(Index)> dropped, double review_below) {
  std::vector<Index> aside(active_.size());
  size_t kept = 0;
  size_t count = 0;
  for (const Index variable : active_) {
    aside[count] = active_[kept] = variable;
    const size_t drop = dropped(variable) ? 1 : 0;
    count += drop;
    kept += 1 - drop;
  }
  aside.resize(count);
  active_.resize(kept);
  layers_.push_back({std::move(aside), gather(state_.coefficients, active_), review_below});
}

double ActiveSet::review_below() const {
  double highest = 0;
  for (const Layer& layer : layers_) highest = std::max(highest, layer.review_below);
  return highest;
}

void ActiveSet::restore_layer() {
  const Layer layer = std::move(layers_.back());
  layers_.pop_back();
  std::vector<Index> moved;
  Vector changes;
  for (size_t i = 0; i < active_.size(); ++i) {
    const double change = state_.coefficients[active_[i]] - layer.kept_coefficients[i];
    if (change == 0) continue;
    moved.push_back(active_[i]);
    changes.push_back(change);
  }
  subtract_product(layer.dropped, moved, changes);
  std::vector<Index> merged(active_.size() + layer.dropped.size());
  std::ranges::merge(active_, layer.dropped, merged.begin());
  active_ = std::move(merged);
}

void ActiveSet::restore_all() {
  while (is_shrunk()) restore_layer();
}

void ActiveSet::forget_layers() {
  layers_.clear();
  active_ = index_range(problem_.size());
}

Vector ActiveSet::recompute(Indices variables) {
  std::vector<Index> support;
  for (Index v = 0; v < problem_.size(); ++v) {
    if (state_.coefficients[v] != 0) support.push_back(v);
  }
  Vector corrections = multiply<double>(
      cache_.kernel(), gather(cache_.points(), points_of(variables)),
      gather(cache_.points(), points_of(support)), gather(state_.coefficients, support), 1, pool_);
  for (size_t i = 0; i < variables.size(); ++i) {
    const double exact = problem_.target[variables[i]] - corrections[i];
    corrections[i] = exact - std::exchange(state_.gradient[variables[i]], exact);
  }
  return corrections;
}

}  // namespace fastklr
