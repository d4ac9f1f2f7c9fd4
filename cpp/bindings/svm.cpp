#include <cmath>

#include "bindings/bindings.hpp"
#include "linear/hinge_guess.hpp"
#include "svm/one_vs_one.hpp"
#include "svm/pair_scores.hpp"
#include "svm/single_function.hpp"

namespace fastklr::bindings {
namespace {

SmoOptions options_of(double tolerance, size_t max_steps, const Run& run) {
  return {.tolerance = tolerance, .max_steps = max_steps, .deadline = run.max_seconds};
}

SvcModel fit_svc(const KernelOperator& kernel, const Array<Index>& class_sizes,
                 const Array<double>& class_weights, const Array<double>& weights, double penalty,
                 const Array<std::uint64_t>& fold_keys, const Array<double>& start,
                 double tolerance, size_t max_steps, size_t cache_bytes, const Run& run, double nu,
                 bool platt_weighs_classes, const Design* design, const Array<Index>& positions) {
  SvcProblem problem{copy(class_sizes),
                     copy(class_weights),
                     copy(weights),
                     penalty,
                     copy(fold_keys),
                     copy(start),
                     nu,
                     platt_weighs_classes};
  const size_t rows = kernel.size();
  const std::vector<Index>& sizes = problem.class_sizes;
  require(sizes.size() >= 2 && std::ranges::min(sizes) > 0 &&
              std::reduce(sizes.begin(), sizes.end(), size_t{0}) == rows,
          "class sizes");
  require(problem.weights.size() == rows && problem.class_weights.size() == sizes.size(),
          "weights");
  require(problem.fold_keys.empty() || problem.fold_keys.size() == rows, "fold keys");
  require(problem.start.empty() || problem.start.size() == (sizes.size() - 1) * rows, "start");
  if (design != nullptr) {
    require(view(positions).size() == rows, "a position per row");
    require_below(view(positions), design->rows(), "positions");
    problem.guess = [&](Indices points, const DualProblem& dual, ThreadPool& pool) {
      Vector bounds = dual.upper;
      add_scaled(1, dual.lower, bounds);
      return guess_hinge_coefficients(*design, gather(view(positions), points), bounds, pool);
    };
  }
  return run_released(run, [&](ThreadPool& pool) {
    return fit_one_vs_one(kernel, problem, options_of(tolerance, max_steps, run), cache_bytes,
                          pool);
  });
}

SingleFunction fit_regression(const KernelOperator& kernel, const Array<double>& values,
                              const Array<double>& weights, double penalty, double epsilon,
                              double nu, bool estimate_noise, const Array<double>& start,
                              double tolerance, double loosest_tolerance, size_t max_steps,
                              size_t cache_bytes, const Run& run) {
  const SvrProblem problem{copy(values), copy(weights),  penalty,    epsilon,
                           nu,           estimate_noise, copy(start)};
  const size_t rows = kernel.size();
  require(rows > 0 && problem.values.size() == rows && problem.weights.size() == rows, "values");
  require(problem.start.empty() || problem.start.size() == rows, "start");
  SmoOptions options = options_of(tolerance, max_steps, run);
  options.loosest_tolerance = loosest_tolerance;
  return run_released(
      run, [&](ThreadPool& pool) { return fit_svr(kernel, problem, options, cache_bytes, pool); });
}

SingleFunction fit_boundary(const KernelOperator& kernel, const Array<double>& weights, double nu,
                            const Array<double>& start, double tolerance, size_t max_steps,
                            size_t cache_bytes, const Run& run) {
  const OneClassProblem problem{copy(weights), nu, copy(start)};
  require(kernel.size() > 0 && problem.weights.size() == kernel.size(), "weights");
  require(problem.start.empty() || problem.start.size() == kernel.size(), "start");
  return run_released(run, [&](ThreadPool& pool) {
    return fit_one_class(kernel, problem, options_of(tolerance, max_steps, run), cache_bytes, pool);
  });
}

/// The general problem by itself, for tests. Returns the coefficients, intercept and objective.
py::tuple solve_general_dual(const KernelOperator& kernel, const Array<double>& target,
                             const Array<double>& lower, const Array<double>& upper,
                             const Array<double>& start, double tolerance, size_t cache_bytes,
                             const Run& run) {
  const DualProblem problem{copy(target), copy(lower), copy(upper)};
  require(lower.size() == target.size() && upper.size() == target.size() &&
              start.size() == target.size(),
          "a value per variable");
  require(problem.size() == kernel.size() || problem.size() == 2 * kernel.size(),
          "one or two variables per point");
  const DualSolution solution = run_released(run, [&](ThreadPool& pool) {
    RowCache cache(kernel, index_range(kernel.size()), cache_bytes);
    DualState state = zero_state(cache, problem);
    move_state(cache, problem, state, view(start), pool);
    return solve_dual(cache, problem, std::move(state), {.tolerance = tolerance}, pool);
  });
  return py::make_tuple(to_array(solution.state.coefficients), solution.intercept,
                        solution.objective);
}

template <auto kCombine>
Array<double> combine_pairs(const Array<double>& scores, size_t classes, const Run& run) {
  const size_t pairs = classes * (classes - 1) / 2;
  require(scores.ndim() == 2 && static_cast<size_t>(scores.shape(1)) == pairs, "a score per pair");
  const auto rows = static_cast<size_t>(scores.shape(0));
  Array<double> out({rows, classes});
  double* values = out.mutable_data();
  run_released(run, [&](ThreadPool& pool) {
    pool.run_ranges(rows, 64, 5 * real(pairs), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i)
        kCombine(view(scores).subspan(i * pairs, pairs), {values + i * classes, classes});
    });
  });
  return out;
}

