// Steps 1 and 2: the normal equations, with one factor for each alpha, and refinement of the
// targets that need it.
#pragma once

#include "linalg/moments.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// About twice the multiply-adds of the first pass.
inline double work_of_pass(const Table& table) {
  return static_cast<double>(table.rows) *
         static_cast<double>((table.features + 2) * (width(table) + 1));
}

// Whether double-double costs no more than trying anything else.
inline bool is_tiny(const Table& table) { return work_of_pass(table) <= 20000; }

// How far a solve may go to keep the promise.
enum class Effort { first_pass, refine_well_conditioned, refine };

// Room for the slopes of the first `count` targets, before they are rounded. Such targets may each
// have their own gaps.
struct PreciseSlopes {
  Twofold* rows = nullptr;
  Index count = 0;
};

// False if that is not enough, or would cost more than double-double.
bool solve_in_float64(const Table& table, Moments& moments, const Model& model, Effort effort,
                      Solution& out, PreciseSlopes slopes = {});

}  // namespace linreg
