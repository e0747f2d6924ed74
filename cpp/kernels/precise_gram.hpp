// The double-double pass over a narrow table.
#pragma once

#include "kernels/centring.hpp"
#include "kernels/prefetch.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// A tile has a dot product for each lane, so that they can be added up side by side.
constexpr Index kPreciseColumns = smaller(4, kLanes), kPreciseRows = kLanes / kPreciseColumns;

// Adds the products of the weighted columns in `rows` with those in `columns` to the sums. A tile
// of squares has each of `columns` only with itself.
template <bool kLows, bool kOwnSquares>
void multiply_precise_tile(PrecisePanel values, PrecisePanel weighted, Range rows, Range columns,
                           Index count, const ColumnFacts* facts, Grid<Twofold> sums) {
  BoundedDot dots[kLanes];
  Vec bounds[kLanes];
  const auto column = [&](Index e) {
    return smaller(columns.begin + (kOwnSquares ? e : e % kPreciseColumns), columns.end - 1);
  };
  const auto row = [&](Index e) {
    return kOwnSquares ? column(e) : smaller(rows.begin + e / kPreciseColumns, rows.end - 1);
  };
  LINREG_UNROLL
  for (Index e = 0; e < kLanes; ++e) {
    bounds[e] = load(facts[row(e)].norms) * load(facts[column(e)].norms);
    dots[e].start(bounds[e]);
  }
  for (Index r = 0; r < count; r += kLanes) {
    LINREG_UNROLL
    for (Index e = 0; e < kLanes; ++e) {
      const Pair<Vec> a = weighted.at(row(e), r), b = values.at(column(e), r);
      if constexpr (kLows) {
        dots[e].add(a, b);
      } else {
        dots[e].add(a.hi, b.hi);
      }
    }
  }
  Twofold* places[kLanes];
  LINREG_UNROLL
  for (Index e = 0; e < kLanes; ++e) places[e] = sums.data + row(e) * sums.stride + column(e);
  // Lanes that repeat a row or a column get the same result, and write it twice.
  const Pair<Vec> before{from_lanes([&](Index e) { return places[e]->hi; }),
                         from_lanes([&](Index e) { return places[e]->lo; })};
  Twofold after[kLanes];
  store_pairs(after, before + sum_dots<kLanes>(dots, bounds));
  LINREG_UNROLL
  for (Index e = 0; e < kLanes; ++e) *places[e] = after[e];
}

inline Index precise_gram(const Table& table, Range rows, const double* shift, const double* scale,
                          Panel panel, ColumnFacts* facts, Twofold* sums) {
  const Index columns = width(table) + 1, first_target = table.features + 1;
  Panel rest = panel;
  const PrecisePanel values = take_precise_columns(rest, columns);
  double* const weights = take_columns(rest, 1).data;
  const PrecisePanel weighted = table.weights ? take_precise_columns(rest, columns) : values;
  Twofold* const extents = sums + (first_target + 1) * columns;
  const bool low_parts = has_low_parts(table);
  const auto have_lows = [&](Range some) {
    bool lows = table.weights;
    for (Index j = some.begin; j < some.end; ++j) lows |= facts[j].has_lows;
    return lows;
  };
  // A lone target's square is where the triangle would put it anyway.
  const Index tiled = table.targets == 1 ? columns : first_target;
  const Index steps = columns + tiled * (2 * columns - tiled) / (2 * kLanes);
  Index kept = 0;
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    pack_values(table, block, nullptr, values.hi);
    if (low_parts) pack_low_parts(table, block, values.lo);
    const Index counted = pack_weights(table, block, values.hi);
    kept += counted;
    widen_extent(extents[0], scale_weights(values.hi.data, count, scale[0], weights));
    fill_ones(values.hi.data, count);
    for (Index j = 0; j < columns; ++j) {
      prefetcher.step();
      const Centring done =
          centre_column(values, weighted, weights, j, count, j ? shift[j - 1] : 0, j ? scale[j] : 1,
                        {table.weights || counted < count, j && low_parts});
      store(facts[j].norms, square_root(done.squares));
      facts[j].has_lows = !all_lanes(done.lows == Vec{});
      if (j) widen_extent(extents[j], join_lanes(done.extents));
    }
    for (Index i = 0; i < tiled; i += kPreciseRows) {
      for (Index j = i; j < columns; j += kPreciseColumns) {
        prefetcher.step();
        const Range left{i, smaller(i + kPreciseRows, tiled)},
            right{j, smaller(j + kPreciseColumns, columns)};
        const auto tile = have_lows(left) || have_lows(right) ? multiply_precise_tile<true, false>
                                                              : multiply_precise_tile<false, false>;
        tile(values, weighted, left, right, count, facts, {sums, columns});
      }
    }
    for (Index j = tiled; j < columns; j += kLanes) {
      const Range some{j, smaller(j + kLanes, columns)};
      const auto tile =
          have_lows(some) ? multiply_precise_tile<true, true> : multiply_precise_tile<false, true>;
      tile(values, weighted, some, some, count, facts, {sums + first_target * columns, 0});
    }
  });
  return kept;
}

}  // namespace LINREG_ISA
}  // namespace linreg
