#include "tuning/fold_duals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tuning/block_smo.hpp"

namespace fastklr {
namespace {

constexpr size_t kLargestStoredProblem = 2048;
constexpr int kMostRounds = 10;
constexpr double kFinestViolation = 2e-5;  // that float32 rounds try for

}  // namespace

FoldDuals::FoldDuals(RowCache& cache, std::vector<FoldDual> folds, double tolerance,
                     ThreadPool& pool)
    : cache_(cache),
      folds_(std::move(folds)),
      tolerance_(std::max(tolerance, kFinestViolation)),
      pool_(pool),
      reads_rows_(size() <= kLargestStoredProblem || cache.entries_are_dear()),
      blocks_(folds_.size()) {
  for (const Index point : cache.points())
    rounding_variances_.push_back(square(cache.kernel().rounding_scale(point)));
  if (size() <= kLargestStoredProblem && cache.kernel().allows_float32())
    cache.keep_all<float>(pool);
}

bool FoldDuals::has_rounds_planned() const {
  return std::ranges::any_of(folds_, [](const FoldDual& fold) { return !fold.margin.empty(); });
}

void FoldDuals::solve() {
  for (int round = 0; round < kMostRounds && has_rounds_planned(); ++round) {
    if (pool_.monitor().out_of_time()) break;
    const std::vector<Vector> changes = solve_margins();
    update_gradients(changes);
    for (size_t f = 0; f < folds_.size(); ++f) {
      if (!changes[f].empty()) plan_round(folds_[f]);
    }
  }
  for (FoldDual& fold : folds_) fold.margin.clear();
}

void FoldDuals::plan_round(FoldDual& fold) const {
  const Standing standing(fold.problem, fold.state);
  fold.margin.clear();
  if (!fold.takes_rounds || !(standing.violation > 0.9 * tolerance_)) return;
  fold.margin = standing.within(std::min(standing.violation, 0.1) + 2 * tolerance_,
                                2 * standing.free_count + standing.bounded_count / 2 + 64);
  if (fold.margin.size() > kLargestMargin) fold.margin.clear();
  // Solving exactly is wasted while other rows are likely to join.
  fold.goal = std::max(0.75 * tolerance_, standing.violation > 0.3 ? standing.violation / 50 : 0);
}

/// Sets the new coefficients, and returns their changes.
std::vector<Vector> FoldDuals::solve_margins() {
  std::vector<Vector> changes(folds_.size());
  // Blocks of dear entries come from the cache, which serves one caller at a time.
  const bool side_by_side = pool_.threads() > 1 && !cache_.entries_are_dear() &&
                            cache_.points().size() > kLargestStoredProblem / 2;
  pool_.run(folds_.size(), side_by_side ? 1e6 : 0, [&](size_t f) {
    FoldDual& fold = folds_[f];
    if (fold.margin.empty()) return;
    const BlockSolution solution = solve_block(cache_, fold.problem, fold.state, fold.margin,
                                               fold.goal, blocks_[side_by_side ? f : 0], pool_);
    fold.takes_rounds = !solution.crawled;
    changes[f].resize(size());
    for (size_t i = 0; i < fold.margin.size(); ++i) {
      const double after = solution.coefficients[i];
      const Index v = fold.margin[i];
      changes[f][v] = after - std::exchange(fold.state.coefficients[v], after);
    }
  });
  return changes;
}

/// Once rounding could pass for a violation, the gradients are computed afresh in float64.
void FoldDuals::update_gradients(const std::vector<Vector>& changes) {
  bool blurred = false;
  for (size_t f = 0; f < folds_.size(); ++f) {
    if (changes[f].empty()) continue;
    folds_[f].drift = std::hypot(folds_[f].drift, noise_of(changes[f]));
    blurred = blurred || folds_[f].drift >= tolerance_;
  }
  if (!blurred) {
    subtract_products(changes);
    return;
  }
  std::vector<Vector> coefficients(folds_.size());
  for (size_t f = 0; f < folds_.size(); ++f) {
    if (changes[f].empty()) continue;
    coefficients[f] = folds_[f].state.coefficients;
    folds_[f].state.gradient = folds_[f].problem.target;
    folds_[f].drift = 0;
  }
  subtract_in_one_pass<double>(coefficients);
}

void FoldDuals::subtract_products(const std::vector<Vector>& changes) {
  if (!reads_rows_) {
    subtract_in_one_pass<float>(changes);
    return;
  }
  const std::vector<Index> rows = index_range(size());
  for (size_t f = 0; f < folds_.size(); ++f) {
    const std::vector<Index> moved =
        indices_where(changes[f].size(), [&](Index v) { return changes[f][v] != 0; });
    if (moved.empty()) continue;
    add_scaled(-1, cache_.multiply<float>(rows, moved, gather(changes[f], moved), pool_),
               folds_[f].state.gradient);
  }
}

template <class T>
void FoldDuals::subtract_in_one_pass(const std::vector<Vector>& changes) {
  const std::vector<Index> moving =
      indices_where(folds_.size(), [&](Index f) { return !changes[f].empty(); });
  Vector magnitudes(size());
  for (const Index f : moving) {
    for (size_t v = 0; v < size(); ++v) magnitudes[v] += std::abs(changes[f][v]);
  }
  const std::vector<Index> moved =
      indices_where(size(), [&](Index v) { return magnitudes[v] != 0; });
  if (moved.empty()) return;
  Vector vectors;
  for (const Index f : moving) {
    for (const Index v : moved) vectors.push_back(changes[f][v]);
  }
  const Vector products =
      multiply<T>(cache_.kernel(), cache_.points(), gather(cache_.points(), moved), vectors,
                  moving.size(), pool_);
  for (size_t i = 0; i < moving.size(); ++i)
    add_scaled(-1, Values(products).subspan(i * size(), size()), folds_[moving[i]].state.gradient);
}

double FoldDuals::noise_of(Values coefficients) const {
  if (!cache_.kernel().allows_float32()) return HUGE_VAL;
  const double variance =
      sum_terms(size(), [&](size_t v) { return square(coefficients[v]) * rounding_variances_[v]; });
  return 1e-7 * std::sqrt(variance * cache_.kernel().largest_entry());
}

}  // namespace fastklr
