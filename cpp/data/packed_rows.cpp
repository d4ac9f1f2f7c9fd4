#include "data/packed_rows.hpp"

#include <algorithm>
#include <cmath>

#include "simd/dispatch.hpp"

namespace fastklr {
namespace {

constexpr size_t kRowsPerTask = 128;

template <class T>
void set_norms(PackedRow<T>& row, const Packing& packing) {
  const auto set = [&](const auto& term) {
    row.frequent_norm =
        static_cast<T>(sum_terms(row.frequent, [&](size_t k) { return term(row.values[k]); }));
    // In the inverted index's order, so that the distance of a row to itself cancels exactly.
    double rare = 0;
    for (size_t k = 0; k < row.rare; ++k) rare += term(row.rare_values()[k]);
    row.rare_norm = static_cast<T>(rare);
  };
  if (packing.absolute_norms) {
    set([](double value) { return std::abs(value); });
    row.frequent_sum =
        static_cast<T>(sum_terms(row.frequent, [&](size_t k) { return double{row.values[k]}; }));
  } else {
    set([](double value) { return value * value; });
  }
}

/// Calls body(scale), where scale(j) is that of feature j. A common scale gets loops of its own.
template <class Body>
void with_scales(const Packing& packing, const Body& body) {
  if (packing.feature_scales.empty()) {
    body([scale = packing.scale](size_t /*feature*/) { return scale; });
  } else {
    body([scales = packing.feature_scales.data()](size_t feature) { return scales[feature]; });
  }
}

template <class T, class Scale>
void write_zero_row(const Layout& layout, Scale scale, T* out) {
  for (size_t slot = 0; slot < layout.width(); ++slot)
    out[slot] = static_cast<T>(-layout.centre[slot] * scale(layout.features[slot]));
}

/// A list that drops zeros without branching; it needs room for one entry more than it keeps.
template <class T>
struct NonZeroList {
  void add(size_t index, double value) {
    values[size] = static_cast<T>(value);
    indices[size] = static_cast<Index>(index);
    size += value != 0 ? 1 : 0;
  }

