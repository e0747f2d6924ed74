// Residuals and their products with the columns, in double-double: for refinement and for the loss.
#pragma once

#include "kernels/precise_gram.hpp"

namespace linreg {
inline namespace LINREG_ISA {

template <bool kLow>
LINREG_INLINE void add_term(BoundedDot& dot, PrecisePanel data, Index j, Index r, Pair<Vec> by) {
  if constexpr (kLow) {
    dot.add(data.at(j, r), by);
  } else {
    dot.add(load(column_of(data.hi, j) + r), by);
  }
}

// Writes weight * residual for kGroup vectors of rows, whose chains of additions then overlap.
template <bool kLow, Index kGroup>
LINREG_INLINE void weigh_residuals(const Table& table, PrecisePanel data, Index target,
                                   const Twofold* params, Index r, PrecisePanel out, Vec& squares) {
  Vec bounds[kGroup];
  BoundedDot dots[kGroup];
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) bounds[g] = Vec{};
  for (Index j = 1; j <= table.features; ++j) {
    const Vec size = splat(fabs(params[j].hi));
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      const Vec value = load(column_of(data.hi, j) + r + g * kLanes);
      bounds[g] = multiply_add(magnitude(value), size, bounds[g]);
    }
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) dots[g].start(bounds[g]);
  for (Index j = 1; j <= table.features; ++j) {
    const Pair<Vec> slope{splat(params[j].hi), splat(params[j].lo)};
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) add_term<kLow>(dots[g], data, j, r + g * kLanes, slope);
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) {
    const Index at = r + g * kLanes;
    const Pair<Vec> observed{load(column_of(data.hi, target) + at),
                             kLow ? load(column_of(data.lo, target) + at) : Vec{}};
    const Pair<Vec> residual =
        observed - dots[g].finish(bounds[g]) - Pair<Vec>{splat(params->hi), splat(params->lo)};
    const Vec weight = load(data.hi.data + at);
    const Pair<Vec> weighted = table.weights
                                   ? residual * Pair<Vec>{weight, Vec{}}
                                   : Pair<Vec>{residual.hi * weight, residual.lo * weight};
    out.set(0, at, weighted);
    squares = multiply_add(weighted.hi, residual.hi, squares);
  }
}

// sums[g] += column j + g . weighted residuals.
template <bool kLow, Index kGroup>
LINREG_INLINE void correlate(PrecisePanel data, PrecisePanel weighted, Index j, Index count,
                             Twofold* sums) {
  Vec bounds[kGroup];
  BoundedDot dots[kGroup];
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) bounds[g] = Vec{};
  for (Index r = 0; r < count; r += kLanes) {
    const Vec size = magnitude(load(weighted.hi.data + r));
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      bounds[g] = multiply_add(magnitude(load(column_of(data.hi, j + g) + r)), size, bounds[g]);
    }
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) dots[g].start(bounds[g]);
  for (Index r = 0; r < count; r += kLanes) {
    const Pair<Vec> residual = weighted.at(0, r);
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) add_term<kLow>(dots[g], data, j + g, r, residual);
  }
  add_dots<kGroup>(dots, bounds, kGroup, sums);
}

template <bool kLow>
void residuals_of(const Table& table, Range rows, const Twofold* all_params, bool gradient,
                  Panel panel, Twofold* all_sums) {
  constexpr Index kGroup = smaller(4, kLanes);
  const Index columns = width(table) + 1, terms = table.features + 1;
  const PrecisePanel data{panel, columns_from(panel, columns + 2)};
  const PrecisePanel weighted{columns_from(panel, columns), columns_from(panel, columns + 1)};
  const Index steps = panel.rows / (kGroup * kLanes) + (gradient ? terms / kGroup : 0) + 1;
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    prefetcher.step();
    pack_values(table, block, nullptr, data.hi);
    if (kLow) pack_low_parts(table, block, data.lo);
    pack_weights(table, block, data.hi);
    Vec weight{};
    for (Index r = 0; r < count; r += kLanes) weight = weight + load(data.hi.data + r);
    Twofold& total_weight = all_sums[table.targets * (terms + 1)];
    total_weight = total_weight + twofold(sum_lanes(weight));
    for (Index t = 0; t < table.targets; ++t) {
      if (columns > kColumnsWorthChecking) checkpoint();
      const Twofold* params = all_params + t * terms;
      Twofold* sums = all_sums + t * (terms + 1);
      Vec squares{};
      Index r = 0;
      for (; r + kGroup * kLanes <= count; r += kGroup * kLanes) {
        prefetcher.step();
        weigh_residuals<kLow, kGroup>(table, data, terms + t, params, r, weighted, squares);
      }
      for (; r < count; r += kLanes) {
        weigh_residuals<kLow, 1>(table, data, terms + t, params, r, weighted, squares);
      }
      sums[0] = sums[0] + twofold(sum_lanes(squares));
      if (!gradient) continue;
      Pair<Vec> total{};
      for (r = 0; r < count; r += kLanes) {
        const Pair<Vec> term = weighted.at(0, r), sum = two_sum(total.hi, term.hi);
        total = {sum.hi, total.lo + (sum.lo + term.lo)};
      }
      sums[1] = sums[1] + sum_lanes(two_sum(total.hi, total.lo));
      Index j = 1;
      for (; j + kGroup <= terms; j += kGroup) {
        prefetcher.step();
        correlate<kLow, kGroup>(data, weighted, j, count, sums + 1 + j);
      }
      for (; j < terms; ++j) correlate<kLow, 1>(data, weighted, j, count, sums + 1 + j);
    }
  });
}

inline void residuals(const Table& table, Range rows, const Twofold* params, bool gradient,
                      Panel panel, Twofold* sums) {
  (has_low_parts(table) ? residuals_of<true> : residuals_of<false>)(table, rows, params, gradient,
                                                                    panel, sums);
}

}  // namespace LINREG_ISA
}  // namespace linreg
