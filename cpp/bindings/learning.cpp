#include <algorithm>
#include <cmath>
#include <tuple>

#include "bindings/bindings.hpp"
#include "learning/learn_metric.hpp"

namespace fastklr::bindings {
namespace {

/// A table, with the arrays that it reads in place.
struct OwnedTable {
  LearningTable table;
  Array<float> positions;
  Array<Index> codes;
};

OwnedTable make_table(const Array<float>& positions,
                      const std::vector<std::tuple<Vector, double, double>>& axes,
                      const Array<Index>& codes, const std::vector<Index>& levels) {
  require(positions.ndim() == 2 && codes.ndim() == 2 && positions.shape(0) == codes.shape(0) &&
              positions.shape(1) == std::ssize(axes) && codes.shape(1) == std::ssize(levels) &&
              axes.size() + levels.size() > 0,
          "a position per axis and a code per category");
  LearningTable table{
      static_cast<size_t>(positions.shape(0)), {}, levels, view(positions), view(codes)};
  require(std::ranges::all_of(table.positions, [](float x) { return std::isfinite(x); }),
          "positions");
  for (size_t e = 0; e < table.codes.size(); ++e)
    require(table.codes[e] < levels[e % levels.size()], "codes");
  for (const auto& [widths, warp, largest_weight] : axes) {
    require(!widths.empty(), "an axis has no bin");
    table.axes.push_back({widths, warp, largest_weight});
  }
  return {std::move(table), positions, codes};
}

LearningTask make_task(bool laplacian, double noise, bool learns_noise, size_t classes,
                       const Array<Index>& rows, const Array<double>& targets,
                       const Array<double>& weights, double table_share) {
  LearningTask task{laplacian,  noise,         learns_noise,  classes,
                    copy(rows), copy(targets), copy(weights), table_share};
  require(rows.size() > 0 && rows.size() == targets.size() && rows.size() == weights.size() &&
              std::ranges::is_sorted(task.rows) && std::ranges::min(task.weights) > 0,
          "a target and a weight per row");
  for (const double target : task.targets)
    require(classes == 0 || (target >= 0 && target < real(classes)), "labels");
  return task;
}

py::tuple to_tuple(const LearnedMetric& metric) {
  return py::make_tuple(to_array(metric.widths), to_array(metric.costs), metric.noise);
}

py::list learn(const OwnedTable& owned, const std::vector<LearningTask>& tasks,
               size_t samples_per_step, const Array<Index>& groups, std::uint64_t seed,
               const Run& run) {
  for (const LearningTask& task : tasks) require_below(task.rows, owned.table.rows, "rows");
  require(groups.size() == 0 || view(groups).size() == owned.table.rows, "a group per row");
  const std::vector<LearnedMetric> metrics = run_released(run, [&](ThreadPool& pool) {
    return learn_metrics(owned.table, tasks, {samples_per_step, seed, view(groups)}, pool);
  });
  py::list results;
  for (const LearnedMetric& metric : metrics) results.append(to_tuple(metric));
  return results;
}

py::tuple loss_at(const OwnedTable& owned, const LearningTask& task, const Array<double>& changes) {
  require_below(task.rows, owned.table.rows, "rows");
  const MetricLoss loss = metric_loss(owned.table, task, view(changes));
  return py::make_tuple(to_tuple(loss.metric), loss.value, to_array(loss.gradient));
}

}  // namespace

void bind_learning(py::module_& module) {
  py::class_<OwnedTable>(module, "LearningTable").def(py::init(&make_table));
  py::class_<LearningTask>(module, "LearningTask")
      .def(py::init(&make_task), py::arg("laplacian"), py::arg("noise"), py::arg("learns_noise"),
           py::arg("classes"), py::arg("rows"), py::arg("targets"), py::arg("weights"),
           py::arg("table_share"));
  module.def("learn_metrics", &learn);
  module.def("metric_loss", &loss_at);
}

}  // namespace fastklr::bindings
