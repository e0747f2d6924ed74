// The table of kernels. isa.cpp fills one per instruction set; dispatch.cpp picks one at run time.
// Kernels neither allocate nor start threads: the caller passes a range of work and scratch space.
#pragma once

#include "kernels/table.hpp"
#include "kernels/twofold.hpp"

namespace linreg {

constexpr Index kMostLanes = 8;

// A panel is a block of rows copied column by column, so that vectors run along the rows.
struct Panel {
  double* data;
  Index rows;    // capacity, a multiple of kMostLanes
  Index stride;  // between columns
};

struct Range {
  Index begin, end;
};

// What a scan learns about one column, over the rows that count.
struct Extent {
  double largest;     // magnitude
  double fractional;  // positive if any value is not a whole number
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

// One of many fits: where its data starts relative to the table's columns, and which rows it has.
struct Member {
  Index x_offset, y_offset, weight_offset;  // in bytes
  Index first, rows;
};

// The precision step that gave a solution. A kernel leaves `pending` where float64 is not enough.
enum class Step : unsigned char { none, float64, refined, double_double, pending = 255 };

// The settings of many fits, and arrays with an entry or a row for each, as in a Solution.
struct ManyFits {
  bool has_intercept;
  double alpha;
  Index min_rows;
  Step* step;
  int64_t* rows;
  double *coef, *intercept;
  double *errors, *residual_rms, *target_spread, *root_weight;  // all or none are null
  double *centre, *centre_low, *centre_value;                   // likewise
};

// Row i's window is the rows j <= i of its group with i - j < rows that are close enough in time.
struct Windows {
  Index rows;
  const int64_t* ticks;  // times, as either integers or floats, or neither
  const double* times;
  uint64_t tick_span;        // the shortest gap that a window does not hold
  const double* time_spans;  // with float times: the longest that each row's window holds
};

struct Kernels {
  const char* name;

  // Sums of products of the columns [1, X - shift, y - shift], added to `sums`. With c columns,
  // that is features + 2 rows of c: an upper trapezoid, then the targets' squares in their columns.
  // Returns the number of rows that count. The panel has c columns.
  Index (*gram)(const Table&, Range, const double* shift, Panel, double* sums);

  // The same in double-double, of values times scale[1 + j] and weights times scale[0]. The shift
  // is in scaled units. The panel has 4 c + 2 columns, and the scratch c.
  Index (*precise_gram)(const Table&, Range, const double* shift, const double* scale, Panel,
                        ColumnFacts* scratch, Twofold* sums);

  // Widens the extents of [weights, X, y]. False on a value to refuse. The panel has c columns.
  bool (*scan)(const Table&, Range, Panel, Extent* extents);

  // For r = y - params . [1, X], adds per target: sum w r^2, sum w r and, if `gradient`, sum w r x.
  // That is features + 2 sums each, and sum w follows them all. The panel has c + 2 columns, and c
  // more for low parts.
  void (*residuals)(const Table&, Range, const Twofold* params, bool gradient, Panel,
                    Twofold* sums);

  // out[t * table.rows + row] = offsets[t] + matrix[t] . (row - shift), for t < count. False if any
  // result is not finite. The panel has c columns.
  bool (*project)(const Table&, Range, const double* shift, const double* matrix,
                  const double* offsets, Index count, Panel, double* out);

  // The two halves of `gram`, for threads that share one panel. The first fills it.
  Index (*pack_block)(const Table&, Range, const double* shift, Panel);
  // out[i * stride + j] += sign * column i . column j, for i in `rows` and i <= j < columns.
  void (*add_products)(Panel, Range rows, Index columns, double sign, double* out, Index stride);

  // out[j] -= sum over l < count of factors[l] * rows[l * stride + j], for j < length.
  void (*subtract_rows)(double* out, Index length, const double* factors, const double* rows,
                        Index stride, Index count);
  void (*subtract_precise_rows)(Twofold* out, Index length, const Twofold* factors,
                                const Twofold* rows, Index stride, Index count);

  // Takes up to `steps` steps and returns how many it took.
  Index (*descend)(const Descent&, DescentState&, Index steps);

  // Fit one member or window per lane, and leave Step::pending where float64 is not enough.
  // member_scratch and window_scratch give the sizes. fit_windows keeps sums for `room` starts, and
  // is false on a value to refuse.
  void (*fit_members)(const Table&, const Member*, Index count, Index first_slot, const ManyFits&,
                      double* scratch);
  bool (*fit_windows)(const Table&, const Windows&, Index first_start, Range, const ManyFits&,
                      double* scratch, Index room);
  Index (*member_scratch)(Index features, Index count);
  Index (*window_scratch)(Index features, Index room);
};

// The kernels in use: the widest that the CPU runs, unless use_kernels chose others.
const Kernels& kernels();

// Null-terminated list of the kernels that this CPU runs, narrowest first.
const Kernels* const* supported_kernels();

void use_kernels(const Kernels& chosen);

inline namespace LINREG_ISA {

// The first row of the window that ends at `row`, given a row known not to lie after it.
inline Index window_start(const Table& table, const Windows& windows, Index earliest, Index row) {
  Index start = larger(earliest, row - windows.rows + 1);
  if (windows.ticks) {
    const auto tick = [&](Index i) {
      return static_cast<uint64_t>(windows.ticks[source_row(table, i)]);
    };
    while (tick(row) - tick(start) >= windows.tick_span) ++start;
  } else if (windows.times) {
    const auto time = [&](Index i) { return windows.times[source_row(table, i)]; };
    const double longest = windows.time_spans[source_row(table, row)];
    while (time(row) - time(start) > longest && time(start) < time(row)) ++start;
  }
  return start;
}

inline void mark_undetermined(const ManyFits& fits, Index features, Index slot) {
  const auto blank = [=](double* array, Index count) {
    for (Index j = 0; array && j < count; ++j) array[slot * count + j] = NAN;
  };
  fits.step[slot] = Step::none;
  blank(fits.coef, features);
  blank(fits.intercept, 1);
  blank(fits.errors, features + 1);
  blank(fits.residual_rms, 1);
  blank(fits.target_spread, 1);
  blank(fits.root_weight, 1);
  blank(fits.centre, features);
  blank(fits.centre_low, features);
  blank(fits.centre_value, 1);
}

}  // namespace LINREG_ISA
}  // namespace linreg
