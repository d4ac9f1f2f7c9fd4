#pragma once

#include "linear/design.hpp"

namespace fastklr {

/// The β of a two-class SVM with a linear kernel, close enough for SMO to finish in a few rounds.
/// Empty if the rows are so few that SMO is quicker by itself.
///
/// `rows` are positions in the design, in any order; `bounds` are each row's cost times its sign.
Vector guess_hinge_coefficients(const Design& design, Indices rows, Values bounds,
                                ThreadPool& pool);

}  // namespace fastklr
