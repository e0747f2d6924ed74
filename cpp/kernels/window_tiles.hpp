// The commonest windows, of one length and with rows that count alike, a tile at a time. They split
// at a pivot as those of windows.hpp do. A tile that float64 cannot settle is fitted again in
// double-double, and so are more and more of the next if that goes on.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/tile_sums.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// With the rows before a tile. Short tiles are read several at a time.
LINREG_INLINE Index tile_capacity(Index length) {
  return length * (1 + kLanes * larger(1, 96 / (kLanes * length)));
}

inline Index tile_scratch(const Table& table, Index length) {
  return kLanes *
         (RowCache::vectors(table, tile_capacity(length)) + solver_vectors(table.features) +
          tile_sum_vectors({table.features, table.targets, false}, length));
}

class TileSweep {
 public:
  TileSweep(const Table& table, const Stretch& stretch, const ManyFits& fits, Scratch scratch)
      : table_(table),
        stretch_(stretch),
        fits_(fits),
        length_(stretch.reach + 1),
        is_bare_line_(width(table) == 2 && stretch.all_targets == 1 && fits.has_intercept &&
                      fits.alpha == 0 && !fits.errors),
        cache_(table, tile_capacity(length_), scratch),
        solver_memory_(scratch.take(solver_vectors(table.features))),
        rest_(scratch) {}

  Outcome run() {
    bool settled = true;
    for (Index row = stretch_.rows.begin, waiting = 0, patience = 0; row < stretch_.rows.end;) {
      const WindowTile tile{row, length_, smaller(kLanes, (stretch_.rows.end - row) / length_)};
      if (tile.end() > cache_.held.end && !read(tile)) return Outcome::refused;
      row = tile.end();
      if (waiting > 0) {
        --waiting;
      } else if (is_bare_line_ ? fit_lines(tile) || fit_lines(tile) : fit<Vec>(tile)) {
        patience = 0;
        continue;
      } else {
        waiting = patience;
        patience = smaller(2 * patience + 1, 15);
      }
      if (!is_checking_) {
        is_checking_ = true;
        if (!read(tile)) return Outcome::refused;
      }
      settled &= fit<Precise>(tile);
    }
    return settled ? Outcome::settled : Outcome::pending;
  }

 private:
  // Float64 fails on any value to refuse, so until it has failed the values need no look.
  bool read(WindowTile tile) {
    const Index first = tile.begin - stretch_.reach;
    const Index end = smaller(first + cache_.capacity - 1, stretch_.rows.end);
    if (is_checking_) return cache_.fill(first, end);
    cache_.copy(first, end);
    return true;
  }

  bool zeros_are_exact() const { return is_checking_ && cache_.zeros_are_exact; }

  // Whether all are settled. In float64 it stops at the first that is not.
  template <class Number>
  LINREG_FLATTEN bool fit(WindowTile tile) {
    TileSums<Number, false> sums(cache_, {table_.features, table_.targets, false}, tile, 0, rest_);
    const auto solver = lane_solver<Number>(table_.features);
    const Index targets = stretch_.all_targets;
    bool settled = true;
    for (Index i = 0; i < length_ && (settled || kIsPrecise<Number>); ++i) {
      if (i % kLanes == 0) sums.sum(i / kLanes);
      prefetch_after(tile, i, table_.features);
      const Slots slots{nullptr, slot_of(table_, stretch_, tile.begin + i), length_ * targets,
                        tile.used};
      const Lanes<Number> lanes(
          {sums.products(i % kLanes), sums.anchors(), sums.rows(), zeros_are_exact()}, slots);
      settled &= !solver(table_, lanes, fits_, solver_memory_);
    }
    return settled;
  }

  // The same in float64 for a slope and an intercept alone. The solver is inlined, so that all else
  // drops out of it. A line that fails leaves its slope as the pilot, which spares an intercept far
  // from the data.
  LINREG_FLATTEN bool fit_lines(WindowTile tile) {
    TileSums<Vec, true> sums(cache_, kLineLayout, tile, pilot_, rest_);
    const Column feature = *table_.columns;
    const Table line{&feature, 0, 1, 1, nullptr, nullptr, false};
    const Vec pilot = splat(pilot_), rows = sums.rows();
    const bool trusts_zeros = zeros_are_exact();
    const Vec anchors[] = {sums.anchors()[0], less_pilot(sums.anchors(), pilot)};
    for (Index first = 0; first < length_; first += kLanes) {
      sums.sum(first / kLanes);
      const Index count = smaller(kLanes, length_ - first);
      Vec slopes[kLanes], intercepts[kLanes];
      for (Index r = 0; r < count; ++r) {
        prefetch_after(tile, first + r, 1);
        const Vec* const own = sums.products(r);
        const Vec products[] = {rows, own[1], own[2], own[3], own[4], own[5]};
        double slope[kLanes], intercept[kLanes];
        Step steps[kLanes];
        const ManyFits bare{true, 0, 0, steps, nullptr, slope, intercept};
        const Lanes<Vec> lanes({products, anchors, rows, trusts_zeros}, {nullptr, 0, 1, kLanes});
        const unsigned pending = solve_lanes<Vec, 1>(line, lanes, bare, solver_memory_, &pilot);
        slopes[r] = load(slope);
        intercepts[r] = load(intercept);
        if (!pending) continue;
        for (Index i = 0; i < kLanes; ++i)
          pilot_ = pending >> i & 1 ? as_pilot(slopes[r][i]) : pilot_;
        return false;
      }
      put_turned(slopes, count, tile, fits_.coef + first);
      put_turned(intercepts, count, tile, fits_.intercept + first);
    }
    for (Index row = tile.begin; row < tile.end(); row += kLanes) {
      Slots{nullptr, row, 1, smaller(kLanes, tile.end() - row)}.put_whole(fits_.rows, rows);
    }
    memset(fits_.step + tile.begin, int(Step::float64),
           static_cast<size_t>(tile.end() - tile.begin));
    return true;
  }

  static LINREG_INLINE void put_turned(Vec* results, Index count, WindowTile tile, double* out) {
    for (Index r = count; r < kLanes; ++r) results[r] = Vec{};
    transpose(results);
    LINREG_UNROLL
    for (Index i = 0; i < kLanes; ++i) Slots{nullptr, tile.pivot(i), 1, count}.put(out, results[i]);
  }

  // Part i of the next tile's rows and results.
  LINREG_INLINE void prefetch_after(WindowTile tile, Index i, Index p) const {
    const Index later = tile.end() + i * kLanes;
    prefetch_rows(table_, later + cache_.held.end - tile.end(), is_bare_line_ ? 2 : width(table_));
    if (stretch_.all_targets == 1) prefetch_results(fits_, p, later);
  }

  const Table table_;
  const Stretch stretch_;
  const ManyFits& fits_;
  const Index length_;
  const bool is_bare_line_;
  RowCache cache_;
  Vec* const solver_memory_;
  const Scratch rest_;
  bool is_checking_ = false;
  double pilot_ = 0;
};

inline Outcome fit_window_tiles(const Table& table, const Stretch& stretch, const ManyFits& fits,
                                double* scratch) {
  return TileSweep(table, stretch, fits, {reinterpret_cast<Vec*>(scratch)}).run();
}

}  // namespace LINREG_ISA
}  // namespace linreg
