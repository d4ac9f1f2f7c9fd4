#include "bindings/bindings.hpp"

namespace fastklr::bindings {

void bind_tuning(py::module_& /*module*/) {}

}  // namespace fastklr::bindings
