#include "klr/gram_cache.hpp"

#include <algorithm>

namespace fastklr {
namespace {

template <class T>
class LocalGram final : public GramCache {
 public:
  LocalGram(const KernelOperator& kernel, const GramShape& shape, size_t bytes, Share share)
      : kernel_(kernel),
        outputs_(shape.outputs),
        share_(share),
        whole_(kernel, {shape.points.begin(), shape.points.end()}, share),
        whole_size_(worth_storing(whole_.full_size())) {
    // Pages are touched only as blocks are stored.
    storage_.require(std::min(bytes / sizeof(T),
                              whole_size_ + whole_.full_size() * std::min<size_t>(outputs_, 3)));
    assign_storage();
  }

  Vector multiply_whole(Values vectors, ThreadPool& pool) override {
    return whole_.multiply(vectors, outputs_, pool);
  }

  Vector multiply_into(const Entries& entries, Values vectors, ThreadPool& pool) override {
    const Indices points = whole_.points();
    Vector out;
    for (size_t o = 0; o < outputs_; ++o) {
      const Vector part = multiply<T>(kernel_, gather(points, entries.rows_of(o)), points,
                                      vectors.subspan(o * points.size(), points.size()), 1, pool);
      out.insert(out.end(), part.begin(), part.end());
    }
    return out;
  }

  void activate(const Entries* entries, ThreadPool& pool) override {
    entries_ = entries;
    squares_.clear();
    for (size_t o = 0; entries != nullptr && o < outputs_; ++o)
      squares_.emplace_back(kernel_, gather(whole_.points(), entries->rows_of(o)), share_);
    assign_storage();
    const double compute_cost = kernel_.entry_cost() * sizeof(T) / sizeof(float);
    if (share_.is_whole() && compute_cost > kCopyCost * real(std::min<size_t>(outputs_, 3))) {
      for_each_square(pool,
                      [&](size_t o) { squares_[o].copy_from(whole_, entries->rows_of(o), pool); });
    }
  }

  Vector multiply_active(Values values, ThreadPool& pool) override {
    Vector out(values.size());
    for_each_square(pool, [&](size_t o) {
      std::ranges::copy(squares_[o].multiply(entries_->part(values, o), 1, pool),
                        entries_->part(std::span(out), o).begin());
    });
    return out;
  }

 private:
  size_t worth_storing(size_t size) const {
    return is_worth_storing(kernel_, real(size * sizeof(T))) ? size : 0;
  }

  size_t active_size() const {
    size_t size = 0;
    for (const BlockCache<T>& square : squares_) size += square.full_size();
    return size;
  }

  void assign_storage() {
    const size_t taken = std::min(worth_storing(active_size()), storage_.size());
    const size_t left = std::min(whole_size_, storage_.size() - taken);
    std::span<T> free(storage_.data(), left);
    whole_.claim_storage(free);
    free = {storage_.data() + left, taken};
    for (BlockCache<T>& square : squares_) square.claim_storage(free);
  }

  /// Many squares get a thread each; a few get all threads in turn.
  void for_each_square(ThreadPool& pool, FunctionRef<void(size_t)> task) {
    if (squares_.empty()) return;
    pool.run(squares_.size(), outputs_ >= 4 * pool.threads() ? kReadCost * real(active_size()) : 0,
             task);
  }

  const KernelOperator& kernel_;
  size_t outputs_;
  Share share_;
  BlockCache<T> whole_;
  size_t whole_size_;
  Buffer<T> storage_;
  const Entries* entries_ = nullptr;
  std::vector<BlockCache<T>> squares_;
};

}  // namespace

std::unique_ptr<GramCache> make_gram_cache(const KernelOperator& kernel, const GramShape& shape,
                                           size_t bytes, Share share) {
  if (shape.float64) return std::make_unique<LocalGram<double>>(kernel, shape, bytes, share);
  return std::make_unique<LocalGram<float>>(kernel, shape, bytes, share);
}

}  // namespace fastklr
