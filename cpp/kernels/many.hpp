// What the kernels and solvers of many fits share: which rows make a fit, and where it goes.
#pragma once

#include "kernels/table.hpp"

namespace linreg {

// One of many fits: where its data starts relative to the table's columns, which rows it has, and
// its place in the results.
struct Member {
  Index x_offset, y_offset, weight_offset;  // in bytes
  Index first, rows, slot;
};

// As linreg_fast._core.types.Step. A kernel leaves `pending` where its precision is not enough.
enum class Step : unsigned char {
  none,
  float64,
  refined,
  double_double,
  row_products,
  partial = 6,
  pending = 255
};

// The settings of many fits, and arrays with an entry or a row for each slot, as in a Solution.
// Those declared together are all null, or none. For members that share X and its rows, which must
// have full rank, all that depends on X alone may be null: `rows`, `errors` and `centre`.
struct ManyFits {
  bool has_intercept;
  double alpha;
  Index min_rows;
  Step* step;
  int64_t* rows;
  double *coef, *intercept;
  double *residual_rms = nullptr, *target_spread = nullptr;
  double *errors = nullptr, *root_weight = nullptr, *freedom = nullptr;
  double* centre_value = nullptr;
  double *centre = nullptr, *centre_low = nullptr, *partial = nullptr;
  double* centre_value_low = nullptr;
  double* factor = nullptr;  // with the next two
  int64_t* order = nullptr;
  bool* own_constant = nullptr;
  double* centre_errors = nullptr;
  double *residuals = nullptr, *forecasts = nullptr;
};

// Row i's window is the rows j <= i of its group with i - j < rows that are close enough in time.
struct Windows {
  Index rows;
  const int64_t* ticks;  // times, as either integers or floats, or neither
  const double* times;
  uint64_t tick_span;        // the shortest gap that a window does not hold; 0 for no limit
  const double* time_spans;  // null, or the longest gap that each row's window holds
  double halflife;           // in ticks, times or else rows; 0 without decay
};

// Under decay, time is cut into epochs of this many half-lives, and a window holds no row from
// before the previous epoch. Squared weights then stay within float64's range.
constexpr double kEpoch = 192;

// Up to this length, pivots change so often that it is quicker to sum each of a line's windows
// anew.
constexpr Index kMostDirectRows = 24;

// Consecutive windows, which need nothing from those before them.
struct Stretch {
  Range rows;  // at which they end
  // The first row of each. Without a list, that is `reach` rows before its end, or else `earliest`.
  const Index* starts;
  Index earliest, reach;
  Index room;  // the most starts that one pivot serves
  // Source row r has the slots r * all_targets + first_target onwards, one per target of the table.
  Index all_targets, first_target;

  Index start(Index row) const {
    return starts ? starts[row - rows.begin] : larger(earliest, row - reach);
  }
};

// Groups whose rows are added to their sums as they come. Row r has the group codes[r].
struct Scatter {
  const Index *codes, *ranks;  // a group's slot is its rank
  Index groups;
  const double* anchors;  // a row of [X, y] for each group, and for a spare one
  bool is_precise;
};

// Where a predictor has its entries: all that one fit needs to give a row its value, side by side.
// The low parts of the centre are taken into kValueLow, and into the null vector's last entry.
struct Predictor {
  static constexpr Index kValue = 0, kValueLow = 1;
  Index features;
  bool has_null_vector;

  LINREG_INLINE Index slope(Index j) const { return 2 + j; }
  LINREG_INLINE Index centre(Index j) const { return 2 + features + j; }
  LINREG_INLINE Index null_vector(Index j) const { return 2 + 2 * features + j; }
  LINREG_INLINE Index size() const {
    return round_up(null_vector(has_null_vector ? features + 1 : 0), 8);
  }
};

// Row r gets a value for each target t, at out[r * row_step + t * target_step]: its residual if the
// table has targets, and otherwise the fitted one. It takes predictor t, or given codes predictor
// codes[r] * targets + t.
struct Evaluation {
  Predictor layout;
  const double* predictors;
  Index targets;
  double* out;
  Index row_step, target_step;
  const Index* codes = nullptr;
};

// What a kernel made of its windows: all, all but some that are pending, or none for a bad value.
enum class Outcome { settled, pending, refused };

// A robust covariance: HC0 to HC3 by their number, and with lags Newey and West's.
struct Robust {
  Index kind, lags;
  // Null, or the errors are those of other parameters. Each has a row here of its multiples of the
  // fit's. Both sets have their slopes in the factor's order, and then the intercept.
  const double* conversion = nullptr;
};

// These fit one member, window or group per lane, and leave Step::pending where they cannot keep
// the promise. Those that return a bool are false on a value to refuse.
struct LaneKernels {
  void (*fit_members)(const Table&, const Member*, Index count, const ManyFits&, double* scratch);
  void (*fit_members_precisely)(const Table&, const Member*, Index count, const ManyFits&,
                                double* scratch);
  // For members that share X and the weights, and differ in their gaps.
  void (*fit_masked_members)(const Table&, const Member*, Index count, const ManyFits&,
                             double* scratch);
  Index (*member_scratch)(Index features, Index count);
  Index (*masked_scratch)(Index features, Index count);
  void (*fit_shared_members)(const Table&, Member first, Index y_step, Index count, const ManyFits&,
                             double* scratch);
  Index (*shared_scratch)(const Table&, Index count);

