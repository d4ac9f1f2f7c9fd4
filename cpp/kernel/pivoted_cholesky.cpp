#include "kernel/pivoted_cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fastklr {

std::vector<Index> draw_by_weight(Values weights, size_t count, std::uint64_t seed) {
  std::vector<Index> drawn;
  const double spacing = sum(weights) / real(count);
  double distance = spacing * uniform(seed + 1);
  for (Index i = 0; i < weights.size() && drawn.size() < count; ++i) {
    distance -= std::min(weights[i], spacing);
    if (distance >= 0) continue;
    drawn.push_back(i);
    distance += spacing;
  }
  return drawn;
}

template <class T>
PivotedCholesky<T>::PivotedCholesky(const KernelOperator& kernel, std::vector<Index> points,
                                    Vector weights, size_t expected_rank, size_t max_rank,
                                    double smallest_pivot, std::uint64_t seed)
    : kernel_(&kernel),
      points_(std::move(points)),
      weights_(std::move(weights)),
      max_rank_(std::min(max_rank, points_.size())),
      smallest_pivot_(smallest_pivot),
      seed_(seed),
      factor_(points_.size(), std::min(max_rank_, expected_rank) + simd::kPadding) {
  for (const Index point : points_) residuals_.push_back(kernel.diagonal(point));
}

template <class T>
double PivotedCholesky<T>::extend(size_t count, const Lapack& lapack, ThreadPool& pool) {
  while (rank() < max_rank_) {
    pool.monitor().check();
    const std::vector<Index> candidates = draw_candidates(std::min(count, max_rank_ - rank()));
    if (candidates.empty()) break;
    const BlockFactor block = choose_pivots(candidates, lapack, pool);
    if (!block.order.empty())
      return append_columns(gather(candidates, block.order), block.inverse, pool);
    for (const Index candidate : candidates) residuals_[candidate] = 0;
  }
  return 0;
}

template <class T>
std::vector<Index> PivotedCholesky<T>::draw_candidates(size_t count) {
  Vector priorities(points_.size());
  for (size_t i = 0; i < priorities.size(); ++i) {
    priorities[i] = residuals_[i] > smallest_pivot_ ? weights_[i] * residuals_[i] : 0;
  }
  seed_ = scramble(seed_ + 1);
  return draw_by_weight(priorities, count, seed_);
}

template <class T>
DenseMatrix<T> PivotedCholesky<T>::rows_of_factor(Indices positions) const {
  DenseMatrix<T> rows(positions.size(), rank());
  for (size_t i = 0; i < positions.size(); ++i) std::copy_n(factor_[positions[i]], rank(), rows[i]);
  return rows;
}

/// Candidates drawn together may explain each other; the dependent ones are left out.
template <class T>
BlockFactor PivotedCholesky<T>::choose_pivots(Indices candidates, const Lapack& lapack,
                                              ThreadPool& pool) {
  const size_t count = candidates.size();
  const std::vector<Index> rows = gather(points_, candidates);
  DenseMatrix<T> residual(count, count);
  fill_block(*kernel_, rows, rows, residual[0], residual.stride(), pool);
  const DenseMatrix<T> known = rows_of_factor(candidates);
  const auto view = known.view(0, 0, count, rank());
  multiply_transposed(view, view, T{-1}, residual[0], residual.stride(), true, pool);
  DenseMatrix<double> block(count, count);
  double largest = 0;
  for (size_t i = 0; i < count; ++i) {
    std::copy_n(residual[i], count, block[i]);
    largest = std::max(largest, block[i][i]);
  }
  // A pivot far below the block's largest would magnify the rounding errors of the other rows.
  return factor_independent_rows(lapack, std::move(block),
                                 std::max(smallest_pivot_, 1e-3 * largest));
}

template <class T>
double PivotedCholesky<T>::append_columns(Indices pivots, const DenseMatrix<double>& inverse,
                                          ThreadPool& pool) {
  const size_t size = points_.size();
  const size_t count = pivots.size();
  const size_t first = rank();
  if (first + count + simd::kPadding > factor_.columns()) {
    DenseMatrix<T> wider(size, std::min(max_rank_, 2 * first + count) + simd::kPadding);
    pool.run_ranges(size, 512, real(first), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) std::copy_n(factor_[i], first, wider[i]);
    });
    factor_ = std::move(wider);
  }
  const DenseMatrix<T> known = rows_of_factor(pivots);
  const TransposedFactor<T> explained_part(known.view(0, 0, count, first), T{-1});
  DenseMatrix<T> rounded(count, count);
  for (size_t i = 0; i < count; ++i) std::copy_n(inverse[i], count, rounded[i]);
  const TransposedFactor<T> whitening(rounded.view(0, 0, count, count), T{1});

  // A task takes its rows through every step, while they are in its cache.
  const std::vector<Index> columns = gather(points_, pivots);
  Vector gains(size);
  const double row_cost =
      explained_part.row_cost() + whitening.row_cost() + real(count) * kernel_->entry_cost();
  pool.run_ranges(size, size < 3000 ? 192 : 768, row_cost, [&](size_t begin, size_t end) {
    const size_t height = end - begin;
    DenseMatrix<T> fresh(height, count);
    ThreadPool one_thread(1, pool.monitor());
    fill_block(*kernel_, Indices(points_).subspan(begin, height), columns, fresh[0], fresh.stride(),
               one_thread);
    explained_part.multiply(factor_.view(begin, 0, height, first), fresh[0], fresh.stride(), true);
    whitening.multiply(fresh.view(0, 0, height, count), factor_[begin] + first, factor_.stride(),
                       false);
    for (size_t i = begin; i < end; ++i) {
      T* row = factor_[i] + first;
      std::fill(row + count, row + simd::padded(count), T{0});
      double explained = 0;
      simd::routines<T>().add_row_dots({row, 0, 1, count}, {row, 0, 1, count}, &explained, 0);
      // A diagonal is handled exactly, so a row counts with the weight that its residual leaves.
      gains[i] = explained * weights_[i] / (1 + weights_[i] * std::max(residuals_[i], 0.0));
      residuals_[i] -= explained;
    }
  });
  for (const Index pivot : pivots) residuals_[pivot] = gains[pivot] = 0;
  pivots_.insert(pivots_.end(), pivots.begin(), pivots.end());
  return std::max(sum(gains) / real(count), 1e-300);
}

template class PivotedCholesky<float>;
template class PivotedCholesky<double>;

}  // namespace fastklr
