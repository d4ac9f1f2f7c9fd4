#include "bindings/bindings.hpp"

namespace fastklr::bindings {

void bind_text(py::module_& /*module*/) {}

}  // namespace fastklr::bindings
