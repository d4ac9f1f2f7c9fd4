// Feeds mutated text to the reader under the sanitizers, and checks that what it accepts survives
// being written and read again. docs/file-formats.md says how to build it.
#include "data/text_reader.hpp"

#include <cstdio>
#include <cstdlib>
#include <random>

#include "data/text_writer.hpp"

namespace {

using namespace fastklr;

std::string mutated_text(std::mt19937& random) {
  const std::vector<std::string> words = {" ",          "\t",
                                          "\n",         "\r",
                                          "\r\n",       ":",
                                          "#",          "-",
                                          "+",          ".",
                                          "e",          "0",
                                          "7",          "qid:",
                                          "qid",        "2147483646",
                                          "2147483647", "\xEF\xBB\xBF",
                                          "1:1",        "1 ",
                                          "",           "1e9",
                                          "1e-999",     "\xEF",
                                          {'\0'},       "123456789012345678901"};
  const std::string seed = "1 2 1:0.5 30:-2e1\n-1 3 4:.25 2:7 # c:\r\n\n+2 1 qid:1 0:1e-3\n";
  std::string text = seed;
  if (random() % 4000 == 0) {  // enough for several chunks and threads
    while (text.size() < 400'000) text += seed;
  }
  for (size_t edits = random() % 4; edits > 0 && !text.empty(); --edits) {
    text.replace(random() % text.size(), random() % 4, words[random() % words.size()]);
  }
  return text.substr(0, random() % 4 == 0 ? random() % (text.size() + 1) : text.size());
}

/// From a copy of the exact size, so that a read past the end is seen.
TextRows parse(const std::string& text, size_t labels, ThreadPool& pool) {
  const std::vector<char> bytes(text.begin(), text.end());
  return parse_rows({bytes.data(), bytes.size()}, labels, 1, pool);
}

std::string format(const TextRows& rows, size_t labels, ThreadPool& pool) {
  const auto stride = static_cast<std::ptrdiff_t>(labels);
  const Matrix numbers(DenseData<double>{rows.labels.data(), stride, 1}, rows.rows, labels);
  const CsrData<double, std::int32_t> data{rows.values.data(), rows.indices.data(),
                                           rows.offsets.data(), rows.entries};
  const Matrix features(data, rows.rows, rows.columns);
  if (!features.is_canonical() || features.stored() != rows.entries) std::abort();
  std::string text;
  for (const std::string& part : format_rows(numbers, &features, {}, pool)) text += part;
  return text;
}

}  // namespace

int main(int count, char** arguments) {
  const long rounds = count > 1 ? std::atol(arguments[1]) : 100'000;
  Monitor monitor;
  ThreadPool pool(2, monitor);
  std::mt19937 random(0);
  long accepted = 0;
  for (long round = 0; round < rounds; ++round) {
    const size_t labels = random() % 8 == 0 ? 1 + random() % 4 : 2;
    TextRows rows;
    try {
      rows = parse(mutated_text(random), labels, pool);
    } catch (const std::invalid_argument&) {
      continue;
    }
    const std::string text = format(rows, labels, pool);
    if (format(parse(text, labels, pool), labels, pool) != text) std::abort();
    ++accepted;
  }
  std::printf("%ld of %ld texts were accepted\n", accepted, rounds);
}
