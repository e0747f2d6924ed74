// Where float64 fails only because some columns are combinations of the others, no pass in
// double-double is needed. Such columns are exactly dependent features, and targets that are nearly
// exact. Each is regressed on the rest, and one pass over its residuals refines that and confirms
// it. All of this is for moments with an intercept.
#pragma once

#include "linalg/summary.hpp"
#include "solvers/float64.hpp"

namespace linreg {

// Least squares of least norm. False unless there are dependent features, and all are exactly so.
bool solve_dependent(const Table& table, Moments& moments, Solution& out);

// False unless the other features are well conditioned, and the targets few.
bool summarize_by_regression(const Table& table, Moments& moments, Summary& out);

// Whether a small sample of the rows shows that no float64 summary could be accurate.
bool looks_correlated(const Table& table);

}  // namespace linreg
