// The inner loops of factorisations, substitutions and merges: a row minus multiples of others.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {
inline namespace LINREG_ISA {

template <Index kGroup>
LINREG_INLINE void subtract_row_vectors(double* out, const double* factors, const double* rows,
                                        Index stride, Index count) {
  Vec sums[kGroup] = {};
  for (Index l = 0; l < count; ++l) {
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      sums[g] = multiply_add(splat(factors[l]), load(rows + l * stride + g * kLanes), sums[g]);
    }
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) store(out + g * kLanes, load(out + g * kLanes) - sums[g]);
}

inline void subtract_rows(double* out, Index length, const double* factors, const double* rows,
                          Index stride, Index count) {
  Index j = 0;
  for (; j + 8 * kLanes <= length; j += 8 * kLanes) {
    subtract_row_vectors<8>(out + j, factors, rows + j, stride, count);
  }
  for (; j + kLanes <= length; j += kLanes) {
    subtract_row_vectors<1>(out + j, factors, rows + j, stride, count);
  }
  for (; j < length; ++j) {
    double sum = 0;
    for (Index l = 0; l < count; ++l) sum = multiply_add(factors[l], rows[l * stride + j], sum);
    out[j] -= sum;
  }
}

inline void subtract_precise_rows(Twofold* __restrict out, Index length, const Twofold* factors,
                                  const Twofold* __restrict rows, Index stride, Index count) {
  for (Index l = 0; l < count; ++l) {
    const Twofold factor = -factors[l];
    const Twofold* row = rows + l * stride;
    for (Index j = 0; j < length; ++j) {
      const Twofold sum = Twofold{out[j].hi, out[j].lo} + factor * Twofold{row[j].hi, row[j].lo};
      out[j].hi = sum.hi;  // by field, which compilers vectorise more readily
      out[j].lo = sum.lo;
    }
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
