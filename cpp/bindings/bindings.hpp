// One function per topic adds it to the module. _linreg_fast_native.pyi documents the interface.
#pragma once

#include <pybind11/pybind11.h>

namespace linreg {

// LINREG_FAST_BACKEND, or null. os.environ takes longer to miss a name than a small fit to run.
const char* backend_variable();

void bind_fits(pybind11::module_& module);
void bind_evaluation(pybind11::module_& module);
void bind_many_fits(pybind11::module_& module);
void bind_runtime(pybind11::module_& module);

}  // namespace linreg
