#include "solvers/rolling.hpp"

#include <atomic>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"
#include "solvers/members.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

constexpr Index kRowsPerTask = 4096;

// Consecutive windows of one group, which need nothing from the windows before them.
struct Stretch {
  Range rows;
  Index first_start;
  Index room;  // the most starts that one pivot can serve
};

// A stretch sums its first window from scratch, so it must be several windows long to be worth it.
Stretch next_stretch(const Table& table, const Windows& windows, Index start, Index begin,
                     Index group_end) {
  start = window_start(table, windows, start, begin);
  Stretch stretch{{begin, begin}, start, 1};
  for (Index& row = stretch.rows.end; row < group_end; ++row) {
    start = window_start(table, windows, start, row);
    if (row - begin >= larger(kRowsPerTask, 8 * (row - start))) break;
    stretch.room = larger(stretch.room, row - start + 1);
  }
  stretch.room = smaller(stretch.room, start - stretch.first_start + 1);
  return stretch;
}

// The windows that float64 left pending, by the same suffixes and prefixes in double-double.
void fit_pending(const Table& table, const Windows& windows, const Stretch& stretch,
                 const ManyFits& fits) {
  const auto pending = [&](Index row) {
    return fits.step[source_row(table, row)] == Step::pending;
  };
  Index row = stretch.rows.begin;
  while (row < stretch.rows.end && !pending(row)) ++row;
  if (row == stretch.rows.end) return;

  Summary single(table.features, 1), running = single, window = single;
  std::vector<Summary> stored(static_cast<std::size_t>(stretch.room), single);
  Summary* const suffixes = stored.data();
  Solution solution(table.features, 1);
  const auto add = [&](Index position) {
    if (position % 16 == 0) checkpoint();
    const double weight = checked_weight(table, source_row(table, position));
    if (weight == 0) return;
    single.assign_row(table, source_row(table, position), weight);
    running.merge(single);
  };

  Index start = stretch.first_start, first = 0, pivot = -1, added = 0;
  for (; row < stretch.rows.end; ++row) {
    if (!pending(row)) continue;
    start = window_start(table, windows, start, row);
    if (start > pivot) {
      first = start;
      added = pivot = row;
      running.clear();
      for (Index i = pivot; i >= first; --i) {
        add(i);
        if (i - first < stretch.room) suffixes[i - first] = running;
      }
      running.clear();
    }
    while (added < row) add(++added);
    window = suffixes[start - first];
    window.merge(running);
    solve_precisely(window, Model{fits.has_intercept, false, &fits.alpha}, solution);
    store_member(solution, fits, source_row(table, row));
  }
}

}  // namespace

bool fit_rolling(const Table& table, const Windows& windows, const Index* bounds, Index groups,
                 const ManyFits& fits) {
  std::vector<Stretch> stretches;
  std::vector<std::size_t> tasks{0};  // short stretches share a task
  Index task_begin = 0;
  for (Index g = 0; g < groups; ++g) {
    for (Index row = bounds[g], start = row; row < bounds[g + 1];) {
      checkpoint();
      stretches.push_back(next_stretch(table, windows, start, row, bounds[g + 1]));
      start = stretches.back().first_start;
      row = stretches.back().rows.end;
      if (row - task_begin < kRowsPerTask && row < bounds[groups]) continue;
      tasks.push_back(stretches.size());
      task_begin = row;
    }
  }
  std::atomic<bool> acceptable{true};
  parallel_for(static_cast<Index>(tasks.size()) - 1, [&](Index task) {
    const Stretch* const first = stretches.data() + tasks[static_cast<std::size_t>(task)];
    const Stretch* const last = stretches.data() + tasks[static_cast<std::size_t>(task) + 1];
    Index room = 0;
    for (const Stretch* stretch = first; stretch != last; ++stretch)
      room = larger(room, stretch->room);
    Buffer<double> scratch(kernels().window_scratch(table.features, room));
    for (const Stretch* stretch = first; stretch != last && acceptable; ++stretch) {
      if (kernels().fit_windows(table, windows, stretch->first_start, stretch->rows, fits,
                                scratch.data(), stretch->room)) {
        fit_pending(table, windows, *stretch, fits);
      } else {
        acceptable = false;
      }
    }
  });
  return acceptable;
}

}  // namespace linreg
