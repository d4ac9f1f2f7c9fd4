// The inner loops, behind one table of function pointers per instruction set.
//
// This header is included by objects built for different CPUs, so it holds plain data only: an
// inline function here could be merged by the linker into a version that the CPU cannot run.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fastklr::simd {

using std::size_t;

/// Routines read and write whole vectors: rows are padded to this many finite values.
constexpr size_t kPadding = 16;

/// The same for the few float64 scores of a row.
constexpr size_t kOutputPadding = 8;

/// Columns in a panel.
constexpr size_t kPanel = 64;

/// What one feature adds to an entry. Every choice is larger for closer rows.
enum class Pairing : std::uint8_t {
  product,              ///< a·b
  squared_difference,   ///< -½(a - b)²; dense rows only
  absolute_difference,  ///< -|a - b|; for sparse rows |a| + |b| - |a - b|, which is 0 at a = 0
  minimum,              ///< 2·min(a, b) = a + b - |a - b|, in two operations; dense rows only
};

/// A matrix whose entry (k, j) is values[j / kPanel · panel_stride + k · depth_stride + j %
/// kPanel].
template <class T>
struct Panels {
  const T* values;
  size_t panel_stride;
  size_t depth_stride;
  size_t depth;
  size_t columns;
};

/// Entry (i, k) is rows[i][k · step].
template <class T>
struct DenseRows {
  const T* const* rows;
  size_t count;
  size_t step;
};

template <class T>
struct SparseRow {
  const T* values;
  const std::uint32_t* indices;
  size_t size;
};

/// A row-major matrix.
template <class T>
struct Block {
  T* values;
  size_t stride;
  size_t rows;
  size_t columns;
};

/// What turns the pairings of a tile into a radial kernel's values: 2^(pairing - rows[i] -
/// columns[j]).
template <class T>
struct Norms {
  const T* rows;
  const T* columns;
};

/// A working set's quadratic problem: min ½ dᵀKd - gᵀd, Σd = 0, lower ≤ β + d ≤ upper.
/// The arrays of T are padded; `coefficients` and `gradient` are updated in place.
template <class T>
struct WorkingSet {
  Block<const T> kernel;
  const double* lower;
  const double* upper;
  double* coefficients;
  T* gradient;
  T* scratch;        ///< three padded rows; five with two groups
  size_t split = 0;  ///< the variables before it, and those from it on, each have Σd = 0
};

struct SmoProgress {
  size_t steps;
  double violation;
};

template <class T>
struct Routines {
  /// out = [out +] rows · panels.
  void (*multiply)(const DenseRows<T>& rows, const Panels<T>& panels, T* out, size_t out_stride,
                   bool accumulate);

  /// out(i, j) = Σₖ pairing(rows(i, k), panels(k, j)). Unless the norms are null, `exponential` is
  /// applied too, while the sums are still in registers.
  void (*pair_dense)(Pairing, const DenseRows<T>& rows, const Panels<T>& panels, T* out,
                     size_t out_stride, Norms<T> norms);

  /// The same for sparse rows.
  void (*pair_sparse)(Pairing, const SparseRow<T>* rows, size_t count, const Panels<T>& panels,
                      T* out, size_t out_stride, Norms<T> norms);

  void (*exponential)(const Block<T>& tile, Norms<T> norms);

  /// tile = (tile + offset)^degree.
  void (*polynomial)(const Block<T>& tile, T offset, unsigned degree);

  /// tile = tanh(tile + offset).
  void (*sigmoid)(const Block<T>& tile, T offset);

  /// tile = log(1 + tile).
  void (*log1p)(const Block<T>& tile);

  /// out[c · out_stride + i] += Σⱼ tile(i, j) · vectors(c, j). The vectors' padding is zero.
  void (*add_row_dots)(const Block<const T>& tile, const Block<const T>& vectors, double* out,
                       size_t out_stride);

  /// out[j] += Σᵢ weights[i] · rows[i][first + j] for j < size; `out` needs no padding.
  void (*add_weighted_rows)(const T* const* rows, const T* weights, size_t count, size_t first,
                            size_t size, double* out);

  /// out[j][first + i] = rows[i][j]; no padding is read or written.
  void (*transpose)(const T* const* rows, size_t count, size_t columns, T* const* out,
                    size_t first);

  /// out(i, j) = rows[i][j] - centre[j]; no padding is read or written.
  void (*centre_rows)(const T* const* rows, const double* centre, const Block<double>& out);

  /// out[i] = rows[i] · vector.
  void (*sparse_dots)(const SparseRow<T>* rows, size_t count, const T* vector, T* out);

  /// out(j, c) += Σᵢ rows[i](j) · factors(i, c), for matrices of `width` columns: 1, or a multiple
  /// of kOutputPadding.
  void (*add_sparse_rows)(const SparseRow<T>* rows, size_t count, const T* factors, size_t width,
                          T* out);

  /// Second-order SMO steps, until the KKT violation is at most `tolerance`.
  SmoProgress (*run_smo)(const WorkingSet<T>& set, double tolerance, size_t max_steps);
};

/// How the values a and b of a feature in two rows are compared.
enum class Contrast : std::uint8_t {
  difference,  ///< a - b
  sign,        ///< the sign of a - b, which is 0 where they are equal
  mismatch,    ///< 1 where they differ
};

/// These take a sample of rows by feature: entry (k, i) is feature k of row i.
struct SampleRoutines {
  /// out(k, i) = Σⱼ weights(j, i) · contrast(features(k, i), features(k, j)).
  void (*sum_contrasts)(Contrast, const Block<const float>& weights,
                        const Block<const float>& features, const Block<float>& out);

  /// tile(i, j) -= Σₖ costs(k, r) + costs(k, j) where codes(k, r) ≠ codes(k, j); r = first_row + i.
  void (*subtract_mismatches)(const Block<const float>& codes, const Block<const float>& costs,
                              size_t first_row, const Block<float>& tile);
};

struct Level {
  const char* name;
  Routines<float> float32;
  Routines<double> float64;
  SampleRoutines sample;
};

}  // namespace fastklr::simd
