#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "linear/row_block.hpp"

namespace fastklr {

/// The matrix X as the linear solvers see it: chosen rows of the caller's, read in place.
///
/// With an intercept there is a last feature that is always 1, and the columns may be centred, so
/// that an offset costs no digits. Of a sparse matrix, only full columns are: any other has a
/// spread that is not far below its mean.
class Design {
 public:
  /// Turns the scores of the rows from `first`, a line of the shape's stride each, into factors.
  using Exchange = FunctionRef<void(size_t first, size_t count, double* lines)>;

  /// Throws std::invalid_argument if any value of the matrix, which must outlive it, is not
  /// finite or is too large.
  Design(const Matrix& matrix, std::vector<Index> rows, bool intercept, bool centre,
         ThreadPool& pool);

  /// The same columns on some of the rows.
  Design select(Indices positions) const;

  size_t rows() const { return rows_.size(); }
  size_t features() const { return matrix().columns(); }
  bool has_intercept() const { return shared_->intercept; }
  bool is_dense() const { return matrix().is_dense(); }
  WeightShape shape(size_t outputs) const { return {features(), outputs}; }
  double entries_per_row() const { return real(matrix().stored()) / real(matrix().rows()); }

  /// Nanoseconds for `multiply` on one core.
  double pass_cost(size_t outputs) const;

  double squared_norm(size_t position) const { return shared_->squared_norms[rows_[position]]; }

  // These describe the rows that the first design was made with.
  double largest_norm() const { return shared_->largest_norm; }
  double mean_squared_norm() const { return shared_->mean_squared_norm; }
  Values column_mean_squares(ThreadPool& pool) const;  ///< of a sample, if dense and large

  /// The same for this design's own rows.
  Vector measure_columns(ThreadPool& pool) const;

  /// Σ weightᵢ · |xᵢⱼ| for each feature.
  Vector absolute_sums(Values weights, ThreadPool& pool) const;

  /// Σ scaleⱼ · xⱼ² for each row.
  Vector scaled_norms(Values scales, ThreadPool& pool) const;

  /// 1 + a row's squared norm, in units of each column's size. Rows with rare features stand out.
  Vector leverages(ThreadPool& pool) const;

  /// Turns the intercepts of the caller's columns into those of the centred ones, or with a
  /// `sign` of -1 back.
  void shift_intercepts(std::span<double> weights, size_t outputs, double sign) const;

  RowBlock make_block(size_t outputs) const { return {matrix(), shared_->centre, outputs, rows()}; }
  Indices matrix_rows() const { return rows_; }

  /// Scores and factors are one vector over the rows for each output.
  Vector multiply(Values weights, size_t outputs, ThreadPool& pool) const;
  Vector multiply_transposed(Values factors, size_t outputs, ThreadPool& pool) const;

  /// Xᵀ · exchange(X · weights) in one pass. Without weights, the lines start as zeros.
  Vector sweep(Values weights, size_t outputs, Exchange exchange, ThreadPool& pool) const;

  /// An even number of tasks, few enough that a vector of `values_per_task` for each costs little.
  size_t task_count(size_t outputs, double values_per_task) const;

  /// Calls visit(part, block, position of its first row) for all rows, in `parts` tasks.
  void for_each_block(size_t parts, size_t outputs,
                      FunctionRef<void(size_t, const RowBlock&, size_t)> visit,
                      ThreadPool& pool) const;

 private:
  struct Shared {
    Matrix matrix;
    bool intercept;
    std::vector<Index> rows = {};
    Vector centre = {};
    Vector squared_norms = {};  // by row of the matrix
    double largest_norm = 0;
    double mean_squared_norm = 0;
    std::once_flag measured_columns = {};
    Vector column_mean_squares = {};
    std::once_flag measured_leverages = {};
    std::vector<float> leverages = {};  // by row of the matrix
  };

  Design(std::shared_ptr<Shared> shared, std::vector<Index> rows)
      : shared_(std::move(shared)), rows_(std::move(rows)) {}

  const Matrix& matrix() const { return shared_->matrix; }
  void measure_rows(ThreadPool& pool);

  /// Adds up a vector of `size` values to which add(block, first, sums) adds.
  Vector sum_over_blocks(size_t size, size_t outputs,
                         FunctionRef<void(const RowBlock&, size_t, double*)> add,
                         ThreadPool& pool) const;

  std::shared_ptr<Shared> shared_;
  std::vector<Index> rows_;
};

/// Writes the scores of `count` rows from `first`, row-major. `weights` is features × outputs.
/// Throws std::invalid_argument if a score is not finite.
void linear_scores(const Matrix& matrix, size_t first, size_t count, Values weights,
                   Values intercepts, double* out, ThreadPool& pool);

}  // namespace fastklr
