#include "linear/linear.hpp"

#include <pybind11/native_enum.h>

#include "bindings/bindings.hpp"
#include "linear/perceptron.hpp"

namespace fastklr::bindings {
namespace {

Design make_design(const OwnedMatrix& x, const Array<Index>& rows, bool intercept, bool centre,
                   const Run& run) {
  const Matrix& matrix = x.canonical();
  require(rows.size() > 0, "no rows");
  require_below(view(rows), matrix.rows(), "rows");
  return run_released(run, [&](ThreadPool& pool) {
    return Design(matrix, copy(rows), intercept, intercept && centre, pool);
  });
}

void require_start(const Design& design, const Array<double>& start, size_t outputs) {
  require(start.size() == 0 || view(start).size() == (design.features() + 1) * outputs, "start");
}

/// Hands the values to NumPy without a copy.
Array<double> release(Vector values) {
  auto* owned = new Vector(std::move(values));
  const py::capsule owner(owned, [](void* vector) { delete static_cast<Vector*>(vector); });
  return Array<double>(std::ssize(*owned), owned->data(), owner);
}

py::tuple fit(const Design& design, LinearLoss loss, double l1_ratio, double epsilon, double nu,
              const Array<double>& costs, const Array<Index>& labels, const Array<double>& targets,
              const Array<double>& class_weights, const Array<double>& start, double tolerance,
              size_t max_steps, bool with_coefficients, const Run& run) {
  const LinearProblem problem{loss,        l1_ratio,     epsilon,       nu,
                              view(costs), view(labels), view(targets), view(class_weights)};
  const bool regression =
      loss == LinearLoss::epsilon_insensitive || loss == LinearLoss::squared_epsilon_insensitive;
  const bool classification = !regression && loss != LinearLoss::one_class;
  require(problem.costs.size() == design.rows() && problem.labels.size() == design.rows() &&
              (!regression || problem.targets.size() == design.rows()),
          "a cost and a target per row");
  require(classification ? problem.classes() >= 2 : problem.classes() == 1, "classes");
  require(l1_ratio == 0 || loss == LinearLoss::logistic || loss == LinearLoss::logistic_each ||
              loss == LinearLoss::squared_hinge,
          "the L1 penalty needs a smooth loss");
  require_below(problem.labels, problem.classes(), "labels");
  require_start(design, start, problem.outputs());
  LinearModel model = run_released(run, [&](ThreadPool& pool) {
    return fit_linear(design, problem, view(start),
                      {.tolerance = tolerance, .max_steps = max_steps}, with_coefficients, pool);
  });
  return py::make_tuple(release(std::move(model.weights)), release(std::move(model.coefficients)),
                        model.summary);
}

py::tuple train_perceptron(const Design& design, const Array<Index>& labels,
                           const Array<double>& weights, const Array<std::uint8_t>& held_out,
                           const Array<double>& class_weights, const Array<double>& start,
                           const PerceptronOptions& options, const Run& run) {
  const PerceptronProblem problem{copy(labels), copy(weights), copy(held_out), copy(class_weights)};
  require(problem.labels.size() == design.rows() && weights.size() == labels.size() &&
              (held_out.size() == 0 || held_out.size() == labels.size()),
          "a label and a weight per row");
  require(held_out.size() == 0 || std::ranges::min(problem.held_out) == 0, "all rows are held out");
  require(class_weights.size() >= 2, "classes");
  require_below(problem.labels, problem.class_weights.size(), "labels");
  require_start(design, start, problem.outputs());
  PerceptronModel model = run_released(run, [&](ThreadPool& pool) {
    return fit_perceptron(design, problem, view(start), options, pool);
  });
  return py::make_tuple(release(std::move(model.weights)), model.mistakes, model.passes,
                        model.stop);
}

Array<double> scores(const OwnedMatrix& x, size_t first, size_t count, const Array<double>& weights,
                     const Array<double>& intercepts, const Run& run) {
  const Matrix& matrix = x.matrix;
  const size_t outputs = view(intercepts).size();
  require(outputs > 0 && view(weights).size() == matrix.columns() * outputs,
          "a weight per feature");
  require(first <= matrix.rows() && count <= matrix.rows() - first, "rows");
  Array<double> out({count, outputs});
  double* values = out.mutable_data();
  run_released(run, [&](ThreadPool& pool) {
    linear_scores(matrix, first, count, view(weights), view(intercepts), values, pool);
  });
  return out;
}

}  // namespace

void bind_linear(py::module_& module) {
  py::native_enum<LinearLoss>(module, "LinearLoss", "enum.Enum")
      .value("logistic", LinearLoss::logistic)
      .value("logistic_each", LinearLoss::logistic_each)
      .value("hinge", LinearLoss::hinge)
      .value("squared_hinge", LinearLoss::squared_hinge)
      .value("crammer_singer", LinearLoss::crammer_singer)
      .value("epsilon_insensitive", LinearLoss::epsilon_insensitive)
      .value("squared_epsilon_insensitive", LinearLoss::squared_epsilon_insensitive)
      .value("one_class", LinearLoss::one_class)
      .finalize();

  py::class_<Design>(module, "Design")
      .def(py::init(&make_design), py::keep_alive<1, 2>())
      .def_property_readonly("mean_squared_norm", &Design::mean_squared_norm)
      .def("column_mean_squares", [](const Design& design, const Run& run) {
        return to_array(run_released(
            run, [&](ThreadPool& pool) { return copy_of(design.column_mean_squares(pool)); }));
      });

  py::class_<NewtonSummary>(module, "NewtonSummary")
      .def_readonly("objective", &NewtonSummary::objective)
      .def_readonly("relative_gap", &NewtonSummary::relative_gap)
      .def_readonly("steps", &NewtonSummary::steps)
      .def_readonly("stop", &NewtonSummary::stop)
      .def_readonly("gap_history", &NewtonSummary::gap_history);

  py::class_<PerceptronOptions>(module, "PerceptronOptions")
      .def(py::init<double, double, double, bool, bool, std::uint64_t, double, size_t, size_t>(),
           py::arg("rate"), py::arg("l1"), py::arg("l2"), py::arg("pocket"), py::arg("shuffle"),
           py::arg("seed"), py::arg("tolerance"), py::arg("patience"), py::arg("max_passes"));

  module.def("fit_linear", &fit, py::arg("design"), py::arg("loss"), py::arg("l1_ratio"),
             py::arg("epsilon"), py::arg("nu"), py::arg("costs"), py::arg("labels"),
             py::arg("targets"), py::arg("class_weights"), py::arg("start"), py::arg("tolerance"),
             py::arg("max_steps"), py::arg("with_coefficients"), py::arg("run"));
  module.def("fit_perceptron", &train_perceptron, py::arg("design"), py::arg("labels"),
             py::arg("weights"), py::arg("held_out"), py::arg("class_weights"), py::arg("start"),
             py::arg("options"), py::arg("run"));
  module.def("linear_scores", &scores);
}

}  // namespace fastklr::bindings
