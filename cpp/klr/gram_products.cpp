#include "klr/gram_products.hpp"

#include <algorithm>

#include "kernel/block_cache.hpp"

namespace fastklr {
namespace {

// Nanoseconds per float32 entry on one core.
constexpr double kReadCost = 0.2;
constexpr double kCopyCost = 1;
constexpr double kOutputCost = 0.025;

constexpr double kAlwaysStoredBytes = 24e6;
constexpr double kModestBytes = 64e6;

template <class T>
class CachedGram final : public GramProducts {
 public:
  CachedGram(const KernelOperator& kernel, Indices points, size_t outputs, CacheBudget budget,
             double& passes, ThreadPool& pool)
      : kernel_(kernel),
        outputs_(outputs),
        planned_storage_(real(budget.planned_bytes / sizeof(T))),
        passes_(passes),
        pool_(pool),
        whole_(kernel, {points.begin(), points.end()}),
        whole_size_(is_worth_storing(real(whole_.full_size())) ? whole_.full_size() : 0) {
    // Pages are touched only as blocks are stored.
    storage_.require(std::min(budget.bytes / sizeof(T),
                              whole_size_ + whole_.full_size() * std::min<size_t>(outputs, 3)));
    activate(nullptr);
  }

  Vector multiply_whole(Values vectors) override {
    passes_ += share(triangle(rows()));
    return whole_.multiply(vectors, outputs_, pool_);
  }

  Vector multiply_into(const Entries& entries, Values vectors) override {
    const double rectangle = real(entries.size()) * real(rows());
    if (rectangle * compute_cost() >= whole_cost()) return entries.pick(multiply_whole(vectors));
    passes_ += share(rectangle);
    Vector out;
    for (size_t o = 0; o < outputs_; ++o) {
      const Vector part =
          multiply<T>(kernel_, gather(whole_.points(), entries.rows_of(o)), whole_.points(),
                      vectors.subspan(o * rows(), rows()), 1, pool_);
      out.insert(out.end(), part.begin(), part.end());
    }
    return out;
  }

  void activate(const Entries* entries) override {
    entries_ = entries;
    squares_.clear();
    size_t total = 0;
    for (size_t o = 0; entries != nullptr && o < outputs_; ++o) {
      total +=
          squares_.emplace_back(kernel_, gather(whole_.points(), entries->rows_of(o))).full_size();
    }
    const size_t taken = std::min(is_worth_storing(real(total)) ? total : 0, storage_.size());
    const size_t left = std::min(whole_size_, storage_.size() - taken);
    std::span<T> free(storage_.data(), left);
    whole_.claim_storage(free);
    free = {storage_.data() + left, taken};
    for (BlockCache<T>& square : squares_) square.claim_storage(free);
    if (compute_cost() > kCopyCost * real(std::min<size_t>(outputs_, 3))) {
      for_each_square([&](size_t o) { squares_[o].copy_from(whole_, entries->rows_of(o), pool_); });
    }
  }

  Vector multiply_active(Values values) override {
    passes_ += share(active_size(*entries_));
    Vector out(values.size());
    for_each_square([&](size_t o) {
      std::ranges::copy(squares_[o].multiply(entries_->part(values, o), 1, pool_),
                        entries_->part(std::span(out), o).begin());
    });
    return out;
  }

  double whole_cost() const override {
    const double size = triangle(rows());
    return sweep_cost(size, whole_size_ > 0) + size * kWidth * kOutputCost * real(outputs_ - 1);
  }

  double active_cost(const Entries& entries) const override {
    return sweep_cost(active_size(entries), is_worth_storing(active_size(entries)));
  }

  double activation_cost(const Entries& entries) const override {
    const bool copied = triangle(rows()) + active_size(entries) < planned_storage_;
    return active_size(entries) *
           (copied ? std::min(compute_cost(), 2 * kCopyCost) : compute_cost());
  }

 private:
  static constexpr double kWidth = double{sizeof(T)} / sizeof(float);

  static double triangle(size_t side) { return square(real(side)) / 2; }

  static double active_size(const Entries& entries) {
    double size = 0;
    for (size_t o = 0; o < entries.outputs(); ++o) size += triangle(entries.rows_of(o).size());
    return size;
  }

  size_t rows() const { return whole_.points().size(); }
  double share(double size) const { return size / triangle(kernel_.size()); }
  double compute_cost() const { return kWidth * kernel_.entry_cost(); }

  /// Fresh memory is dear too, so the more there is to store, the more it has to save.
  bool is_worth_storing(double size) const {
    const double bytes = size * sizeof(T);
    return bytes < kAlwaysStoredBytes ||
           kernel_.entry_cost() > (bytes < kModestBytes ? kReadCost * 1.5 : kCostWorthStoring);
  }

  double sweep_cost(double size, bool stores) const {
    const double stored = stores ? std::min(size, planned_storage_) : 0;
    return stored * kWidth * kReadCost + (size - stored) * (compute_cost() + kOutputCost);
  }

  /// Many squares get a thread each; a few get all threads in turn.
  void for_each_square(FunctionRef<void(size_t)> task) {
    if (squares_.empty()) return;
    pool_.run(squares_.size(), outputs_ >= 4 * pool_.threads() ? active_cost(*entries_) : 0, task);
  }

  const KernelOperator& kernel_;
  size_t outputs_;
  double planned_storage_;
  double& passes_;
  ThreadPool& pool_;
  BlockCache<T> whole_;
  size_t whole_size_;
  Buffer<T> storage_;
  const Entries* entries_ = nullptr;
  std::vector<BlockCache<T>> squares_;
};

}  // namespace

std::unique_ptr<GramProducts> make_gram_products(const KernelOperator& kernel, Indices points,
                                                 size_t outputs, bool float64, CacheBudget budget,
                                                 double& passes, ThreadPool& pool) {
  if (float64)
    return std::make_unique<CachedGram<double>>(kernel, points, outputs, budget, passes, pool);
  return std::make_unique<CachedGram<float>>(kernel, points, outputs, budget, passes, pool);
}

}  // namespace fastklr
