// Batches, groups and windows.
#pragma once

#include "bindings/objects.hpp"
#include "solvers/members.hpp"

namespace linreg {

// The arrays of a Solution of many fits, which must outlive these pointers.
ManyFits many_fits_of(double alpha, Index min_rows, py::handle out);

Members stack_of(py::handle view);

// As size_of_fit.
double size_of(const Members& stack);

}  // namespace linreg
