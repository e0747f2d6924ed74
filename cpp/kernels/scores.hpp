// The products of the rows' scores, from which a single fit's robust covariance follows.
#pragma once

#include "kernels/gram.hpp"
#include "kernels/project.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Packs a block, and fills `whitened` with its scores per unit of residual. Returns its rows,
// rounded up to whole vectors.
inline Index score_block(const Table& table, Range block, const Scores& scores, Panel panel,
                         Panel whitened, Prefetcher& prefetcher) {
  const Index count = round_up(block.end - block.begin, kLanes);
  pack_values(table, block, scores.shift, panel);
  pack_weights(table, block, panel);
  project_panel(panel, count, table.features, scores.whitener, true, scores.whitener_offsets,
                scores.size, {whitened.data, whitened.stride}, prefetcher);
  const Vec inverse_root = splat(scores.inverse_root_weight);
  for (Index r = 0; r < count; r += kLanes) {
    const Vec share = load(panel.data + r) * inverse_root * inverse_root;
    const Mask counts = Vec{} < share;
    Vec squares{};
    for (Index j = 0; j < scores.size; ++j) {
      const Vec value = load(column_of(whitened, j) + r);
      squares = multiply_add(value, value, squares);
    }
    const Vec free = multiply_add(-share, squares, splat(1));
    const Mask is_extreme = counts & (free < splat(scores.least_free));
    for (unsigned bits = lane_bits(is_extreme), i = 0; bits; bits >>= 1, ++i) {
      if (bits & 1) scores.is_extreme[block.begin + r + i] = true;
    }
    Vec factor = share;
    if (scores.power > 0) {
      factor = share / (scores.power < 1 ? square_root(magnitude(free)) : free);
      factor = select(is_extreme, Vec{}, factor);
    }
    // A row without weight may lie so far out that it overflows.
    for (Index j = 0; j < scores.size; ++j) {
      double* const entry = column_of(whitened, j) + r;
      store(entry, select(counts, load(entry) * factor, Vec{}));
    }
  }
  return count;
}

inline void score_products(const Table& table, Range rows, const Scores& scores, Panel panel,
                           double* sums) {
  const Index p = table.features, size = scores.size;
  const Panel whitened = columns_from(panel, width(table) + 1),
              scaled = columns_from(whitened, size), fitted = columns_from(scaled, size);
  const Index steps = 1 + table.targets * divide_up(size * size, 2 * kTileRows * kTileColumns);
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    const Index count = score_block(table, block, scores, panel, whitened, prefetcher);
    for (Index t = 0; t < table.targets; ++t) {
      if (p > kColumnsWorthChecking) checkpoint();
      if (t % kMostOutputs == 0) {
        project_panel(panel, count, p, scores.negated_slopes + t * p, false,
                      scores.residual_offsets + t, smaller(kMostOutputs, table.targets - t),
                      {fitted.data, fitted.stride}, prefetcher);
      }
      for (Index r = 0; r < count; r += kLanes) {
        Vec residual =
            load(column_of(panel, 1 + p + t) + r) + load(column_of(fitted, t % kMostOutputs) + r);
        residual = select(Vec{} < load(panel.data + r), residual * splat(scores.units[t]), Vec{});
        for (Index j = 0; j < size; ++j) {
          store(column_of(scaled, j) + r, load(column_of(whitened, j) + r) * residual);
        }
      }
      multiply_panel(scaled, count, size, size, sums + t * size * size, prefetcher);
    }
  });
}

inline void score_pairs(const Table& table, Range rows, const Scores& scores, Panel panel,
                        double* out) {
  const Panel whitened = columns_from(panel, width(table) + 1);
  for_each_block(table, rows, panel, 1, [&](Range block, Prefetcher& prefetcher) {
    score_block(table, block, scores, panel, whitened, prefetcher);
    double* __restrict pair = out + block.begin;
    for (Index i = 0; i < scores.size; ++i) {
      for (Index j = i; j < scores.size; ++j, pair += table.rows) {
        const double *const left = column_of(whitened, i), *const right = column_of(whitened, j);
        for (Index r = 0; r < block.end - block.begin; ++r) pair[r] = left[r] * right[r];
      }
    }
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
