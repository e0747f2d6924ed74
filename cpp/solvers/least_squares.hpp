// One fit, in the cheapest precision that keeps the promise.
#pragma once

#include "linalg/summary.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// With dependent columns, the solution is that of least norm. False on a value to refuse.
bool fit(const Table& table, const Model& model, Solution& out);

// Summarises rows for a later solve or merge. False on a value to refuse.
bool summarize(const Table& table, bool intercept, Summary& out);

// In double-double, unless the summary has no such digits and float64 keeps the promise.
void solve(const Summary& summary, const Model& model, Solution& out);

}  // namespace linreg
