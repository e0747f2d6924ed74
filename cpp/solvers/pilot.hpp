// Many targets that are nearly exact. They need a pass over their residuals in any case, and a few
// of the rows give as good a solution to start from as all would. So the first pass leaves them
// out.
#pragma once

#include "solvers/normal_equations.hpp"

namespace linreg {

// Least squares with an intercept, given the equations of X. False unless every target is nearly
// exact in a sample of the rows, and keeps the promise once it is refined over all of them.
bool solve_from_sample(const Table& table, const Moments& moments, const NormalEquations& equations,
                       Targets all, Solution& out);

}  // namespace linreg
