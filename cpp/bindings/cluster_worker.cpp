// What a cluster's worker keeps between the passes of a fit.
#include <bit>

#include "bindings/cluster.hpp"

namespace fastklr::bindings {
namespace {

class GramShare {
 public:
  GramShare(const KernelOperator& kernel, const Array<Index>& points, size_t outputs, bool float64,
            size_t bytes, std::pair<double, double> share)
      : rows_(view(points).size()), outputs_(outputs) {
    require_below(view(points), kernel.size(), "points");
    require(outputs > 0, "outputs");
    cache_ = make_gram_cache(kernel, {view(points), outputs, float64}, bytes, checked(share));
  }

  static Share checked(std::pair<double, double> share) {
    require(0 <= share.first && share.first <= share.second && share.second <= 1, "a share");
    return {share.first, share.second};
  }

  /// `rows` has a list for each output, or none to give the storage back.
  void activate(const std::vector<Array<Index>>& rows, const Run& run) {
    require(rows.empty() || rows.size() == outputs_, "active rows for each output");
    for (const Array<Index>& part : rows) require_below(view(part), rows_, "active rows");
    entries_ = {rows_, {0}, {}};
    for (const Array<Index>& part : rows) {
      entries_.rows.insert(entries_.rows.end(), view(part).begin(), view(part).end());
      entries_.starts.push_back(entries_.size());
    }
    run_released(
        run, [&](ThreadPool& pool) { cache_->activate(rows.empty() ? nullptr : &entries_, pool); });
  }

  Array<double> multiply(const Array<double>& vectors, bool active, const Run& run) {
    const Values values = view(vectors);
    require(values.size() == (active ? entries_.size() : outputs_ * rows_), "vectors");
    return to_array(run_released(run, [&](ThreadPool& pool) {
      return active ? cache_->multiply_active(values, pool) : cache_->multiply_whole(values, pool);
    }));
  }

 private:
  size_t rows_;
  size_t outputs_;
  Entries entries_;
  std::unique_ptr<GramCache> cache_;
};

/// K(the kernel's other rows, its first `columns` rows).
class Strip {
 public:
  Strip(const KernelOperator& kernel, size_t columns, bool float64, size_t bytes)
      : points_(index_range(kernel.size())), columns_(columns) {
    require(0 < columns && columns < kernel.size(), "columns");
    const Indices all = points_;
    cache_ = make_rectangle_cache(
        kernel, {all.subspan(columns), all.first(columns), float64 || !kernel.allows_float32()},
        bytes);
  }

  Array<double> multiply(const Array<double>& vectors, bool transposed, const Run& run) {
    const size_t size = transposed ? points_.size() - columns_ : columns_;
    const size_t count = view(vectors).size() / size;
    require(count > 0 && count * size == view(vectors).size(), "vectors");
    return to_array(run_released(run, [&](ThreadPool& pool) {
      return transposed ? cache_->multiply_transposed(view(vectors), count, pool)
                        : cache_->multiply(view(vectors), count, pool);
    }));
  }

 private:
  std::vector<Index> points_;
  size_t columns_;
  std::unique_ptr<RectangleCache> cache_;
};

Array<double> multiply_once(const KernelOperator& kernel, const Array<Index>& rows,
                            const Array<Index>& columns, const Array<double>& vectors, bool float64,
                            const Run& run) {
  require_below(view(rows), kernel.size(), "rows");
  require_below(view(columns), kernel.size(), "columns");
  require(vectors.ndim() == 2 && vectors.shape(0) > 0 && vectors.shape(1) == columns.size(),
          "vectors");
  const auto count = static_cast<size_t>(vectors.shape(0));
  return to_array(run_released(run, [&](ThreadPool& pool) {
    return KernelProducts::local().multiply_once(kernel, {view(rows), view(columns), float64},
                                                 view(vectors), count, pool);
  }));
}

/// Rows on different workers cannot be compared, and the key of `DistinctRows` alone collides too
/// often on millions of indicator rows. This second hash mixes every entry fully.
Array<std::uint64_t> row_digests(const OwnedMatrix& x, const Array<Index>& rows, const Run& run) {
  const Matrix& matrix = x.canonical();
  const Indices chosen = view(rows);
  require_below(chosen, matrix.rows(), "rows");
  std::vector<std::uint64_t> digests(chosen.size());
  run_released(run, [&](ThreadPool& pool) {
    const double row_cost = 5 + 2 * real(matrix.stored()) / real(matrix.rows() + 1);
    pool.run_ranges(chosen.size(), 256, row_cost, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        matrix.for_each_entry(chosen[i], [&](size_t column, double value) {
          if (value != 0)
            digests[i] += scramble(std::bit_cast<std::uint64_t>(value) ^ scramble(column + 1));
        });
      }
    });
  });
  return to_array(digests);
}

}  // namespace

void bind_cluster_worker(py::module_& module) {
  py::class_<GramShare>(module, "GramShare")
      .def(py::init<const KernelOperator&, const Array<Index>&, size_t, bool, size_t,
                    std::pair<double, double>>(),
           py::keep_alive<1, 2>())
      .def("activate", &GramShare::activate)
      .def("multiply", &GramShare::multiply);
  py::class_<Strip>(module, "Strip")
      .def(py::init<const KernelOperator&, size_t, bool, size_t>(), py::keep_alive<1, 2>())
      .def("multiply", &Strip::multiply);
  module.def("touched_ranges", [](std::pair<double, double> share, size_t size) {
    return touched_ranges(GramShare::checked(share), size);
  });
  module.def("multiply_once", &multiply_once);
  module.def("row_digests", &row_digests);
}

}  // namespace fastklr::bindings
