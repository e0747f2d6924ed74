// Summaries and solutions as Python objects, with the attributes of _core/types.py.
#pragma once

#include "bindings/objects.hpp"
#include "linalg/summary.hpp"

namespace linreg {

// Our own summary as it is; or else a boxed copy of any object with a summary's attributes.
py::object as_native_summary(py::handle summary);

}  // namespace linreg
