#include <pybind11/native_enum.h>

#include <limits>

#include "bindings/bindings.hpp"
#include "runtime/affinity.hpp"
#include "simd/dispatch.hpp"

namespace {

std::vector<std::string> names_of(const std::vector<const fastklr::simd::Level*>& levels) {
  std::vector<std::string> names;
  names.reserve(levels.size());
  for (const auto* level : levels) names.emplace_back(level->name);
  return names;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using namespace fastklr;
  using namespace fastklr::bindings;

  module.def("instruction_set", [] { return std::string(simd::active_level().name); });
  module.def("supported_instruction_sets", [] { return names_of(simd::supported_levels()); });
  module.def("instruction_sets_for",
             [](std::uint32_t basic, std::uint32_t structured, std::uint32_t extended) {
               return names_of(simd::levels_for({basic, structured, extended}));
             });
  module.def("set_worker_cores", &set_worker_cores);

  py::native_enum<Stop>(module, "Stop", "enum.Enum")
      .value("converged", Stop::converged)
      .value("iteration_limit", Stop::iteration_limit)
      .value("time_limit", Stop::time_limit)
      .value("precision_limit", Stop::precision_limit)
      .finalize();

  py::class_<Run>(module, "Run")
      .def(py::init<size_t, double, py::object>(), py::arg("threads"),
           py::arg("max_seconds") = std::numeric_limits<double>::infinity(),
           py::arg("progress") = py::none());

  bind_data(module);
  bind_kernels(module);
  bind_svm(module);
  bind_klr(module);
  bind_learning(module);
  bind_linear(module);
  bind_text(module);
  bind_tuning(module);
}
