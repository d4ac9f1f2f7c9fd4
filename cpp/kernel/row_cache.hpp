#pragma once

#include <cstddef>
#include <vector>

#include "kernel/kernel_operator.hpp"

namespace fastklr {

/// The kernel matrix of one dual problem, read a few rows at a time.
///
/// Where entries are costly, or the problem is small, whole rows are kept within a byte
/// budget, and the least recently used make way. Sums run in the same order whether a row was
/// kept or not, so the budget changes the time and never the result.
class RowCache {
 public:
  /// `points` are the kernel's rows that the problem uses; all arguments below index that list.
  RowCache(const KernelOperator& kernel, std::vector<Index> points, size_t budget_bytes);

  const KernelOperator& kernel() const { return kernel_; }
  Indices points() const { return points_; }
  size_t budget() const { return budget_bytes_; }

  /// Whether products cost several times more to compute than to read from kept rows.
  bool entries_are_dear() const { return dear_; }

  /// Nanoseconds to use an entry, and for a product, once the cache is warm.
  double entry_cost() const { return keeps_rows_ ? kReadCost : kernel_.entry_cost(); }
  double product_cost(size_t targets, size_t sources) const;

  /// K(targets, sources) · weights, with tiles of type T. A change of T empties the cache.
  template <class T>
  Vector multiply(Indices targets, Indices sources, Values weights, ThreadPool& pool);

  double share_kept() const { return real(slots_.size()) / real(points_.size()); }

  /// Computes and keeps all rows, if they fit. By symmetry that costs as much as half of them.
  template <class T>
  void keep_all(ThreadPool& pool);
  void keep_all(bool float64, ThreadPool& pool);
  double cost_of_all_rows() const {
    return square(real(points_.size())) * kernel_.entry_cost() / 2;
  }

  /// Writes K(set, set) to a padded row-major matrix.
  template <class T>
  void fill_square(Indices set, T* out, size_t stride, ThreadPool& pool);

 private:
  static constexpr Index kAbsent = ~Index{0};
  static constexpr double kReadCost = 0.2;

  struct Slot {
    Index point;
    size_t last_use;
  };

  void use_value_size(size_t bytes);

  /// Finds slots for the absent `sources`, as far as there is room, and returns those placed.
  std::vector<Index> admit(Indices sources);

  /// A kept row, or null.
  template <class T>
  T* row(Index point);

  template <class T>
  void compute_rows(Indices sources, Indices targets, std::span<T* const> out, ThreadPool& pool);

  template <class T>
  void add_batch(Indices targets, bool whole_rows, Indices sources, Values weights, Vector& out,
                 ThreadPool& pool);

  const KernelOperator& kernel_;
  std::vector<Index> points_;
  size_t budget_bytes_;
  bool dear_;
  bool keeps_rows_;

  size_t row_bytes_ = 0;
  size_t rows_per_chunk_ = 1;
  size_t capacity_ = 0;
  size_t clock_ = 0;
  std::vector<Index> slot_of_;
  std::vector<Slot> slots_;
  std::vector<Buffer<std::byte>> chunks_;
  Buffer<std::byte> scratch_;
};

}  // namespace fastklr
