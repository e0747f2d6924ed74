// The float64 pass over a narrow table: dot products between the columns of a panel, in register
// tiles.
#pragma once

#include "kernels/pack.hpp"
#include "kernels/prefetch.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The tile and its operands fill 16 registers, or use 21 where there are 32.
constexpr Index kTileRows = kRegisters == 32 ? 4 : 3;
constexpr Index kTileColumns = 4;

// out[i][j] += left column i . right column j. A diagonal tile skips j < i.
template <Index kRows, Index kColumns, bool kDiagonal>
void multiply_tile(const double* left, const double* right, Index stride, Index count, double* out,
                   Index out_stride) {
  Vec sums[kRows][kColumns];
  LINREG_UNROLL
  for (Index i = 0; i < kRows; ++i) {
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
      add_four_sums(sums[i], out + i * out_stride);
    } else {
      LINREG_UNROLL
      for (Index j = 0; j < kColumns; ++j) {
        if (!kDiagonal || j >= i) out[i * out_stride + j] += sum_lanes(sums[i][j]);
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

// The products of the panel's first `rows` columns with those from each on.
LINREG_INLINE void multiply_panel(Panel panel, Index count, Index rows, Index columns, double* out,
                                  Prefetcher& prefetcher) {
  // A row of tiles starts on its own diagonal. The rows advance together to share their operands.
  for (Index front = 0; front < columns + kTileColumns; front += kTileColumns) {
    for (Index i = 0; i < rows && i <= front; i += kTileRows) {
      const Index j = front - (front - i) % kTileColumns;
      if (j >= columns) continue;
      const Tile tile =
          j == i ? tile_for<true>(rows - i, columns - j) : tile_for<false>(rows - i, columns - j);
      prefetcher.step();
      tile(column_of(panel, i), column_of(panel, j), panel.stride, count, out + i * columns + j,
           columns);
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

// For a dense line, packing would cost as much as the sums. Returns the first row that it left.
template <class Element>
Index sum_line(const Table& table, Range rows, const double* shift, double* sums) {
  constexpr Index kBlock = 64 * kLanes, kAhead = 512, kSize = sizeof(Element);
  const char *const x = table.columns[0].data, *const y = table.columns[1].data;
  const Vec x_shift = splat(shift[0]), y_shift = splat(shift[1]);
  for (; rows.begin + kBlock <= rows.end; rows.begin += kBlock) {
    Vec halves[2][5] = {};
    for (Index r = rows.begin; r < rows.begin + kBlock;) {
      LINREG_UNROLL
      for (Vec* own : halves) {
        prefetch(x + (r + kAhead) * kSize);
        prefetch(y + (r + kAhead) * kSize);
        const Vec u = read_adjacent<Element>(x + r * kSize) - x_shift;
        const Vec v = read_adjacent<Element>(y + r * kSize) - y_shift;
        own[0] = own[0] + u;
        own[1] = own[1] + v;
        own[2] = multiply_add(u, u, own[2]);
        own[3] = multiply_add(u, v, own[3]);
        own[4] = multiply_add(v, v, own[4]);
        r += kLanes;
      }
    }
    constexpr Index kPlaces[] = {1, 2, 4, 5, 8};  // in the triangle of [1, x, y]
    sums[0] += kBlock;
    LINREG_UNROLL
    for (Index e = 0; e < 5; ++e) sums[kPlaces[e]] += sum_lanes(halves[0][e] + halves[1][e]);
  }
  return rows.begin;
}

inline Index gram(const Table& table, Range rows, const double* shift, Panel panel, double* sums) {
  const Index columns = width(table) + 1, first_target = table.features + 1;
  // A lone target's square is where the triangle would put it anyway.
  const Index tiled = table.targets == 1 ? columns : first_target;
  const Index tiles = divide_up(tiled, kTileRows) * (2 * columns - tiled + 4) / (2 * kTileColumns);
  const Index first = rows.begin;
  if (table.features == 1 && table.targets == 1) {
    if (is_dense(table, Type::float64)) rows.begin = sum_line<double>(table, rows, shift, sums);
    if (is_dense(table, Type::float32)) rows.begin = sum_line<float>(table, rows, shift, sums);
  }
  Index kept = rows.begin - first;
  for_each_block(table, rows, panel, tiles + 1, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    prefetcher.step();
    pack_values(table, block, shift, panel);
    kept += pack_weights(table, block, panel);
    if (rows_vary_in_weight(table)) apply_root_weights(panel, count, columns);
    multiply_panel(panel, count, tiled, columns, sums, prefetcher);
    for (Index j = tiled; j < columns; ++j) {
      multiply_tile<1, 1, true>(column_of(panel, j), nullptr, 0, count,
                                sums + first_target * columns + j, 0);
    }
  });
  return kept;
}

}  // namespace LINREG_ISA
}  // namespace linreg
