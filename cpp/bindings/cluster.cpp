#include "bindings/cluster.hpp"

#include <array>
#include <utility>

#include "kernel/external_kernel.hpp"

namespace fastklr::bindings {
namespace {

constexpr double kWorthSending = 2e7;  // nanoseconds for a pass

template <class T>
py::object to_python(const T& value) {
  return py::cast(value);
}

template <class T>
py::object to_python(std::span<const T> values) {
  return Array<T>(std::ssize(values), values.data());
}

py::object to_python(const Entries* entries) {
  if (entries == nullptr) return py::none();
  py::list rows;
  for (size_t o = 0; o < entries->outputs(); ++o) rows.append(to_python(entries->rows_of(o)));
  return rows;
}

/// A Python object, for code that runs without the GIL.
class Proxy {
 public:
  explicit Proxy(py::object object)
      : object_(new py::object(std::move(object)), [](const py::object* owned) {
          const WithGil gil;
          delete owned;
        }) {}

  /// Calls a method, and hands its result to `convert` while the GIL is still held.
  template <class Convert, class... Arguments>
  auto call(const Convert& convert, const char* method, const Arguments&... arguments) const {
    const WithGil gil;
    try {
      return convert(call_python(object_->attr(method), to_python(arguments)...));
    } catch (const py::error_already_set& error) {
      if (error.matches(py::module_::import("fastklr._core").attr("OutOfTime"))) throw OutOfTime();
      throw;
    }
  }

  template <class... Arguments>
  void run(const char* method, const Arguments&... arguments) const {
    call([](const py::object& /*none*/) {}, method, arguments...);
  }

  template <class... Arguments>
  Proxy object(const char* method, const Arguments&... arguments) const {
    return call([](py::object result) { return Proxy(std::move(result)); }, method, arguments...);
  }

  template <class... Arguments>
  Vector vector(size_t size, const char* method, const Arguments&... arguments) const {
    const auto convert = [size](const py::object& result) {
      Vector values = copy(result.cast<Array<double>>());
      require(values.size() == size, "the size of a remote product");
      return values;
    };
    return call(convert, method, arguments...);
  }

 private:
  std::shared_ptr<py::object> object_;
};

class RemoteGram final : public GramCache {
 public:
  RemoteGram(Proxy gram, const Pace& pace) : gram_(std::move(gram)), pace_(pace) {}

  Pace pace() const override { return pace_; }

  Vector multiply_whole(Values vectors, ThreadPool& /*pool*/) override {
    return gram_.vector(vectors.size(), "multiply_whole", vectors);
  }

  Vector multiply_into(const Entries& entries, Values vectors, ThreadPool& /*pool*/) override {
    return gram_.vector(entries.size(), "multiply_into", &entries, vectors);
  }

  void activate(const Entries* entries, ThreadPool& /*pool*/) override {
    gram_.run("activate", entries);
  }

  Vector multiply_active(Values values, ThreadPool& /*pool*/) override {
    return gram_.vector(values.size(), "multiply_active", values);
  }

 private:
  Proxy gram_;
  Pace pace_;
};

class RemoteRectangle final : public RectangleCache {
 public:
  RemoteRectangle(Proxy rectangle, const RectangleShape& shape)
      : rectangle_(std::move(rectangle)), shape_(shape) {}

  size_t stored_bytes() const override { return 0; }  // the workers have budgets of their own

  Vector multiply(Values vectors, size_t count, ThreadPool& /*pool*/) override {
    return rectangle_.vector(count * shape_.rows.size(), "multiply", vectors);
  }

  Vector multiply_transposed(Values vectors, size_t count, ThreadPool& /*pool*/) override {
    return rectangle_.vector(count * shape_.columns.size(), "multiply_transposed", vectors);
  }

 private:
  Proxy rectangle_;
  RectangleShape shape_;
};

class RemoteProducts final : public KernelProducts {
 public:
  /// The source may go on working after the monitor has ended, so it gets a weak reference.
  RemoteProducts(const py::object& source, Monitor& monitor)
      : source_(source), monitor_(std::make_shared<Monitor*>(&monitor)) {
    source.attr("watch")(py::cpp_function([weak = std::weak_ptr(monitor_)] {
      if (const auto alive = weak.lock()) (*alive)->check();
    }));
  }

