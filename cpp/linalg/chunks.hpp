// How a pass is shared among threads: it is cut into chunks of rows, and a wide one into groups of
// columns too. The cuts depend on the table's shape alone, and results are added in order, so every
// thread count gives the same bits.
#pragma once

#include <algorithm>

#include "kernels/kernels.hpp"
#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace linreg {

// A task should outweigh the cost of handing it to a thread; in multiply-adds.
constexpr Index kLeastTaskWork = 200000;

// Calls visit(range) in parallel for ranges of at most `step` that make up [0, count).
template <class Visit>
void parallel_ranges(Index count, Index step, const Visit& visit) {
  if (count <= step) return visit(Range{0, count});
  parallel_for(divide_up(count, step),
               [&](Index i) { visit(Range{i * step, smaller((i + 1) * step, count)}); });
}

class Chunks {
 public:
  // The kernel takes `block` rows at a time. A chunk has at least `least` rows, if it can.
  Chunks(Index rows, Index block, Index panel_columns, Index least)
      : rows_(rows), panel_columns_(panel_columns), block_(block) {
    if (rows_ <= block_) {
      chunk_ = block_ = round_up(larger(rows_, 1), kMostLanes);
      return;
    }
    const Index target = smaller(larger(rows_ / 16, least), kMostBlocksPerChunk * block_);
    count_ = divide_up(rows_, larger(target, block_));
    if (count_ > 1) count_ = round_up(count_, 2);
    chunk_ = round_up(divide_up(rows_, count_), kMostLanes);
    count_ = divide_up(rows_, chunk_);
  }

  // For a kernel with vectors along the rows, which does `row_work` multiply-adds for each.
  static Chunks for_panel(const Table& table, Index columns, Index row_work) {
    constexpr Index kMostDoubles = 1 << 19;
    // Short blocks keep a narrow panel in the L1 cache; long ones amortise each tile's final sums.
    Index block = columns > 4 && columns <= 30 ? 128 : 256;
    while (block > 32 && block * columns > kMostDoubles) block /= 2;
    return {table.rows, block, columns, kLeastTaskWork / (row_work + 4 * columns)};
  }

  Index count() const { return count_; }

  template <class Kernel>
  void run(Index chunk, const Kernel& kernel) const {
    // The padding keeps columns out of each other's cache sets, and takes stores past the end.
    const Index stride = block_ + kMostLanes;
    Buffer<double, 2048> panel(stride * panel_columns_);
    kernel(Range{chunk * chunk_, smaller((chunk + 1) * chunk_, rows_)},
           Panel{panel.data(), block_, stride});
  }

  // total = the results of kernel(rows, panel, results), a grid of `height` by `length` that starts
  // as zeros. join(i, j, result) adds one to the total.
  template <class T, class Kernel, class Join>
  void reduce(Index height, Index length, Grid<T> total, const Kernel& kernel,
              const Join& join) const {
    const auto run_into = [&](Index chunk, Grid<T> out) {
      clear(height, length, out);
      run(chunk, [&](Range rows, Panel panel) { kernel(rows, panel, out); });
    };
    if (count_ == 1) return run_into(0, total);
    // Threads write to separate cache lines.
    const Index slot = round_up(height * length, 16);
    const Index wave =
        smaller(count_, round_up(larger(kPendingResults / slot, 1), available_threads()));
    Buffer<T> results(wave * slot);
    for (Index first = 0; first < count_; first += wave) {
      const Index running = smaller(wave, count_ - first);
      parallel_for(running, [&](Index i) {
        run_into(first + i, first + i == 0 ? total : Grid<T>{&results[i * slot], length});
      });
      parallel_ranges(height, divide_up(8192, length), [&](Range some) {
        for (Index i = some.begin; i < some.end; ++i) {
          for (Index chunk = first == 0; chunk < running; ++chunk) {
            const T* const own = &results[chunk * slot + i * length];
            for (Index j = 0; j < length; ++j) join(i, j, own[j]);
          }
        }
      });
    }
  }

 private:
  // Plain sums of more blocks than this would lose digits.
  static constexpr Index kMostBlocksPerChunk = 64;
  // A bound on the results of chunks that are not yet added.
  static constexpr Index kPendingResults = 1 << 19;

  template <class T>
  static void clear(Index height, Index length, Grid<T> grid) {
    if (grid.stride == length) return void(std::fill_n(grid.data, height * length, T{}));
    for (Index i = 0; i < height; ++i) std::fill_n(grid.data + i * grid.stride, length, T{});
  }

  Index rows_, panel_columns_, block_, chunk_, count_ = 1;
};

// For a pass in strips that does `column_work` multiply-adds for each value. Where memory bounds
// it, short blocks let fetching overlap more of the work.
inline Index rows_per_block(Index column_work) { return column_work <= 16 ? 32 : 128; }

// Calls visit(group, chunks) for groups of the columns of a pass in strips, which does
// `column_work` multiply-adds for each of their values. A group's sums stay in the cache.
template <class Visit>
void for_each_group(Index rows, Range columns, Index block, Index panel_columns, Index column_work,
                    const Visit& visit) {
  constexpr Index kMostColumns = 6 * kSweep, kGroupsToShare = 8, kRowsWorthSums = 2048;
  const Index count = columns.end - columns.begin;
  const Index length = round_up(divide_up(count, divide_up(count, kMostColumns)), kSweep / 2);
  const Index groups = divide_up(count, length);
  // The threads share either the groups, or each group's rows.
  const Index least = groups >= kGroupsToShare
                          ? rows
                          : larger(smaller(kRowsWorthSums, divide_up(rows, 2)),
                                   4 * kLeastTaskWork / ((column_work + 8) * length));
  const Chunks chunks(rows, block, panel_columns, least);
  const auto visit_group = [&](Index from_last) {  // the last of a triangle take longest
    const Index begin = columns.begin + (groups - 1 - from_last) * length;
    visit(Range{begin, smaller(begin + length, columns.end)}, chunks);
  };
  if (chunks.count() < groups) return parallel_for(groups, visit_group);
  for (Index group = 0; group < groups; ++group) visit_group(group);
}

}  // namespace linreg
