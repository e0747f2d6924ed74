#include <cstdlib>
#include <string>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/objects.hpp"
#include "kernels/kernels.hpp"

namespace linreg {

namespace {

py::object backend_variable() {
  const char* const name = std::getenv("LINREG_FAST_BACKEND");
  if (!name) return py::none();
  return py::str(name);
}

}  // namespace

void bind_runtime(py::module_& module) {
  module.attr("name") = "native";
  module.def("set_threads", set_threads);
  module.def("limit_this_thread", limit_this_thread);
  module.def("instruction_set", [] { return kernels().name; });
  module.def("instruction_sets", [] {
    py::list names;
    for (auto* const* option = supported_kernels(); *option; ++option)
      names.append((*option)->name);
    return names;
  });
  module.def("use_instruction_set", [](const std::string& name) {
    for (auto* const* option = supported_kernels(); *option; ++option) {
      if (name == (*option)->name) use_kernels(**option);
    }
  });
  define<backend_variable>(module, "backend_variable");
}

}  // namespace linreg
