// Giving up and taking back the GIL, on threads that may outlive the interpreter.
//
// Before Python 3.14, a daemon thread that asks for the GIL during finalization is ended by
// pthread_exit. That unwinds the C++ stack, which aborts the process at the first noexcept frame.
// Such a thread sleeps here instead until the process ends, as it does in later versions.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

namespace fastklr::bindings {

namespace py = pybind11;

/// Returns call(), a function of Python's C API. If Python ends the thread there, it sleeps.
template <class Call>
auto sleep_if_ended(const Call& call) {
  struct Guard {
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
    bool returned = false;
  } guard;
  const auto result = call();
  guard.returned = true;
  return result;
}

/// Calls a Python function from the core. Running Python code gives up the GIL now and then.
template <class... Arguments>
py::object call_python(py::handle function, Arguments&&... arguments) {
  const py::tuple tuple = py::make_tuple(std::forward<Arguments>(arguments)...);
  PyObject* result =
      sleep_if_ended([&] { return PyObject_CallObject(function.ptr(), tuple.ptr()); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

/// The state of this thread, while a `WithoutGil` has it running without the GIL.
inline thread_local PyThreadState* released_state = nullptr;

/// Unlike PyGILState_Ensure, this is safe even after the interpreter has been destroyed.
inline void take_back_gil(PyThreadState* state) {
  sleep_if_ended([state] {
    PyEval_RestoreThread(state);
    return true;
  });
}

/// Gives up the GIL for a scope.
class WithoutGil {
 public:
  WithoutGil() : enclosing_(std::exchange(released_state, PyEval_SaveThread())) {}
  ~WithoutGil() { take_back_gil(std::exchange(released_state, enclosing_)); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* enclosing_;
};

/// Holds the GIL for a scope, whether or not the thread has it already.
class WithGil {
 public:
  WithGil() : state_(std::exchange(released_state, nullptr)) {
    if (state_ != nullptr) {
      take_back_gil(state_);
    } else {
      acquired_.emplace();
    }
  }
  ~WithGil() {
    if (state_ != nullptr) released_state = PyEval_SaveThread();
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyThreadState* state_;
  std::optional<py::gil_scoped_acquire> acquired_;
};

}  // namespace fastklr::bindings
