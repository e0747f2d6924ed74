#include "solvers/rolling.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <vector>

#include "linalg/parts_of_tables.hpp"
#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"
#include "solvers/precise_windows.hpp"

namespace linreg {
namespace {

constexpr Index kValuesPerTask = 32768;
// So many targets share one factorisation of X. More would push the suffixes out of the cache.
constexpr Index kTargetsTogether = 32;
// Of one window. A tile holds nine times as many.
constexpr Index kMostTiledValues = 10000;

// The first index in a range at which `holds`, which then holds to its end.
template <class Test>
Index first_where(Range range, const Test& holds) {
  while (range.begin < range.end) {
    const Index middle = range.begin + (range.end - range.begin) / 2;
    holds(middle) ? range.end = middle : range.begin = middle + 1;
  }
  return range.begin;
}

// Where the windows start.
class Starts {
 public:
  Starts(const Table& table, const Windows& windows, const Index* bounds, Index groups)
      : table_(table), windows_(windows), bounds_(bounds), groups_(groups) {}

  bool are_regular(Range rows) const {
    return !are_timed() && windows_.halflife == 0 && group_of(rows.begin).end >= rows.end;
  }

  Index room_of(const Stretch& stretch) const {
    if (windows_.rows >= table_.rows && !are_timed()) return 1;
    Index longest = windows_.rows - 1;
    if (stretch.starts) {
      longest = 0;
      for (Index row = stretch.rows.begin; row < stretch.rows.end; ++row) {
        longest = larger(longest, row - stretch.start(row));
      }
    }
    return 1 + smaller(longest, stretch.start(stretch.rows.end - 1) - stretch.earliest);
  }

  // A stretch sums its first window from scratch, so it must be several windows long.
  Index end_of_stretch(Index begin, Index least_rows) const {
    for (Index end = begin + least_rows; end < table_.rows;) {
      const Range group = group_of(end);
      const Index length =
          end - larger(start_of(end, group.begin), oldest_in(epoch_of(end, group), group));
      if (end - begin >= 8 * length) return end;
      end = smaller(begin + 9 * length, group.end);
    }
    return table_.rows;
  }

  void write(Range rows, Index* out) const {
    for_each_group(rows, [&](Range own, Range group) {
      Index* const starts = out + (own.begin - rows.begin);
      const Index count = own.end - own.begin, reach = windows_.rows - 1;
      const Index growing = std::clamp<Index>(reach - (own.begin - group.begin), 0, count);
      std::fill_n(starts, growing, group.begin);
      std::iota(starts + growing, starts + count, own.begin + growing - reach);
      if (!are_timed()) return;
      for (Index i = 0, start = start_of(own.begin, group.begin); i < count; ++i) {
        while (!is_recent(start, own.begin + i)) ++start;
        starts[i] = larger(starts[i], start);
      }
    });
  }

  // Moves the starts past the rows that decay has forgotten.
  void forget(Range rows, Index* starts) const {
    for_each_group(rows, [&](Range own, Range group) {
      for (Index row = own.begin; row < own.end;) {
        const double epoch = epoch_of(row, group);
        const Index oldest = oldest_in(epoch, {group.begin, row + 1});
        const Index end =
            first_where({row + 1, own.end}, [&](Index i) { return epoch_of(i, group) > epoch; });
        Index *const first = starts + (row - rows.begin), *const last = starts + (end - rows.begin);
        std::fill(first, std::lower_bound(first, last, oldest), oldest);
        row = end;
      }
    });
  }

 private:
  bool are_timed() const { return windows_.tick_span || windows_.time_spans; }

  Range group_of(Index row) const {
    const Index* const next = std::upper_bound(bounds_, bounds_ + groups_, row);
    return {next[-1], *next};
  }

  template <class Visit>
  void for_each_group(Range rows, const Visit& visit) const {
    const Index* next = std::upper_bound(bounds_, bounds_ + groups_, rows.begin);
    for (Index row = rows.begin; row < rows.end; row = *next++) {
      visit(Range{row, smaller(*next, rows.end)}, Range{next[-1], *next});
    }
  }

  bool is_recent(Index start, Index row) const {
    const Index from = source_row(table_, start), to = source_row(table_, row);
    if (windows_.tick_span) {
      return static_cast<uint64_t>(windows_.ticks[to]) -
                 static_cast<uint64_t>(windows_.ticks[from]) <
             windows_.tick_span;
    }
    if (!windows_.time_spans) return true;
    const double gap = windows_.times[to] - windows_.times[from];
    return gap <= windows_.time_spans[to] || gap <= 0;
  }

