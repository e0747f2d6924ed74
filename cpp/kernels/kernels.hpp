// The table of kernels. isa.cpp fills one per instruction set; dispatch.cpp picks one at run time.
// Kernels neither allocate nor start threads: the caller passes a range of work and scratch space.
#pragma once

#include <stdint.h>

#include "kernels/many.hpp"
#include "kernels/twofold.hpp"

namespace linreg {

constexpr Index kMostLanes = 8;

// A panel is a block of rows copied column by column, so that vectors run along the rows.
struct Panel {
  double* data;
  Index rows;    // capacity, a multiple of kMostLanes
  Index stride;  // between columns
};

// Part of a matrix that is stored row by row.
template <class T>
struct Grid {
  T* data;
  Index stride;
};

// A factor of a matrix product. Entry (l, j) is at data[l * step + j / 8 * strip + j % 8 * across].
struct Operand {
  const double* data;
  Index step, strip, across;
};

// The sums over l < depth of left(l, i) * right(l, j), for i < rows and j < columns. Vectors run
// along the rows of `right`, so its `across` is 1, and it can be read to the next multiple of 8.
struct Product {
  Operand left, right;
  Index depth, rows, columns;
  Index diagonal = PTRDIFF_MAX / 2;  // sums with i > j + diagonal may be left out
};

// What a target needs of a pass over its residuals: any sum of these.
enum Need : unsigned char {
  kSquares = 1,
  kExactResiduals = 2,  // formed in double-double
  kGradient = 4,        // their products with [1, X]
  kExactGradient = 8,
  kEveryNeed = 15
};

// From this many targets on, residuals are matrix products, and each target gets the precision that
// it needs. Fewer all get the most that any needs.
constexpr Index kManyResiduals = 6;
// Up to so many features, all the sums over a target's residuals stay in registers.
constexpr Index kMostSweptFeatures = 4;

// Targets as fitted = intercept + slopes . (x - anchors), for a pass in strips. The slopes are
// negated and packed, as `packed` reads them.
struct Fitted {
  const double *anchors, *slopes, *slope_lows;  // the last is null if all are 0
  const Twofold* intercepts;
  const unsigned char* needs;
};

// What the double-double pass notes about one column of its current block.
struct ColumnFacts {
  double norms[kMostLanes];  // of the rows in each lane
  bool has_lows;
};

struct Descent {
  const double* hessian;  // size x size; the gradient is hessian * params - linear
  const double* linear;
  // The stopping test measures test_scales[j] * gradient[j] + last_scales[j] * gradient[size - 1].
  const double *test_scales, *last_scales;
  Index size;
  double rate, momentum, tolerance, blow_up;
  bool sequential;
};

struct DescentState {
  double *params, *velocity, *gradient;
  double* history;  // null, or room for one row of params per step
  double norm;      // the last value of the stopping test
};

// linreg_fast._core.types.Path documents these. There are `count` penalties, and `rank` fits to
// mix.
struct Path {
  const double *basis, *mixing, *weights;
  Index count, rank;
};
constexpr Index kPathTargets = 24;  // are mixed at a time

// A row's score is its whitened features, times its residual, its share of the weight, and a power
// of 1 / (1 - leverage).
struct Scores {
  const double* shift;  // per column
  // Each of these has a row over the shifted features, and an offset. The first is lower
  // triangular.
  const double *whitener, *whitener_offsets, *negated_slopes, *residual_offsets;
  const double* units;  // of each target's residuals
  Index size;           // of the whitened features
  double inverse_root_weight, power;
  double least_free;  // a row with less of 1 - leverage is extreme, and has no score under a power
  bool* is_extreme;   // per row; only set
};

// Row r has the level codes[r], and each level a value for each of a table's columns.
struct LevelValues {
  const Index* codes;
  const double* values;
};

struct Span {
  double least = HUGE_VAL, most = -HUGE_VAL;
};

// As linreg_fast._methods.chebyshev describes it.
struct Domain {
  double centre, centre_low, scale, unit;
};

// The passes in strips take this many targets at a time.
constexpr Index kSweep = 96;

// Each pass has two forms. Narrow tables go through a panel, with vectors along the rows. Wide
// ones, and many targets, go through strips, with vectors across the columns. There, all targets
// must be missing in the same rows, if rows are dropped.
struct Kernels {
  const char* name;

