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
      active_points_(share_points(active_)),
      freedom_(problem.size()) {
  for (const Index variable : active_) update_freedom(variable);
  support_count_ =
      active_.size() - static_cast<size_t>(std::ranges::count(state.coefficients, 0.0));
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
    for (Index& point : points) point -= point < count ? 0 : count;
  }
  return points;
}

ActiveSet::SharedPoints ActiveSet::share_points(Indices variables) const {
  std::vector<Index> points = points_of(variables);
  if (cache_.points().size() == problem_.size()) return {std::move(points), {}};
  constexpr Index kUnseen = ~Index{0};
  std::vector<Index> place_of(cache_.points().size(), kUnseen);
  SharedPoints shared;
  shared.places.reserve(points.size());
  for (const Index point : points) {
    if (place_of[point] == kUnseen) {
      place_of[point] = static_cast<Index>(shared.points.size());
      shared.points.push_back(point);
    }
    shared.places.push_back(place_of[point]);
  }
  return shared;
}

std::pair<std::vector<Index>, Vector> ActiveSet::sum_by_point(Indices variables,
                                                              Values values) const {
  SharedPoints shared = share_points(variables);
  Vector sums(shared.points.size());
  for (size_t i = 0; i < values.size(); ++i) sums[shared.place(i)] += values[i];
  size_t kept = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    shared.points[kept] = shared.points[i];
    sums[kept] = sums[i];
    kept += sums[i] != 0 ? 1 : 0;
  }
  shared.points.resize(kept);
  sums.resize(kept);
  return {std::move(shared.points), std::move(sums)};
}

Indices ActiveSet::variables(size_t group) const {
  const auto second = std::ranges::lower_bound(active_, problem_.split, std::less());
  return group == 0 ? Indices(active_.begin(), second) : Indices(second, active_.end());
}

Extremes ActiveSet::extremes(Indices variables) const {
  Extremes extremes;
  for (const Index variable : variables) {
    Range& range = extremes.ranges[problem_.group_of(variable)];
    range.highest = std::max(range.highest, rise_urge(variable));
    range.lowest = std::min(range.lowest, -fall_urge(variable));
  }
  return extremes;
}

ByGroup<double> ActiveSet::levels() const {
  ByGroup<double> levels = {};
  for (size_t group = 0; group < problem_.groups(); ++group) {
    double total = 0;
    size_t count = 0;
    for (const Index v : variables(group)) {
      if (freedom_[v] != kFree) continue;
      total += state_.gradient[v];
      ++count;
    }
    levels[group] =
        count > 0 ? total / real(count) : extremes(variables(group)).ranges[group].middle();
  }
  if (problem_.groups() == 1) levels[1] = levels[0];
  return levels;
}

void ActiveSet::subtract_product(Indices targets, const SharedPoints& rows, Indices sources,
                                 Values changes) {
  const auto [columns, weights] = sum_by_point(sources, changes);
  if (columns.empty() || targets.empty()) return;
  const Vector product = state_.float64
                             ? cache_.multiply<double>(rows.points, columns, weights, pool_)
                             : cache_.multiply<float>(rows.points, columns, weights, pool_);
  for (size_t i = 0; i < targets.size(); ++i) state_.gradient[targets[i]] -= product[rows.place(i)];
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
    support_count_ += before == 0 ? 1 : 0;
    support_count_ -= coefficients[i] == 0 ? 1 : 0;
  }
  moves_ += moved.size();
  subtract_product(active_, active_points_, moved, changes);
  return moved.size();
}

void ActiveSet::shrink(const ByGroup<double>& levels, double reach, double review_below) {
  const auto settled = [&](Index v) { return freedom_[v] != kFree && excess(v, levels) < -reach; };
  const std::vector<Index> sample = gather(active_, spaced_indices(active_.size(), 128));
  if (static_cast<double>(std::ranges::count_if(sample, settled)) <
      kShareWorthShrinking * real(sample.size()))
    return;
  set_aside(settled, review_below);
}

void ActiveSet::thin(size_t stride, double review_below) {
  size_t position = 0;
  set_aside(
      [&](Index v) {
        return active_points_.place(position++) % stride != 0 && freedom_[v] != kFree;
      },
      review_below);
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
  active_points_ = share_points(active_);
  layers_.push_back({std::move(aside), gather(state_.coefficients, active_), review_below, moves_});
}

double ActiveSet::review_below() const {
  double highest = 0;
  for (const Layer& layer : layers_) highest = std::max(highest, layer.review_below);
  return highest;
}

double ActiveSet::restoring_cost() const {
  const size_t variables_per_point = problem_.size() / cache_.points().size();
  double cost = 0;
  for (const Layer& layer : layers_) {
    const size_t moved =
        std::min({moves_ - layer.moves, layer.kept_coefficients.size(), support_count_});
    cost += cache_.product_cost(layer.dropped.size() / variables_per_point, moved);
  }
  return state_.float64 ? 2 * cost : cost;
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
  subtract_product(layer.dropped, share_points(layer.dropped), moved, changes);
  std::vector<Index> merged(active_.size() + layer.dropped.size());
  std::ranges::merge(active_, layer.dropped, merged.begin());
  active_ = std::move(merged);
  active_points_ = share_points(active_);
}

void ActiveSet::restore_all() {
  while (is_shrunk()) restore_layer();
}

void ActiveSet::forget_layers() {
  layers_.clear();
  active_ = index_range(problem_.size());
  active_points_ = share_points(active_);
}

Vector ActiveSet::recompute(Indices variables) {
  const auto [support, weights] = sum_by_point(index_range(problem_.size()), state_.coefficients);
  const SharedPoints rows = share_points(variables);
  const Vector product = cache_.kernel().product(
      gather(cache_.points(), rows.points), gather(cache_.points(), support), weights, true, pool_);
  Vector corrections(variables.size());
  for (size_t i = 0; i < variables.size(); ++i) {
    const double exact = problem_.target[variables[i]] - product[rows.place(i)];
    corrections[i] = exact - std::exchange(state_.gradient[variables[i]], exact);
  }
  return corrections;
}

}  // namespace fastklr
