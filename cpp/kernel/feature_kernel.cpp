#include "kernel/feature_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>

namespace fastklr {
namespace {

// A radial kernel's exponent is wrong by about epsilon times the norms that cancel in it. With
// differences only the rounding of the data counts: epsilon times its distance from the centre.
constexpr double kNormForDifferences = 64;
constexpr double kCancellingNormForFloat32 = 2e4;
constexpr double kDistanceForFloat32 = 2e3;
constexpr double kCancellingNormForSparse = 1e6;
constexpr double kLargestCancellingNorm = 1e12;

constexpr size_t kSlabBytes = size_t{8} << 20U;  // columns packed at a time: a part of L3

constexpr size_t kRowsPerProductTask = 256;
constexpr size_t kMostPartialSums = 8;

/// Σ weight · row over packed rows: the frequent features by slot, then the rare ones by number.
class FeatureWeights {
 public:
  FeatureWeights(const Layout& layout, size_t features)
      : listed_(layout.sparse),
        width_(layout.width()),
        values_(width_ + (layout.has_rare ? features : 0)) {}

  template <class T>
  void add(double weight, const PackedRow<T>& row) {
    double* values = values_.data();
    if (listed_) {
      for (size_t k = 0; k < row.frequent; ++k) values[row.slots()[k]] += weight * row.values[k];
    } else {
      for (size_t k = 0; k < row.frequent; ++k) values[k] += weight * row.values[k];
    }
    for (size_t k = 0; k < row.rare; ++k)
      values[width_ + row.indices[k]] += weight * row.rare_values()[k];
  }

  void add(const FeatureWeights& other) { add_scaled(1, other.values_, values_); }

  template <class T>
  double times(const PackedRow<T>& row) const {
    const double* values = values_.data();
    const double frequent =
        listed_ ? sum_terms(row.frequent,
                            [&](size_t k) { return values[row.slots()[k]] * row.values[k]; })
                : sum_terms(row.frequent, [&](size_t k) { return values[k] * row.values[k]; });
    if (row.rare == 0) return frequent;
    return frequent + sum_terms(row.rare, [&](size_t k) {
             return values[width_ + row.indices[k]] * row.rare_values()[k];
           });
  }

