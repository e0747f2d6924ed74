#pragma once

#include "kernels/kernels.hpp"

namespace linreg {

// Fits the windows of one target that the lanes left pending: those of extreme sizes, or of a rank
// that is in doubt. It takes the same suffixes and prefixes, as summaries.
void fit_pending_windows(const Table& table, const Windows& windows, const Stretch& stretch,
                         const ManyFits& fits);

}  // namespace linreg
