// The float64 pass: dot products between the columns of a panel, in register tiles.
#pragma once

#include "kernels/pack.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The tile and its operands fill 16 registers, or use 21 where there are 32.
#if LINREG_LANES == 8 || defined(__aarch64__)
constexpr Index kTileRows = 4;
#else
constexpr Index kTileRows = 3;
#endif
constexpr Index kTileColumns = 4;
// This many columns stay in the L2 cache while the others pass them, a tile's width at a time.
constexpr Index kStripe = 96;
// With fewer columns, a whole chunk of rows passes between two checks for an interrupt.
constexpr Index kColumnsWorthChecking = 256;

// out[i][j] += sign * (left column i . right column j). A diagonal tile skips j < i.
template <Index kRows, Index kColumns, bool kDiagonal>
void multiply_tile(const double* left, const double* right, Index stride, Index count, double sign,
                   double* out, Index out_stride) {
  Vec sums[kRows][kColumns];
  LINREG_UNROLL
  for (Index i = 0; i < kRows; ++i) {
    prefetch(out + i * out_stride + kColumns - 1);
    LINREG_UNROLL
    for (Index j = 0; j < kColumns; ++j) sums[i][j] = Vec{};
  }
  for (Index r = 0; r < count; r += kLanes) {
    Vec a[kRows];
    LINREG_UNROLL
    for (Index i = 0; i < kRows; ++i) a[i] = load(left + i * stride + r);
    LINREG_UNROLL
    for (Index j = 0; j < kColumns; ++j) {
      const Vec b = kDiagonal && j < kRows ? a[j] : load(right + j * stride + r);
      LINREG_UNROLL
      for (Index i = 0; i < kRows; ++i) {
        if (!kDiagonal || j >= i) sums[i][j] = multiply_add(a[i], b, sums[i][j]);
      }
    }
  }
  LINREG_UNROLL
  for (Index i = 0; i < kRows; ++i) {
    if constexpr (kColumns == 4) {
      add_four_sums(sums[i], sign, out + i * out_stride);
    } else {
      LINREG_UNROLL
      for (Index j = 0; j < kColumns; ++j) {
        if (!kDiagonal || j >= i) out[i * out_stride + j] += sign * sum_lanes(sums[i][j]);
      }
    }
  }
}

using Tile = decltype(&multiply_tile<1, 1, false>);

template <bool kDiagonal, Index kRows = kTileRows, Index kColumns = kTileColumns>
LINREG_INLINE Tile tile_for(Index rows, Index columns) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile_for<kDiagonal, kRows - 1, kColumns>(rows, columns);
  }
  if constexpr (kColumns > 1) {
    if (columns < kColumns) return tile_for<kDiagonal, kRows, kColumns - 1>(rows, columns);
  }
  return multiply_tile<kRows, kColumns, kDiagonal>;
}

// The products of the panel's columns i in `rows` with those from i on.
template <class BetweenTiles>
LINREG_INLINE void multiply_panel(Panel panel, Index count, Range rows, Index columns, double sign,
                                  double* out, Index stride, const BetweenTiles& between_tiles) {
  for (Index stripe = rows.begin; stripe < rows.end; stripe += kStripe) {
    if (columns > kColumnsWorthChecking) checkpoint();
    const Index stripe_end = smaller(stripe + kStripe, rows.end);
    // A row of tiles starts on its own diagonal. The rows advance together to share their operands.
    for (Index front = stripe; front < columns + kTileColumns; front += kTileColumns) {
      for (Index i = stripe; i < stripe_end && i <= front; i += kTileRows) {
        const Index j = front - (front - i) % kTileColumns;
        if (j >= columns) continue;
        const Tile tile = j == i ? tile_for<true>(stripe_end - i, columns - j)
                                 : tile_for<false>(stripe_end - i, columns - j);
        between_tiles();
        tile(column_of(panel, i), column_of(panel, j), panel.stride, count, sign,
             out + i * stride + j, stride);
      }
    }
  }
}

// Scales each row by the root of its weight, so that one panel serves as both operands.
inline void apply_root_weights(Panel panel, Index count, Index columns) {
  for (Index r = 0; r < count; r += kLanes) {
    const Vec root = square_root(load(panel.data + r));
    store(panel.data + r, root);
    for (Index j = 1; j < columns; ++j) {
      store(column_of(panel, j) + r, load(column_of(panel, j) + r) * root);
    }
  }
}

inline Index pack_block(const Table& table, Range rows, const double* shift, Panel panel) {
  pack_values(table, rows, shift, panel);
  const Index kept = pack_weights(table, rows, panel);
  if (rows_vary_in_weight(table))
    apply_root_weights(panel, rows.end - rows.begin, width(table) + 1);
  return kept;
}

inline Index gram(const Table& table, Range rows, const double* shift, Panel panel, double* sums) {
  const Index columns = width(table) + 1, first_target = table.features + 1;
  // A lone target's square is where the triangle would put it anyway.
  const Index tiled = table.targets == 1 ? columns : first_target;
  const Index tiles = divide_up(tiled, kTileRows) * (2 * columns - tiled + 4) / (2 * kTileColumns);
  Index kept = 0;
  for_each_block(table, rows, panel, tiles + 1, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    prefetcher.step();
    kept += pack_block(table, block, shift, panel);
    multiply_panel(panel, count, {0, tiled}, columns, 1.0, sums, columns,
                   [&] { prefetcher.step(); });
    for (Index j = tiled; j < columns; ++j) {
      multiply_tile<1, 1, true>(column_of(panel, j), nullptr, 0, count, 1.0,
                                sums + first_target * columns + j, 0);
    }
  });
  return kept;
}

inline void add_products(Panel panel, Range rows, Index columns, double sign, double* out,
                         Index stride) {
  multiply_panel(panel, panel.rows, rows, columns, sign, out, stride, [] {});
}

}  // namespace LINREG_ISA
}  // namespace linreg
