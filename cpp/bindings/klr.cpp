#include "klr/klr.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "bindings/cluster.hpp"
#include "newton/curvature.hpp"
#include "newton/logistic_loss.hpp"
#include "newton/squared_loss.hpp"

namespace fastklr::bindings {
namespace {

using StartArrays = std::tuple<Array<Index>, Array<double>, Array<double>>;

LogisticLoss make_loss(const Array<Index>& labels, const Array<double>& costs, size_t classes) {
  require(classes >= 2 && labels.size() == costs.size(), "a cost per label");
  require_below(view(labels), classes, "labels");
  return {copy(labels), copy(costs), classes};
}

SquaredLoss make_squared_loss(const Array<double>& values, const Array<double>& costs) {
  require(values.size() == costs.size(), "a cost per value");
  return {copy(values), copy(costs)};
}

KlrModel fit_klr(const KernelOperator& kernel, const KernelLoss& loss, bool intercept,
                 std::optional<size_t> components, const std::optional<StartArrays>& start_arrays,
                 double tolerance, size_t max_steps, size_t cache_bytes, std::uint64_t seed,
                 const Run& run, const py::object& source) {
  require(loss.rows() == kernel.size(), "a label per row");
  require(components != 0U, "components");
  KlrExpansion start;
  if (start_arrays) {
    const auto& [support, coefficients, intercepts] = *start_arrays;
    start = {copy(support), copy(coefficients), copy(intercepts)};
    require_below(start.support, kernel.size(), "start rows");
    require(start.coefficients.size() == loss.outputs() * start.support.size() &&
                start.intercepts.size() == loss.outputs(),
            "start");
  }
  const Lapack& lapack = scipy_lapack();
  return run_released(run, [&](ThreadPool& pool) {
    const auto remote = source.is_none() ? nullptr : remote_products(source, pool.monitor());
    const KernelProducts& products = remote ? *remote : KernelProducts::local();
    const KlrContext context{kernel, lapack, pool, intercept, cache_bytes, seed, products};
    const NewtonOptions options{.tolerance = tolerance, .max_steps = max_steps};
    return components ? fit_nystrom_klr(context, loss, *components, start, options)
                      : fit_exact_klr(context, index_range(kernel.size()), loss, start, options);
  });
}

/// For tests: the value, gradient and Hessian product at `scores`, and the slope and curvature
/// along `direction`.
py::tuple loss_derivatives(const KernelLoss& loss, const Array<double>& scores,
                           const Array<double>& direction) {
  require(view(scores).size() == loss.outputs() * loss.rows() && direction.size() == scores.size(),
          "scores");
  Monitor monitor;
  ThreadPool pool(1, monitor);
  const LossState state = loss.evaluate(view(scores), pool);
  const Entries entries = Entries::all(loss.outputs(), loss.rows());
  const Curvature curvature(entries, loss.hessian_weights(state), false, pool);
  const LinePoint point = loss.along(view(scores), view(direction), 0, pool);
  return py::make_tuple(state.value, to_array(state.gradient),
                        to_array(curvature.apply_centred(view(direction))), point.slope,
                        point.curvature);
}

}  // namespace

void bind_klr(py::module_& module) {
  py::class_<KernelLoss>(module, "KernelLoss").def("derivatives", &loss_derivatives);
  py::class_<LogisticLoss, KernelLoss>(module, "LogisticLoss").def(py::init(&make_loss));
  py::class_<SquaredLoss, KernelLoss>(module, "SquaredLoss").def(py::init(&make_squared_loss));

  py::class_<KlrModel>(module, "KlrModel")
      .def_property_readonly("support",
                             [](const KlrModel& m) { return to_array(m.expansion.support); })
      .def_property_readonly("coefficients",
                             [](const KlrModel& m) { return to_array(m.expansion.coefficients); })
      .def_property_readonly("intercepts",
                             [](const KlrModel& m) { return to_array(m.expansion.intercepts); })
      .def_property_readonly("objective", [](const KlrModel& m) { return m.summary.objective; })
      .def_property_readonly("relative_gap",
                             [](const KlrModel& m) { return m.summary.relative_gap; })
      .def_property_readonly("gap_history",
                             [](const KlrModel& m) { return to_array(m.summary.gap_history); })
      .def_property_readonly("steps", [](const KlrModel& m) { return m.summary.steps; })
      .def_property_readonly("stop", [](const KlrModel& m) { return m.summary.stop; })
      .def_readonly("passes", &KlrModel::passes);

  module.def("fit_klr", &fit_klr, py::arg("kernel"), py::arg("loss"), py::arg("intercept"),
             py::arg("components"), py::arg("start"), py::arg("tolerance"), py::arg("max_steps"),
             py::arg("cache_bytes"), py::arg("seed"), py::arg("run"),
             py::arg("source") = py::none());
  bind_cluster(module);
  bind_cluster_worker(module);
}

}  // namespace fastklr::bindings
