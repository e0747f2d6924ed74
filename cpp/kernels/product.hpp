// Matrix products in register tiles: each step adds an outer product, so no lanes need adding up.
// The exact form takes 2 multiply-adds and 2 additions for each multiply-add of the plain one.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kProductRows = 4, kProductVectors = 3, kProductColumns = kProductVectors * kLanes;
// Longer plain sums would lose digits, and their right operand would leave the L1 cache.
constexpr Index kProductDepth = 128;

// The part of a product that one tile takes. Rows past the last repeat it.
struct ProductTile {
  Index row, column, rows, vectors, depth;
  Index left[kProductRows], right[kProductVectors];  // places in the operands
};

// About how many tiles a product has.
LINREG_INLINE Index count_tiles(Index depth, Index rows, Index columns, Index diagonal) {
  Index tiles = 0;
  for (Index j = 0; j < columns; j += kProductColumns) {
    tiles += divide_up(smaller(rows, diagonal + j + kProductColumns), kProductRows);
  }
  return tiles * divide_up(depth, kProductDepth);
}

template <class Visit>
LINREG_INLINE void for_each_tile(const Product& product, const Visit& visit) {
  if (product.depth == 0) return;
  const Index slice = divide_up(product.depth, divide_up(product.depth, kProductDepth));
  // A narrow column of tiles is slower, so it comes first, where a triangle is short.
  const Index whole = round_up(product.columns, kLanes);
  for (Index j = 0, end = 0; j < product.columns; j = end) {
    end = j + kLanes + (whole - j - kLanes) % kProductColumns;
    for (Index l = 0; l < product.depth; l += slice) {
      ProductTile tile{};
      tile.depth = smaller(slice, product.depth - l);
      tile.column = -1;
      for (Index i = 0; i < smaller(product.rows, end + product.diagonal); i += kProductRows) {
        const Index column = larger(j, (i - product.diagonal) & -kLanes);
        for (Index v = 0; column != tile.column && v < kProductVectors; ++v) {
          tile.right[v] = place_of(product.right, l, column + v * kLanes);
        }
        tile.row = i;
        tile.column = column;
        tile.rows = smaller(kProductRows, product.rows - i);
        tile.vectors = (end - column) / kLanes;
        for (Index e = 0; e < kProductRows; ++e) {
          tile.left[e] =
              place_of(product.left, l, i) + smaller(e, tile.rows - 1) * product.left.across;
        }
        visit(tile);
      }
    }
  }
}

// Calls add(e, v, left, right) for each term of the tile's rows from `first` on.
template <Index kRows, Index kVectors, class Add>
LINREG_INLINE void for_each_term(const Product& product, const ProductTile& tile, Index first,
                                 const double* left, const double* right, const Add& add) {
  for (Index l = 0; l < tile.depth; ++l, left += product.left.step, right += product.right.step) {
    Vec b[kVectors];
    LINREG_UNROLL
    for (Index v = 0; v < kVectors; ++v) b[v] = load(right + tile.right[v]);
    LINREG_UNROLL
    for (Index e = 0; e < kRows; ++e) {
      const Vec a = splat(left[tile.left[first + e]]);
      LINREG_UNROLL
      for (Index v = 0; v < kVectors; ++v) add(e, v, a, b[v]);
    }
  }
}

template <Index kVectors>
LINREG_INLINE void sum_plain_tile(const Product& product, const ProductTile& tile,
                                  const double* left, const double* right, Vec* __restrict out) {
  Vec sums[kProductRows][kVectors] = {};
  for_each_term<kProductRows, kVectors>(
      product, tile, 0, left, right,
      [&](Index e, Index v, Vec a, Vec b) { sums[e][v] = multiply_add(a, b, sums[e][v]); });
  LINREG_UNROLL
  for (Index e = 0; e < kProductRows; ++e) {
    LINREG_UNROLL
    for (Index v = 0; v < kVectors; ++v) out[e * kProductVectors + v] = sums[e][v];
  }
}

LINREG_OUTLINE inline void plain_tile(const Product& product, const ProductTile& tile,
                                      const double* left, const double* right, Vec* out) {
  if (tile.vectors == 1) return sum_plain_tile<1>(product, tile, left, right, out);
  if (tile.vectors == 2) return sum_plain_tile<2>(product, tile, left, right, out);
  sum_plain_tile<3>(product, tile, left, right, out);
}

