// Many targets of correlated features. The normal equations magnify the rounding of X'y by the
// square of the condition number, and refinement takes each target two more products with X. So X
// is turned into an orthonormal basis, once and exactly. Products with that are magnified only by
// the condition number itself.
#pragma once

#include "solvers/normal_equations.hpp"

namespace linreg {

// As NormalEquations::solve, with an intercept. The first target is solved
// already. False if it shows that a basis would not repay itself.
bool solve_in_basis(const Table& table, const Moments& moments, const NormalEquations& given,
                    Targets targets, Solution& out, unsigned char* needs);

}  // namespace linreg
