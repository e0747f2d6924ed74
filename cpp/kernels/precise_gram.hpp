// The double-double pass, and the scan that finds safe scales for it.
#pragma once

#include "kernels/gram.hpp"

namespace linreg {
inline namespace LINREG_ISA {

inline bool scan(const Table& table, Range rows, Panel panel, Extent* extents) {
  const Index columns = width(table) + 1;
  const Vec rounder = splat(4503599627370496.0);  // adding 2^52 rounds to a whole number
  Vec poison{};
  for_each_block(table, rows, panel, columns, [&](Range block, Prefetcher& prefetcher) {
    pack_values(table, block, nullptr, panel);
    pack_weights(table, block, panel);
    for (Index j = 0; j < columns; ++j) {
      prefetcher.step();
      Vec largest{}, fractional{}, own_poison{};
      for (Index r = 0; r < block.end - block.begin; r += kLanes) {
        const Vec value = load(column_of(panel, j) + r);
        own_poison = own_poison + (value - value);
        const Vec size = select(Vec{} < load(panel.data + r), magnitude(value), Vec{});
        const Vec capped = select(size < rounder, size, rounder);
        largest = maximum(largest, size);
        fractional = fractional + magnitude(((capped + rounder) - rounder) - capped);
      }
      poison = poison + own_poison;
      extents[j].fractional += sum_lanes(fractional);
      for (Index i = 0; i < kLanes; ++i) {
        extents[j].largest = maximum(extents[j].largest, largest[i]);
      }
    }
  });
  return sum_lanes(poison) == 0;
}

struct PrecisePanel {
  Panel hi, lo;

  LINREG_INLINE Pair<Vec> at(Index j, Index r) const {
    return {load(column_of(hi, j) + r), load(column_of(lo, j) + r)};
  }
  LINREG_INLINE void set(Index j, Index r, Pair<Vec> value) const {
    store(column_of(hi, j) + r, value.hi);
    store(column_of(lo, j) + r, value.lo);
  }
};

// Turns packed column j into exact scaled differences, and `weighted` into those times the weights.
inline void centre_exactly(PrecisePanel values, PrecisePanel weighted, const double* weights,
                           Index j, Index count, double shift, double scale, ColumnFacts& facts) {
  Vec squares{}, lows{};
  for (Index r = 0; r < count; r += kLanes) {
    const Vec weight = load(weights + r);
    const Pair<Vec> given = values.at(j, r);
    const Pair<Vec> difference = two_sum(given.hi * splat(scale), splat(-shift));
    Pair<Vec> value = two_sum(difference.hi, multiply_add(given.lo, splat(scale), difference.lo));
    value = {select(Vec{} < weight, value.hi, Vec{}), select(Vec{} < weight, value.lo, Vec{})};
    values.set(j, r, value);
    if (weighted.hi.data != values.hi.data) weighted.set(j, r, value * Pair<Vec>{weight, Vec{}});
    squares = multiply_add(value.hi * weight, value.hi, squares);
    lows = lows + magnitude(value.lo);
  }
  store(facts.norms, square_root(squares));
  facts.has_lows = sum_lanes(lows) > 0;
}

// Adds the products of weighted column i with `used` columns from j on to out[0 .. used).
template <Index kColumns, bool kLows>
void multiply_precise_tile(PrecisePanel values, PrecisePanel weighted, Index i, Index j, Index used,
                           Index count, const ColumnFacts* facts, Twofold* out) {
  BoundedDot dots[kColumns];
  const double *hi[kColumns], *lo[kColumns];
  Vec bounds[kColumns];
  LINREG_UNROLL
  for (Index e = 0; e < kColumns; ++e) {
    const Index column = j + smaller(e, used - 1);
    hi[e] = column_of(values.hi, column);
    lo[e] = column_of(values.lo, column);
    bounds[e] = load(facts[i].norms) * load(facts[column].norms);
    dots[e].start(bounds[e]);
  }
  for (Index r = 0; r < count; r += kLanes) {
    const Pair<Vec> a = weighted.at(i, r);
    LINREG_UNROLL
    for (Index e = 0; e < kColumns; ++e) {
      if constexpr (kLows) {
        dots[e].add(a, {load(hi[e] + r), load(lo[e] + r)});
      } else {
        dots[e].add(a.hi, load(hi[e] + r));
      }
    }
  }
  add_dots<kColumns>(dots, bounds, used, out);
}

inline Index precise_gram(const Table& table, Range rows, const double* shift, const double* scale,
                          Panel panel, ColumnFacts* facts, Twofold* sums) {
  const Index columns = width(table) + 1, first_target = table.features + 1;
  const PrecisePanel values{panel, columns_from(panel, columns)};
  const PrecisePanel weighted = table.weights ? PrecisePanel{columns_from(panel, 2 * columns + 1),
                                                             columns_from(panel, 3 * columns + 1)}
                                              : values;
  double* weights = column_of(panel, 2 * columns);
  const Index tiles = first_target * divide_up(columns, 2 * kLanes);
  Index kept = 0;
  for_each_block(table, rows, panel, tiles, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    pack_values(table, block, nullptr, values.hi);
    pack_low_parts(table, block, values.lo);
    kept += pack_weights(table, block, values.hi);
    for (Index r = 0; r < count; r += kLanes) {
      store(weights + r, load(panel.data + r) * splat(scale[0]));
      values.set(0, r, {splat(1), Vec{}});
    }
    centre_exactly(values, weighted, weights, 0, count, 0.0, 1.0, facts[0]);
    for (Index j = 1; j < columns; ++j) {
      centre_exactly(values, weighted, weights, j, count, shift[j - 1], scale[j], facts[j]);
    }
    for (Index j = 0; j < columns; j += kLanes) {
      if (columns > kColumnsWorthChecking / 2) checkpoint();
      const Index used = smaller(kLanes, columns - j);
      bool lows = table.weights;
      for (Index e = 0; e < used; ++e) lows |= facts[j + e].has_lows;
      for (Index i = 0; i < smaller(j + used, first_target); ++i) {
        prefetcher.step();
        const auto tile = lows || facts[i].has_lows ? multiply_precise_tile<kLanes, true>
                                                    : multiply_precise_tile<kLanes, false>;
        tile(values, weighted, i, j, used, count, facts, sums + i * columns + j);
      }
    }
    for (Index j = first_target; j < columns; ++j) {
      multiply_precise_tile<1, true>(values, weighted, j, j, 1, count, facts,
                                     sums + first_target * columns + j);
    }
  });
  return kept;
}

}  // namespace LINREG_ISA
}  // namespace linreg
