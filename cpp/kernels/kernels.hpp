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

struct Descent {
  const double* hessian;  // size x size; the gradient is hessian * params - pull
  const double* pull;
  // The stopping test measures gauge[j] * gradient[j] + mix[j] * gradient[size - 1].
  const double *gauge, *mix;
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

enum State : unsigned char { kUndetermined, kSolved, kPending };

// A row of `details` holds the features' standard errors per unit of scatter, then these. The last
// three, which prediction needs, concern the first feature and are written only if there is room.
enum Detail {
  kUnitInterceptError,
  kResidualRms,
  kTargetSpread,
  kRootWeight,
  kCentreHi,
  kCentreLo,
  kCentreValue,
  kDetails
};

struct ManyFits {
  bool intercept;
  double alpha;
  Index min_rows;
  double *coef, *intercepts;
  int64_t* counts;
  State* states;
  double* details;  // or null
  Index detail_width;
};

// Row i's window is the rows j <= i of its group with i - j < rows that are close enough in time.
struct Windows {
  Index rows;
  const int64_t* ticks;  // times, as either integers or floats, or neither
  const double* times;
  uint64_t tick_span;          // the shortest gap that a window does not hold
  const double* longest_gaps;  // with float times: the longest that each row's window holds
};

struct Kernels {
  const char* name;

  // Sums of products of the columns [1, X - shift, y - shift], added to `sums`. With c columns,
  // that is features + 2 rows of c: an upper trapezoid, then the targets' squares in their columns.
  // Returns the number of rows that count. The panel has c columns.
  Index (*gram)(const Table&, Range, const double* shift, Panel, double* sums);

  // The same in double-double, of values times scale[1 + j] and weights times scale[0]. The shift
  // is in scaled units. The panel has 4 c + 2 columns.
  Index (*precise_gram)(const Table&, Range, const double* shift, const double* scale, Panel,
                        Twofold* sums);

  // Widens the extents of [weights, X, y]. False on a value to refuse. The panel has c columns.
  bool (*scan)(const Table&, Range, Panel, Extent* extents);

  // For r = y - params . [1, X], adds per target: sum w r^2, sum w r and, if `gradient`, sum w r x.
  // That is features + 2 sums each. The panel has c + 2 columns, and c more for low parts.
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

  // Fit one member or window per lane, and leave kPending where float64 is not enough.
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
    const double longest = windows.longest_gaps[source_row(table, row)];
    while (time(row) - time(start) > longest && time(start) < time(row)) ++start;
  }
  return start;
}

inline void mark_undetermined(const ManyFits& fits, Index features, Index slot) {
  fits.states[slot] = kUndetermined;
  fits.intercepts[slot] = NAN;
  for (Index j = 0; j < features; ++j) fits.coef[slot * features + j] = NAN;
  for (Index j = 0; j < fits.detail_width; ++j) fits.details[slot * fits.detail_width + j] = NAN;
}

}  // namespace LINREG_ISA
}  // namespace linreg
