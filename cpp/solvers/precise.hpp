#pragma once

#include "linalg/summary.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Whether it needs a summary with Digits::all.
bool is_nearly_singular(Solution& out);

// Step 3: solves a summary in double-double. `params`, if given, receives each target's intercept
// and slopes before they are rounded.
void solve_precisely(const Summary& summary, const Model& model, Solution& out,
                     Twofold* params = nullptr);

}  // namespace linreg
