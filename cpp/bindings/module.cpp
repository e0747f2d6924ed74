#include "bindings/bindings.hpp"

PYBIND11_MODULE(_linreg_fast_native, module, pybind11::mod_gil_not_used()) {
  module.doc() = "The native backend of linreg_fast. Private: it trusts the facade's arguments.";
  linreg::bind_table(module);
  linreg::bind_records(module);
  linreg::bind_fits(module);
  linreg::bind_evaluation(module);
  linreg::bind_errors(module);
  linreg::bind_many_fits(module);
  linreg::bind_polynomials(module);
  linreg::bind_levels(module);
  linreg::bind_runtime(module);
}
