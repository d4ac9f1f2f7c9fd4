// The sparse text format: a line is `label index:value index:value ...`.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/buffer.hpp"
#include "runtime/thread_pool.hpp"

namespace fastklr {

/// One less than the most columns that a matrix may have.
constexpr std::int32_t kLargestIndex = 2'147'483'646;

/// Rows in CSR form, with sorted indices. The buffers may be longer than their contents.
struct TextRows {
  size_t rows = 0;
  size_t entries = 0;
  size_t lines = 0;    ///< line ends passed
  size_t columns = 0;  ///< the largest index + 1
  Buffer<double> labels;
  Buffer<double> values;
  Buffer<std::int32_t> indices;
  Buffer<std::int32_t> offsets;
};

/// Parses text of under 2 GiB whose rows each start with `labels` numbers: one in a data file,
/// and the coefficients or weights in a model file.
///
/// Throws std::invalid_argument with "line N: cause" for the first bad line, counting from
/// `first_line`. Memory is in proportion to the text, whatever `labels` and the indices are.
TextRows parse_rows(std::string_view text, size_t labels, size_t first_line, ThreadPool& pool);

}  // namespace fastklr
