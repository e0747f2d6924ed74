// The sums of a pivot's windows, each a suffix of the rows before the first window's end plus a
// prefix of the others. Both classes store the suffixes when they are made, and then write the
// sums of one batch of windows after another, in the order of TermLayout.
#pragma once

#include "kernels/row_terms.hpp"
#include "kernels/window_rows.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Of scratch space, for the suffixes and then the running totals.
LINREG_INLINE Index suffix_vectors(TermLayout layout, Index room) {
  return 2 * layout.vectors() * (room + 3 * kLanes + 1);
}

// Turns the terms of some rows into running totals, backwards if kStep is -1. In float64, the
// total's low part is the carry of compensated summation.
template <Index kStep>
LINREG_INLINE void run_totals(Vec* rows, Precise& total) {
  Vec sum{};
  LINREG_UNROLL
  for (Index i = 0; i < kLanes; ++i) {
    Vec& own = rows[kStep > 0 ? i : kLanes - 1 - i];
    sum = i ? sum + own : own;
    own = total.hi + sum;
  }
  add_compensated(total.hi, total.lo, sum);
}

template <Index kStep>
LINREG_INLINE void run_totals(Precise* rows, Precise& total) {
  Precise sum = total;
  LINREG_UNROLL
  for (Index i = 0; i < kLanes; ++i) {
    Precise& own = rows[kStep > 0 ? i : kLanes - 1 - i];
    own = sum = plus(sum, own);
  }
  total = renormalise(sum.hi, sum.lo);
}

// A row's terms lie side by side, so that a running total is one addition per vector of terms.
template <class Number, bool kLine>
class TurnedSums {
 public:
  LINREG_INLINE TurnedSums(WindowRows& rows, const Pivot& pivot,
                           const RowTerms<Number, kLine>& terms, Scratch scratch)
      : rows_(rows),
        pivot_(pivot),
        terms_(terms),
        vectors_(terms.vectors()),
        totals_(scratch.take<Precise>(vectors_)),
        suffixes_(reinterpret_cast<Number*>(scratch.next) + kLanes * vectors_) {
    const Index first = pivot.first, room = rows.stretch.room;
    clear_totals();
    for (Index v = 0; pivot.begin - first < room && v < vectors_; ++v) {
      suffixes_[(pivot.begin - first) * vectors_ + v] = Number{};
    }
    for (Index end = pivot.begin, begin; end > first; end = begin) {
      begin = rows.prepare_before(pivot, end);
      for (Index row = end - kLanes; row >= begin; row -= kLanes) {
        read(row, begin);
        for (Index v = 0; v < vectors_; ++v) {
          Number turned[kLanes];
          terms_.turn(v, turned);
          run_totals<-1>(turned, totals_[v]);
          if (row - first >= room) continue;
          LINREG_UNROLL
          for (Index i = 0; i < kLanes; ++i)
            suffixes_[(row - first + i) * vectors_ + v] = turned[i];
        }
      }
    }
    clear_totals();
  }

  LINREG_INLINE void write(Index begin, Index end, Number* sums) {
    for (Index row = begin; row < end; row += kLanes) {
      const Number* suffixes[kLanes];
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) {
        suffixes[i] =
            suffixes_ + (rows_.stretch.start(smaller(row + i, end - 1)) - pivot_.first) * vectors_;
      }
      read(row, begin);
      for (Index v = 0; v < vectors_; ++v) {
        Number turned[kLanes];
        terms_.turn(v, turned);
        run_totals<1>(turned, totals_[v]);
        LINREG_UNROLL
        for (Index i = 0; i < kLanes; ++i) turned[i] = plus(turned[i], suffixes[i][v]);
        transpose(turned);
        LINREG_UNROLL
        for (Index i = 0; i < kLanes; ++i) *sums++ = turned[i];
      }
    }
  }

 private:
  LINREG_INLINE void clear_totals() {
    for (Index v = 0; v < vectors_; ++v) totals_[v] = Precise{};
  }

  LINREG_INLINE void read(Index row, Index batch_begin) {
    const Vec* const decay = rows_.decays ? &rows_.decay[(row - batch_begin) / kLanes] : nullptr;
    terms_.read(rows_.cache, row, [&](Index j) { return pivot_.anchors[j]; }, decay);
  }

  WindowRows& rows_;
  const Pivot& pivot_;
  RowTerms<Number, kLine> terms_;
  const Index vectors_;
  Precise* const totals_;
  Number* const suffixes_;
};

// A line has too few terms to repay their turning. In float64, each runs along its own vector.
// Without kWeighted, the weight and the number of rows are just the window's length.
template <bool kWeighted>
class ScannedSums {
 public:
  // `pilot` is a slope that is taken off y.
  LINREG_INLINE ScannedSums(WindowRows& rows, const Pivot& pivot, Vec pilot, Scratch scratch)
      : rows_(rows),
        pivot_(pivot),
        pilot_(pilot),
        stride_(round_up(rows.stretch.room, kLanes) + 3 * kLanes),
        suffixes_(reinterpret_cast<double*>(scratch.next) + kLanes) {
    const Index first = pivot.first, room = rows.stretch.room;
    clear_totals();
    for (Index e = kFirst; pivot.begin - first < room && e < kEnd; ++e) {
      store(suffixes_ + e * stride_ + (pivot.begin - first), Vec{});
    }
    for (Index end = pivot.begin, begin; end > first; end = begin) {
      begin = rows.prepare_before(pivot, end);
      scan<-1>(begin, end, [&](Index row, const Vec* sums) LINREG_LAMBDA {
        if (row - first >= room) return;
        LINREG_UNROLL
        for (Index e = kFirst; e < kEnd; ++e)
          store(suffixes_ + e * stride_ + (row - first), sums[e]);
      });
    }
    clear_totals();
  }

