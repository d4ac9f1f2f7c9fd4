#include "kernel/tile_engine.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/grid.hpp"

namespace fastklr {
namespace {

constexpr size_t kShortTile = 24;  // stays in L1: for cheap entries
constexpr size_t kTallTile = 96;   // reuses each panel more often: for dear ones

double packing_scale(KernelType type, double gamma) {
  const double exponent = gamma * std::numbers::log2e;
  if (type == KernelType::rbf) return std::sqrt(2 * exponent);
  if (type == KernelType::laplacian) return exponent;
  return type == KernelType::linear ? 1 : std::sqrt(gamma);
}

simd::Pairing quickest_pairing(const Packing& packing) {
  if (!packing.absolute_norms) return simd::Pairing::product;
  return packing.layout.sparse ? simd::Pairing::absolute_difference : simd::Pairing::minimum;
}

}  // namespace

TileEngine::TileEngine(const Matrix& matrix, Indices rows, const KernelFunction& function,
                       bool dense)
    : function_(function),
      packing_{.layout = choose_layout(matrix, rows, function.is_radial() || function.centre_linear,
                                       !dense),
               .scale = packing_scale(function.type, function.gamma),
               .absolute_norms = function.type == KernelType::laplacian},
      pairing_(quickest_pairing(packing_)) {
  for (const double gamma : function.feature_gammas)
    packing_.feature_scales.push_back(packing_scale(function.type, gamma));
}

double TileEngine::entry_cost() const {
  const double function_cost = function_.type == KernelType::sigmoid ? 0.5 : 0.12;
  return packing_.layout.entry_cost + function_cost;
}

std::optional<TileEngine> TileEngine::on_bytes(const Matrix& matrix, Indices rows) const {
  // A linear kernel's products go through w, and bytes have no absolute differences or scales.
  if (function_.type == KernelType::linear || function_.type == KernelType::laplacian ||
      !function_.feature_gammas.empty() || simd::byte_routines() == nullptr ||
      matrix.columns() > simd::kMostCodes)
    return std::nullopt;
  Layout layout = byte_layout(matrix.columns());
  if (layout.entry_cost > 0.6 * packing_.layout.entry_cost) return std::nullopt;
  const std::optional<simd::Grid> grid = guess_grid(matrix, rows);
  if (!grid || (grid->origin != 0 && !function_.is_radial())) return std::nullopt;
  TileEngine engine = *this;
  engine.packing_ = {.layout = std::move(layout), .scale = packing_.scale, .grid = grid};
  engine.use_differences();
  return engine;
}

void TileEngine::use_differences() {
  if (!function_.is_radial() || packing_.layout.sparse) return;
  pairing_ = packing_.absolute_norms ? simd::Pairing::absolute_difference
                                     : simd::Pairing::squared_difference;
}

double TileEngine::self_similarity(double norm) const {
  if (function_.is_radial()) return 1;
  if (function_.type == KernelType::linear) return norm;
  if (function_.type == KernelType::sigmoid) return std::tanh(norm + function_.coef0);
  return std::pow(norm + function_.coef0, function_.degree);
}

size_t TileEngine::rows_per_task(size_t rows, size_t columns) const {
  constexpr double kTaskNanoseconds = 2e4;
  const auto by_cost = static_cast<size_t>(kTaskNanoseconds / (5 + real(columns) * entry_cost()));
  return round_up(std::clamp<size_t>(rows / 8, 1, std::max(by_cost, kTallTile)), kShortTile);
}

template <class T>
TileColumns<T> TileEngine::pack_columns(std::span<const PackedRow<T>> rows,
                                        ThreadPool& pool) const {
  TileColumns<T> columns{ColumnPanels<T>(rows, packing_.layout, pool),
                         Buffer<T>::zeros(simd::padded(rows.size()))};
  for (size_t j = 0; j < rows.size(); ++j) columns.norms[j] = cancelling_norm(rows[j]);
  return columns;
}

template <class T>
void TileEngine::sweep(std::span<const PackedRow<T>> rows, size_t first_row,
                       const TileColumns<T>& columns, size_t first_column,
                       TileConsumer<T> consume) const {
  const size_t total = columns.panels.size();
  const size_t chunk = ColumnPanels<T>::chunk_width(packing_.layout);
  const size_t stride = std::min(chunk, simd::padded(total));
  const size_t height =
      std::min(rows.size(), packing_.layout.width() > 64 ? kTallTile : kShortTile);
  Buffer<T> tile(height * stride);
  for (size_t column = 0; column < total; column += chunk) {
    const size_t width = std::min(chunk, total - column);
    for (size_t row = 0; row < rows.size(); row += height) {
      const size_t count = std::min(height, rows.size() - row);
      fill_tile<T>(rows.subspan(row, count), columns, column, {tile.data(), stride, count, width});
      consume({{tile.data(), stride, count, width}, first_row + row, first_column + column});
    }
  }
}

template <class T>
void TileEngine::pair_frequent(std::span<const PackedRow<T>> rows, const simd::Panels<T>& panels,
                               const simd::Block<T>& tile, simd::Norms<T> norms) const {
  if (packing_.layout.sparse) {
    simd::SparseRow<T> lists[kTallTile];
    for (size_t i = 0; i < rows.size(); ++i) {
      lists[i] = {rows[i].values, rows[i].slots(), rows[i].frequent};
    }
    simd::routines<T>().pair_sparse(pairing_, lists, rows.size(), panels, tile.values, tile.stride,
                                    norms);
    return;
  }
  const T* values[kTallTile];
  for (size_t i = 0; i < rows.size(); ++i) values[i] = rows[i].values;
  const simd::DenseRows<T> dense{values, rows.size(), 1};
  if (!packing_.grid) {
    simd::routines<T>().pair_dense(pairing_, dense, panels, tile.values, tile.stride, norms);
  } else if constexpr (std::is_same_v<T, float>) {
    const auto factor = static_cast<float>(square(packing_.scale * packing_.grid->step));
    simd::byte_routines()->pair(pairing_, dense, panels, factor, tile.values, tile.stride);
  }
}

template <class T>
void TileEngine::fill_tile(std::span<const PackedRow<T>> rows, const TileColumns<T>& columns,
                           size_t first, const simd::Block<T>& tile) const {
  const simd::Routines<T>& routines = simd::routines<T>();
  T row_norms[kTallTile];
  for (size_t i = 0; i < rows.size(); ++i) row_norms[i] = cancelling_norm(rows[i]);
  const simd::Norms<T> norms{row_norms, &columns.norms[first]};
  const bool fused = function_.is_radial() && !packing_.layout.has_rare && !packing_.grid;
  pair_frequent(rows, columns.panels.panels(first), tile, fused ? norms : simd::Norms<T>{});
  if (fused) return;
  if (packing_.layout.has_rare) {
    const InvertedIndex<T>& index = columns.panels.index(first);
    for (size_t i = 0; i < rows.size(); ++i) {
      index.add_matches(rows[i], packing_.absolute_norms, tile.values + i * tile.stride);
    }
  }

  if (function_.is_radial()) {
    routines.exponential(tile, norms);
  } else if (function_.type == KernelType::polynomial) {
    routines.polynomial(tile, static_cast<T>(function_.coef0), function_.degree);
  } else if (function_.type == KernelType::sigmoid) {
    routines.sigmoid(tile, static_cast<T>(function_.coef0));
  }
}

template TileColumns<float> TileEngine::pack_columns(std::span<const PackedRow<float>>,
                                                     ThreadPool&) const;
template TileColumns<double> TileEngine::pack_columns(std::span<const PackedRow<double>>,
                                                      ThreadPool&) const;
template void TileEngine::sweep(std::span<const PackedRow<float>>, size_t,
                                const TileColumns<float>&, size_t, TileConsumer<float>) const;
template void TileEngine::sweep(std::span<const PackedRow<double>>, size_t,
                                const TileColumns<double>&, size_t, TileConsumer<double>) const;

}  // namespace fastklr
