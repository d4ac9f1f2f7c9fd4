// What the binding files share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "bindings/interpreter_lock.hpp"
#include "data/matrix.hpp"
#include "linalg/lapack.hpp"
#include "runtime/thread_pool.hpp"

namespace fastklr::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
std::vector<T> copy(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

/// The core trusts its arguments, so every size and index is checked on the way in.
inline void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(std::string("Inconsistent arrays: ") + what + ".");
}

inline void require_below(Indices indices, size_t limit, const char* what) {
  for (const Index index : indices) require(index < limit, what);
}

/// A matrix, with the Python objects that own its memory.
struct OwnedMatrix {
  const Matrix& canonical() const {
    require(matrix.is_canonical(), "CSR indices are unsorted or repeated");
    return matrix;
  }

  Matrix matrix;
  py::object owners;
};

/// How a call is to run.
struct Run {
  size_t threads;
  double max_seconds;
  py::object progress;  ///< None, or a function of the fraction done
};

/// Calls body(pool) without the GIL, which the monitor takes only to look for Ctrl-C.
template <class Body>
auto run_released(const Run& run, const Body& body) {
  const auto poll = [&run](double fraction) {
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!run.progress.is_none()) call_python(run.progress, fraction);
  };
  const WithoutGil released;
  Monitor monitor(poll, run.max_seconds);
  ThreadPool pool(run.threads, monitor);
  return body(pool);
}

void bind_data(py::module_& module);
void bind_kernels(py::module_& module);
void bind_svm(py::module_& module);
void bind_klr(py::module_& module);
void bind_learning(py::module_& module);
void bind_linear(py::module_& module);
void bind_text(py::module_& module);
void bind_tuning(py::module_& module);

/// Imported on first use, as it loads SciPy's linear algebra.
inline const Lapack& scipy_lapack() {
  const py::object bridge =
      call_python(py::module_::import("importlib").attr("import_module"), "fastklr._lapack");
  const auto capsule = bridge.attr("routines").cast<py::capsule>();
  return *capsule.get_pointer<Lapack>();
}

}  // namespace fastklr::bindings
