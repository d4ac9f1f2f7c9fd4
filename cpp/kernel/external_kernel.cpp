#include "kernel/external_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace fastklr {
namespace {

constexpr size_t kBlockSide = 512;  // large enough to hide the price of a call into Python
constexpr size_t kDiagonalSide = 64;
// As a share of the largest entry. Rounding to half precision or to three digits leaves less, and
// a matrix of other rows against the training rows has far more.
constexpr double kLargestAsymmetry = 1e-2;

}  // namespace

ExternalKernel::ExternalKernel(Function function, Indices rows, double entry_cost, ThreadPool& pool)
    : function_(std::move(function)), rows_(rows.begin(), rows.end()), entry_cost_(entry_cost) {
  double asymmetry = 0;
  const auto inspect = [&](Indices part) {
    pool.monitor().check();
    const Vector block = evaluate(part, part);
    for (size_t i = 0; i < part.size(); ++i) {
      diagonal_[part[i]] = block[i * part.size() + i];
      for (size_t j = 0; j <= i; ++j) {
        const double entry = block[i * part.size() + j];
        largest_entry_ = std::max(largest_entry_, std::abs(entry));
        asymmetry = std::max(asymmetry, std::abs(entry - block[j * part.size() + i]));
      }
    }
  };
  diagonal_.resize(size());
  for (size_t first = 0; first < size(); first += kDiagonalSide)
    inspect(index_range(std::min(kDiagonalSide, size() - first), first));
  if (size() > kDiagonalSide) inspect(spaced_indices(size(), kBlockSide / 2));
  if (asymmetry > kLargestAsymmetry * largest_entry_) {
    throw std::invalid_argument("The kernel is not symmetric: K(a, b) must equal K(b, a).");
  }
  if (largest_entry_ > 1e150) throw std::invalid_argument("The kernel's values are too large.");
}

ExternalKernel::Function ExternalKernel::reading(const Matrix& matrix) {
  return [matrix](Indices rows, Indices columns) {
    Vector block(rows.size() * columns.size());
    if (rows.size() <= columns.size()) {
      for (size_t i = 0; i < rows.size(); ++i) {
        matrix.for_entries(rows[i], columns,
                           [&](size_t j, double value) { block[i * columns.size() + j] = value; });
      }
    } else {  // by symmetry, read along the longer side
      for (size_t j = 0; j < columns.size(); ++j) {
        matrix.for_entries(columns[j], rows,
                           [&](size_t i, double value) { block[i * columns.size() + j] = value; });
      }
    }
    return block;
  };
}

ExternalKernel ExternalKernel::of_stored(const DenseMatrix<double>& values, size_t size,
                                         ThreadPool& pool) {
  const DenseData<double> data{values[0], static_cast<std::ptrdiff_t>(values.stride()), 1};
  return {reading(Matrix(data, size, size)), index_range(size), 1, pool};
}

double ExternalKernel::rounding_scale(size_t i) const {
  return std::sqrt(std::abs(diagonal_[i]) + 1e-2 * largest_entry_);
}

std::unique_ptr<KernelOperator> ExternalKernel::restricted(Indices rows, ThreadPool& pool) const {
  return std::make_unique<ExternalKernel>(function_, gather(rows_, rows), entry_cost_, pool);
}

Vector ExternalKernel::evaluate(Indices rows, Indices columns) const {
  return function_(gather(rows_, rows), gather(rows_, columns));
}

template <class T>
void ExternalKernel::sweep_as(Indices rows, Indices columns, TileConsumer<T> consume,
                              ThreadPool& pool) const {
  const double row_cost = real(columns.size()) * entry_cost_;
  pool.run_ranges(rows.size(), kBlockSide, row_cost, [&](size_t begin, size_t end) {
    const size_t height = end - begin;
    for (size_t first = 0; first < columns.size(); first += kBlockSide) {
      pool.monitor().check();
      const size_t width = std::min(kBlockSide, columns.size() - first);
      hand_over(evaluate(rows.subspan(begin, height), columns.subspan(first, width)), height, begin,
                first, consume);
    }
  });
}

void ExternalKernel::sweep(Indices rows, Indices columns, TileConsumer<float> consume,
                           ThreadPool& pool) const {
  sweep_as(rows, columns, consume, pool);
}

void ExternalKernel::sweep(Indices rows, Indices columns, TileConsumer<double> consume,
                           ThreadPool& pool) const {
  sweep_as(rows, columns, consume, pool);
}

}  // namespace fastklr
