#pragma once

#include <string>

#include "data/matrix.hpp"
#include "runtime/thread_pool.hpp"

namespace fastklr {

/// Digits are those of printf's %g; 0 is the shortest text that reads back exactly.
struct TextStyle {
  int first_digits = 0;  ///< for a line's first number
  int digits = 0;
  size_t first_index = 0;  ///< what column 0 is called
  bool trailing_blank = false;
};

/// A line per row of `numbers`, followed by that row's non-zero `index:value` entries if there
/// are `features`. The text comes in consecutive parts.
std::vector<std::string> format_rows(const Matrix& numbers, const Matrix* features,
                                     const TextStyle& style, ThreadPool& pool);

}  // namespace fastklr
