#include "svm/interior_point.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"
#include "svm/warm_start.hpp"

namespace fastklr {
namespace {

constexpr size_t kMostIterations = 40;
constexpr double kShareOfTheWay = 0.99;  // to the boundary, in one step

class InteriorPoint {
 public:
  InteriorPoint(const simd::WorkingSet<double>& set, ThreadPool& pool)
      : set_(set),
        size_(set.kernel.rows),
        pool_(pool),
        box_{{set.gradient, set.gradient + size_},
             {set.lower, set.lower + size_},
             {set.upper, set.upper + size_},
             {},
             set.split},
        start_(set.coefficients, set.coefficients + size_),
        x_(size_),
        matrix_(Cholesky::blank(size_)) {
    pool.run_ranges(size_, 64, real(size_), [&](size_t begin, size_t end) {
      for (size_t v = begin; v < end; ++v) std::copy_n(row(v), size_, matrix_[v]);
    });
    box_.totals = sums(start_);
    step_inside();
  }

  size_t run(double tolerance, size_t max_steps) {
    size_t steps = 0;
    while (steps < std::min(max_steps, kMostIterations) && !pool_.monitor().out_of_time() &&
           !is_settled(tolerance) && iterate()) {
      ++steps;
    }
    finish();
    return steps;
  }

 private:
  /// The distances to one of the bounds, and their multipliers.
  struct Side {
    double sign;  ///< of the distance's change as x rises
    Vector distances = {};
    Vector multipliers = {};
    Vector changes = {};  ///< of the multipliers, along the current direction
  };

  const double* row(size_t v) const { return set_.kernel.values + v * set_.kernel.stride; }
  double excess(size_t v) const { return gradient_[v] - levels_[box_.group_of(v)]; }

  /// To the bound that the gradient pushes the variable towards, in units of the gradient.
  double way_to_bound(size_t v) const {
    return sides_[excess(v) > 0 ? 1 : 0].distances[v] * row(v)[v];
  }

  ByGroup<double> sums(Values values) const {
    return {sum(values.first(set_.split)), sum(values.subspan(set_.split))};
  }

  void update_gradient() {
    Vector moves = x_;
    add_scaled(-1, start_, moves);
    gradient_.resize(size_);
    pool_.run_ranges(size_, 64, 0.3 * real(size_), [&](size_t begin, size_t end) {
      for (size_t v = begin; v < end; ++v)
        gradient_[v] = box_.target[v] - dot(moves, {row(v), size_});
    });
  }

  /// Starts well inside the box, with equal products of distance and multiplier.
  void step_inside() {
    const double typical = std::sqrt(dot(start_, start_) / real(size_));
    for (size_t v = 0; v < size_; ++v) {
      const double inset = std::min((box_.upper[v] - box_.lower[v]) / 4, typical / 2);
      x_[v] = std::clamp(start_[v], box_.lower[v] + inset, box_.upper[v] - inset);
      sides_[0].distances.push_back(x_[v] - box_.lower[v]);
      sides_[1].distances.push_back(box_.upper[v] - x_[v]);
    }
    update_gradient();
    const double product =
        sum_terms(size_, [&](size_t v) { return std::abs(box_.target[v] * (x_[v] - start_[v])); }) /
        real(size_);
    for (Side& side : sides_) {
      for (const double distance : side.distances)
        side.multipliers.push_back(std::max(product, 1e-2 * typical) / distance);
      side.changes.resize(size_);
    }
  }

  /// Whether the variables that violate are so near their bounds that moving them there is safe.
  bool is_settled(double tolerance) const {
    return sum_terms(size_, [&](size_t v) {
             return std::abs(excess(v)) > tolerance / 4 ? way_to_bound(v) : 0;
           }) < tolerance / 4;
  }

  /// The mean product of distance and multiplier after a step of this length.
  double complementarity(Values direction, double length) const {
    double total = 0;
    for (const Side& side : sides_) {
      total += sum_terms(size_, [&](size_t v) {
        return (side.distances[v] + length * side.sign * direction[v]) *
               (side.multipliers[v] + length * side.changes[v]);
      });
    }
    return total / real(2 * size_);
  }

  double longest_step(Values direction) const {
    double rate = kShareOfTheWay;
    for (const Side& side : sides_) {
      for (size_t v = 0; v < size_; ++v) {
        rate = std::max({rate, -side.sign * direction[v] / side.distances[v],
                         -side.changes[v] / side.multipliers[v]});
      }
    }
    return kShareOfTheWay / rate;
  }

