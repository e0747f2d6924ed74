// More features than rows. The coefficients are then a combination X'u of the rows, where
// (X X' + alpha I) u = y, so only a matrix of rows by rows is needed.
#pragma once

#include "solvers/solution.hpp"

namespace linreg {

// `out` has no factor. False if the rows are too nearly dependent for that to keep the promise, and
// on values out of range or to refuse.
bool fit_wide(const Table& table, const Model& model, Solution& out);

}  // namespace linreg