  std::unique_ptr<GramCache> gram(const KernelOperator& kernel, const GramShape& shape,
                                  size_t bytes) const override {
    const bool is_pilot = shape.points.size() < kernel.size();
    if (is_pilot && square(real(shape.points.size())) / 2 * kernel.entry_cost() < kWorthSending)
      return KernelProducts::gram(kernel, shape, bytes);
    const auto to_pace = [](const py::object& result) {
      const auto [latency, slowdown, storage] = result.cast<std::array<double, 3>>();
      return Pace{latency, slowdown, storage, false};
    };
    const Pace pace = source_.call(to_pace, "pace");
    return std::make_unique<RemoteGram>(
        source_.object("gram", shape.points, shape.outputs, shape.float64, bytes > 0), pace);
  }

  std::unique_ptr<RectangleCache> rectangle(const KernelOperator& /*kernel*/,
                                            const RectangleShape& shape,
                                            size_t bytes) const override {
    return std::make_unique<RemoteRectangle>(
        source_.object("rectangle", shape.rows, shape.columns, shape.float64, bytes > 0), shape);
  }

  Vector multiply_once(const KernelOperator& /*kernel*/, const RectangleShape& shape,
                       Values vectors, size_t count, ThreadPool& /*pool*/) const override {
    return source_.vector(count * shape.rows.size(), "multiply_once", shape.rows, shape.columns,
                          vectors, shape.float64);
  }

 private:
  Proxy source_;
  std::shared_ptr<Monitor*> monitor_;
};

/// The kernel of rows that stay on the workers. It gives small blocks whose columns are the
/// landmarks, and samples of itself, which is all that a restricted fit needs besides its products.
class RemoteKernel final : public KernelOperator {
 public:
  RemoteKernel(py::object rows, size_t size, double largest_entry, double entry_cost,
               bool allows_float32)
      : rows_(std::move(rows)),
        size_(size),
        largest_entry_(largest_entry),
        entry_cost_(entry_cost),
        allows_float32_(allows_float32) {}

  size_t size() const override { return size_; }
  double largest_entry() const override { return largest_entry_; }
  bool is_surely_definite() const override { return false; }
  double entry_cost() const override { return entry_cost_; }
  bool allows_float32() const override { return allows_float32_; }
  double diagonal(size_t /*i*/) const override { refuse_exact_fit(); }
  double rounding_scale(size_t /*i*/) const override { refuse_exact_fit(); }

  std::unique_ptr<KernelOperator> restricted(Indices rows, ThreadPool& pool) const override {
    const auto keep = [&](const py::object& sample) {
      samples_.emplace_back(sample);
      return sample.cast<const KernelOperator*>();
    };
    return rows_.call(keep, "restricted", rows)->restricted(index_range(rows.size()), pool);
  }

  void sweep(Indices rows, Indices columns, TileConsumer<float> consume,
             ThreadPool& /*pool*/) const override {
    sweep_as(rows, columns, consume);
  }

  void sweep(Indices rows, Indices columns, TileConsumer<double> consume,
             ThreadPool& /*pool*/) const override {
    sweep_as(rows, columns, consume);
  }

 private:
  /// A restricted fit turns into an exact one only if it finds no landmark.
  [[noreturn]] static void refuse_exact_fit() {
    throw std::invalid_argument(
        "K(x, x) is 0 or negative on every sampled row, so there are no components to choose. "
        "Choose another kernel.");
  }

  template <class T>
  void sweep_as(Indices rows, Indices columns, TileConsumer<T> consume) const {
    const Vector block = rows_.vector(rows.size() * columns.size(), "block", rows, columns);
    hand_over(block, rows.size(), 0, 0, consume);
  }

  Proxy rows_;
  size_t size_;
  double largest_entry_;
  double entry_cost_;
  bool allows_float32_;
  mutable std::vector<Proxy> samples_;  // they own the rows of the restricted kernels
};

}  // namespace

std::unique_ptr<KernelProducts> remote_products(py::handle source, Monitor& monitor) {
  const WithGil gil;
  return std::make_unique<RemoteProducts>(py::reinterpret_borrow<py::object>(source), monitor);
}

void bind_cluster(py::module_& module) {
  py::register_exception<OutOfTime>(module, "OutOfTime");
  module.def("remote_kernel",
             [](py::object rows, size_t size, double largest_entry, double entry_cost,
                bool allows_float32) -> std::unique_ptr<KernelOperator> {
               return std::make_unique<RemoteKernel>(std::move(rows), size, largest_entry,
                                                     entry_cost, allows_float32);
             });
}

}  // namespace fastklr::bindings
