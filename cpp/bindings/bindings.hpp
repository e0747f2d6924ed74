// One function per topic adds it to the module. _backends/__init__.py documents the interface.
#pragma once

#include <pybind11/pybind11.h>

namespace linreg {

void bind_table(pybind11::module_& module);
void bind_records(pybind11::module_& module);
void bind_fits(pybind11::module_& module);
void bind_evaluation(pybind11::module_& module);
void bind_errors(pybind11::module_& module);
void bind_many_fits(pybind11::module_& module);
void bind_polynomials(pybind11::module_& module);
void bind_levels(pybind11::module_& module);
void bind_runtime(pybind11::module_& module);

}  // namespace linreg