  // Sums of products of the columns [1, X - shift, y - shift], added to `sums`. With c columns,
  // that is features + 2 rows of c: an upper trapezoid, then the targets' squares in their columns.
  // Returns the number of rows that count. The panel has c columns.
  Index (*gram)(const Table&, Range, const double* shift, Panel, double* sums);

  // Some of those columns, from a multiple of 8 on. The panel has strip_columns(table) columns.
  Index (*gram_strips)(const Table&, Range, Range columns, const double* shift, Panel,
                       Grid<double> sums);

  // The same two in double-double, of values times scale[1 + j] and weights times scale[0]. The
  // shift is in scaled units. One more row holds extents, of the weights and then of each column as
  // it was given, over the rows that count: `hi` is the largest magnitude, and `lo` is positive if
  // any value is not a whole number, or NaN on a value to refuse.
  // The panels have 4 c + 2 and 5 strip_columns(table) columns, and the scratch c.
  Index (*precise_gram)(const Table&, Range, const double* shift, const double* scale, Panel,
                        ColumnFacts* scratch, Twofold* sums);
  Index (*precise_gram_strips)(const Table&, Range, Range columns, const double* shift,
                               const double* scale, Panel, Grid<Twofold> sums);

  // For r = y - params . [1, X], adds per target: sum w r^2 and, if the Need has a gradient, sum w
  // r and sum w r x. That is features + 2 sums each, and sum w follows them all. The panel has c +
  // 2 columns, and c more for low parts. What need not be exact is formed about the `anchors`.
  void (*residuals)(const Table&, Range, const Twofold* params, unsigned char need,
                    const double* anchors, Panel, Twofold* sums);
  // The same for some targets, each to its need. The sums are a column for each target, and then
  // one whose first entry is sum w. The panel has 3 strip_columns(table) columns.
  void (*residual_strips)(const Table&, Range, Range targets, const Fitted&, Panel,
                          Grid<Twofold> sums);

  // out[row * table.targets + t] = r * units[t], from double-double, as Backend.residuals. The
  // panel is that of residual_strips.
  void (*write_residuals)(const Table&, Range, Range targets, const Fitted&, const double* units,
                          Panel, double* out);

  // sums[i][t] += the sum over rows of weights(row, i) * (r * units[t])^2, for i < count. Residuals
  // are float64, and those that are not finite count as 0. The panel has strip_columns(table)
  // columns.
  void (*weigh_squares)(const Table&, Range, Range targets, const Fitted&, const double* units,
                        Operand weights, Index count, Panel, Grid<double> sums);

  // sums[i][t] += as Backend.path_squares, with slopes as Fitted holds them. The panel has
  // strip_columns(table) + (rank + features / 16 + 1) * kPathTargets + count columns.
  void (*path_squares)(const Table&, Range, Range targets, const double* slopes, const Path&, Panel,
                       Grid<double> sums);

  // out[t * table.rows + row] = offsets[t] + matrix[t] . (row - shift), for t < count. False if any
  // result is not finite. The panel has c columns.
  bool (*project)(const Table&, Range, const double* shift, const double* matrix,
                  const double* offsets, Index count, Panel, double* out);

  // sums[t][i][j] += the products of target t's scores, for i <= j. The panel has c + 2 size + 8
  // columns.
  void (*score_products)(const Table&, Range, const Scores&, Panel, double* sums);
  // The same without residuals, unsummed: out[pair * table.rows + row], for the pairs i <= j in
  // turn.
  void (*score_pairs)(const Table&, Range, const Scores&, Panel, double* out);
  // sums[i][j - rows.begin] += row i . row j, over some features less their shift, for j in `rows`
  // and i <= j. The panel has row_panel_stride(table.rows) columns.
  void (*row_products)(const Table&, Range features, Range rows, const double* shift, Panel,
                       Grid<double> sums);
  // sums[i][j] += the sum over rows of multiples(row, i) * (x[j] - shift[j]), for some features and
  // i < count. Row `count` gets their weighted squares. The panel has kSweep columns.
  void (*combine_rows)(const Table&, Range, Range features, const double* shift,
                       const double* weights, Operand multiples, Index count, Panel,
                       Grid<double> sums);

