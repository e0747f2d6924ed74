// Some consecutive rows of a table as float64 columns of [weight, X, y], checked as they are read.
#pragma once

#include "kernels/lane_numbers.hpp"
#include "kernels/pack.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// A vector of rows may be read that starts or ends at any row held. A dropped row has the weight
// NaN, and keeps its values.
class RowCache {
 public:
  static Index stride_of(Index capacity) { return (round_up(capacity, kMostLanes) + 16) | 8; }

  static Index vectors(const Table& table, Index capacity) {
    return (1 + has_low_parts(table)) * (width(table) + 1) * stride_of(capacity) / kLanes;
  }

  RowCache(const Table& table, Index most_rows, Scratch& scratch)
      : capacity(most_rows),
        stride(stride_of(most_rows)),
        table_(table),
        values_(scratch.take<double>(vectors(table, most_rows) * kLanes) + kLanes),
        lows_(has_low_parts(table) ? values_ + (width(table) + 1) * stride : nullptr) {
    for (Index j = 0; j < vectors(table, most_rows) * kLanes / stride; ++j) {
      store(values_ + j * stride - kLanes, Vec{});
    }
  }

  // False on a value to refuse.
  LINREG_OUTLINE bool fill(Index begin, Index end) {
    copy(begin, end);
    bool acceptable = true;
    for (Index j = !table_.weights; j <= width(table_); ++j) {
      acceptable &= check(values_ + j * stride, end - begin, j == 0);
    }
    return acceptable;
  }

  // The same without a look at the values, so no row is dropped.
  LINREG_OUTLINE void copy(Index begin, Index end) {
    const Range rows{begin, end};
    checkpoint();
    held = rows;
    const Index count = rows.end - rows.begin;
    const Panel panel{values_, capacity, stride};
    pack_values(table_, rows, nullptr, panel);
    if (lows_) pack_low_parts(table_, rows, {lows_, capacity, stride});
    if (table_.weights) {
      pack_column(table_, *table_.weights, rows, 0.0, values_);
    } else if (table_.drop_missing || count > ones_) {
      fill_ones(values_, round_up(ones_ = count, kLanes));
    }
    for (Index j = !table_.weights; j < (width(table_) + 1) * (lows_ ? 2 : 1); ++j) {
      store(column_of(panel, j) + count, Vec{});
    }
  }

  // Memory would idle while a vector of rows is worked on, so this fetches the next filling's.
  LINREG_INLINE void prefetch_after(Index row, Index columns) const {
    prefetch_rows(table_, row + capacity, columns);
  }

  LINREG_INLINE const double* values_at(Index row) const { return values_ + (row - held.begin); }
  LINREG_INLINE const double* lows_at(Index row) const {
    return lows_ ? lows_ + (row - held.begin) : nullptr;
  }

  // A vector of column j of [X, y], less a centre in double-double.
  LINREG_INLINE Vec centred(Index row, Index j, Vec centre, Vec centre_low) const {
    const Index at = (1 + j) * stride + (row - held.begin);
    return (load(values_ + at) - centre) - (lows_ ? centre_low - load(lows_ + at) : centre_low);
  }

  const Index capacity, stride;
  Range held{0, 0};
  bool zeros_are_exact = true;  // as in LaneSums, for all rows so far

 private:
  LINREG_INLINE bool check(const double* column, Index count, bool is_weight) {
    // No product of such values, their differences and a decay underflows.
    const auto is_usual = [](Vec value) {
      const Vec size = magnitude(value);
      return ((splat(1e-40) < size) & (size < splat(HUGE_VAL))) | (size == Vec{});
    };
    Vec total{}, least = splat(1);
    for (Index r = 0; r < count; r += kLanes) {
      const Vec size = magnitude(load(column + r)),
                positive = select(size == Vec{}, splat(1), size);
      total = total + size;
      least = select(positive < least, positive, least);
    }
    if (!is_weight && all_lanes(is_usual(total) & is_usual(least))) return true;
    Mask refused{}, tiny{};
    for (Index r = 0; r < count; r += kLanes) {
      const Vec value = load(column + r);
      const Mask is_present = value == value;
      refused = refused | (magnitude(value) == splat(HUGE_VAL));
      if (is_weight) refused = refused | (value < Vec{});
      if (!table_.drop_missing) refused = refused | ~is_present;
      tiny = tiny | (is_present & ~is_usual(value));
      if (table_.drop_missing) store(values_ + r, select(is_present, load(values_ + r), value));
    }
    zeros_are_exact &= !any_lane(tiny);
    return !any_lane(refused);
  }

  const Table& table_;
  double *const values_, *const lows_;
  Index ones_ = 0;  // how many weights of 1 are in place
};

}  // namespace LINREG_ISA
}  // namespace linreg
