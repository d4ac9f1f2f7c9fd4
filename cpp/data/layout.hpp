#pragma once

#include <vector>

#include "data/matrix.hpp"

namespace fastklr {

/// How rows are stored for tiles. It follows from the values, not from the caller's format.
///
/// Frequent features get a slot in dense column panels; a row holds them either densely or as a
/// list of non-zeros. Rare features, the long tail of text, meet through an inverted index.
struct Layout {
  static constexpr Index kRare = ~Index{0};

  size_t width() const { return features.size(); }
  Index slot(size_t feature) const { return feature < slots.size() ? slots[feature] : kRare; }
  bool is_plain() const { return !sparse && !has_rare; }

  std::vector<Index> features;  ///< by slot, increasing
  std::vector<Index> slots;     ///< by feature, up to the last frequent one
  Vector centre;                ///< by slot; subtracted from every row
  std::vector<Index> centred;   ///< the slots whose centre is not 0
  bool sparse = false;          ///< whether rows list their frequent non-zeros
  bool has_rare = false;
  double entry_cost = 0;  ///< nanoseconds to pair two rows in float32
};

/// Picks the cheapest layout from a sample of the rows.
///
/// With `centre`, columns are shifted by their median. That keeps norms, and so rounding errors,
/// small; it leaves sparse columns alone, and makes standardised indicators sparse again.
Layout choose_layout(const Matrix& matrix, Indices rows, bool centre, bool allow_sparse);

/// The layout of coded rows, whose slots are words: see byte_routines.hpp.
Layout byte_layout(size_t features);

}  // namespace fastklr