template <class Owner, class T>
auto array_of(std::vector<T> Owner::* member) {
  return [member](const Owner& owner) { return to_array(owner.*member); };
}

}  // namespace

void bind_svm(py::module_& module) {
  py::class_<SvcModel>(module, "SvcModel")
      .def_property_readonly("coefficients", array_of(&SvcModel::coefficients))
      .def_property_readonly("slacks", array_of(&SvcModel::slacks))
      .def_property_readonly("at_bound", array_of(&SvcModel::at_bound))
      .def_property_readonly("intercepts", array_of(&SvcModel::intercepts))
      .def_property_readonly("penalties", array_of(&SvcModel::penalties))
      .def_property_readonly("squared_norms", array_of(&SvcModel::squared_norms))
      .def_property_readonly("objectives", array_of(&SvcModel::objectives))
      .def_property_readonly("steps", array_of(&SvcModel::steps))
      .def_property_readonly("stop",
                             [](const SvcModel& model) { return std::ranges::max(model.stops); })
      .def_property_readonly(
          "violations",
          [](const SvcModel& model) {
            return to_array(*std::ranges::max_element(model.violations, {}, &Vector::size));
          })
      .def_property_readonly("sigmoids", [](const SvcModel& model) {
        Vector values;
        for (const Sigmoid& sigmoid : model.sigmoids)
          values.insert(values.end(), {sigmoid.slope, sigmoid.offset});
        return to_array(values);
      });

  py::class_<SingleFunction>(module, "SingleFunction")
      .def_property_readonly("coefficients", array_of(&SingleFunction::coefficients))
      .def_property_readonly("scores", array_of(&SingleFunction::scores))
      .def_property_readonly("violations", array_of(&SingleFunction::violations))
      .def("rescale", &SingleFunction::rescale)
      .def_readonly("tolerance", &SingleFunction::tolerance)
      .def_readonly("lowered_penalty", &SingleFunction::lowered_penalty)
      .def_readonly("intercept", &SingleFunction::intercept)
      .def_readonly("objective", &SingleFunction::objective)
      .def_readonly("steps", &SingleFunction::steps)
      .def_readonly("stop", &SingleFunction::stop)
      .def_readonly("epsilon", &SingleFunction::epsilon)
      .def_readonly("noise", &SingleFunction::noise);

  module.def("fit_svc", &fit_svc, py::arg("kernel"), py::arg("class_sizes"),
             py::arg("class_weights"), py::arg("weights"), py::arg("penalty"), py::arg("fold_keys"),
             py::arg("start"), py::arg("tolerance"), py::arg("max_steps"), py::arg("cache_bytes"),
             py::arg("run"), py::arg("nu"), py::arg("platt_weighs_classes"), py::arg("design"),
             py::arg("positions"));
  module.def("fit_svr", &fit_regression, py::arg("kernel"), py::arg("values"), py::arg("weights"),
             py::arg("penalty"), py::arg("epsilon"), py::arg("nu"), py::arg("estimate_noise"),
             py::arg("start"), py::arg("tolerance"), py::arg("loosest_tolerance"),
             py::arg("max_steps"), py::arg("cache_bytes"), py::arg("run"));
  module.def("fit_one_class", &fit_boundary, py::arg("kernel"), py::arg("weights"), py::arg("nu"),
             py::arg("start"), py::arg("tolerance"), py::arg("max_steps"), py::arg("cache_bytes"),
             py::arg("run"));
  module.def("typical_distance", [](const KernelOperator& kernel, const Run& run) {
    return run_released(run, [&](ThreadPool& pool) { return typical_distance(kernel, pool); });
  });
  module.def("solve_dual", &solve_general_dual);
  module.def("count_votes", &combine_pairs<count_votes>);
  module.def("couple_pairs", &combine_pairs<couple_pairs>);
}

}  // namespace fastklr::bindings