 private:
  bool listed_;
  size_t width_;
  Vector values_;
};

[[noreturn]] void throw_too_large() {
  throw std::invalid_argument(
      "The kernel overflows, or loses all its digits, in float64: the values of X are too large "
      "for these kernel parameters. Rescale the features, or lower gamma or degree.");
}

}  // namespace

FeatureKernel::FeatureKernel(const Matrix& matrix, Indices rows, const KernelFunction& function,
                             bool resident, ThreadPool& pool)
    : matrix_(matrix),
      rows_(rows.begin(), rows.end()),
      engine_(matrix, rows, function, false),
      norms_(rows.size()) {
  if (resident && !keep_bytes(pool))
    resident_ = PackedRows<float>(matrix_, rows_, engine_.packing(), pool);
  double largest_norm = measure_norms<float>(pool);
  if (!(largest_norm > 1e-15 && largest_norm < 1e15)) largest_norm = measure_norms<double>(pool);
  if (!(largest_norm < 1e300)) throw_too_large();
  if (function.is_radial()) {
    settle_radial_precision(largest_norm, pool);
  } else {
    settle_product_precision(largest_norm);
  }
  if (allows_float32_) return;
  resident_ = {};
  byte_engine_.reset();
}

bool FeatureKernel::keep_bytes(ThreadPool& pool) {
  std::optional<TileEngine> engine = engine_.on_bytes(matrix_, rows_);
  if (!engine) return false;
  PackedRows<float> coded(matrix_, rows_, engine->packing(), pool);
  if (std::ranges::any_of(coded.rows(), [](const auto& row) { return row.frequent_norm != 0; }))
    return false;
  resident_ = std::move(coded);
  byte_engine_ = std::move(engine);
  return true;
}

void FeatureKernel::settle_radial_precision(double largest_norm, ThreadPool& pool) {
  const bool absolute = engine_.packing().absolute_norms;
  if (engine_.packing().layout.sparse && largest_norm > kCancellingNormForSparse) {
    if (!byte_engine_) resident_ = {};
    engine_ = TileEngine(matrix_, rows_, engine_.function(), true);
  }
  const Layout& layout = engine_.packing().layout;
  // Minima add up signed values, whose rounding errors also grow with their number.
  const double growth = absolute ? std::sqrt(real(layout.width())) : 1;
  if (!layout.sparse && growth * largest_norm > kNormForDifferences) {
    engine_.use_differences();
    cancels_ = layout.has_rare;
    largest_cancelling_norm_ = 0;
    if (cancels_) measure_norms<double>(pool);
  }
  if (largest_cancelling_norm_ > kLargestCancellingNorm) throw_too_large();
  allows_float32_ = largest_cancelling_norm_ < kCancellingNormForFloat32 &&
                    (absolute ? largest_norm : std::sqrt(largest_norm)) < kDistanceForFloat32;
}

void FeatureKernel::settle_product_precision(double largest_norm) {
  const double coef0 = engine_.function().coef0;
  largest_entry_ = std::abs(engine_.self_similarity(largest_norm + std::abs(coef0) - coef0));
  if (!(largest_entry_ < 1e150)) throw_too_large();
  allows_float32_ = largest_entry_ > 1e-12 && largest_entry_ < 1e12 && largest_norm < 1e15;
}

/// Fills `norms_` and returns the largest; NaN counts as infinity.
template <class T>
double FeatureKernel::measure_norms(ThreadPool& pool) {
  std::mutex mutex;
  largest_cancelling_norm_ = 0;
  const double row_cost = resident_.rows().empty() || byte_engine_ ? 100 : 5;
  pool.run_ranges(size(), 256, row_cost, [&](size_t begin, size_t end) {
    const Selection<T> part = select<T>(engine_, index_range(end - begin, begin), pool);
    double cancelling = 0;
    for (const PackedRow<T>& row : part.rows()) {
      const double norm = double{row.frequent_norm} + row.rare_norm;
      norms_[begin++] = std::isnan(norm) ? HUGE_VAL : norm;
      cancelling = std::max<double>(cancelling, engine_.cancelling_norm(row));
    }
    const std::scoped_lock lock(mutex);
    largest_cancelling_norm_ = std::max(largest_cancelling_norm_, cancelling);
  });
  return norms_.empty() ? 0 : std::ranges::max(norms_);
}

double FeatureKernel::diagonal(size_t i) const { return engine_.self_similarity(norms_[i]); }

double FeatureKernel::rounding_scale(size_t i) const {
  if (!engine_.function().is_radial()) {
    return std::sqrt(std::abs(diagonal(i)) + 1e-2 * largest_entry_);
  }
  return 1 + (cancels_ ? norms_[i] : std::sqrt(norms_[i])) / 2;
}

std::unique_ptr<KernelOperator> FeatureKernel::restricted(Indices rows, ThreadPool& pool) const {
  return std::make_unique<FeatureKernel>(matrix_, gather(rows_, rows), engine_.function(), false,
                                         pool);
}

template <class T>
FeatureKernel::Selection<T> FeatureKernel::select(const TileEngine& engine, Indices positions,
                                                  ThreadPool& pool) const {
  if constexpr (std::is_same_v<T, float>) {
    if (&engine == &float32_engine() && !resident_.rows().empty())
      return {{}, gather(resident_.rows(), positions)};
  }
  return {PackedRows<T>(matrix_, gather(rows_, positions), engine.packing(), pool), {}};
}

double FeatureKernel::factored_cost(size_t rows, size_t columns) const {
  const Layout& layout = engine_.packing().layout;
  if (engine_.function().type != KernelType::linear ||
      matrix_.columns() > matrix_.stored() + (1U << 16U))
    return HUGE_VAL;
  const double stored = real(matrix_.stored()) / real(matrix_.rows());
  const double row_cost = 5 + (layout.is_plain() ? 0.2 * real(layout.width()) : 0.5 * stored);
  return real(rows + columns) * row_cost + 0.2 * real(matrix_.columns());
}

double FeatureKernel::product_cost(size_t rows, size_t columns) const {
  return std::min(factored_cost(rows, columns), KernelOperator::product_cost(rows, columns));
}

template <class T>
Vector FeatureKernel::factored_product(Indices rows, Indices columns, Values weights,
                                       ThreadPool& pool) const {
  const double row_cost = factored_cost(1, 0) - factored_cost(0, 0);
  const size_t parts = std::clamp<size_t>(
      static_cast<size_t>(real(columns.size()) * row_cost / (1e5 + 4 * real(matrix_.columns()))), 1,
      kMostPartialSums);
  std::vector<FeatureWeights> sums(parts,
                                   FeatureWeights(engine_.packing().layout, matrix_.columns()));
  pool.run(parts, real(columns.size()) * row_cost, [&](size_t part) {
    for (size_t first = part * kRowsPerProductTask; first < columns.size();
         first += parts * kRowsPerProductTask) {
      pool.monitor().check();
      const size_t count = std::min(kRowsPerProductTask, columns.size() - first);
      const Selection<T> batch = select<T>(engine_, columns.subspan(first, count), pool);
      for (size_t j = 0; j < count; ++j) sums[part].add(weights[first + j], batch.rows()[j]);
    }
  });
  for (size_t part = 1; part < parts; ++part) sums[0].add(sums[part]);
  Vector out(rows.size());
  pool.run_ranges(rows.size(), kRowsPerProductTask, row_cost, [&](size_t begin, size_t end) {
    const Selection<T> batch = select<T>(engine_, rows.subspan(begin, end - begin), pool);
    for (const PackedRow<T>& row : batch.rows()) out[begin++] = sums[0].times(row);
  });
  return out;
}

Vector FeatureKernel::product(Indices rows, Indices columns, Values weights, bool float64,
                              ThreadPool& pool) const {
  if (factored_cost(rows.size(), columns.size()) >=
      KernelOperator::product_cost(rows.size(), columns.size()))
    return KernelOperator::product(rows, columns, weights, float64, pool);
  return float64 ? factored_product<double>(rows, columns, weights, pool)
                 : factored_product<float>(rows, columns, weights, pool);
}

template <class T>
void FeatureKernel::sweep_as(Indices rows, Indices columns, TileConsumer<T> consume,
                             ThreadPool& pool) const {
  const TileEngine& engine = std::is_same_v<T, float> ? float32_engine() : engine_;
  const Layout& layout = engine.packing().layout;
  const size_t column_bytes = (layout.width() + (layout.has_rare ? 256 : 16)) * sizeof(T);
  const size_t slab = round_up(1 + kSlabBytes / column_bytes, ColumnPanels<T>::chunk_width(layout));
  for (size_t first = 0; first < columns.size() && !rows.empty(); first += slab) {
    const size_t count = std::min(slab, columns.size() - first);
    const TileColumns<T> packed =
        engine.pack_columns(select<T>(engine, columns.subspan(first, count), pool).rows(), pool);
    const double row_cost = 5 + real(count * sizeof(T) / sizeof(float)) * engine.entry_cost();
    pool.run_ranges(rows.size(), engine.rows_per_task(rows.size(), count), row_cost,
                    [&](size_t begin, size_t end) {
                      const Selection<T> part =
                          select<T>(engine, rows.subspan(begin, end - begin), pool);
                      engine.sweep(part.rows(), begin, packed, first, consume);
                    });
  }
}

void FeatureKernel::sweep(Indices rows, Indices columns, TileConsumer<float> consume,
                          ThreadPool& pool) const {
  sweep_as(rows, columns, consume, pool);
}

void FeatureKernel::sweep(Indices rows, Indices columns, TileConsumer<double> consume,
                          ThreadPool& pool) const {
  sweep_as(rows, columns, consume, pool);
}

}  // namespace fastklr
