#include "data/text_reader.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "data/text_numbers.hpp"

namespace fastklr {
namespace {

constexpr size_t kChunkBytes = size_t{128} << 10U;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool ends_word(char c) { return is_blank(c) || is_line_end(c) || c == '#'; }

/// The word at `at`, fit for a message. Like all that reads a chunk, it relies on a line end.
std::string quoted_word(const char* at) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string word = "'";
  for (; !ends_word(*at) && word.size() < 40; ++at) {
    const size_t byte = static_cast<unsigned char>(*at);
    if (byte > ' ' && byte < 127) {
      word += *at;
    } else {
      word += {'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return word + (ends_word(*at) ? "'" : "...'");
}

/// Whole lines, the last of which has its line end too, and their place in the result.
struct Chunk {
  std::string_view text;
  size_t first_row = 0;
  size_t first_entry = 0;
  size_t rows = 0;  ///< an upper bound, until it is parsed; likewise `entries`
  size_t entries = 0;
  size_t lines = 0;
  size_t columns = 0;
  std::string error = {};
};

std::vector<Chunk> cut_into_chunks(std::string_view text) {
  std::vector<Chunk> chunks;
  while (!text.empty()) {
    const size_t size = std::min(text.find('\n', kChunkBytes), text.size() - 1) + 1;
    chunks.push_back({text.substr(0, size)});
    text.remove_prefix(size);
  }
  return chunks;
}

void bound_sizes(Chunk& chunk, size_t labels) {
  constexpr size_t kBlock = 240;  // counts fit a byte, so the loop vectorises well
  size_t line_ends = 0;
  for (size_t first = 0; first < chunk.text.size(); first += kBlock) {
    std::uint8_t ends = 0;
    std::uint8_t colons = 0;
    for (const char c : chunk.text.substr(first, kBlock)) {
      ends += static_cast<int>(c == '\n') + static_cast<int>(c == '\r');
      colons += static_cast<int>(c == ':');
    }
    line_ends += ends;
    chunk.entries += colons;
  }
  // A label takes two bytes or more.
  chunk.rows = std::min(line_ends, chunk.text.size() / 2 / labels);
}

class ChunkParser {
 public:
  ChunkParser(Chunk& chunk, size_t labels, TextRows& out)
      : chunk_(chunk),
        labels_(labels),
        out_(out),
        at_(chunk.text.data()),
        end_(at_ + chunk.text.size()) {}

  void parse() {
    chunk_.rows = chunk_.entries = 0;
    while (at_ != end_) {
      if (std::string_view(at_, end_).starts_with(kByteOrderMark)) at_ += kByteOrderMark.size();
      if (next_word()) {
        read_labels();
        skip_query();
        read_entries();
        out_.offsets[chunk_.first_row + ++chunk_.rows] = static_cast<std::int32_t>(chunk_.entries);
      }
      while (!is_line_end(*at_)) ++at_;
      at_ += std::string_view(at_, end_).starts_with("\r\n") ? 2 : 1;
      ++chunk_.lines;
    }
  }

 private:
  [[noreturn]] static void fail(const std::string& cause) { throw std::invalid_argument(cause); }

  [[noreturn]] static void fail_number(const std::string& what, const char* word) {
    const std::string quoted = quoted_word(word);
    if (ends_word(*word)) fail(what + " is missing");
    const bool comma = quoted.find(',') != std::string::npos;
    fail(what + " is " + quoted + ", not a finite number" +
         (comma ? " (decimals take a point, and fields are separated by spaces)" : ""));
  }

  /// Moves to the line's next word, if it has one.
  bool next_word() {
    while (is_blank(*at_)) ++at_;
    return !ends_word(*at_);
  }

  void read_labels() {
    row_labels_.clear();
    while (row_labels_.size() < labels_) {
      double label = 0;
      const char* after = next_word() ? read_number(at_, label) : nullptr;
      if (after == nullptr || !ends_word(*after)) {
        if (labels_ > 1) fail_number("coefficient " + std::to_string(row_labels_.size() + 1), at_);
        if (after != nullptr && *after == ':') fail("the row has no label");
        if (after != nullptr && *after == ',') {
          fail("the label is " + quoted_word(at_) +
               ", but a row cannot have several labels (decimals take a point, and fields are "
               "separated by spaces)");
        }
        fail_number("the label", at_);
      }
      row_labels_.push_back(label);
      at_ = after;
    }
    std::ranges::copy(row_labels_, &out_.labels[(chunk_.first_row + chunk_.rows) * labels_]);
  }

  void skip_query() {
    if (!next_word() || !std::string_view(at_, end_).starts_with("qid:")) return;
    double query = 0;
    at_ += 4;
    const char* after = next_word() ? read_number(at_, query) : nullptr;
    if (after == nullptr || !ends_word(*after)) fail_number("the qid", at_);
    at_ = after;
  }

  void read_entries() {
    std::int32_t* const indices = out_.indices.data() + chunk_.first_entry + chunk_.entries;
    double* const values = out_.values.data() + chunk_.first_entry + chunk_.entries;
    const char* at = at_;  // a local stays in a register
    size_t count = 0;
    std::int64_t previous = -1;
    bool ordered = true;
    for (;; ++count) {
      while (is_blank(*at)) ++at;
      if (!is_digit(*at)) break;
      const char* const word = at;
      std::int64_t index = 0;
      for (; is_digit(*at) && index <= kLargestIndex; ++at) index = 10 * index + (*at - '0');
      if (index > kLargestIndex) fail("the index in " + quoted_word(word) + " is above 2147483646");
      if (*at++ != ':') fail_entry(word);
      while (is_blank(*at)) ++at;
      const char* after = read_number(at, values[count]);
      if (after == nullptr || !ends_word(*after)) {
        fail_number("the value of feature " + std::to_string(index), at);
      }
      at = after;
      indices[count] = static_cast<std::int32_t>(index);
      ordered &= index > previous;
      previous = index;
    }
    if (!ends_word(*at)) fail_entry(at);
    at_ = at;
    if (!ordered) sort_row({indices, count}, values);
    if (count > 0) chunk_.columns = std::max(chunk_.columns, size_t{1} + indices[count - 1]);
    chunk_.entries += count;
  }

  [[noreturn]] static void fail_entry(const char* word) {
    fail(quoted_word(word) + " is not index:value, with a whole number from 0 as the index");
  }

  void sort_row(std::span<std::int32_t> indices, double* values) {
    unsorted_.clear();
    for (size_t k = 0; k < indices.size(); ++k) unsorted_.emplace_back(indices[k], values[k]);
    std::ranges::sort(unsorted_);
    for (size_t k = 0; k < indices.size(); ++k) {
      std::tie(indices[k], values[k]) = unsorted_[k];
      if (k > 0 && indices[k] == indices[k - 1]) {
        fail("feature " + std::to_string(indices[k]) + " is given twice");
      }
    }
  }

  Chunk& chunk_;
  size_t labels_;
  TextRows& out_;
  const char* at_;
  const char* end_;
  Vector row_labels_;
  std::vector<std::pair<std::int32_t, double>> unsorted_;
};

template <class T>
void move_down(Buffer<T>& buffer, size_t from, size_t to, size_t count) {
  if (from != to) std::memmove(buffer.data() + to, buffer.data() + from, count * sizeof(T));
}

/// Closes the gap before a chunk, which comments and blank lines leave.
void append(const Chunk& chunk, size_t labels, TextRows& out) {
  move_down(out.labels, chunk.first_row * labels, out.rows * labels, chunk.rows * labels);
  move_down(out.values, chunk.first_entry, out.entries, chunk.entries);
  move_down(out.indices, chunk.first_entry, out.entries, chunk.entries);
  for (size_t i = 1; i <= chunk.rows; ++i) {
    out.offsets[out.rows + i] =
        out.offsets[chunk.first_row + i] + static_cast<std::int32_t>(out.entries);
  }
  out.rows += chunk.rows;
  out.entries += chunk.entries;
  out.columns = std::max(out.columns, chunk.columns);
}

}  // namespace

TextRows parse_rows(std::string_view text, size_t labels, size_t first_line, ThreadPool& pool) {
  if (labels == 0 || text.size() > std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("Rows need a label, and a piece of text must be under 2 GiB.");
  }
  std::vector<Chunk> chunks = cut_into_chunks(text);
  std::string last_lines;
  const bool unfinished = !text.empty() && !is_line_end(text.back());
  if (unfinished) {
    last_lines = std::string(chunks.back().text) + '\n';
    chunks.back().text = last_lines;
  }

  // Counting first lets every chunk parse straight into its place.
  pool.run(chunks.size(), 0.1 * real(text.size()),
           [&](size_t i) { bound_sizes(chunks[i], labels); });
  size_t rows = 0;
  size_t entries = 0;
  for (Chunk& chunk : chunks) {
    chunk.first_row = std::exchange(rows, rows + chunk.rows);
    chunk.first_entry = std::exchange(entries, entries + chunk.entries);
  }
  TextRows out{.labels = Buffer<double>(rows * labels),
               .values = Buffer<double>(entries),
               .indices = Buffer<std::int32_t>(entries),
               .offsets = Buffer<std::int32_t>(rows + 1)};
  out.offsets[0] = 0;

  pool.run(chunks.size(), 1.5 * real(text.size()), [&](size_t i) {
    try {
      ChunkParser(chunks[i], labels, out).parse();
    } catch (const std::invalid_argument& error) {
      chunks[i].error = error.what();
    }
  });
  for (const Chunk& chunk : chunks) {
    out.lines += chunk.lines;
    if (!chunk.error.empty()) {
      throw std::invalid_argument("line " + std::to_string(first_line + out.lines) + ": " +
                                  chunk.error);
    }
    append(chunk, labels, out);
  }
  if (unfinished) --out.lines;
  return out;
}

}  // namespace fastklr
