#include "klr/gram_products.hpp"

#include <algorithm>

namespace fastklr {
namespace {

constexpr double kOutputCost = 0.025;  // nanoseconds per float32 entry on one core

double triangle(size_t side) { return square(real(side)) / 2; }

double active_size(const Entries& entries) {
  double size = 0;
  for (size_t o = 0; o < entries.outputs(); ++o) size += triangle(entries.rows_of(o).size());
  return size;
}

}  // namespace

GramProducts::GramProducts(const KernelOperator& kernel, const KernelProducts& source,
                           const GramShape& shape, CacheBudget budget, double& passes,
                           ThreadPool& pool)
    : kernel_(kernel),
      cache_(source.gram(kernel, shape, budget.bytes)),
      pace_(cache_->pace()),
      rows_(shape.points.size()),
      outputs_(shape.outputs),
      width_(shape.float64 ? 2 : 1),
      planned_storage_(std::max(real(budget.planned_bytes), pace_.bytes) / width_ / sizeof(float)),
      passes_(passes),
      pool_(pool) {}

void GramProducts::count(double size) { passes_ += size / triangle(kernel_.size()); }

Vector GramProducts::multiply_whole(Values vectors) {
  count(triangle(rows_));
  return cache_->multiply_whole(vectors, pool_);
}

Vector GramProducts::multiply_into(const Entries& entries, Values vectors) {
  const double rectangle = real(entries.size()) * real(rows_);
  if (paced(rectangle * compute_cost()) >= whole_cost())
    return entries.pick(multiply_whole(vectors));
  count(rectangle);
  return cache_->multiply_into(entries, vectors, pool_);
}

void GramProducts::activate(const Entries* entries) {
  active_size_ = entries != nullptr ? active_size(*entries) : 0;
  cache_->activate(entries, pool_);
}

Vector GramProducts::multiply_active(Values values) {
  count(active_size_);
  return cache_->multiply_active(values, pool_);
}

double GramProducts::sweep_cost(double size) const {
  const bool stores = is_worth_storing(kernel_, size * width_ * sizeof(float));
  const double stored = stores ? std::min(size, planned_storage_) : 0;
  return stored * width_ * kReadCost + (size - stored) * (compute_cost() + kOutputCost);
}

double GramProducts::whole_cost() const {
  const double size = triangle(rows_);
  return paced(sweep_cost(size) + size * width_ * kOutputCost * real(outputs_ - 1));
}

double GramProducts::active_cost(const Entries& entries) const {
  return paced(sweep_cost(active_size(entries)));
}

double GramProducts::activation_cost(const Entries& entries) const {
  const double size = active_size(entries);
  const bool copied = pace_.copies && triangle(rows_) + size < planned_storage_;
  return pace_.slowdown * size *
         (copied ? std::min(compute_cost(), 2 * kCopyCost) : compute_cost());
}

}  // namespace fastklr
