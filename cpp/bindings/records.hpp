// Summaries and solutions as Python objects, with the attributes of _core/types.py.
#pragma once

#include "bindings/objects.hpp"
#include "linalg/residuals.hpp"
#include "linalg/summary.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Our own summary as it is; or else a boxed copy of any object with a summary's attributes.
py::object as_native_summary(py::handle summary);

// Reads the fields of anyone's Solution, and keeps their arrays alive.
class HeldFields {
 public:
  explicit HeldFields(py::handle given) : given_(given) {}

  const double* hold(py::handle array) { return arrays_.emplace_back(array).data(); }
  ErrorTerms error_terms();
  // Without the scales. These fields are also those of a linreg_fast._core.types.Residuals.
  Residuals residuals();

 private:
  py::handle given_;
  std::vector<Dense<double>> arrays_;
  Dense<int64_t> order_{Py_None};
};

}  // namespace linreg
