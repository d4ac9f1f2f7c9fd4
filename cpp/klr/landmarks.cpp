#include "klr/landmarks.hpp"

#include <algorithm>
#include <cmath>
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

}  // namespace

std::vector<Index> choose_landmarks(const KlrContext& context, const KlrExpansion& pilot,
                                    size_t count, double largest_cost) {
  const size_t size = pilot.support.size();
  Vector weights(size);
  for (size_t e = 0; e < pilot.coefficients.size(); ++e)
    weights[e % size] += std::abs(pilot.coefficients[e]);
  const double floor = 0.05 * sum(weights) / real(size) + 1e-100;
  for (double& weight : weights) weight += floor;

  // The factor costs candidates × count², so the lightest rows are not even candidates.
  std::vector<Index> candidates = index_range(size);
  std::ranges::stable_sort(candidates, std::greater(), [&](Index i) { return weights[i]; });
  candidates.resize(std::min(size, std::max(3 * count / 2, (size_t{1} << 21U) / count)));
  std::ranges::sort(candidates);
  const std::vector<Index> rows = gather(pilot.support, candidates);
  const std::unique_ptr<KernelOperator> kernel = context.kernel.restricted(rows, context.pool);

  // A residual this small moves the objective by a share of about cost × residual.
  const double scale = kernel->largest_entry();
  const double smallest_pivot = scale * std::clamp(1e-8 / (largest_cost * scale), 1e-12, 1e-8);
  PivotedCholesky<double> factor(*kernel, index_range(rows.size()), gather(weights, candidates),
                                 count, count, smallest_pivot, context.seed);
  // Nothing interrupts the basis or the start from the pilot, so time is kept for them. They take
  // the float64 kernel against the landmarks, the pilot and all rows, and a Cholesky factor.
  const auto has_time_for = [&](size_t rank) {
    const double cost = 2 * kernel->product_cost(rank, rank + size + context.kernel.size()) +
                        kFactorCost * std::pow(real(rank), 3);
    return context.pool.expected_seconds(cost) < context.pool.monitor().seconds_left();
  };
  while (factor.rank() == 0 || has_time_for(std::min(count, factor.rank() + kFactorBlock))) {
    if (factor.extend(kFactorBlock, context.lapack, context.pool) == 0) break;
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
