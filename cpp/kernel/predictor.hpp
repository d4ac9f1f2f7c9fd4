#pragma once

#include <mutex>
#include <vector>

#include "data/distinct_rows.hpp"
#include "kernel/feature_kernel.hpp"

namespace fastklr {

/// Which sums of kernel values make up a model's scores.
///
/// The support vectors come in groups. Each has `depth` coefficients, and the r-th coefficient
/// of a vector in group g adds to score `targets[g · depth + r]`. One-vs-one models have a group
/// per class, so that each vector is evaluated once for all pairs.
struct Expansion {
  size_t groups;
  std::vector<Index> group_of;  ///< by vector
  std::vector<Index> targets;
  Vector coefficients;  ///< depth × vectors, row-major
  Vector intercepts;    ///< one per score
};

/// Scores new rows. Safe to call from several threads; a row's score does not depend on its batch.
class Predictor {
 public:
  /// Uses float32, and bytes, if that pays and the measured error is within `allowed_error`. The
  /// vectors must outlive the predictor.
  Predictor(const Matrix& vectors, const KernelFunction& function, const Expansion& expansion,
            double allowed_error, ThreadPool& pool);

  size_t features() const { return vectors_.columns(); }
  size_t scores() const { return intercepts_.size(); }

  /// Writes the scores of `count` rows from `first`, row-major. Throws std::invalid_argument for
  /// values that are not finite.
  void predict(const Matrix& matrix, size_t first, size_t count, double* out,
               ThreadPool& pool) const;

 private:
  Predictor(const Matrix& vectors, const DistinctRows& distinct, const KernelFunction& function,
            const Expansion& expansion, double allowed_error, ThreadPool& pool);

  /// One way to compute scores. The vectors are packed for it when it is first needed.
  template <class T>
  struct Route {
    const TileEngine* engine = nullptr;  ///< null if the route is not allowed
    double largest_norm = 0;             ///< of the rows that it takes; see `float32_reach`
    std::once_flag once;
    TileColumns<T> columns;
    TileVectors<T> coefficients;
  };

  template <class T>
  void prepare(Route<T>& route, ThreadPool& pool) const;

  /// Writes the scores of `rows`, where `out` has those of row `first`. Returns the rows that this
  /// route cannot take: a value is off its grid, or the row or a score is out of its range.
  template <class T>
  std::vector<Index> score(Route<T>& route, const Matrix& matrix, std::vector<Index> rows,
                           size_t first, double* out, ThreadPool& pool) const;

  /// The squared norm of a row, times gamma, up to which float32 tiles keep a score within
  /// `allowed_error`. It is infinite for a radial kernel, and 0 if they fail on the vectors.
  double float32_reach(double allowed_error, ThreadPool& pool) const;

  double scaled_norm(const Matrix& matrix, size_t row) const;

  Matrix vectors_;
  FeatureKernel kernel_;
  std::vector<Index> columns_;  // the distinct vectors, each group padded with weightless repeats
  std::vector<size_t> group_ends_;  // in `columns_`
  std::vector<Index> targets_;
  size_t depth_;
  Vector coefficients_;
  Vector intercepts_;
  mutable Route<float> bytes_;
  mutable Route<float> float32_;
  mutable Route<double> float64_;
};

}  // namespace fastklr
