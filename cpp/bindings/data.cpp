#include "bindings/bindings.hpp"
#include "data/distinct_rows.hpp"
#include "data/folds.hpp"
#include "data/variance.hpp"

namespace fastklr::bindings {
namespace {

template <class Value>
OwnedMatrix dense_matrix(const py::array_t<Value, 0>& array) {
  constexpr auto kSize = static_cast<py::ssize_t>(sizeof(Value));
  require(array.ndim() == 2, "a dense matrix has two dimensions");
  require(array.strides(0) % kSize == 0 && array.strides(1) % kSize == 0,
          "a dense matrix is misaligned");
  const DenseData<Value> data{array.data(), array.strides(0) / kSize, array.strides(1) / kSize};
  return {Matrix(data, static_cast<size_t>(array.shape(0)), static_cast<size_t>(array.shape(1))),
          array};
}

template <class Value, class Integer>
void bind_csr(py::class_<OwnedMatrix>& matrix) {
  const auto make = [](const Array<Value>& values, const Array<Integer>& indices,
                       const Array<Integer>& offsets, size_t rows, size_t columns) {
    if (values.size() != indices.size() || view(offsets).size() != rows + 1) {
      throw std::invalid_argument(
          "X is a malformed CSR matrix: its arrays have the wrong lengths.");
    }
    const CsrData<Value, Integer> data{values.data(), indices.data(), offsets.data(),
                                       view(values).size()};
    return OwnedMatrix{Matrix(data, rows, columns), py::make_tuple(values, indices, offsets)};
  };
  matrix.def_static("csr", make);
}

py::tuple distinct_rows(const OwnedMatrix& x, const Array<Index>& labels,
                        const Array<double>& weights, const Run& run) {
  const Matrix& matrix = x.canonical();
  require(view(labels).size() == matrix.rows() && labels.size() == weights.size(),
          "a label and a weight per row");
  require_below(view(labels), matrix.rows(), "labels");
  const DistinctRows distinct = run_released(run, [&](ThreadPool& pool) {
    return find_distinct_rows(matrix, view(labels), view(weights), pool);
  });
  return py::make_tuple(to_array(distinct.rows), to_array(distinct.keys),
                        to_array(distinct.weights), to_array(distinct.groups));
}

std::pair<double, double> spread(const OwnedMatrix& x, const Array<Index>& rows,
                                 const Array<double>& weights, const Run& run) {
  const Matrix& matrix = x.canonical();
  require(rows.size() > 0 && rows.size() == weights.size(), "a weight per row");
  require_below(view(rows), matrix.rows(), "rows");
  const Spread result = run_released(run, [&](ThreadPool& pool) {
    return measure_spread(matrix, view(rows), view(weights), pool);
  });
  return {result.within_columns, result.between_columns};
}

Array<double> signatures(const OwnedMatrix& x, const Array<Index>& rows, const Run& run) {
  const Matrix& matrix = x.canonical();
  require_below(view(rows), matrix.rows(), "rows");
  return to_array(
      run_released(run, [&](ThreadPool& /*pool*/) { return row_signatures(matrix, view(rows)); }));
}

Array<Index> folds(const Array<std::uint64_t>& keys, const Array<Index>& labels,
                   const Array<double>& repeats, size_t count, bool may_spread) {
  require(keys.size() == labels.size() && keys.size() == repeats.size(), "a label per key");
  require(count > 0, "no folds");
  return to_array(assign_folds({view(keys), view(labels), view(repeats)}, count, may_spread));
}

}  // namespace

void bind_data(py::module_& module) {
  // An overload whose types match exactly wins; anything else is converted for the first.
  py::class_<OwnedMatrix> matrix(module, "Matrix");
  matrix.def_static("dense", &dense_matrix<double>).def_static("dense", &dense_matrix<float>);
  bind_csr<double, std::int64_t>(matrix);
  bind_csr<double, std::int32_t>(matrix);
  bind_csr<float, std::int64_t>(matrix);
  bind_csr<float, std::int32_t>(matrix);
  matrix.def_property_readonly("is_canonical",
                               [](const OwnedMatrix& x) { return x.matrix.is_canonical(); });

  module.def("distinct_rows", &distinct_rows);
  module.def("spread", &spread);
  module.def("row_signatures", &signatures);
  module.def("assign_folds", &folds);
  module.attr("EVERY_FOLD") = kEveryFold;
}

}  // namespace fastklr::bindings
