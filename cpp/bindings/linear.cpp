#include "bindings/bindings.hpp"

namespace fastklr::bindings {

void bind_linear(py::module_& /*module*/) {}

}  // namespace fastklr::bindings
