#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/column_panels.hpp"
#include "kernel/kernel_operator.hpp"

namespace fastklr {

enum class KernelType : std::uint8_t { linear, polynomial, rbf, sigmoid, laplacian };

struct KernelFunction {
  /// Whether K depends on x - y alone, with K(x, x) = 1.
  bool is_radial() const { return type == KernelType::rbf || type == KernelType::laplacian; }

  bool is_surely_definite() const {
    return type == KernelType::polynomial ? coef0 >= 0 : type != KernelType::sigmoid;
  }

  KernelType type = KernelType::rbf;
  double gamma = 1;
  unsigned degree = 3;
  double coef0 = 0;

  /// A shift of the data changes a linear kernel's model only in its intercept, provided that
  /// there is one. The caller then corrects it with `Layout::centre`.
  bool centre_linear = false;

  /// For a radial kernel, one value per feature in place of `gamma`; or empty.
  Vector feature_gammas = {};
};

template <class T>
struct TileColumns {
  ColumnPanels<T> panels;
  Buffer<T> norms;
};

/// Turns packed rows into tiles of one kernel function.
///
/// Packing folds gamma in, so that a radial kernel is 2^(closeness - norm(x) - norm(y)) and the
/// others are functions of a dot product.
class TileEngine {
 public:
  /// Lays out data like `rows` of `matrix`. With `dense`, frequent features are never listed.
  TileEngine(const Matrix& matrix, Indices rows, const KernelFunction& function, bool dense);

  const Packing& packing() const { return packing_; }
  const KernelFunction& function() const { return function_; }
  double entry_cost() const;

  /// An engine for the same float32 tiles from bytes, if those are much cheaper and the rows seem
  /// to lie on a grid.
  std::optional<TileEngine> on_bytes(const Matrix& matrix, Indices rows) const;

  /// Products and minima lose the distance between rows that are far from the centre. This switches
  /// a dense layout to differences, which do not.
  void use_differences();

  /// The part of a row's norm that has to cancel against its closeness to another row.
  template <class T>
  T cancelling_norm(const PackedRow<T>& row) const {
    const bool direct = pairing_ != simd::Pairing::product && !packing_.layout.sparse;
    if (pairing_ == simd::Pairing::minimum) return row.frequent_sum + row.rare_norm;
    const T norm = direct ? row.rare_norm : row.frequent_norm + row.rare_norm;
    return packing_.absolute_norms ? norm : norm / 2;
  }

  /// K(x, x) for a row of this packed norm.
  double self_similarity(double norm) const;

  template <class T>
  TileColumns<T> pack_columns(std::span<const PackedRow<T>> rows, ThreadPool& pool) const;

  /// Hands over all tiles of rows × columns on the calling thread, numbered from the offsets.
  template <class T>
  void sweep(std::span<const PackedRow<T>> rows, size_t first_row, const TileColumns<T>& columns,
             size_t first_column, TileConsumer<T> consume) const;

  /// How many rows make a task of useful length against so many columns.
  size_t rows_per_task(size_t rows, size_t columns) const;

 private:
  template <class T>
  void pair_frequent(std::span<const PackedRow<T>> rows, const simd::Panels<T>& panels,
                     const simd::Block<T>& tile, simd::Norms<T> norms) const;

  template <class T>
  void fill_tile(std::span<const PackedRow<T>> rows, const TileColumns<T>& columns, size_t first,
                 const simd::Block<T>& tile) const;

  KernelFunction function_;
  Packing packing_;
  simd::Pairing pairing_;
};

}  // namespace fastklr
