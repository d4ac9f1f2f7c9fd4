#include "learning/training_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace fastklr {
namespace {

/// With fewer groups, a sample of one row from each would be too small to learn from.
constexpr size_t kFewestGroups = 64;

/// Far lighter rows would only make A ill-conditioned.
constexpr double kLeastWeight = 1e-6;

}  // namespace

TrainingRows::TrainingRows(const LearningTable& table, const LearningTask& task, Indices groups)
    : table_(&table), task_(&task), class_shares_(task.classes), placed_(0, 0, 0, 0) {
  const double total = sum(task.weights);
  for (size_t e = 0; e < task.rows.size(); ++e) {
    if (rows_.empty() || rows_.back() != task.rows[e]) {
      rows_.push_back(task.rows[e]);
      starts_.push_back(e);
      weights_.push_back(0);
    }
    weights_.back() += task.weights[e] / total;
    if (task.classes > 0)
      class_shares_[static_cast<size_t>(task.targets[e])] += task.weights[e] / total;
  }
  starts_.push_back(task.rows.size());
  for (double& weight : weights_) weight = std::max(weight * real(rows_.size()), kLeastWeight);
  if (task.classes == 2) class_shares_.erase(class_shares_.begin());

  std::unordered_map<Index, Index> numbers;
  for (size_t i = 0; i < rows_.size() && !groups.empty(); ++i)
    groups_.push_back(numbers.try_emplace(groups[rows_[i]], numbers.size()).first->second);
  if (numbers.size() < kFewestGroups) groups_.clear();
  group_count_ = groups_.empty() ? rows_.size() : numbers.size();
}

Sample TrainingRows::blank_sample(size_t rows) const {
  return {rows, table_->axes.size(), table_->levels.size(), outputs()};
}

void TrainingRows::survey(const Metric& metric) {
  if (placed_.rows == 0) placed_ = {rows_.size(), table_->axes.size(), table_->levels.size(), 0};
  metric.place(rows_, placed_);
}

std::vector<Index> TrainingRows::random_members(size_t count, std::uint64_t seed) const {
  std::vector<float> scores(rows_.size());
  for (size_t i = 0; i < scores.size(); ++i) scores[i] = static_cast<float>(uniform(seed + i));
  return best_members(scores, count);
}

std::vector<Index> TrainingRows::neighbours(size_t count, std::uint64_t seed) const {
  const auto centre = static_cast<size_t>(uniform(seed) * real(rows_.size()));
  const DenseMatrix<float>& coordinates = placed_.coordinates;
  const size_t size = coordinates.columns();
  std::vector<float> closeness(size);
  const float* own = coordinates[0] + centre;
  simd::routines<float>().pair_dense(
      task_->laplacian ? simd::Pairing::absolute_difference : simd::Pairing::squared_difference,
      {&own, 1, coordinates.stride()},
      {coordinates[0], simd::kPanel, coordinates.stride(), coordinates.rows(), size},
      closeness.data(), size, {});
  for (size_t i = 0; i < size && !task_->laplacian; ++i) closeness[i] *= 2;  // the pairing halves
  const size_t codes = placed_.codes.rows();
  simd::active_level().sample.subtract_mismatches(placed_.codes.view(0, 0, codes, size),
                                                  placed_.costs.view(0, 0, codes, size), centre,
                                                  {closeness.data(), size, 1, size});
  return best_members(std::span(closeness).first(rows_.size()), count);
}

std::vector<Index> TrainingRows::best_members(std::span<const float> scores, size_t count) const {
  std::vector<std::pair<float, Index>> ranked(group_count_, {HUGE_VALF, 0});
  for (Index i = 0; i < scores.size(); ++i) {
    auto& best = ranked[groups_.empty() ? i : groups_[i]];
    best = std::min(best, {-scores[i], i});
  }
  const auto end = ranked.begin() + static_cast<std::ptrdiff_t>(count);
  std::nth_element(ranked.begin(), end, ranked.end());
  std::vector<Index> members;
  for (auto each = ranked.begin(); each != end; ++each) members.push_back(each->second);
  std::ranges::sort(members);
  return members;
}

void TrainingRows::label(Indices members, Sample& sample) const {
  for (size_t c = 0; c < outputs(); ++c) std::fill_n(sample.targets[c], members.size(), 0.0F);
  const size_t unscored = task_->classes == 2 ? 1 : 0;  // of two classes the first has no output
  for (size_t i = 0; i < members.size(); ++i) {
    const size_t first = starts_[members[i]];
    const Values weights = Values(task_->weights).subspan(first, starts_[members[i] + 1] - first);
    const double total = sum(weights);
    for (size_t e = 0; e < weights.size(); ++e) {
      const double target = task_->targets[first + e];
      if (task_->classes == 0) {
        sample.targets[0][i] += static_cast<float>(target * weights[e] / total);
      } else if (const auto label = static_cast<size_t>(target); label >= unscored) {
        sample.targets[label - unscored][i] += static_cast<float>(weights[e] / total);
      }
    }
    sample.weights[i] = weights_[members[i]];
  }
}

}  // namespace fastklr
