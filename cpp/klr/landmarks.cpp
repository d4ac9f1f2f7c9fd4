#include "klr/landmarks.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "kernel/pivoted_cholesky.hpp"

namespace fastklr {
namespace {

// Nanoseconds per cubed row of a Cholesky factor: a sixth of a float64 product in dense.cpp.
constexpr double kFactorCost = 0.004;

DenseMatrix<double> padded_gram(const KlrContext& context, Indices landmarks) {
  DenseMatrix<double> gram = Cholesky::blank(landmarks.size());
  fill_block(context.kernel, landmarks, landmarks, gram[0], gram.stride(), context.pool);
  return gram;
}

/// The part of the pilot's scores on the candidates that the pivots so far cannot interpolate.
class Remainder {
 public:
  Remainder(const KlrContext& context, const KlrExpansion& pilot, const KernelLoss& loss,
            Indices candidates)
      : size_(candidates.size()),
        scores_(context.products.multiply_once(context.kernel, {candidates, pilot.support, true},
                                               pilot.coefficients, loss.outputs(), context.pool)) {
    const auto own = loss.subset(candidates, gather(loss.costs(), candidates));
    Vector whole = scores_;
    add_intercepts(pilot.intercepts, 1, whole);
    curvatures_ = own->hessian_traces(own->evaluate(whole, context.pool));
  }

  /// Takes away what the factor's columns from `first` on explain, as Newton's interpolation does.
  void explain(const PivotedCholesky<double>& factor, size_t first) {
    const size_t count = factor.rank() - first;
    const auto columns = [&](size_t i) { return Values(factor.factor()[i] + first, count); };
    for (size_t start = 0; start < scores_.size(); start += size_) {
      const std::span scores = std::span(scores_).subspan(start, size_);
      Vector multiples(count);
      for (size_t k = 0; k < count; ++k) {
        const Index pivot = factor.pivots()[first + k];
        multiples[k] = (scores[pivot] - dot(columns(pivot), multiples)) / columns(pivot)[k];
      }
      for (size_t i = 0; i < size_; ++i) scores[i] -= dot(columns(i), multiples);
    }
  }

  /// With these, pivots are drawn in proportion to curvature × remainder⁴. On five public tables,
  /// that closes half of the gap to the exact model's test loss that the pilot's weights leave.
  Vector pivot_weights(Values residuals) const {
    Vector weights(size_);
    for (size_t e = 0; e < scores_.size(); ++e) weights[e % size_] += square(scores_[e]);
    for (size_t i = 0; i < size_; ++i) weights[i] = curvatures_[i] * square(weights[i]);
    const double floor = 1e-6 * sum(weights) / real(size_) + 1e-200;
    for (size_t i = 0; i < size_; ++i)
      weights[i] = (weights[i] + floor) / std::max(residuals[i], 1e-12);
    return weights;
  }

 private:
  size_t size_;
  Vector scores_;
  Vector curvatures_;
};

}  // namespace

std::vector<Index> choose_landmarks(const KlrContext& context, const KlrExpansion& pilot,
                                    const KernelLoss& loss, size_t count) {
  const double largest_cost = std::ranges::max(loss.costs());
  const bool is_rough =
      context.kernel.restricted(Indices(pilot.support).first(1), context.pool)->is_rough();
  const size_t size = pilot.support.size();
  Vector weights(size);
  for (size_t e = 0; e < pilot.coefficients.size(); ++e)
    weights[e % size] += std::abs(pilot.coefficients[e]);
  const double floor = 0.05 * sum(weights) / real(size) + 1e-100;
  for (double& weight : weights) weight += floor;

  // The factor costs candidates × count², so the lightest rows are not even candidates.
  std::vector<Index> candidates = index_range(size);
  std::ranges::stable_sort(candidates, std::greater(), [&](Index i) { return weights[i]; });
  candidates.resize(
      std::min(size, std::max((is_rough ? 6 : 3) * count / 2, (size_t{1} << 21U) / count)));
  std::ranges::sort(candidates);
  const std::vector<Index> rows = gather(pilot.support, candidates);
  const std::unique_ptr<KernelOperator> kernel = context.kernel.restricted(rows, context.pool);

  // A residual this small moves the objective by a share of about cost × residual.
  const double scale = kernel->largest_entry();
  const double smallest_pivot = scale * std::clamp(1e-8 / (largest_cost * scale), 1e-12, 1e-8);
  PivotedCholesky<double> factor(*kernel, index_range(rows.size()), gather(weights, candidates),
                                 count, count, smallest_pivot, context.seed);
  std::optional<Remainder> remainder;
  if (is_rough) remainder.emplace(context, pilot, loss, rows);
  // Nothing interrupts the basis or the start from the pilot, so time is kept for them. They take
  // the float64 kernel against the landmarks, the pilot and all rows, and a Cholesky factor.
  const auto has_time_for = [&](size_t rank) {
    const double cost = 2 * kernel->product_cost(rank, rank + size + context.kernel.size()) +
                        kFactorCost * std::pow(real(rank), 3);
    return context.pool.expected_seconds(cost) < context.pool.monitor().seconds_left();
  };
  while (factor.rank() == 0 || has_time_for(std::min(count, factor.rank() + kFactorBlock))) {
    const size_t known = factor.rank();
    if (remainder) factor.set_weights(remainder->pivot_weights(factor.residuals()));
    if (factor.extend(kFactorBlock, context.lapack, context.pool) == 0) break;
    if (remainder) remainder->explain(factor, known);
  }
  if (factor.rank() < count && smallest_pivot * largest_cost > 1e-2) {
    throw std::invalid_argument(
        "n_components cannot be used here: the kernel's values times C are so large that float64 "
        "loses the smaller features. Standardise the features, or lower C.");
  }
  return gather(rows, factor.pivots());
}

LandmarkBasis::LandmarkBasis(const KlrContext& context, std::vector<Index> landmarks)
    : context_(context),
      landmarks_(std::move(landmarks)),
      gram_(padded_gram(context, landmarks_)),
      gram_factor_(gram_, 0, context.pool) {}

Vector LandmarkBasis::multiply(Values vectors) const {
  const TileVectors<double> factors(vectors, vectors.size() / size());
  Vector out(vectors.size());
  context_.pool.run_ranges(size(), 64, 0.2 * real(vectors.size()), [&](size_t begin, size_t end) {
    factors.add_products(gram_.view(begin, 0, end - begin, size()), 0, &out[begin], size());
  });
  return out;
}

Vector LandmarkBasis::project(Indices rows, Values vectors) const {
  return context_.products.multiply_once(context_.kernel, {landmarks_, rows, true}, vectors,
                                         vectors.size() / rows.size(), context_.pool);
}

Vector LandmarkBasis::solve(Values vectors) const {
  Vector out = copy_of(vectors);
  gram_factor_.solve(out, out.size() / size(), context_.pool);
  return out;
}

}  // namespace fastklr
