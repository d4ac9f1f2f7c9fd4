#pragma once

#include <optional>
#include <vector>

#include "kernel/tile_engine.hpp"

namespace fastklr {

/// A built-in kernel function on chosen rows of a matrix, which must outlive it.
class FeatureKernel final : public KernelOperator {
 public:
  /// With `resident` it keeps a packed float32 copy; otherwise, as always for float64, rows are
  /// converted as they are needed. Throws std::invalid_argument if the values are too large.
  FeatureKernel(const Matrix& matrix, Indices rows, const KernelFunction& function, bool resident,
                ThreadPool& pool);

  /// Makes float32 tiles come from a resident copy in bytes, if that pays and the rows allow it.
  bool keep_bytes(ThreadPool& pool);

  const TileEngine& engine() const { return engine_; }
  const TileEngine& float32_engine() const { return byte_engine_ ? *byte_engine_ : engine_; }

  size_t size() const override { return rows_.size(); }
  double diagonal(size_t i) const override;
  double largest_entry() const override { return largest_entry_; }
  bool is_surely_definite() const override { return engine_.function().is_surely_definite(); }
  bool is_rough() const override { return engine_.function().type == KernelType::laplacian; }
  double entry_cost() const override { return float32_engine().entry_cost(); }
  bool allows_float32() const override { return allows_float32_; }
  double rounding_scale(size_t i) const override;

  /// A linear kernel's product is X(Xᵀβ), which costs the non-zeros of its rows and columns.
  double product_cost(size_t rows, size_t columns) const override;
  Vector product(Indices rows, Indices columns, Values weights, bool float64,
                 ThreadPool& pool) const override;
  std::unique_ptr<KernelOperator> restricted(Indices rows, ThreadPool& pool) const override;

  void sweep(Indices rows, Indices columns, TileConsumer<float> consume,
             ThreadPool& pool) const override;
  void sweep(Indices rows, Indices columns, TileConsumer<double> consume,
             ThreadPool& pool) const override;

 private:
  /// Packed rows, and the storage behind them if they are not resident.
  template <class T>
  struct Selection {
    PackedRows<T> storage;
    std::vector<PackedRow<T>> resident;

    std::span<const PackedRow<T>> rows() const {
      return resident.empty() ? storage.rows() : resident;
    }
  };

  template <class T>
  Selection<T> select(const TileEngine& engine, Indices positions, ThreadPool& pool) const;

  template <class T>
  void sweep_as(Indices rows, Indices columns, TileConsumer<T> consume, ThreadPool& pool) const;

  /// Infinite unless the kernel is linear, and a weight per feature is small beside the data.
  double factored_cost(size_t rows, size_t columns) const;

  template <class T>
  Vector factored_product(Indices rows, Indices columns, Values weights, ThreadPool& pool) const;

  template <class T>
  double measure_norms(ThreadPool& pool);

  void settle_radial_precision(double largest_norm, ThreadPool& pool);
  void settle_product_precision(double largest_norm);

  Matrix matrix_;
  std::vector<Index> rows_;
  TileEngine engine_;
  std::optional<TileEngine> byte_engine_;
  PackedRows<float> resident_;  // as `float32_engine` packs them
  Vector norms_;
  double largest_entry_ = 1;
  double largest_cancelling_norm_ = 0;
  bool cancels_ = true;
  bool allows_float32_ = true;
};

}  // namespace fastklr
