#pragma once

#include "solvers/solution.hpp"

namespace linreg {

// Step 1 for a line through a few unweighted points, whose time is all latency: it stays in
// registers. False if the table is of another kind, or float64 is not enough.
bool fit_short_line(const Table& table, const Model& model, Solution& out);

}  // namespace linreg
