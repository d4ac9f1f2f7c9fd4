#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "bindings/bindings.hpp"
#include "tuning/klr_paths.hpp"
#include "tuning/leave_one_out.hpp"
#include "tuning/svc_paths.hpp"

namespace fastklr::bindings {
namespace {

using FoldArrays = std::pair<Array<double>, Array<Index>>;

PathProblem make_path_problem(const Array<Index>& labels, size_t classes,
                              const std::vector<FoldArrays>& folds, const Array<double>& penalties,
                              const Array<double>& values) {
  PathProblem problem{copy(labels), classes, {}, copy(penalties), copy(values)};
  require(classes > 1 || values.size() == labels.size(), "a value per point");
  require(classes > 0 && std::ranges::is_sorted(problem.labels), "labels");
  require_below(problem.labels, classes, "labels");
  double previous = 0;
  for (const double penalty : problem.penalties)
    require(std::isfinite(penalty) && penalty > std::exchange(previous, penalty), "penalties");
  for (const auto& [weights, held_out] : folds) {
    const Fold& fold = problem.folds.emplace_back(copy(weights), copy(held_out));
    require(fold.weights.size() == problem.labels.size(), "a weight per point");
    require_below(fold.held_out, problem.labels.size(), "held-out points");
    Vector totals(classes);
    for (size_t i = 0; i < fold.weights.size(); ++i) {
      require(fold.weights[i] >= 0, "weights");
      totals[problem.labels[i]] += fold.weights[i];
    }
    require(std::ranges::min(totals) > 0, "a fold lacks a class");
  }
  return problem;
}

HeldOutFits svc_paths(const KernelOperator& kernel, const PathProblem& problem, bool winners_only,
                      double tolerance, size_t max_steps, size_t cache_bytes, const Run& run) {
  require(problem.labels.size() == kernel.size() && problem.classes > 1, "a label per point");
  return run_released(run, [&](ThreadPool& pool) {
    return cross_validate_svc(kernel, problem, {.tolerance = tolerance, .max_steps = max_steps},
                              winners_only, cache_bytes, pool);
  });
}

HeldOutFits klr_paths(const KernelOperator& kernel, const PathProblem& problem, bool intercept,
                      bool by_penalty, double tolerance, size_t max_steps, size_t cache_bytes,
                      std::uint64_t seed, const Run& run) {
  require(problem.labels.size() == kernel.size(), "a label per point");
  const Lapack& lapack = scipy_lapack();
  return run_released(run, [&](ThreadPool& pool) {
    return cross_validate_klr({kernel, lapack, pool, intercept, cache_bytes, seed}, problem,
                              {.tolerance = tolerance, .max_steps = max_steps, .progress_share = 0},
                              by_penalty);
  });
}

/// Nothing if time runs out.
std::optional<Array<double>> leave_one_out(const KernelOperator& kernel, const LogisticLoss& loss,
                                           const Array<double>& coefficients,
                                           const Array<double>& intercepts, bool has_intercept,
                                           const Array<Index>& points, const Array<double>& shares,
                                           const Run& run) {
  require(loss.rows() == kernel.size() && view(intercepts).size() == loss.outputs() &&
              view(coefficients).size() == loss.outputs() * loss.rows(),
          "a fit on the kernel's rows");
  require(points.size() == shares.size(), "a share per point");
  require_below(view(points), kernel.size(), "left-out points");
  std::vector<LeftOut> rows;
  for (size_t i = 0; i < view(points).size(); ++i)
    rows.push_back({view(points)[i], view(shares)[i]});
  try {
    return to_array(run_released(run, [&](ThreadPool& pool) {
      const Monitor::TimeLimitScope scope(pool.monitor());
      return leave_one_out_scores(kernel, loss, view(coefficients), view(intercepts), has_intercept,
                                  rows, pool);
    }));
  } catch (const OutOfTime&) {
    return std::nullopt;
  }
}

}  // namespace

void bind_tuning(py::module_& module) {
  py::class_<PathProblem>(module, "PathProblem").def(py::init(&make_path_problem));
  py::class_<HeldOutFit>(module, "HeldOutFit")
      .def_property_readonly("decisions",
                             [](const HeldOutFit& fit) { return to_array(fit.decisions); })
      .def_readonly("stop", &HeldOutFit::stop);

  module.def("cross_validate_klr", &klr_paths, py::arg("kernel"), py::arg("problem"),
             py::arg("intercept"), py::arg("by_penalty"), py::arg("tolerance"),
             py::arg("max_steps"), py::arg("cache_bytes"), py::arg("seed"), py::arg("run"));
  module.def("leave_one_out", &leave_one_out, py::arg("kernel"), py::arg("loss"),
             py::arg("coefficients"), py::arg("intercepts"), py::arg("has_intercept"),
             py::arg("points"), py::arg("shares"), py::arg("run"));
  module.def("cross_validate_svc", &svc_paths, py::arg("kernel"), py::arg("problem"),
             py::arg("winners_only"), py::arg("tolerance"), py::arg("max_steps"),
             py::arg("cache_bytes"), py::arg("run"));
}

}  // namespace fastklr::bindings
