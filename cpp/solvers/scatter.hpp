// Groups of few features without a sort.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {

bool is_worth_scattering(const Table& table, Index groups);

// As fit_groups, but it may leave a few groups pending.
bool fit_scattered(const Table& table, const Index* codes, const Index* ranks, Index groups,
                   const ManyFits& fits);

}  // namespace linreg
