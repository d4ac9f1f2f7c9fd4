#include "kernel/rectangle_cache.hpp"

#include <algorithm>

#include "kernel/cached_block.hpp"

namespace fastklr {
namespace {

constexpr size_t kLargestHeight = 1536;  // enough rows to repay packing the columns
constexpr size_t kLanes = 64;            // partial sums of a transposed product

template <class T>
class Rectangle final : public RectangleCache {
 public:
  Rectangle(const KernelOperator& kernel, Indices rows, Indices columns, size_t budget_bytes)
      : kernel_(kernel),
        rows_(rows.size()),
        columns_(columns.size()),
        height_(std::min(round_up(rows_ / 16 + 1, 96), kLargestHeight)),
        storage_(std::min(budget_bytes / sizeof(T), rows_ * simd::padded(columns_))) {
    std::span<T> free(storage_.data(), storage_.size());
    for (size_t first = 0; first < rows_; first += height_) {
      blocks_.emplace_back(rows.subspan(first, std::min(height_, rows_ - first)), columns)
          .claim_storage(free);
    }
  }

  size_t stored_bytes() const override { return storage_.size() * sizeof(T); }

  Vector multiply(Values vectors, size_t count, ThreadPool& pool) override {
    const TileVectors<T> factors(vectors, count);
    Vector out(count * rows_);
    pool.run(blocks_.size(), cost(), [&](size_t b) {
      blocks_[b].for_each_piece(kernel_, pool.monitor(), [&](const Tile<T>& piece) {
        factors.add_products(piece.block, piece.first_column, &out[b * height_ + piece.first_row],
                             rows_);
      });
    });
    return out;
  }

  Vector multiply_transposed(Values vectors, size_t count, ThreadPool& pool) override {
    const TileVectors<T> factors(vectors, count);
    std::vector<Vector> lanes(std::min(kLanes, blocks_.size()), Vector(count * columns_));
    pool.run(lanes.size(), cost(), [&](size_t lane) {
      for (size_t b = lane; b < blocks_.size(); b += lanes.size()) {
        pool.monitor().check();
        ColumnSums<T> sums(factors, columns_);
        blocks_[b].for_each_piece(kernel_, pool.monitor(),
                                  [&](const Tile<T>& piece) { sums.add(piece, b * height_); });
        sums.add_to(lanes[lane].data(), columns_);
      }
    });
    Vector out(count * columns_);
    for (const Vector& lane : lanes) add_scaled(1, lane, out);
    return out;
  }

 private:
  double cost() const { return 0.3 * real(rows_ * columns_); }

  const KernelOperator& kernel_;
  size_t rows_;
  size_t columns_;
  size_t height_;
  Buffer<T> storage_;
  std::vector<CachedBlock<T>> blocks_;
};

}  // namespace

std::unique_ptr<RectangleCache> make_rectangle_cache(const KernelOperator& kernel,
                                                     const RectangleShape& shape,
                                                     size_t budget_bytes) {
  if (shape.float64)
    return std::make_unique<Rectangle<double>>(kernel, shape.rows, shape.columns, budget_bytes);
  return std::make_unique<Rectangle<float>>(kernel, shape.rows, shape.columns, budget_bytes);
}

}  // namespace fastklr
