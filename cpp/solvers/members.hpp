// Many separate fits of one target: stacked along leading axes, or grouped by label.
#pragma once

#include <vector>

#include "solvers/solution.hpp"

namespace linreg {

// A leading axis of a batch, with the stride of each array along it.
struct Axis {
  Index length, x_stride, y_stride, weight_stride;
};

// These are false on a value to refuse. The table describes the batch's first member.
bool fit_batch(const Table& table, const std::vector<Axis>& axes, const ManyFits& fits);

// Group g has the rows table.order[bounds[g] .. bounds[g + 1]).
bool fit_groups(const Table& table, const Index* bounds, Index groups, const ManyFits& fits);

// Copies a single fit's result into a slot.
void store_member(const Solution& solution, const ManyFits& fits, Index slot);

}  // namespace linreg