  Index start_of(Index row, Index group_begin) const {
    const Index earliest = larger(group_begin, row - windows_.rows + 1);
    return first_where({earliest, row}, [&](Index start) { return is_recent(start, row); });
  }

  double epoch_of(Index row, Range group) const {
    if (windows_.halflife == 0) return 0;
    return std::floor(elapsed(table_, windows_, group.begin, row) / (kEpoch * windows_.halflife));
  }

  // The first row that a window in this epoch remembers.
  Index oldest_in(double epoch, Range group) const {
    return first_where(group, [&](Index row) { return !(epoch - epoch_of(row, group) > 1); });
  }

  const Table& table_;
  const Windows& windows_;
  const Index* bounds_;
  Index groups_;
};

// For each target, how many of the rows before each position count.
void count_rows(const Table& table, Index* counts) {
  parallel_for(table.targets, [&](Index t) {
    const SomeTargets own(table, {t, t + 1});
    Index* const out = counts + t * (table.rows + 1);
    out[0] = 0;
    for (Index row = 0; row < table.rows; ++row) {
      if (row % kValuesPerTask == 0) checkpoint();
      out[row + 1] = out[row] + (checked_weight(own.table, source_row(table, row)) > 0);
    }
  });
}

// `counts` are those of one target, or null if all rows count.
void write_counts(const Table table, const Stretch stretch, const Index* counts,
                  int64_t* __restrict out) {
  for (Index row = stretch.rows.begin; row < stretch.rows.end; ++row) {
    const Index start = stretch.start(row);
    out[source_row(table, row) * stretch.all_targets] =
        counts ? counts[row + 1] - counts[start] : row + 1 - start;
  }
}

// Whether the targets are missing in the same of these rows.
bool share_gaps(const Table& table, Range rows) {
  const Column* const y = table.columns + table.features;
  for (Index row = rows.begin; table.drop_missing && row < rows.end; ++row) {
    const Index source = source_row(table, row);
    const bool is_missing = std::isnan(value_at(*y, source));
    for (Index t = 1; t < table.targets; ++t) {
      if (std::isnan(value_at(y[t], source)) != is_missing) return false;
    }
  }
  return true;
}

// The rows of a tile, if full windows of these can be fitted in tiles, and otherwise 0.
Index tile_rows(const Table& table, const Windows& windows, const ManyFits& fits) {
  const bool are_alike = !table.weights && !table.drop_missing && !table.order &&
                         !has_low_parts(table) && !windows.tick_span && !windows.time_spans &&
                         windows.halflife == 0;
  const Index columns = table.features + smaller(table.targets, kTargetsTogether);
  const bool fit_cache = windows.rows <= kMostTiledValues / columns;
  const bool are_long = windows.rows >= fits.min_rows &&
                        windows.rows >= (columns == 2 ? kMostDirectRows : kMostLanes);
  return are_alike && fit_cache && are_long && !fits.residuals ? kMostLanes * windows.rows : 0;
}

// Of a stretch without a list of starts. A last tile may have two lanes to spare.
Range tiled_part(const Stretch& stretch) {
  const Index length = stretch.reach + 1;
  const Index begin = larger(stretch.rows.begin, stretch.earliest + stretch.reach);
  const Index lanes = larger(stretch.rows.end - begin, 0) / length;
  return {begin, begin + length * smaller(lanes, (lanes + 2) / kMostLanes * kMostLanes)};
}

Outcome sweep(const Table& table, const Windows& windows, const Stretch& stretch,
              const ManyFits& fits) {
  if (stretch.rows.begin == stretch.rows.end) return Outcome::settled;
  Buffer<double> scratch(lane_kernels().window_scratch(table, windows, stretch, fits));
  return lane_kernels().fit_windows(table, windows, stretch, fits, scratch.data());
}

// In tiles, but for its ends.
Outcome sweep_stretch(const Table& table, const Windows& windows, const Stretch& stretch,
                      const ManyFits& fits) {
  const Range tiled =
      !stretch.starts && tile_rows(table, windows, fits) ? tiled_part(stretch) : Range{};
  if (tiled.begin == tiled.end) return sweep(table, windows, stretch, fits);
  const auto part = [&](Range rows) {
    Stretch own = stretch;
    own.rows = rows;
    own.earliest = stretch.start(rows.begin);
    return own;
  };
  Buffer<double> scratch(lane_kernels().tile_scratch(table, windows.rows));
  return std::max({sweep(table, windows, part({stretch.rows.begin, tiled.begin}), fits),
                   lane_kernels().fit_window_tiles(table, part(tiled), fits, scratch.data()),
                   sweep(table, windows, part({tiled.end, stretch.rows.end}), fits)});
}

bool fit_stretch(const Table& table, const Windows& windows, const Stretch& stretch,
                 const ManyFits& fits) {
  const auto for_each_target = [&](const auto& visit) {
    for (Index t = 0; t < table.targets; ++t) {
      Stretch own = stretch;
      own.first_target += t;
      if (!visit(SomeTargets(table, {t, t + 1}).table, own)) return false;
    }
    return true;
  };
  if (table.targets > 1 && !share_gaps(table, {stretch.earliest, stretch.rows.end})) {
    return for_each_target(
        [&](const Table& one, const Stretch& own) { return fit_stretch(one, windows, own, fits); });
  }
  const Outcome outcome = sweep_stretch(table, windows, stretch, fits);
  if (outcome != Outcome::pending) return outcome == Outcome::settled;
  return for_each_target([&](const Table& one, const Stretch& own) {
    fit_pending_windows(one, windows, own, fits);
    return true;
  });
}

}  // namespace

bool fit_rolling(const Table& table, const Windows& windows, const Index* bounds, Index groups,
                 const ManyFits& fits) {
  const Starts all_starts(table, windows, bounds, groups);
  const Index k = table.targets, chunks = divide_up(k, kTargetsTogether);
  const Index least_rows = divide_up(kValuesPerTask, table.features + divide_up(k, chunks));
  const Index tile = tile_rows(table, windows, fits);
  std::vector<Index> ends{0};
  while (ends.back() < table.rows) {
    // Whole tiles, after the windows that are not yet full.
    const Index rows =
        tile ? round_up(least_rows, tile) + (windows.rows - 1) * !ends.back() : least_rows;
    ends.push_back(all_starts.end_of_stretch(ends.back(), rows));
  }

  // Decay forgets rows that still count as observations, so their number cannot come from its sums.
  const bool decays = windows.halflife > 0,
             counts_rows = decays && (table.weights || table.drop_missing);
  Buffer<Index> counts(counts_rows ? k * (table.rows + 1) : 0);
  if (counts_rows) count_rows(table, counts.data());

  std::atomic<bool> acceptable{true};
  const Index tasks = (static_cast<Index>(ends.size()) - 1) * chunks,
              threads = smaller(available_threads(), tasks);
  parallel_for(round_up(tasks, threads), [&](Index turn) {
    // Threads work far apart, so that none waits for another to fault in a page of the results.
    const Index task = turn % threads * divide_up(tasks, threads) + turn / threads;
    if (task >= tasks || !acceptable) return;
    const Range rows{ends.data()[task / chunks], ends.data()[task / chunks + 1]};
    const Range targets{k * (task % chunks) / chunks, k * (task % chunks + 1) / chunks};
    const bool is_listed = !all_starts.are_regular(rows);
    Buffer<Index> starts(is_listed ? rows.end - rows.begin : 1);
    all_starts.write({rows.begin, rows.begin + starts.size()}, starts.data());
    Stretch stretch{
        rows,         is_listed ? starts.data() : nullptr, starts[0], windows.rows - 1, 1, k,
        targets.begin};
    for (Index t = targets.begin; decays && t < targets.end; ++t) {
      write_counts(table, stretch, counts_rows ? &counts[t * (table.rows + 1)] : nullptr,
                   fits.rows + t);
    }
    if (decays) all_starts.forget(rows, starts.data());
    stretch.earliest = starts[0];
    stretch.room = all_starts.room_of(stretch);
    if (!fit_stretch(SomeTargets(table, targets).table, windows, stretch, fits)) acceptable = false;
  });
  // The kernel forecasts every next row, even across the border of a group.
  for (Index g = 0; fits.forecasts && g < groups; ++g) {
    if (bounds[g] < table.rows)
      std::fill_n(fits.forecasts + source_row(table, bounds[g]) * k, k, NAN);
  }
  return acceptable;
}

}  // namespace linreg
