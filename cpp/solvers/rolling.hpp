#pragma once

#include "kernels/kernels.hpp"

namespace linreg {

// Fits the window that ends at each row, into that source row's slots, one for each target. Group g
// has the table's rows bounds[g] .. bounds[g + 1]. False on a value to refuse.
bool fit_rolling(const Table& table, const Windows& windows, const Index* bounds, Index groups,
                 const ManyFits& fits);

}  // namespace linreg