  /// Newton's direction towards products of `goal`, less the second-order term of `predicted`.
  /// `responses` holds, for each group, the system's solution for that group's indicator.
  std::pair<Vector, ByGroup<double>> direction(const Cholesky& factor, Values responses,
                                               double goal, Values predicted) {
    Vector change(size_);
    for (size_t v = 0; v < size_; ++v) {
      change[v] = excess(v);
      for (Side& side : sides_) {
        side.changes[v] = (goal - side.sign * predicted[v] * side.changes[v]) / side.distances[v];
        change[v] += side.sign * side.changes[v];
      }
    }
    factor.solve(change, 1, pool_);
    Vector reached = x_;
    add_scaled(1, change, reached);
    const ByGroup<double> total = sums(reached);
    const ByGroup<double> over = {total[0] - box_.totals[0], total[1] - box_.totals[1]};
    const ByGroup<double> first = sums(responses.first(size_));
    const ByGroup<double> second = sums(responses.subspan(size_));
    const double a = first[0] > 0 ? first[0] : 1;  // an empty group has no constraint
    const double d = second[1] > 0 ? second[1] : 1;
    const double determinant = a * d - first[1] * second[0];
    const ByGroup<double> rises = {(d * over[0] - second[0] * over[1]) / determinant,
                                   (a * over[1] - first[1] * over[0]) / determinant};
    add_scaled(-rises[0], responses.first(size_), change);
    add_scaled(-rises[1], responses.subspan(size_), change);
    for (Side& side : sides_) {
      for (size_t v = 0; v < size_; ++v)
        side.changes[v] -= side.multipliers[v] * (1 + side.sign * change[v] / side.distances[v]);
    }
    return {std::move(change), rises};
  }

  /// Returns false if rounding leaves no step to take.
  bool iterate() {
    Vector responses(2 * size_);
    for (size_t v = 0; v < size_; ++v) {
      matrix_[v][v] = row(v)[v];
      for (const Side& side : sides_) matrix_[v][v] += side.multipliers[v] / side.distances[v];
      if (!(matrix_[v][v] < 1e150)) return false;
      responses[box_.group_of(v) * size_ + v] = 1;
    }
    const Cholesky factor(matrix_, 1e-13, pool_);
    factor.solve(responses, 2, pool_);
    const Vector predicted = direction(factor, responses, 0, Vector(size_)).first;
    const double now = complementarity(predicted, 0);
    const double goal =
        now * std::pow(complementarity(predicted, longest_step(predicted)) / now, 3);
    const auto [change, rises] = direction(factor, responses, goal, predicted);
    const double length = longest_step(change);
    if (!std::isfinite(sum(change) + rises[0] + rises[1]) || length < 1e-8) return false;
    add_scaled(length, change, x_);
    add_scaled(length, rises, levels_);
    for (Side& side : sides_) {
      add_scaled(length * side.sign, change, side.distances);
      add_scaled(length, side.changes, side.multipliers);
    }
    update_gradient();
    return true;
  }

  void finish() {
    for (size_t v = 0; v < size_; ++v) {
      if (way_to_bound(v) < std::abs(excess(v)))
        x_[v] = excess(v) > 0 ? box_.upper[v] : box_.lower[v];
    }
    x_ = make_feasible(std::move(x_), box_, gradient_);
    update_gradient();
    const double gain = sum_terms(
        size_, [&](size_t v) { return (x_[v] - start_[v]) * (box_.target[v] + gradient_[v]); });
    if (!(gain > 0)) return;
    std::ranges::copy(x_, set_.coefficients);
    std::ranges::copy(gradient_, set_.gradient);
  }

  const simd::WorkingSet<double>& set_;
  size_t size_;
  ThreadPool& pool_;
  DualProblem box_;  // its target is the gradient at the start
  Vector start_;
  Vector x_;
  Vector gradient_;
  ByGroup<double> levels_ = {};
  std::array<Side, 2> sides_ = {Side{1}, Side{-1}};
  DenseMatrix<double> matrix_;  // K, plus the barrier's curvature on the diagonal
};

}  // namespace

PivotingProgress solve_by_interior_point(const simd::WorkingSet<double>& set, double tolerance,
                                         size_t max_steps, ThreadPool& pool) {
  return {InteriorPoint(set, pool).run(tolerance, max_steps), interior_point_cost(set.kernel.rows)};
}

}  // namespace fastklr
