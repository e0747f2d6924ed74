// Passes over the data: cut the rows into chunks, run a kernel on each, add the results in order.
// The cuts depend on the table's shape alone, so every thread count gives the same bits.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {

// The arguments and the layout of the sums are those of the kernels with the same names.
// `sums` and `extents` are overwritten.
Index gram_pass(const Table& table, const double* shift, double* sums);
Index precise_gram_pass(const Table& table, const double* shift, const double* scale,
                        Twofold* sums);
bool scan_pass(const Table& table, Extent* extents);
inline Index residual_sums_size(const Table& table) {
  return table.targets * (table.features + 2) + 1;
}
void residual_pass(const Table& table, const Twofold* params, bool gradient, Twofold* sums);
bool project_pass(const Table& table, const double* shift, const double* matrix,
                  const double* offsets, Index count, double* out);

// A value near the middle of each column, from a few rows that count. It is one of the column's
// own values, so a constant column shifts to exact zeros. With `prefer_zero`, it is 0 where that
// is about as near, because subtracting 0 leaves no low parts to multiply.
void sample_shift(const Table& table, bool prefer_zero, double* shift);

}  // namespace linreg
