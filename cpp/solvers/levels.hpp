// The passes over rows that each belong to a level, of an effect or of a clustering.
#pragma once

#include <vector>

#include "linalg/summary.hpp"

namespace linreg {

// The outputs have a row for each column, with room for kMostLanes more. `low` may be null.
void subtract_effects_pass(const Table& table, const std::vector<LevelValues>& effects,
                           Grid<double> high, double* low);

// Those of what subtract_effects_pass leaves, for a fit through the origin. False on a bad value.
bool summarize_absorbed(const Table& table, const std::vector<LevelValues>& effects, bool with_lows,
                        Summary& out);

// sums[level][j] += weight * what the effects leave of column j. Given `coef`, only for the
// features, and times the first target's residual. Rows that do not count are skipped.
void sum_absorbed(const Table& table, const std::vector<LevelValues>& effects, const double* coef,
                  const Index* codes, double* sums);

// sums[j][codes[r]] += factors[r] * values[j][r], skipping factors of 0. Without factors, all
// are 1.
void add_by_level(Grid<const double> values, Index columns, Index rows, const double* factors,
                  const Index* codes, Grid<double> sums);

}  // namespace linreg