  Outcome (*fit_windows)(const Table&, const Windows&, const Stretch&, const ManyFits&,
                         double* scratch);
  Index (*window_scratch)(const Table&, const Windows&, const Stretch&, const ManyFits&);
  // For full windows without a list of starts, whose length divides their number. The table has no
  // weights, gaps, low parts or order. It gives no residuals.
  Outcome (*fit_window_tiles)(const Table&, const Stretch&, const ManyFits&, double* scratch);
  Index (*tile_scratch)(const Table&, Index length);

  // The first sets `sums` to those of some rows, by group. The second adds up several such parts,
  // and fits some of the groups.
  bool (*scatter_rows)(const Table&, const Scatter&, Range, double* sums, double* scratch);
  void (*solve_scattered)(const Table&, const Scatter&, Range codes, double* const* parts,
                          Index count, const ManyFits&, double* scratch);
  Index (*scatter_scratch)(const Table&);

  void (*evaluate_rows)(const Table&, Range, const Evaluation&, double* scratch);
  Index (*evaluation_scratch)(Index columns);

  // Overwrites a fitted member's errors. False if they need the care of a single fit.
  bool (*robust_errors)(const Table& member, Robust, const ManyFits&, Index slot, double* scratch);
  Index (*robust_scratch)(const Table& member, Robust);
};

// Those of the instruction set in use.
const LaneKernels& lane_kernels();

inline namespace LINREG_ISA {

// That of the table's first target.
LINREG_INLINE Index slot_of(const Table& table, const Stretch& stretch, Index row) {
  return source_row(table, row) * stretch.all_targets + stretch.first_target;
}

// The sums of some of the rows. Each group, and a spare one, has totals in double-double or with
// carries. In float64 it also has plain sums of its latest rows, and at first no totals.
struct ScatteredPart {
  // In doubles, for any instruction set.
  static Index size(Index features, Index groups) {
    return round_up((groups + 1) * (3 * terms(features) + 1) + 1, 8);
  }
  static Index terms(Index features) {
    return round_up((features + 2) * (features + 3) / 2 + 1, 8);
  }

  ScatteredPart(double* memory, Index features, Index groups)
      : stride(terms(features)),
        totals(memory),
        latest(totals + 2 * (groups + 1) * stride),
        has_totals(reinterpret_cast<Index*>(latest + (groups + 1) * stride)),
        zeros_are_exact(has_totals[groups + 1]) {}

  const Index stride;
  double *const totals, *const latest;
  Index* const has_totals;
  Index& zeros_are_exact;
};

// The time from one row to a later one.
LINREG_INLINE double elapsed(const Table& table, const Windows& windows, Index from, Index to) {
  if (windows.ticks) {
    return static_cast<double>(static_cast<uint64_t>(windows.ticks[source_row(table, to)]) -
                               static_cast<uint64_t>(windows.ticks[source_row(table, from)]));
  }
  if (!windows.times) return static_cast<double>(to - from);
  return windows.times[source_row(table, to)] - windows.times[source_row(table, from)];
}

// A partly determined fit keeps one null vector: a mix of those of all its dependent columns, with
// weights that no ordinary row cancels. This is the weight of one, whose remainder in a row may be
// as large as `tolerance`. T is double, or Vec.
template <class T>
LINREG_INLINE T null_weight(Index column, T tolerance, T centre) {
  const T least = maximum(splat<T>(1e-17) * magnitude(centre), splat<T>(1e-100));
  const double share = 1 + 1 / sqrt(static_cast<double>(column + 2));
  return splat<T>(share) / select(T{} < tolerance, tolerance, least);
}

// The mix is divided by this much per dependent column, so that rounding stays well below 1.
constexpr double kNullMargin = 64;

// Whether a partly determined fit gives a row a value. These are the sum of the null vector's
// products with the centred row, and that of their sizes.
template <class T>
LINREG_INLINE auto keeps_dependence(T total, T sizes) {
  return magnitude(total) <= multiply_add(splat<T>(1e-12), sizes, splat<T>(1));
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
  blank(fits.freedom, 1);
  blank(fits.centre, features);
  blank(fits.centre_low, features);
  blank(fits.centre_value, 1);
  blank(fits.centre_value_low, 1);
  blank(fits.residuals, 1);
}

}  // namespace LINREG_ISA
}  // namespace linreg