  LINREG_INLINE void write(Index begin, Index end, Vec* out) {
    const Index first_start = rows_.stretch.start(begin), last_start = rows_.stretch.start(end - 1);
    const double* const suffixes = suffixes_ - pivot_.first;
    const Index stride = stride_;
    const auto write_with = [&](const auto& suffix, const auto& length) LINREG_LAMBDA {
      scan<1>(begin, end, [&](Index row, const Vec* sums) LINREG_LAMBDA {
        LINREG_UNROLL
        for (Index e = kFirst; e < kEnd; ++e) out[e] = sums[e] + suffix(suffixes + e * stride, row);
        if (!kWeighted) out[0] = out[kTerms - 1] = length(row);
        out += kLineLayout.vectors() * kLanes;
      });
    };
    const Windows& windows = rows_.windows;
    if (!windows.ticks && !windows.times && first_start == begin + 1 - windows.rows) {
      return write_with(
          [&](const double* own, Index row) { return load(own + first_start + (row - begin)); },
          [&](Index) { return splat(static_cast<double>(windows.rows)); });
    }
    if (first_start == last_start) {
      return write_with([&](const double* own, Index) { return splat(own[first_start]); },
                        [&](Index row) {
                          return lane_numbers() + splat(static_cast<double>(row + 1 - first_start));
                        });
    }
    const auto start = [&](Index row) { return rows_.stretch.start(smaller(row, end - 1)); };
    write_with([&](const double* own,
                   Index row) { return from_lanes([&](Index i) { return own[start(row + i)]; }); },
               [&](Index row) {
                 return from_lanes(
                     [&](Index i) { return static_cast<double>(row + i + 1 - start(row + i)); });
               });
  }

 private:
  static constexpr Index kTerms = kLineLayout.terms(), kFirst = !kWeighted, kEnd = kTerms - kFirst;

  LINREG_INLINE void clear_totals() {
    LINREG_UNROLL
    for (Index e = kFirst; e < kEnd; ++e) totals_[e].hi = totals_[e].lo = Vec{};
  }

  // Calls visit(row, sums) with the running totals of each vector of a batch.
  template <Index kStep, class Visit>
  LINREG_INLINE void scan(Index begin, Index end, const Visit& visit) {
    const double *const values = rows_.cache.values_at(begin), *const lows =
                                                                   rows_.cache.lows_at(begin);
    const Index stride = rows_.cache.stride, count = divide_up(end - begin, kLanes);
    const Vec anchors[] = {pivot_.anchors[0], pivot_.anchors[1]};
    Vec passed[kTerms] = {};  // the batch's rows so far
    for (Index i = 0; i < count; ++i) {
      const Index vector = kStep > 0 ? i : count - 1 - i, at = vector * kLanes;
      Vec x = load(values + stride + at) - anchors[0],
          y = load(values + 2 * stride + at) - anchors[1];
      if (lows) {
        x = x + load(lows + stride + at);
        y = y + load(lows + 2 * stride + at);
      }
      y = multiply_add(-pilot_, x, y);
      Vec sums[kTerms] = {Vec{}, x, x * x, y, y * x, y * y, Vec{}};
      if constexpr (kWeighted) {
        const Mask counts = Vec{} < load(values + at);
        const Vec weight = load(values + at) * rows_.decay[vector];
        sums[0] = sums[kTerms - 1] = splat(1);
        LINREG_UNROLL
        for (Index e = 0; e < kTerms; ++e) {
          sums[e] = select(counts, e < kTerms - 1 ? sums[e] * weight : sums[e], Vec{});
        }
      }
      LINREG_UNROLL
      for (Index e = kFirst; e < kEnd; ++e) {
        const Vec own = running_sums<kStep>(sums[e]);
        sums[e] = own + (passed[e] + totals_[e].hi);
        passed[e] = passed[e] + splat(own[kStep > 0 ? kLanes - 1 : 0]);
      }
      visit(begin + at, sums);
    }
    LINREG_UNROLL
    for (Index e = kFirst; e < kEnd; ++e) add_compensated(totals_[e].hi, totals_[e].lo, passed[e]);
  }

  WindowRows& rows_;
  const Pivot& pivot_;
  const Vec pilot_;
  const Index stride_;
  double* const suffixes_;
  Precise totals_[kTerms];  // with the carries of compensated summation
};

// As ScannedSums writes them, for full windows of rows that count alike. Each is anchored at its
// own last row, and `anchors` gets a vector of x and one of y for each vector of windows.
inline void sum_directly(const WindowRows& rows, Index begin, Index end, Vec pilot,
                         Vec* __restrict anchors, Vec* __restrict out) {
  const Index stride = rows.cache.stride, length = rows.windows.rows;
  for (Index row = begin; row < end; row += kLanes) {
    const double *const xs = rows.cache.values_at(row) + stride, *const ys = xs + stride;
    const Vec x_anchor = *anchors++ = load(xs), y_anchor = *anchors++ = load(ys);
    Vec sums[5] = {};
    for (Index back = 1; back < length; ++back) {
      const Vec x = load(xs - back) - x_anchor;
      const Vec y = multiply_add(-pilot, x, load(ys - back) - y_anchor);
      sums[0] = sums[0] + x;
      sums[1] = multiply_add(x, x, sums[1]);
      sums[2] = sums[2] + y;
      sums[3] = multiply_add(y, x, sums[3]);
      sums[4] = multiply_add(y, y, sums[4]);
    }
    LINREG_UNROLL
    for (Index e = 0; e < 5; ++e) out[1 + e] = sums[e];
    out[0] = out[kLineLayout.terms() - 1] = splat(static_cast<double>(length));
    out += kLineLayout.vectors() * kLanes;
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
