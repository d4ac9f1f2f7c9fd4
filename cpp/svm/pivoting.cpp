#include "svm/pivoting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "linalg/dense.hpp"
#include "linalg/growing_cholesky.hpp"
#include "simd/dispatch.hpp"
#include "svm/dual_problem.hpp"

namespace fastklr {
namespace {

constexpr double kDependentPivot = 1e-14;  // of the diagonal entry, times √(basis size)

class Pivoting {
 public:
  Pivoting(const simd::WorkingSet<double>& set, Monitor& monitor)
      : set_(set), size_(set.kernel.rows), monitor_(monitor), passed_over_(size_) {
    for (size_t i = 0; i < size_; ++i) shift_ += std::abs(entry(i, i)) / real(size_);
    if (shift_ == 0) shift_ = 1;
  }

  PivotingProgress run(double tolerance, size_t max_steps) {
    for (Index v = 0; v < size_; ++v) {
      monitor_.check();
      if (monitor_.out_of_time()) break;
      if (is_free(v)) try_to_enter(v);
    }
    while (steps_ < max_steps && !monitor_.out_of_time()) {
      monitor_.check();
      if (basis_.size() > 1 && basis_spread() > tolerance / 4 && newton_step()) continue;
      const std::optional<Index> entering = worst_violator(tolerance / 2);
      if (!entering) break;
      bring_in(*entering);
    }
    return {steps_, nanoseconds_};
  }

 private:
  double entry(size_t i, size_t j) const { return set_.kernel.values[i * set_.kernel.stride + j]; }
  bool can_rise(Index v) const { return set_.coefficients[v] < set_.upper[v]; }
  bool can_fall(Index v) const { return set_.coefficients[v] > set_.lower[v]; }
  bool is_free(Index v) const { return can_rise(v) && can_fall(v); }
  size_t group_of(Index v) const { return v < set_.split ? 0 : 1; }

  /// Column v of K on the basis, plus a shift within its group. As each group has Σd = 0 the shift
  /// changes no step, but it makes the matrix definite whenever K is so on that plane.
  Vector shifted_column(Index v) const {
    Vector column;
    for (const Index b : basis_)
      column.push_back(entry(v, b) + (group_of(b) == group_of(v) ? shift_ : 0));
    return column;
  }

  void try_to_enter(Index v) {
    Vector column = shifted_column(v);
    const double diagonal = entry(v, v) + shift_;
    column.push_back(diagonal);
    nanoseconds_ += 50 + 0.2 * square(real(basis_.size()));
    const double smallest = kDependentPivot * std::abs(diagonal) * std::sqrt(real(column.size()));
    if (factor_.append(std::move(column), smallest)) basis_.push_back(v);
  }

  Vector basis_gradient() const { return gather(set_.gradient, basis_); }

  ByGroup<double> sum_by_group(Values on_basis) const {
    ByGroup<double> sums = {};
    for (size_t i = 0; i < basis_.size(); ++i) sums[group_of(basis_[i])] += on_basis[i];
    return sums;
  }

  std::optional<size_t> first_in_basis(size_t group) const {
    for (size_t i = 0; i < basis_.size(); ++i) {
      if (group_of(basis_[i]) == group) return i;
    }
    return std::nullopt;
  }

  double basis_spread() const {
    const ByGroup<double> level = levels();
    double largest = 0;
    for (const Index v : basis_)
      largest = std::max(largest, std::abs(set_.gradient[v] - level[group_of(v)]));
    return 2 * largest;
  }

  /// The d that minimises ½ dᵀKd - pullᵀd on the basis, subject to each group's Σd = total.
  Vector solve_on_basis(Vector pull, const ByGroup<double>& totals) {
    factor_.solve(pull);
    Vector earlier;  // how the first group's multiplier moves d
    for (size_t group = 0; group < totals.size(); ++group) {
      if (!first_in_basis(group)) continue;
      Vector response;
      for (const Index v : basis_) response.push_back(group_of(v) == group ? 1 : 0);
      factor_.solve(response);
      if (!earlier.empty())
        add_scaled(-sum_by_group(response)[0] / sum_by_group(earlier)[0], earlier, response);
      const double missing = totals[group] - sum_by_group(pull)[group];
      add_scaled(missing / sum_by_group(response)[group], response, pull);
      earlier = std::move(response);
      nanoseconds_ += 0.7 * square(real(basis_.size()));
    }
    // An ill-conditioned solve must not break the constraints.
    for (size_t group = 0; group < totals.size(); ++group) {
      if (const auto first = first_in_basis(group))
        pull[*first] += totals[group] - sum_by_group(pull)[group];
    }
    return pull;
  }

  /// Returns false once more Newton steps would only chase rounding errors.
  bool newton_step() {
    if (++repeated_newton_steps_ > 2) return false;
    Vector pull = basis_gradient();
    const ByGroup<double> level = levels();
    for (size_t i = 0; i < pull.size(); ++i) pull[i] -= level[group_of(basis_[i])];
    return move(basis_, solve_on_basis(std::move(pull), {}));
  }

  /// Each group's mean gradient on the basis, or else the highest of those that can rise.
  ByGroup<double> levels() const {
    ByGroup<double> levels = sum_by_group(basis_gradient());
    const ByGroup<double> counts = sum_by_group(Vector(basis_.size(), 1.0));
    for (size_t group = 0; group < levels.size(); ++group) {
      if (counts[group] > 0) {
        levels[group] /= counts[group];
        continue;
      }
      levels[group] = std::numeric_limits<double>::lowest();
      const size_t end = group == 0 ? set_.split : size_;
      for (auto v = static_cast<Index>(group * set_.split); v < end; ++v) {
        if (can_rise(v)) levels[group] = std::max(levels[group], set_.gradient[v]);
      }
    }
    return levels;
  }

