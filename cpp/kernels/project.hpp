// Shifted rows times a matrix: predictions, and the whitened rows behind leverages.
#pragma once

#include "kernels/gram.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// kOutputs results for kGroup vectors of rows, of which `count` rows are stored. Returns zeros
// unless a result is not finite.
template <Index kOutputs, Index kGroup>
LINREG_INLINE Vec project_tile(const double* values, Index stride, Index columns,
                               const double* matrix, const double* offsets, Index count,
                               double* out, Index out_stride) {
  Vec sums[kOutputs][kGroup] = {};
  for (Index j = 0; j < columns; ++j) {
    LINREG_UNROLL
    for (Index t = 0; t < kOutputs; ++t) {
      const Vec factor = splat(matrix[t * columns + j]);
      LINREG_UNROLL
      for (Index g = 0; g < kGroup; ++g) {
        sums[t][g] = multiply_add(load(values + j * stride + g * kLanes), factor, sums[t][g]);
      }
    }
  }
  Vec poison{};
  LINREG_UNROLL
  for (Index t = 0; t < kOutputs; ++t) {
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      const Vec result = sums[t][g] + splat(offsets[t]);
      // Any output shows a bad input, since even 0 * NaN is NaN.
      if (t == 0) poison = poison + (result - result);
      if (kGroup > 1 || count >= kLanes) {
        store(out + t * out_stride + g * kLanes, result);
      } else {
        for (Index i = 0; i < count; ++i) out[t * out_stride + i] = result[i];
      }
    }
  }
  return poison;
}

template <Index kOutputs, Index kGroup>
Vec project_block(Panel panel, Index count, Index columns, const double* matrix,
                  const double* offsets, double* out, Index out_stride, Prefetcher& prefetcher) {
  const double* values = column_of(panel, 1);
  Vec poison{};
  Index r = 0;
  for (; r + kGroup * kLanes <= count; r += kGroup * kLanes) {
    prefetcher.step();
    poison = poison + project_tile<kOutputs, kGroup>(values + r, panel.stride, columns, matrix,
                                                     offsets, count - r, out + r, out_stride);
  }
  for (; r < count; r += kLanes) {
    poison = poison + project_tile<kOutputs, 1>(values + r, panel.stride, columns, matrix, offsets,
                                                count - r, out + r, out_stride);
  }
  return poison;
}

inline bool project(const Table& table, Range rows, const double* shift, const double* matrix,
                    const double* offsets, Index outputs, Panel panel, double* out) {
  const Index columns = width(table);
  const Index steps = panel.rows / (8 * kLanes) * outputs;
  Vec poison{};
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    pack_values(table, block, shift, panel);
    for (Index t = 0; t < outputs; t += t + 4 <= outputs ? 4 : 1) {
      if (columns > kColumnsWorthChecking && t > 0) checkpoint();
      const auto kernel = t + 4 <= outputs ? project_block<4, 3> : project_block<1, 8>;
      poison =
          poison + kernel(panel, block.end - block.begin, columns, matrix + t * columns,
                          offsets + t, out + t * table.rows + block.begin, table.rows, prefetcher);
    }
  });
  return sum_lanes(poison) == 0;
}

}  // namespace LINREG_ISA
}  // namespace linreg
