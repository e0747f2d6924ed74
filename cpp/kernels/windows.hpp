// Rolling windows. No row is ever subtracted, so none outlives its window.
//
// A pivot row splits every window that holds it into a suffix, before the pivot, and a prefix from
// it on. The suffix sums are stored for each start, the prefix grows with the window's end, and
// when the pivot leaves, the newest row takes over. So each row is added twice, whatever the
// window's length. The pivot is also the anchor: it lies in all the windows that use it.
//
// A window that float64 cannot settle becomes a pivot in double-double, which lasts for a while,
// and for longer each time that float64 fails again at once. Only earlier rows decide that, so no
// fit sees a later one.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/window_sums.hpp"

namespace linreg {
inline namespace LINREG_ISA {

inline TermLayout window_layout(const Table& table, const Windows& windows, const ManyFits& fits) {
  return {table.features, table.targets, windows.halflife > 0 && fits.errors};
}

LINREG_INLINE constexpr Index batch_of(TermLayout layout) {
  return larger(1, smaller(kMostBatch, 128 / layout.terms()));
}

inline Index window_scratch(const Table& table, const Windows& windows, const Stretch& stretch,
                            const ManyFits& fits) {
  const TermLayout layout = window_layout(table, windows, fits);
  return kLanes *
         (RowCache::vectors(table, WindowRows::capacity_for(table, stretch)) +
          2 * layout.scratch() + solver_vectors(table.features) + width(table) +
          2 * batch_of(layout) * layout.vectors() * kLanes + suffix_vectors(layout, stretch.room));
}

template <bool kLine>
class WindowSweep {
 public:
  WindowSweep(const Table& table, const Windows& windows, const Stretch& stretch,
              const ManyFits& fits, Scratch scratch)
      : table_(table),
        stretch_(stretch),
        fits_(fits),
        layout_(window_layout(table, windows, fits)),
        batch_(batch_of(layout_) * kLanes),
        is_bare_line_(kLine && fits.has_intercept && fits.alpha == 0 && !fits.errors &&
                      !fits.residuals),
        has_lows_(has_low_parts(table)),
        rows_(table, windows, stretch, scratch),
        plain_(layout_, rows_.is_weighted, {scratch.take(layout_.scratch())}),
        precise_(layout_, rows_.is_weighted, {scratch.take(layout_.scratch())}),
        solver_memory_(scratch.take(solver_vectors(table.features))),
        anchors_(scratch.take(width(table))),
        sums_(scratch.take(2 * batch_ * layout_.vectors())),
        rest_(scratch) {}

  Outcome run() {
    Index searched = stretch_.earliest;  // no row after the pivot and before this one counts
    Index pivot = -1;
    for (Index row = stretch_.rows.begin; row < stretch_.rows.end && rows_.acceptable;) {
      const Index start = stretch_.start(row), length = row - start + 1;
      if (kLine && row >= precise_until_ && is_direct(row)) {
        if (row == precise_until_ && is_bare_line_) choose_pilot(row - 1);
        row = fit_directly(row);
        continue;
      }
      // With room for this window and the next, no row is read twice.
      if (4 * length < rows_.cache.capacity) rows_.hold(start, row + length + 1, start);
      for (Index i = row; i >= larger(start, searched) && i > pivot; --i) {
        if (!rows_vary_in_weight(table_) || *rows_.read_back(i) > 0) pivot = i;
      }
      searched = row + 1;
      if (pivot < start) {
        leave_empty(row++);
        continue;
      }
      const double* const values = rows_.read_back(pivot);
      for (Index j = 0; j < width(table_); ++j)
        anchors_[j] = splat(values[(1 + j) * rows_.cache.stride]);
      if (row == precise_until_ && is_bare_line_) choose_pilot(row - 1);
      row = row < precise_until_ ? fit_from<Precise, false>(row, pivot)
            : rows_.is_weighted  ? fit_from<Vec, kLine>(row, pivot)
                                 : fit_from<Vec, false>(row, pivot);
    }
    return !rows_.acceptable ? Outcome::refused
           : has_pending_    ? Outcome::pending
                             : Outcome::settled;
  }

 private:
  LINREG_INLINE Slots slots_from(Index row, Index used) const {
    const Index step = stretch_.all_targets, first = stretch_.first_target;
    return table_.order ? Slots{table_.order + row, first, step, used}
                        : Slots{nullptr, first + row * step, step, used};
  }

  void leave_empty(Index row) {
    for (Index t = 0; t < table_.targets; ++t) {
      const Index slot = slot_of(table_, stretch_, row) + t;
      if (!rows_.decays) fits_.rows[slot] = 0;
      mark_undetermined(fits_, table_.features, slot);
      if (fits_.forecasts && row + 1 < table_.rows)
        fits_.forecasts[slot_of(table_, stretch_, row + 1) + t] = NAN;
    }
  }

  // A line's recent slope leaves little of y, which spares an intercept far from the data.
  void choose_pilot(Index row) { pilot_ = as_pilot(fits_.coef[slot_of(table_, stretch_, row)]); }

  void turn_precise(Index row) {
    // A return to float64 costs a window's rows, so it waits until that is small beside the gain.
    const Index least = larger(32, (row - stretch_.start(row)) / 2);
    patience_ = row - precise_until_ < least ? smaller(2 * patience_, 32) : 1;
    precise_until_ = row + patience_ * least;
  }

  bool is_direct(Index row) const {
    const Index length = rows_.windows.rows;
    return length <= kMostDirectRows && stretch_.start(row) == row + 1 - length &&
           !rows_.is_weighted && !has_lows_;
  }

  // Fits a batch of short windows, and returns the next.
  Index fit_directly(Index begin) {
    Index end = smaller(begin + batch_, stretch_.rows.end);
    for (Index row = begin + 1; stretch_.starts && row < end; ++row) {
      if (!is_direct(row)) end = row;
    }
    rows_.hold(stretch_.start(begin), end + 1, stretch_.start(begin));
    Vec anchors[2 * kMostBatch];
    sum_directly(rows_, begin, end, splat(pilot_), anchors, sums_);
    const Index solved = is_bare_line_ ? solve_bare_lines(begin, end, {anchors, 2})
                                       : solve<Vec>(begin, end, {anchors, 2});
    if (solved < end) turn_precise(solved);
    return solved;
  }

  template <class Number, bool kWeightedLine>
  LINREG_INLINE auto sum_suffixes(const Pivot& pivot) {
    if constexpr (kIsPrecise<Number>) {
      return TurnedSums<Precise, kLine>(rows_, pivot, precise_, rest_);
    } else if constexpr (kLine) {
      return ScannedSums<kWeightedLine>(rows_, pivot, splat(pilot_), rest_);
    } else {
      return TurnedSums<Vec, false>(rows_, pivot, plain_, rest_);
    }
  }

  // Fits windows from `begin` on while the pivot and the precision serve, and returns the next.
  template <class Number, bool kWeightedLine>
  LINREG_FLATTEN Index fit_from(Index begin, Index pivot_row) {
    const Pivot pivot{stretch_.start(begin), begin, anchors_};
    const Index last_start = smaller(pivot_row, pivot.first + stretch_.room - 1);
    const Index last_end =
        kIsPrecise<Number> ? smaller(precise_until_, stretch_.rows.end) : stretch_.rows.end;
    const auto is_served = [&](Index row) {
      const Windows& windows = rows_.windows;
      return stretch_.start(row) <= last_start &&
             (!rows_.decays || elapsed(table_, windows, begin, row) <= kEpoch * windows.halflife);
    };
    auto sums = sum_suffixes<Number, kWeightedLine>(pivot);
    for (Index row = begin; rows_.acceptable; row += batch_) {
      Index end = smaller(row + batch_, last_end);
      while (end - kLanes > row && !is_served(end - kLanes)) end -= kLanes;
      while (end > row && !is_served(end - 1)) --end;
      if (end == row) return row;
      rows_.prepare(pivot, row, end);
      sums.write(row, end, reinterpret_cast<Number*>(sums_));
      const Index solved = kLine && !kIsPrecise<Number> && is_bare_line_
                               ? solve_bare_lines(row, end, {anchors_, 0})
                               : solve<Number>(row, end, {anchors_, 0});
      if (solved < end) turn_precise(solved);
      if (solved < row + batch_) return solved;
    }
    return stretch_.rows.end;
  }

  // Solves a batch by solve_vector(row, lanes), and returns the first window that needs more
  // precision, or else their end. `anchors` has a row for each vector of windows.
  template <class Number, class Solve>
  LINREG_INLINE Index solve_batch(Index begin, Index end, Grid<const Vec> anchors,
                                  const Solve& solve_vector) {
    const Index tally = kLine ? kLineLayout.tally() : layout_.tally();
    const Index terms = kLanes * (kLine ? kLineLayout.vectors() : layout_.vectors());
    const Number* sums = reinterpret_cast<Number*>(sums_);
    for (Index row = begin, b = 0; row < end; row += kLanes, ++b, sums += terms) {
      const Slots slots = slots_from(row, smaller(kLanes, end - row));
      // Under decay the caller has counted the rows, with those that the sums have forgotten.
      const Vec count = rows_.decays ? slots.get_whole(fits_.rows) : leading(sums[tally]);
      Lanes<Number> lanes({sums, anchors.data + b * anchors.stride, count,
                           rows_.cache.zeros_are_exact, rows_.decay[b]},
                          slots);
      if (kIsPrecise<Number> && rows_.decays) {
        // Their errors decay too.
        const Vec evenly = splat(4 * rows_.windows.halflife);
        const Vec summed = leading(sums[tally]);
        const bool is_timed = rows_.windows.ticks || rows_.windows.times;
        lanes.sums.roundings = is_timed ? summed : select(evenly < summed, evenly, summed);
      }
      const unsigned pending = solve_vector(row, lanes);
      if (kIsPrecise<Number>) has_pending_ |= pending != 0;
      for (Index i = 0; !kIsPrecise<Number> && pending; ++i) {
        if (pending >> i & 1) return row + i;
      }
    }
    return end;
  }

  template <class Number>
  LINREG_INLINE Index solve(Index begin, Index end, Grid<const Vec> anchors) {
    const auto solver = lane_solver<Number>(table_.features);
    return solve_batch<Number>(begin, end, anchors, [&](Index row, Lanes<Number>& lanes) {
      prefetch_after(row, fits_);
      const EndRows ends{rows_.cache.values_at(row), rows_.cache.lows_at(row), rows_.cache.stride,
                         slots_from(row + 1, smaller(lanes.slots.used, table_.rows - row - 1))};
      if (fits_.residuals) lanes.ends = &ends;
      if (layout_.has_squared_decay) {
        lanes.squared_decay = const_cast<Number*>(lanes.sums.products) + layout_.tally() + 1;
      }
      return solver(table_, lanes, fits_, solver_memory_);
    });
  }

  // The solver is inlined here, so that all that is not asked for drops out of it.
  LINREG_FLATTEN Index solve_bare_lines(Index begin, Index end, Grid<const Vec> given) {
    const Column feature = *table_.columns;
    const Table line{&feature, 0, 1, 1, nullptr, nullptr, false};
    const ManyFits bare{true,       0,          fits_.min_rows, fits_.step,
                        fits_.rows, fits_.coef, fits_.intercept};
    const Vec pilot = splat(pilot_);
    Vec anchors[2 * kMostBatch];
    for (Index e = 0; e < (given.stride ? 2 * divide_up(end - begin, kLanes) : 2); e += 2) {
      anchors[e] = given.data[e];
      anchors[e + 1] = less_pilot(given.data + e, pilot);
    }
    return solve_batch<Vec>(begin, end, {anchors, given.stride},
                            [&](Index row, const Lanes<Vec>& lanes) LINREG_LAMBDA {
                              prefetch_after(row, bare);
                              return solve_lanes<Vec, 1>(line, lanes, bare, solver_memory_, &pilot);
                            });
  }

  LINREG_INLINE void prefetch_after(Index row, const ManyFits& fits) const {
    rows_.cache.prefetch_after(row, kLine ? 2 : width(table_));
    if (table_.order || stretch_.all_targets > 1) return;
    prefetch_results(fits, kLine ? 1 : table_.features, row + 16 * kLanes);
  }

  const Table table_;
  const Stretch stretch_;
  const ManyFits& fits_;
  const TermLayout layout_;
  const Index batch_;        // in rows
  const bool is_bare_line_;  // whether only its slope and intercept are asked for
  const bool has_lows_;
  WindowRows rows_;
  const RowTerms<Vec, false> plain_;
  const RowTerms<Precise, kLine> precise_;
  Vec *const solver_memory_, *const anchors_;
  Vec* const sums_;  // of either precision
  const Scratch rest_;
  bool has_pending_ = false;
  Index precise_until_ = -1, patience_ = 1;
  double pilot_ = 0;
};

inline Outcome fit_windows(const Table& table, const Windows& windows, const Stretch& stretch,
                           const ManyFits& fits, double* scratch) {
  const Scratch memory{reinterpret_cast<Vec*>(scratch)};
  if (width(table) == 2 && !window_layout(table, windows, fits).has_squared_decay) {
    return WindowSweep<true>(table, windows, stretch, fits, memory).run();
  }
  return WindowSweep<false>(table, windows, stretch, fits, memory).run();
}

}  // namespace LINREG_ISA
}  // namespace linreg
