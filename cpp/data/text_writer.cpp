#include "data/text_writer.hpp"

#include <charconv>
#include <cmath>

namespace fastklr {
namespace {

constexpr size_t kNumberRoom = 32;  // a double takes at most 24 characters, and an index 20
constexpr size_t kNumbersPerTask = 4096;

char* write_number(char* at, double value, int digits) {
  char* const end = at + kNumberRoom;
  if (std::abs(value) < 1e6 && (digits == 0 || digits >= 6)) {
    const auto whole = static_cast<int>(value);
    if (whole == value) return std::to_chars(at, end, whole).ptr;
  }
  if (digits == 0) return std::to_chars(at, end, value).ptr;
  return std::to_chars(at, end, value, std::chars_format::general, digits).ptr;
}

void append_row(size_t row, const Matrix& numbers, const Matrix* features, const TextStyle& style,
                std::string& text) {
  char word[2 * kNumberRoom + 2];
  const auto append = [&](char* end) {
    *end++ = ' ';
    text.append(word, static_cast<size_t>(end - word));
  };
  numbers.for_each_entry(row, [&](size_t column, double value) {
    append(write_number(word, value, column == 0 ? style.first_digits : style.digits));
  });
  if (features != nullptr) {
    features->for_each_entry(row, [&](size_t column, double value) {
      if (value == 0) return;
      char* at = std::to_chars(word, word + kNumberRoom, column + style.first_index).ptr;
      *at++ = ':';
      append(write_number(at, value, style.digits));
    });
  }
  if (!style.trailing_blank && text.ends_with(' ')) text.pop_back();
  text += '\n';
}

}  // namespace

std::vector<std::string> format_rows(const Matrix& numbers, const Matrix* features,
                                     const TextStyle& style, ThreadPool& pool) {
  const size_t rows = numbers.rows();
  if (rows == 0) return {};
  const size_t per_row = (numbers.stored() + (features ? features->stored() : 0)) / rows + 1;
  const size_t chunk = ceil_div(kNumbersPerTask, per_row);
  std::vector<std::string> parts(ceil_div(rows, chunk));
  pool.run_ranges(rows, chunk, 40 * real(per_row), [&](size_t begin, size_t end) {
    std::string text;
    for (size_t row = begin; row < end; ++row) append_row(row, numbers, features, style, text);
    parts[begin / chunk] = std::move(text);
  });
  return parts;
}

}  // namespace fastklr