  // sums[t][row] += matrix[t] . row over some features, in double-double, for t < count. One more
  // row is `shift`. The matrix has table.features columns, and the panel twice
  // row_panel_stride(table.rows).
  void (*project_exactly)(const Table&, Range features, const double* shift, const double* matrix,
                          Index count, Panel, Grid<Twofold> sums);
  // sums[t][j] += multiples[t] . column j, in double-double, for at most kSweep features and for
  // t < count. The panel has 2 kSweep columns.
  void (*combine_exactly)(const Table&, Range features, const double* weights,
                          const double* multiples, Index count, Panel, Grid<Twofold> sums);
  // out += sign * product.
  void (*add_product)(const Product&, double sign, Grid<double> out);

  // out[j] -= sum over l < count of factors[l] * rows[l * stride + j], for j < length.
  void (*subtract_rows)(double* out, Index length, const double* factors, const double* rows,
                        Index stride, Index count);
  void (*subtract_precise_rows)(Twofold* out, Index length, const Twofold* factors,
                                const Twofold* rows, Index stride, Index count);

  // Takes up to `steps` steps and returns how many it took.
  Index (*descend)(const Descent&, DescentState&, Index steps);

  // The sum of log(weight), over the rows of positive weight that have no missing value.
  double (*log_weights)(const Table&, Range, double* scratch);
  Index (*log_scratch)(const Table&);

  void (*find_extremes)(const int64_t* keys, Range, int64_t& least, int64_t& most);
  // high[j][r - rows.begin], with any low, becomes column j less its levels' values. It may write a
  // vector more.
  void (*subtract_effects)(const Table&, Range, const LevelValues*, Index count, Grid<double> high,
                           double* low, double* scratch);
  Index (*effect_scratch)(const Table&, Index count);

  // Takes in the first column less the shift, over the rows that count. False on a value to refuse.
  bool (*widen_span)(const Table&, Range, double shift, Span&, double* scratch);
  // As Backend.series_values.
  bool (*evaluate_series)(const Table&, Range, const Domain&, const double* series, Index degree,
                          double* out, double* scratch);
  // A polynomial's basis at the one column of a table. It writes whole vectors.
  void (*write_basis)(const Table&, Range, const Domain&, Index degree, Panel high, Panel low,
                      double* scratch);
  Index (*basis_scratch)(const Table&);

  const LaneKernels* lanes;
};

// The kernels in use: the widest that the CPU runs, unless use_kernels chose others.
const Kernels& kernels();

// Null-terminated list of the kernels that this CPU runs, narrowest first.
const Kernels* const* supported_kernels();

void use_kernels(const Kernels& chosen);

inline namespace LINREG_ISA {

LINREG_INLINE Operand by_rows(const double* data, Index stride) {
  return {data, stride, kMostLanes, 1};
}

// Of a matrix that is stored row by row. It can only be a left operand.
LINREG_INLINE Operand transposed(const double* data, Index stride) {
  return {data, 1, kMostLanes * stride, stride};
}

// Strips of 8 columns, each of which holds its `depth` rows one after the other.
LINREG_INLINE Operand packed(const double* data, Index depth) {
  return {data, kMostLanes, kMostLanes * depth, 1};
}

LINREG_INLINE Index place_of(Operand matrix, Index l, Index j) {
  return l * matrix.step + (j >> 3) * matrix.strip + (j & 7) * matrix.across;
}

// Of the columns [1, X, y], those that stay packed for a whole block: the strips up to the first
// target's.
LINREG_INLINE Index leading_columns(const Table& table) {
  return smaller(width(table) + 1, round_up(table.features + 2, kMostLanes));
}

LINREG_INLINE Index strip_columns(const Table& table) {
  return round_up(table.features + 2, kMostLanes) + kSweep + 1;
}

// An odd number of vectors, with room for a store past the end.
LINREG_INLINE Index row_panel_stride(Index rows) {
  return (round_up(rows, kMostLanes) + kMostLanes) | kMostLanes;
}

LINREG_INLINE void widen_extent(Twofold& extent, Twofold other) {
  extent = {maximum(extent.hi, other.hi), extent.lo + other.lo};
}

}  // namespace LINREG_ISA
}  // namespace linreg
