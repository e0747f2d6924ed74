// The passes that sum products of columns, and the one that projects rows.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {

// Whether the passes take this table in strips. Only then can gram_pass take part of its columns.
bool is_wide(const Table& table);

// The last digit or two of double-double matter only past a condition number of about 1e8, and they
// double the time of a pass.
enum class Digits { most, all };

// The arguments and the layout of the sums are those of the kernels with the same names. The sums
// of the given columns, or of all, are overwritten.
Index gram_pass(const Table& table, const double* shift, Range columns, double* sums);
Index precise_gram_pass(const Table& table, const double* shift, const double* scale, Digits digits,
                        Twofold* sums);
bool project_pass(const Table& table, const double* shift, const double* matrix,
                  const double* offsets, Index count, double* out);
double log_weights_pass(const Table& table);

// A value near the middle of each column, from a few rows that count. It is one of the column's
// own values, so a constant column shifts to exact zeros. But it is 0 where that lies within about
// `reach` standard deviations, because subtracting 0 leaves no low parts to multiply.
void sample_shift(const Table& table, double reach, double* shift);

}  // namespace linreg
