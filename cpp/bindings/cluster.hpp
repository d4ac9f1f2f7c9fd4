// KLR on a cluster. The solver runs here; Python objects get its products from the workers.
#pragma once

#include <memory>

#include "bindings/bindings.hpp"
#include "klr/kernel_products.hpp"

namespace fastklr::bindings {

/// Products from `source`, a `ProductSource` of fastklr/_fitting/klr.py, which must outlive them.
/// While it waits, the source checks the monitor. Call this without the GIL.
std::unique_ptr<KernelProducts> remote_products(py::handle source, Monitor& monitor);

/// The solver's side, and the workers'.
void bind_cluster(py::module_& module);
void bind_cluster_worker(py::module_& module);

}  // namespace fastklr::bindings
