#include <pybind11/native_enum.h>

#include <memory>

#include "bindings/bindings.hpp"
#include "kernel/block_cache.hpp"
#include "kernel/external_kernel.hpp"
#include "kernel/predictor.hpp"

namespace fastklr::bindings {
namespace {

using KernelPointer = std::unique_ptr<KernelOperator>;

// Nanoseconds per entry; both are costly enough for the solvers to cache.
constexpr double kPrecomputedCost = 3;
constexpr double kCallableCost = 20;

void require_gamma_per_feature(const KernelFunction& function, const Matrix& matrix) {
  const size_t count = function.feature_gammas.size();
  require(count == 0 || count == matrix.columns(), "a gamma per feature");
}

KernelPointer feature_kernel(const OwnedMatrix& x, const Array<Index>& rows,
                             const KernelFunction& function, bool resident, const Run& run) {
  const Matrix& matrix = x.canonical();
  require(rows.size() > 0, "no rows");
  require_gamma_per_feature(function, matrix);
  require_below(view(rows), matrix.rows(), "rows");
  return run_released(run, [&](ThreadPool& pool) {
    return std::make_unique<FeatureKernel>(matrix, view(rows), function, resident, pool);
  });
}

KernelPointer precomputed_kernel(const OwnedMatrix& x, const Array<Index>& rows, const Run& run) {
  require(x.matrix.is_dense() && x.matrix.rows() == x.matrix.columns(),
          "a precomputed kernel is dense and square");
  require_below(view(rows), x.matrix.rows(), "rows");
  return run_released(run, [&](ThreadPool& pool) {
    return std::make_unique<ExternalKernel>(ExternalKernel::reading(x.matrix), view(rows),
                                            kPrecomputedCost, pool);
  });
}

/// The Python kernel object keeps `function` alive.
KernelPointer callable_kernel(const py::function& function, const Array<Index>& rows,
                              const Run& run) {
  const auto evaluate = [function = py::handle(function)](Indices left, Indices right) {
    const WithGil gil;
    const auto array = [](Indices list) { return Array<Index>(std::ssize(list), list.data()); };
    Vector block = copy(call_python(function, array(left), array(right)).cast<Array<double>>());
    require(block.size() == left.size() * right.size(), "the kernel's result has the wrong size");
    return block;
  };
  return run_released(run, [&](ThreadPool& pool) {
    return std::make_unique<ExternalKernel>(evaluate, view(rows), kCallableCost, pool);
  });
}

/// The features on which rows were centred, and by how much.
py::tuple centre(const KernelOperator& kernel) {
  const auto* features = dynamic_cast<const FeatureKernel*>(&kernel);
  const Layout& layout = features != nullptr ? features->engine().packing().layout : Layout();
  return py::make_tuple(to_array(gather(layout.features, layout.centred)),
                        to_array(gather(layout.centre, layout.centred)));
}

py::array block(const KernelOperator& kernel, const Array<Index>& rows, const Array<Index>& columns,
                bool float64, const Run& run) {
  require_below(view(rows), kernel.size(), "rows");
  require_below(view(columns), kernel.size(), "columns");
  const auto fill = [&]<class T>(T /*precision*/) -> py::array {
    const size_t stride = simd::padded(view(columns).size());
    Array<T> out({view(rows).size(), stride});
    T* values = out.mutable_data();
    run_released(run, [&](ThreadPool& pool) {
      fill_block(kernel, view(rows), view(columns), values, stride, pool);
    });
    return out[py::make_tuple(py::ellipsis(), py::slice(0, columns.size(), 1))];
  };
  return float64 ? fill(0.0) : fill(0.0F);
}

/// Multiplies the first `size` rows' float32 matrix `repeats` times through a block cache.
/// Returns the product and the seconds that each pass took.
py::tuple timed_passes(const KernelOperator& kernel, const Array<double>& vectors,
                       size_t cache_bytes, size_t repeats, const Run& run) {
  require(vectors.ndim() == 2 && vectors.size() > 0 &&
              static_cast<size_t>(vectors.shape(1)) <= kernel.size(),
          "vectors");
  const auto count = static_cast<size_t>(vectors.shape(0));
  Vector product;
  Vector seconds;
  run_released(run, [&](ThreadPool& pool) {
    BlockCache<float> cache(kernel, index_range(view(vectors).size() / count));
    Buffer<float> storage(std::min(cache_bytes / sizeof(float), cache.full_size()));
    std::span free(storage.data(), storage.size());
    cache.claim_storage(free);
    for (size_t i = 0; i < repeats; ++i) {
      const double start = pool.monitor().elapsed_seconds();
      product = cache.multiply(view(vectors), count, pool);
      seconds.push_back(pool.monitor().elapsed_seconds() - start);
    }
  });
  return py::make_tuple(to_array(product), seconds);
}

std::unique_ptr<Predictor> make_predictor(const OwnedMatrix& vectors,
                                          const KernelFunction& function,
                                          const Array<Index>& group_of, const Array<Index>& targets,
                                          const Array<double>& coefficients,
                                          const Array<double>& intercepts, double allowed_error,
                                          const Run& run) {
  const Matrix& matrix = vectors.canonical();
  require_gamma_per_feature(function, matrix);
  require(targets.ndim() == 2 && targets.size() > 0, "targets");
  const Expansion expansion{static_cast<size_t>(targets.shape(0)), copy(group_of), copy(targets),
                            copy(coefficients), copy(intercepts)};
  require(matrix.rows() > 0 && expansion.group_of.size() == matrix.rows(),
          "a group per support vector");
  require(coefficients.size() == targets.shape(1) * group_of.size(), "coefficients");
  require_below(expansion.group_of, expansion.groups, "groups");
  require_below(expansion.targets, expansion.intercepts.size(), "targets");
  return run_released(run, [&](ThreadPool& pool) {
    return std::make_unique<Predictor>(matrix, function, expansion, allowed_error, pool);
  });
}

Array<double> predict(const Predictor& predictor, const OwnedMatrix& x, size_t first, size_t count,
                      const Run& run) {
  const Matrix& matrix = x.canonical();
  require(matrix.columns() == predictor.features(), "the number of features");
  require(first <= matrix.rows() && count <= matrix.rows() - first, "rows");
  Array<double> out({count, predictor.scores()});
  double* scores = out.mutable_data();
  run_released(run,
               [&](ThreadPool& pool) { predictor.predict(matrix, first, count, scores, pool); });
  return out;
}

}  // namespace

void bind_kernels(py::module_& module) {
  py::native_enum<KernelType>(module, "KernelType", "enum.Enum")
      .value("linear", KernelType::linear)
      .value("poly", KernelType::polynomial)
      .value("rbf", KernelType::rbf)
      .value("sigmoid", KernelType::sigmoid)
      .value("laplacian", KernelType::laplacian)
      .finalize();

  py::class_<KernelFunction>(module, "KernelFunction")
      .def(py::init<KernelType, double, unsigned, double, bool, Vector>());

  py::class_<KernelOperator>(module, "Kernel")
      .def_static("of_features", &feature_kernel, py::keep_alive<0, 1>())
      .def_static("precomputed", &precomputed_kernel, py::keep_alive<0, 1>())
      .def_static("of_callable", &callable_kernel, py::keep_alive<0, 1>())
      .def_property_readonly("size", &KernelOperator::size)
      .def_property_readonly("entry_cost", &KernelOperator::entry_cost)
      .def_property_readonly("is_surely_definite", &KernelOperator::is_surely_definite)
      .def_property_readonly("largest_entry", &KernelOperator::largest_entry)
      .def_property_readonly("allows_float32", &KernelOperator::allows_float32)
      .def("centre", &centre)
      .def("block", &block)
      .def("timed_passes", &timed_passes);

  py::class_<Predictor>(module, "Predictor")
      .def(py::init(&make_predictor), py::keep_alive<1, 2>())
      .def("predict", &predict);
}

}  // namespace fastklr::bindings
