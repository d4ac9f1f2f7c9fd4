#include "bindings/bindings.hpp"
#include "data/text_reader.hpp"
#include "data/text_writer.hpp"

namespace fastklr::bindings {
namespace {

py::tuple parse_text(const Array<std::uint8_t>& bytes, size_t labels, size_t first_line,
                     const Run& run) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), view(bytes).size());
  auto parsed = std::make_unique<TextRows>(run_released(
      run, [&](ThreadPool& pool) { return parse_rows(text, labels, first_line, pool); }));
  const py::capsule owner(parsed.get(), [](void* rows) { delete static_cast<TextRows*>(rows); });
  const TextRows& rows = *parsed.release();
  const auto array = [&]<class T>(const Buffer<T>& buffer, size_t size) {
    return py::array_t<T>(static_cast<py::ssize_t>(size), buffer.data(), owner);
  };
  return py::make_tuple(array(rows.labels, rows.rows * labels), array(rows.values, rows.entries),
                        array(rows.indices, rows.entries), array(rows.offsets, rows.rows + 1),
                        rows.columns, rows.lines);
}

std::vector<py::bytes> format_text(const OwnedMatrix& numbers, const OwnedMatrix* features,
                                   int first_digits, int digits, size_t first_index,
                                   bool trailing_blank, const Run& run) {
  require(features == nullptr || features->matrix.rows() == numbers.matrix.rows(), "rows");
  require(std::min(first_digits, digits) >= 0 && std::max(first_digits, digits) <= 17, "digits");
  const Matrix* matrix = features ? &features->canonical() : nullptr;
  const TextStyle style{first_digits, digits, first_index, trailing_blank};
  const std::vector<std::string> parts = run_released(
      run, [&](ThreadPool& pool) { return format_rows(numbers.matrix, matrix, style, pool); });
  return {parts.begin(), parts.end()};
}

}  // namespace

void bind_text(py::module_& module) {
  module.def("parse_text", &parse_text);
  module.def("format_text", &format_text, py::arg("numbers"), py::arg("features"),
             py::arg("first_digits"), py::arg("digits"), py::arg("first_index"),
             py::arg("trailing_blank"), py::arg("run"));
}

}  // namespace fastklr::bindings
