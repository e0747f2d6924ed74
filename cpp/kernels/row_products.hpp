// The passes of a fit with more features than rows. All cut the features into pieces.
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

// Adds the sum over i < count of factors[i] times the vectors that lie `step` apart, to `used`
// numbers. `lows` may be null.
LINREG_INLINE void add_exact_combination(const double* factors, Index count, const double* values,
                                         const double* lows, Index step, Twofold* out, Index used) {
  Pair<Vec> total{};
  for (Index i = 0; i < count; ++i) {
    const Vec factor = splat(factors[i]);
    const Pair<Vec> term = two_product(load(values + i * step), factor);
    const Pair<Vec> sum = two_sum(total.hi, term.hi);
    const Vec rest = lows ? multiply_add(load(lows + i * step), factor, term.lo) : term.lo;
    total = {sum.hi, total.lo + (sum.lo + rest)};
  }
  add_lanes(out, two_sum(total.hi, total.lo), used);
}

inline void project_exactly(const Table& table, Range features, const double* shift,
                            const double* matrix, Index outputs, Panel scratch,
                            Grid<Twofold> sums) {
  const Index n = table.rows, stride = row_panel_stride(n);
  const Panel high{scratch.data, n, stride}, low = columns_from(high, scratch.rows + 1);
  for (Index first = features.begin; first < features.end; first += scratch.rows) {
    if (n * outputs > kColumnsWorthChecking) checkpoint();
    const Table some = some_columns(table, first, smaller(scratch.rows, features.end - first));
    const bool has_lows = has_low_parts(some);
    pack_values(some, {0, n}, nullptr, high);
    if (has_lows) pack_low_parts(some, {0, n}, low);
    for (Index j = 0; j < some.features; ++j) {
      store(column_of(high, 1 + j) + n, splat(shift[first + j]));
      if (has_lows) store(column_of(low, 1 + j) + n, Vec{});
    }
    for (Index t = 0; t < outputs; ++t) {
      const double* const factors = matrix + t * table.features + first;
      for (Index r = 0; r <= n; r += kLanes) {
        add_exact_combination(factors, some.features, column_of(high, 1) + r,
                              has_lows ? column_of(low, 1) + r : nullptr, stride,
                              sums.data + t * sums.stride + r, n + 1 - r);
      }
    }
  }
}

inline void combine_exactly(const Table& table, Range features, const double* weights,
                            const double* multiples, Index outputs, Panel high,
                            Grid<Twofold> sums) {
  const Range columns{1 + features.begin, 1 + features.end};
  const Index used = features.end - features.begin;
  const Panel low = columns_from(high, kSweep);
  for (Index first = 0; first < table.rows; first += high.rows) {
    const Range block = block_from(first, {0, table.rows}, high);
    const Index depth = block.end - block.begin;
    pack_strips(table, block, columns, nullptr, high);
    const bool has_lows = pack_low_strips(table, block, columns, low);
    if (table.drop_missing) clear_gaps(high, depth, used, weights + first);
    for (Index t = 0; t < outputs; ++t) {
      for (Index j = 0; j < used; j += kLanes) {
        add_exact_combination(multiples + t * table.rows + first, depth, entry_of(high, 0, j),
                              has_lows ? entry_of(low, 0, j) : nullptr, kMostLanes,
                              sums.data + t * sums.stride + j, used - j);
      }
    }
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