  T* values;
  Index* indices;
  size_t size = 0;
};

/// Writes a row's frequent non-zeros. Centred columns are non-zero where the input is absent.
template <class T, class Scale>
void split_sparse(const Matrix& matrix, size_t row, const Layout& layout, Scale scale,
                  NonZeroList<T>& frequent, NonZeroList<T>& rare) {
  const double* centre = layout.centre.data();
  if (matrix.is_dense() && !layout.has_rare) {
    matrix.for_each_entry(row,
                          [&](size_t j, double x) { frequent.add(j, (x - centre[j]) * scale(j)); });
    return;
  }
  auto centred = layout.centred.begin();
  const auto add_absent_before = [&](size_t slot) {
    for (; centred != layout.centred.end() && *centred <= slot; ++centred) {
      if (*centred < slot)
        frequent.add(*centred, -centre[*centred] * scale(layout.features[*centred]));
    }
  };
  matrix.for_each_entry(row, [&](size_t j, double x) {
    const Index slot = layout.slot(j);
    if (slot == Layout::kRare) {
      rare.add(j, x * scale(j));
    } else {
      add_absent_before(slot);
      frequent.add(slot, (x - centre[slot]) * scale(j));
    }
  });
  add_absent_before(layout.width());
}

template <class T, class Scale>
void split_dense(const Matrix& matrix, size_t row, const Layout& layout, Scale scale,
                 NonZeroList<T>& frequent, NonZeroList<T>& rare) {
  write_zero_row(layout, scale, frequent.values);
  frequent.size = layout.width();
  matrix.for_each_entry(row, [&](size_t j, double x) {
    const Index slot = layout.slot(j);
    if (slot == Layout::kRare) {
      rare.add(j, x * scale(j));
    } else {
      frequent.values[slot] = static_cast<T>((x - layout.centre[slot]) * scale(j));
    }
  });
}

}  // namespace

template <class T>
PackedRows<T>::PackedRows(const Matrix& matrix, Indices rows, const Packing& packing,
                          ThreadPool& pool)
    : rows_(rows.size()) {
  const bool plain = packing.layout.is_plain();
  if (plain) {
    plain_.require(rows.size() * packing.layout.width());
  } else {
    listed_.resize(ceil_div(rows.size(), kRowsPerTask));
  }
  const double row_cost = 20 + real(matrix.stored()) / real(matrix.rows() + 1);
  pool.run_ranges(rows.size(), kRowsPerTask, row_cost, [&](size_t begin, size_t end) {
    const Indices part = rows.subspan(begin, end - begin);
    if (packing.grid) {
      pack_bytes(matrix, part, *packing.grid, packing.layout.width(), begin);
      return;
    }
    if (plain) {
      pack_plain(matrix, part, packing, begin);
    } else {
      listed_[begin / kRowsPerTask] = pack_listed(matrix, part, packing, begin);
    }
    for (size_t i = begin; i < end; ++i) set_norms(rows_[i], packing);
  });
}

template <class T>
void PackedRows<T>::pack_plain(const Matrix& matrix, Indices rows, const Packing& packing,
                               size_t first) {
  const size_t width = packing.layout.width();
  const double* centre = packing.layout.centre.data();
  with_scales(packing, [&](auto scale) {
    for (size_t i = 0; i < rows.size(); ++i) {
      T* out = plain_.data() + (first + i) * width;
      if (!matrix.is_dense()) write_zero_row(packing.layout, scale, out);
      matrix.for_each_entry(rows[i], [=](size_t j, double x) {
        out[j] = static_cast<T>((x - centre[j]) * scale(j));
      });
      rows_[first + i] = {out, nullptr, static_cast<Index>(width), 0, 0, 0};
    }
  });
}

template <class T>
void PackedRows<T>::pack_bytes(const Matrix& matrix, Indices rows, const simd::Grid& grid,
                               size_t width, size_t first) {
  if constexpr (std::is_same_v<T, float>) {
    Vector values(simd::padded(matrix.columns()), grid.origin);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!matrix.is_dense()) std::fill_n(values.begin(), matrix.columns(), 0);
      matrix.for_each_entry(rows[i], [line = values.data()](size_t j, double x) { line[j] = x; });
      T* out = plain_.data() + (first + i) * width;
      const bool fits = simd::byte_routines()->encode(values.data(), values.size(), grid, out);
      rows_[first + i] = {out, nullptr, static_cast<Index>(width), 0, fits ? 0 : HUGE_VALF, 0};
    }
  }
}

template <class T>
PackedRows<T>::Storage PackedRows<T>::pack_listed(const Matrix& matrix, Indices rows,
                                                  const Packing& packing, size_t first) {
  const Layout& layout = packing.layout;
  size_t longest = 0;
  for (const Index row : rows) longest = std::max(longest, matrix.stored(row));
  const size_t room = layout.width() + 1;
  Buffer<T> values(room + longest + 1);
  Buffer<Index> indices(room + longest + 1);

  Storage storage;
  for (size_t i = 0; i < rows.size(); ++i) {
    NonZeroList<T> frequent{values.data(), indices.data()};
    NonZeroList<T> rare{values.data() + room, indices.data() + room};
    with_scales(packing, [&](auto scale) {
      if (layout.sparse) {
        split_sparse(matrix, rows[i], layout, scale, frequent, rare);
      } else {
        split_dense(matrix, rows[i], layout, scale, frequent, rare);
      }
    });
    storage.values.insert(storage.values.end(), frequent.values, frequent.values + frequent.size);
    storage.values.insert(storage.values.end(), rare.values, rare.values + rare.size);
    storage.indices.insert(storage.indices.end(), rare.indices, rare.indices + rare.size);
    if (layout.sparse) {
      storage.indices.insert(storage.indices.end(), frequent.indices,
                             frequent.indices + frequent.size);
    }
    rows_[first + i].frequent = static_cast<Index>(frequent.size);
    rows_[first + i].rare = static_cast<Index>(rare.size);
  }
  storage.values.shrink_to_fit();
  storage.indices.shrink_to_fit();

  const T* next_value = storage.values.data();
  const Index* next_index = storage.indices.data();
  for (PackedRow<T>& row : std::span(rows_).subspan(first, rows.size())) {
    row.values = next_value;
    row.indices = next_index;
    next_value += row.frequent + row.rare;
    next_index += row.rare + (layout.sparse ? row.frequent : 0);
  }
  return storage;
}

template class PackedRows<float>;
template class PackedRows<double>;

}  // namespace fastklr
