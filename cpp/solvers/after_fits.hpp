// Passes over the rows of many fits once they are solved.
#pragma once

#include "solvers/members.hpp"

namespace linreg {

// These give residuals if the table has targets, and otherwise fitted values. A slot of -1 gives
// NaN. In a stack, `slots` is null or has each member's fit, and row r of member m goes to
// out[m * member_step + r * row_step].
void evaluate_stack(const Members& stack, const Index* slots, const ManyFits& fits, double* out,
                    Index member_step, Index row_step);
// Row r has the `targets` fits of the group ranks[codes[r]], and as many values in `out`.
void evaluate_groups(const Table& table, const Index* codes, const Index* ranks, Index groups,
                     Index targets, const ManyFits& fits, double* out);
// By the only fit in `fit`. `scratch` has the size that the kernels ask for.
double evaluate_row(const Table& table, Index row, const ManyFits& fit, double* scratch);

// Replaces the classic errors, and sets `needs_care` for each member where that did not work.
void find_robust_errors(const Members& members, Robust robust, const ManyFits& fits,
                        bool* needs_care);

}  // namespace linreg
