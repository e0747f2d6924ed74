// The two passes of a fit with more features than rows. Both cut the features into pieces.
#pragma once

#include "kernels/product.hpp"
#include "kernels/strips.hpp"

namespace linreg {
inline namespace LINREG_ISA {

inline void row_products(const Table& table, Range features, Range rows, const double* shift,
                         Panel scratch, Grid<double> sums) {
  const Range needed{0, rows.end};
  const Panel panel{scratch.data, rows.end, row_panel_stride(rows.end)};
  const Index length = rows.end - rows.begin, tiles = count_tiles(1, rows.end, length, rows.begin);
  for (Index first = features.begin; first < features.end; first += scratch.rows) {
    if (rows.end > kColumnsWorthChecking) checkpoint();
    const Range block = block_from(first, features, scratch);
    const Index count = block.end - block.begin;
    Prefetcher prefetcher(table, needed, block_from(block.end, features, scratch), tiles);
    pack_values(some_columns(table, first, count), needed, shift + first, panel);
    const double* const values = column_of(panel, 1);
    multiply(
        {by_rows(values, panel.stride), by_rows(values + rows.begin, panel.stride), count, rows.end,
         length, rows.begin},
        [&] { prefetcher.step(); }, adding_to(sums, length));
  }
}

inline void combine_rows(const Table& table, Range rows, Range features, const double* shift,
                         const double* weights, Operand multiples, Index count, Panel panel,
                         Grid<double> sums) {
  const Range columns{1 + features.begin, 1 + features.end};
  const Index steps = count_tiles(1, count, kSweep, count) + kSweep / kLanes;
  for (Index first = rows.begin; first < rows.end; first += panel.rows) {
    if (count > kColumnsWorthChecking) checkpoint();
    const Range block = block_from(first, rows, panel);
    const Index depth = block.end - block.begin;
    Operand own = multiples;
    own.data += first * multiples.step;
    const auto add_sweep = [&](Range sweep, Prefetcher& prefetcher) {
      const Index used = sweep.end - sweep.begin;
      pack_strips(table, block, sweep, shift, panel);
      if (table.drop_missing) clear_gaps(panel, depth, used, weights + first);
      const auto add =
          adding_to<double>({sums.data + sweep.begin - columns.begin, sums.stride}, used);
      multiply({own, as_strips(panel), depth, count, used}, [&] { prefetcher.step(); }, add);
      for (Index j = 0; j < used; j += kLanes) {
        prefetcher.step();
        add(count, j, sum_squares(entry_of(panel, 0, j), depth, weights + first));
      }
    };
    for_each_sweep(table, block, block_from(block.end, rows, panel), columns, steps, add_sweep);
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
