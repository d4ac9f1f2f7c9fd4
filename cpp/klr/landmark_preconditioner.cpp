#include "klr/landmark_preconditioner.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/external_kernel.hpp"
#include "kernel/pivoted_cholesky.hpp"
#include "newton/curvature.hpp"

namespace fastklr {
namespace {

constexpr size_t kRowsAtOnce = 1536;
constexpr size_t kPivotsAtOnce = 16;

/// The eigenvalues of K⁻¹H that the subsets leave run from 1 to some tens.
constexpr double kRemainingCurvature = 20;

constexpr size_t kLargestSize = 1500;   // unless there are more landmarks
constexpr size_t kRowsPerColumn = 4;    // of the sample; half suffice with one output
constexpr double kProductCost = 0.016;  // nanoseconds for each row and entry of H_SS

/// For each row, the landmark that is nearest in the kernel's feature space.
std::vector<Index> nearest_landmarks(const KlrContext& context, const LandmarkBasis& basis,
                                     Indices rows) {
  Vector half_norms(basis.size());
  for (size_t j = 0; j < basis.size(); ++j) half_norms[j] = basis.gram()[j][j] / 2;
  std::vector<Index> nearest(rows.size());
  Vector best(rows.size(), -HUGE_VAL);
  const auto consume = [&](const auto& tile) {
    for (size_t i = 0, row = tile.first_row; i < tile.block.rows; ++i, ++row) {
      const auto* line = tile.block.values + i * tile.block.stride;
      for (size_t j = 0; j < tile.block.columns; ++j) {
        const double closeness = line[j] - half_norms[tile.first_column + j];
        if (closeness <= best[row]) continue;
        best[row] = closeness;
        nearest[row] = static_cast<Index>(tile.first_column + j);
      }
    }
  };
  if (context.kernel.allows_float32()) {
    context.kernel.sweep(rows, basis.landmarks(), TileConsumer<float>(consume), context.pool);
  } else {
    context.kernel.sweep(rows, basis.landmarks(), TileConsumer<double>(consume), context.pool);
  }
  return nearest;
}

/// Adds K_SS to a matrix, from this place on its diagonal.
void add_subset_gram(const LandmarkBasis& basis, Indices subset, DenseMatrix<double>& out,
                     size_t first) {
  for (size_t i = 0; i < subset.size(); ++i) {
    const double* line = basis.gram()[subset[i]];
    for (size_t j = 0; j <= i; ++j) out[first + i][first + j] += line[subset[j]];
  }
}

}  // namespace

CoarseShape plan_coarse_shape(const KernelOperator& kernel, size_t landmarks, size_t outputs,
                              double nanoseconds) {
  const auto affordable =
      static_cast<size_t>(std::cbrt(nanoseconds / (kProductCost * kRowsPerColumn)));
  const size_t largest = std::min(outputs * landmarks, std::max(landmarks, kLargestSize));
  const size_t size =
      outputs == 1 ? landmarks : std::min(std::max(affordable, 2 * outputs), largest);
  const size_t rows = (outputs == 1 ? kRowsPerColumn / 2 : kRowsPerColumn) * size + 256;
  const double row_cost =
      kProductCost * square(real(size)) + 4 * real(landmarks) * kernel.entry_cost();
  return {size, rows, real(rows) * row_cost};
}

LandmarkPreconditioner::LandmarkPreconditioner(const KlrContext& context,
                                               const LandmarkBasis& basis, size_t size,
                                               Indices rows, Values weights)
    : context_(context),
      basis_(basis),
      subsets_(weights.size() / rows.size(), index_range(basis.size())) {
  if (size < subsets_.size() * basis.size()) choose_subsets(size, rows, weights);
  for (const std::vector<Index>& subset : subsets_)
    offsets_.push_back(offsets_.back() + subset.size() + 1);
  hessian_factor_ = Cholesky(coarse_hessian(rows, weights), 0, context.pool);
}

/// A landmark weighs, for an output, as much as the curvature of the rows that are nearest to it.
/// Pivots go to the output whose last ones explained most.
void LandmarkPreconditioner::choose_subsets(size_t total, Indices rows, Values weights) {
  const size_t outputs = subsets_.size();
  const size_t size = basis_.size();
  ThreadPool& pool = context_.pool;
  const Entries all = Entries::all(outputs, rows.size());
  const Vector diagonal = Curvature(all, copy_of(weights), false, pool).diagonal();
  const std::vector<Index> nearest = nearest_landmarks(context_, basis_, rows);
  const ExternalKernel kernel = ExternalKernel::of_stored(basis_.gram(), size, pool);
  // In these units no weight is large enough for a pivot's gain to level off.
  const double unit = sum(diagonal) * kernel.largest_entry() + 1e-300;
  std::vector<PivotedCholesky<double>> factors;
  for (size_t o = 0; o < outputs; ++o) {
    Vector masses(size);
    for (size_t i = 0; i < rows.size(); ++i)
      masses[nearest[i]] += diagonal[o * rows.size() + i] / unit;
    factors.emplace_back(kernel, index_range(size), std::move(masses), total / outputs, size,
                         1e-10 * kernel.largest_entry(), context_.seed + o);
  }
  Vector gains(outputs, HUGE_VAL);
  const size_t block = std::clamp<size_t>(total / outputs / 2, 1, kPivotsAtOnce);
  for (size_t taken = 0; taken < total;) {
    const auto o = static_cast<size_t>(std::ranges::max_element(gains) - gains.begin());
    if (gains[o] == 0) break;
    const size_t before = factors[o].rank();
    gains[o] = factors[o].extend(block, context_.lapack, pool);
    taken += factors[o].rank() - before;
  }
  for (size_t o = 0; o < outputs; ++o) {
    subsets_[o] = copy_of(factors[o].pivots());
    DenseMatrix<double> gram = Cholesky::blank(subsets_[o].size());
    add_subset_gram(basis_, subsets_[o], gram, 0);
    gram_factors_.emplace_back(gram, 0, pool);
  }
}

/// A row's W is diag(w) - wwᵀ/Σw, or just w with one output. `features` are overwritten.
void LandmarkPreconditioner::add_rows(DenseMatrix<double>& features, size_t count,
                                      std::span<const Values> weights,
                                      DenseMatrix<double>& hessian) const {
  const std::vector<Index> all = index_range(count);
  const auto add_square = [&](size_t first, size_t end, Values factors) {
    const RowSelection<double> part{features.view(0, first, count, end - first), all};
    add_weighted_gram(part, part, factors, true, hessian[first] + first, hessian.stride(),
                      context_.pool);
  };
  for (size_t o = 0; o < weights.size(); ++o) add_square(offsets_[o], offsets_[o + 1], weights[o]);
  if (weights.size() == 1) return;
  Vector factors(count);
  for (size_t i = 0; i < count; ++i) {
    double total = 1e-300;
    for (size_t o = 0; o < weights.size(); ++o) {
      for (size_t j = offsets_[o]; j < offsets_[o + 1]; ++j) features[i][j] *= weights[o][i];
      total += weights[o][i];
    }
    factors[i] = -1 / total;
  }
  add_square(0, offsets_.back(), factors);
}

DenseMatrix<double> LandmarkPreconditioner::coarse_hessian(Indices rows, Values weights) const {
  const size_t outputs = subsets_.size();
  DenseMatrix<double> hessian = Cholesky::blank(offsets_.back());
  DenseMatrix<double> values(std::min(kRowsAtOnce, rows.size()), basis_.size());
  DenseMatrix<double> features(values.rows(), offsets_.back());
  Vector origin(basis_.size());  // the intercepts absorb a shift, and this one saves digits
  for (size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    const size_t count = std::min(kRowsAtOnce, rows.size() - first);
    fill_block(context_.kernel, rows.subspan(first, count), basis_.landmarks(), values[0],
               values.stride(), context_.pool);
    if (context_.intercept && first == 0) std::copy_n(values[0], origin.size(), origin.begin());
    context_.pool.run_ranges(count, 64, real(offsets_.back()), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        double* next = features[i];
        for (const std::vector<Index>& subset : subsets_) {
          for (const Index j : subset) *next++ = values[i][j] - origin[j];
          *next++ = context_.intercept ? 1 : 0;
        }
      }
    });
    std::vector<Values> parts(outputs);
    for (size_t o = 0; o < outputs; ++o) parts[o] = weights.subspan(o * rows.size() + first, count);
    add_rows(features, count, parts, hessian);
  }
  const double total_weight = sum(weights);
  for (size_t o = 0; o < outputs; ++o) {
    add_subset_gram(basis_, subsets_[o], hessian, offsets_[o]);
    // A trace of penalty settles the shift that is common to all intercepts.
    hessian[offsets_[o + 1] - 1][offsets_[o + 1] - 1] += 1e-12 * total_weight + 1e-300;
  }
  return hessian;
}

Vector LandmarkPreconditioner::apply(Values residual, Values solved) const {
  const size_t size = basis_.size();
  Vector coarse(offsets_.back());
  for (size_t o = 0; o < subsets_.size(); ++o)
    std::ranges::copy(gather(residual.subspan(o * size, size), subsets_[o]), &coarse[offsets_[o]]);
  hessian_factor_.solve(coarse, 1, context_.pool);
  Vector out(residual.size());
  if (!gram_factors_.empty()) add_scaled(1 / kRemainingCurvature, solved, out);
  for (size_t o = 0; o < subsets_.size(); ++o) {
    const std::span part = std::span(coarse).subspan(offsets_[o], subsets_[o].size());
    if (!gram_factors_.empty() && !part.empty()) {
      Vector covered = gather(residual.subspan(o * size, size), subsets_[o]);
      gram_factors_[o].solve(covered, 1, context_.pool);
      add_scaled(-1 / kRemainingCurvature, covered, part);
    }
    for (size_t k = 0; k < part.size(); ++k) out[o * size + subsets_[o][k]] += part[k];
  }
  return out;
}

}  // namespace fastklr