  std::optional<Index> worst_violator(double least) const {
    const ByGroup<double> level = levels();
    std::vector<std::uint8_t> excluded = passed_over_;
    for (const Index v : basis_) excluded[v] = 1;
    std::optional<Index> worst;
    for (Index v = 0; v < size_; ++v) {
      const double excess = set_.gradient[v] - level[group_of(v)];
      if (std::abs(excess) > least && excluded[v] == 0 &&
          (excess > 0 ? can_rise(v) : can_fall(v))) {
        least = std::abs(excess);
        worst = v;
      }
    }
    return worst;
  }

  /// Moves `entering` while the basis follows so as to keep its gradients level.
  void bring_in(Index entering) {
    const size_t group = group_of(entering);
    const double level = levels()[group];
    for (Index v = 0; v < size_ && !first_in_basis(group); ++v) {
      if (group_of(v) == group && can_rise(v) && set_.gradient[v] == level) try_to_enter(v);
    }
    bool moved = false;
    if (first_in_basis(group)) {
      const double sign = set_.gradient[entering] > level ? 1 : -1;
      ByGroup<double> totals = {};
      totals[group] = -sign;
      Vector pull = shifted_column(entering);
      for (double& value : pull) value *= -sign;
      Vector direction = solve_on_basis(std::move(pull), totals);
      std::vector<Index> variables = basis_;
      variables.push_back(entering);
      direction.push_back(sign);
      moved = move(variables, direction);
    }
    if (!moved) passed_over_[entering] = 1;
    if (is_free(entering)) try_to_enter(entering);
    repeated_newton_steps_ = 0;
  }

  /// An exact line search within the box; a basis variable that blocks it leaves the basis.
  /// It trusts only K and g, so an inaccurate factor costs steps and never correctness.
  bool move(std::vector<Index> variables, const Vector& direction) {
    ++steps_;
    nanoseconds_ += 500 + real(size_) * (3 + 0.15 * real(variables.size()));
    std::vector<const double*> rows(variables.size());
    std::ranges::transform(variables, rows.begin(),
                           [&](Index v) { return set_.kernel.values + v * set_.kernel.stride; });
    Vector product(size_);
    simd::routines<double>().add_weighted_rows(rows.data(), direction.data(), rows.size(), 0, size_,
                                               product.data());
    const ByGroup<double> level = levels();
    double slope = 0;
    double curvature = 0;
    double room = std::numeric_limits<double>::infinity();
    size_t blocker = 0;
    const auto bound = [&](size_t i) {
      return (direction[i] > 0 ? set_.upper : set_.lower)[variables[i]];
    };
    for (size_t i = 0; i < variables.size(); ++i) {
      const Index v = variables[i];
      slope += direction[i] * (set_.gradient[v] - level[group_of(v)]);
      curvature += direction[i] * product[v];
      if (direction[i] != 0 && (bound(i) - set_.coefficients[v]) / direction[i] < room) {
        room = (bound(i) - set_.coefficients[v]) / direction[i];
        blocker = i;
      }
    }
    if (!(slope > 0 && std::isfinite(room))) return false;
    const bool blocked = slope >= curvature * room;
    const double step = blocked ? room : slope / curvature;
    for (size_t i = 0; i < variables.size(); ++i) {
      const Index v = variables[i];
      set_.coefficients[v] =
          std::clamp(set_.coefficients[v] + step * direction[i], set_.lower[v], set_.upper[v]);
    }
    add_scaled(-step, product, {set_.gradient, size_});
    if (blocked) set_.coefficients[variables[blocker]] = bound(blocker);
    if (blocked && blocker < basis_.size()) {
      factor_.remove(blocker);
      basis_.erase(basis_.begin() + static_cast<std::ptrdiff_t>(blocker));
      repeated_newton_steps_ = 0;
    }
    return true;
  }

  const simd::WorkingSet<double>& set_;
  size_t size_;
  Monitor& monitor_;
  std::vector<std::uint8_t> passed_over_;  // found to give no descent
  double shift_ = 0;
  std::vector<Index> basis_;
  GrowingCholesky factor_;
  size_t repeated_newton_steps_ = 0;
  size_t steps_ = 0;
  double nanoseconds_ = 0;
};

}  // namespace

size_t estimate_rank(const RowCache& cache, ThreadPool& pool) {
  const std::vector<Index> sample =
      gather(cache.points(), spaced_indices(cache.points().size(), 320));
  DenseMatrix<double> block(sample.size(), sample.size());
  fill_block(cache.kernel(), sample, sample, block[0], block.stride(), pool);
  GrowingCholesky factor;
  std::vector<Index> basis;
  for (Index i = 0; i < sample.size(); ++i) {
    basis.push_back(i);
    if (!factor.append(gather(block[i], basis), 1e-9 * std::abs(block[i][i]))) basis.pop_back();
  }
  return 10 * basis.size() < 9 * sample.size() ? basis.size() : cache.points().size();
}

PivotingProgress solve_by_pivoting(const simd::WorkingSet<double>& set, double tolerance,
                                   size_t max_steps, Monitor& monitor) {
  return Pivoting(set, monitor).run(tolerance, max_steps);
}

}  // namespace fastklr
