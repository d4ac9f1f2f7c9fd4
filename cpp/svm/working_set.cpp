#include "svm/working_set.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace fastklr {
namespace {

constexpr double kNone = -std::numeric_limits<double>::infinity();

/// The largest values of a stream. Most of it fails one predictable comparison.
class Largest {
 public:
  struct Candidate {
    double value;
    Index variable;
  };

  explicit Largest(size_t count) : count_(count), candidates_(3 * count) {}

  double threshold() const { return threshold_; }

  void add(double value, Index variable) {
    candidates_[size_++] = {value, variable};
    if (size_ == candidates_.size()) trim();
  }

  std::span<const Candidate> result() {
    if (size_ > count_) trim();
    return {candidates_.data(), size_};
  }

 private:
  void trim() {
    std::nth_element(candidates_.data(), &candidates_[count_ - 1], candidates_.data() + size_,
                     [](const Candidate& a, const Candidate& b) { return a.value > b.value; });
    threshold_ = candidates_[count_ - 1].value;
    size_ = count_;
  }

  size_t count_;
  std::vector<Candidate> candidates_;
  size_t size_ = 0;
  double threshold_ = kNone;
};

}  // namespace

WorkingSetSelector::WorkingSetSelector(const ActiveSet& active)
    : active_(active), is_member_(active.state().coefficients.size()) {}

void WorkingSetSelector::add(Index variable) {
  if (std::exchange(is_member_[variable], 1) == 0) members_.push_back(variable);
}

void WorkingSetSelector::add_violators(Indices variables, size_t each_way) {
  Largest rising(each_way);
  Largest falling(each_way);
  for (size_t i = scramble(rounds_) % stride_; i < variables.size(); i += stride_) {
    const Index v = variables[i];
    const double rise = active_.rise_urge(v);
    const double fall = active_.fall_urge(v);
    if (rise > rising.threshold() && is_member_[v] == 0) rising.add(rise, v);
    if (fall > falling.threshold() && is_member_[v] == 0) falling.add(fall, v);
  }
  for (const auto& candidate : rising.result()) add(candidate.variable);
  for (const auto& candidate : falling.result()) add(candidate.variable);
}

Extremes WorkingSetSelector::select(size_t newcomers, size_t kept, bool all_free, size_t stride) {
  stride_ = stride;
  ++rounds_;
  std::vector<Index> previous = std::exchange(members_, {});
  for (const Index variable : previous) is_member_[variable] = 0;
  std::erase_if(previous, [&](Index v) { return active_.freedom(v) != ActiveSet::kFree; });
  for (const Index variable : std::span(previous).last(std::min(kept, previous.size())))
    add(variable);
  for (const Index variable : all_free ? active_.variables() : Indices()) {
    if (members_.size() < kept && active_.freedom(variable) == ActiveSet::kFree) add(variable);
  }

  const size_t groups = active_.problem().groups();
  for (size_t group = 0; group < groups; ++group)
    add_violators(active_.variables(group), newcomers / groups / 2);
  sort_members();
  return active_.extremes(sorted_);
}

Extremes WorkingSetSelector::select_all() {
  stride_ = 1;
  for (const Index variable : members_) is_member_[variable] = 0;
  members_.clear();
  for (const Index variable : active_.variables()) {
    if (active_.freedom(variable) != 0) add(variable);
  }
  sorted_ = members_;
  return active_.extremes(sorted_);
}

void WorkingSetSelector::sort_members() {
  if (active_.variables().size() > 32 * members_.size()) {
    sorted_ = members_;
    std::ranges::sort(sorted_);
    return;
  }
  // The active variables are in order, and a pass without branches is quicker than a sort.
  sorted_.resize(members_.size() + 1);
  size_t count = 0;
  for (const Index variable : active_.variables()) {
    sorted_[count] = variable;
    count += is_member_[variable];
  }
  sorted_.resize(count);
}

}  // namespace fastklr