template <class T, class Emit>
LINREG_INLINE void emit_tile(const ProductTile& tile, const T* sums, const Emit& emit) {
  LINREG_UNROLL
  for (Index e = 0; e < kProductRows; ++e) {
    LINREG_UNROLL
    for (Index v = 0; v < kProductVectors; ++v) {
      if (e >= tile.rows || v >= tile.vectors) continue;
      emit(tile.row + e, tile.column + v * kLanes, sums[e * kProductVectors + v]);
    }
  }
}

// emit(i, j, terms) must add the terms to the sums from (i, j) on. Lanes past the last column hold
// anything. `between` runs before each tile.
template <class Between, class Emit>
LINREG_INLINE void multiply(const Product& product, const Between& between, const Emit& emit) {
  for_each_tile(product, [&](const ProductTile& tile) LINREG_LAMBDA {
    between();
    Vec sums[kProductRows * kProductVectors];
    plain_tile(product, tile, product.left.data, product.right.data, sums);
    emit_tile(tile, sums, emit);
  });
}

// What an exact product needs to know of an operand besides its values.
struct ExactParts {
  const double* lows;   // laid out as the values, or null if all are 0
  const double* norms;  // the left's i-th times the right's j-th bounds the sum of |terms|
};

template <Index kVectors>
LINREG_OUTLINE void exact_tile(const Product& product, const ProductTile& tile,
                               const double* left_norms, const double* right_norms,
                               Pair<Vec>* __restrict out) {
  // Enough to fill the pipes. With more, Clang runs out of registers.
  constexpr Index kRows = 2;
  for (Index first = 0; first < tile.rows; first += kRows) {
    const auto bound = [&](Index e, Index v) {
      return splat(left_norms[tile.row + smaller(first + e, tile.rows - 1)]) *
             load(right_norms + tile.column + v * kLanes);
    };
    BoundedDot dots[kRows][kVectors];
    LINREG_UNROLL
    for (Index e = 0; e < kRows; ++e) {
      LINREG_UNROLL
      for (Index v = 0; v < kVectors; ++v) dots[e][v].start(bound(e, v));
    }
    for_each_term<kRows, kVectors>(product, tile, first, product.left.data, product.right.data,
                                   [&](Index e, Index v, Vec a, Vec b) { dots[e][v].add(a, b); });
    LINREG_UNROLL
    for (Index e = 0; e < kRows; ++e) {
      LINREG_UNROLL
      for (Index v = 0; v < kVectors; ++v) {
        out[(first + e) * kProductVectors + v] = dots[e][v].parts(bound(e, v));
      }
    }
  }
}

// As `multiply`, with terms in two parts, as BoundedDot::parts gives them.
template <class Between, class Emit>
LINREG_INLINE void multiply_exactly(const Product& product, ExactParts left, ExactParts right,
                                    const Between& between, const Emit& emit) {
  for_each_tile(product, [&](const ProductTile& tile) LINREG_LAMBDA {
    between();
    Pair<Vec> sums[kProductRows * kProductVectors];
    const auto sized = tile.vectors == 3   ? exact_tile<3>
                       : tile.vectors == 2 ? exact_tile<2>
                                           : exact_tile<1>;
    sized(product, tile, left.norms, right.norms, sums);
    const auto add_lows = [&](const double* left_values, const double* right_values) {
      Vec lows[kProductRows * kProductVectors];
      plain_tile(product, tile, left_values, right_values, lows);
      for (Index e = 0; e < tile.rows * kProductVectors; e += kProductVectors) {
        for (Index v = e; v < e + tile.vectors; ++v) sums[v].lo = sums[v].lo + lows[v];
      }
    };
    if (left.lows) add_lows(left.lows, product.right.data);
    if (right.lows) add_lows(product.left.data, right.lows);
    emit_tile(tile, sums, emit);
  });
}

// Adds the terms of a product to a grid of doubles or of Twofolds.
template <class T>
LINREG_INLINE auto adding_to(Grid<T> out, Index columns) {
  return [=](Index i, Index j, const auto& terms) {
    add_lanes(out.data + i * out.stride + j, terms, columns - j);
  };
}

inline void add_product(const Product& product, double sign, Grid<double> out) {
  const auto add = adding_to(out, product.columns);
  multiply(product, [] {}, [&](Index i, Index j, Vec terms) { add(i, j, terms * splat(sign)); });
}

}  // namespace LINREG_ISA
}  // namespace linreg
