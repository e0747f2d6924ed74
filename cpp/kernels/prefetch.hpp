// Walking through the rows a block at a time, while the next block is fetched from memory.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// With fewer columns, a whole chunk of rows passes between two checks for an interrupt.
constexpr Index kColumnsWorthChecking = 256;

// Asks for some of the table's cache lines a few at a time, so that memory keeps streaming while
// the kernel computes.
class Prefetcher {
 public:
  // `calls` is how often the kernel will call step(). The weights come with the first column.
  Prefetcher(const Table& table, Range rows, Range columns, Index calls)
      : table_(table),
        rows_(rows),
        columns_(columns),
        weights_(columns.begin ? nullptr : table.weights) {
    // A small table is likely to be in the cache already.
    if (table.order || rows.begin >= rows.end || columns.begin >= columns.end ||
        table.rows * width(table) < 32768) {
      return;
    }
    const Index size = size_of(table.columns[columns.begin].type);
    const Index row_bytes = size * (columns.end - columns.begin + (weights_ ? 1 : 0));
    // A span that is cut out of longer rows touches a line more in each.
    const Index extra = columns.end - columns.begin < width(table) ? kLine : 0;
    lines_per_step_ = (rows.end - rows.begin) * (row_bytes + extra) / kLine / larger(calls, 1) + 2;
  }

  LINREG_INLINE void step() {
    for (Index wanted = lines_per_step_; wanted > 0;) {
      if (remaining_ == 0 && !next_run()) return;
      const Index lines = smaller(wanted, remaining_);
      for (Index i = 0; i < lines; ++i) prefetch(address_ + i * kLine);
      address_ += lines * kLine;
      remaining_ -= lines;
      wanted -= lines;
    }
  }

 private:
  static constexpr Index kLine = 64;

  LINREG_INLINE bool next_run() {
    if (runs_ == 0 && !next_span()) return false;
    --runs_;
    address_ = run_;
    run_ += run_stride_;
    remaining_ = run_lines_;
    return true;
  }

  // A span covers one column and those interleaved with it: in one run of lines, or in one for each
  // row if much else lies between them. A few scattered columns are not worth fetching.
  bool next_span() {
    while (columns_.begin < columns_.end || weights_) {
      const Index first = columns_.begin;
      const Column* column = first < columns_.end ? table_.columns + columns_.begin++ : weights_;
      if (column == weights_) weights_ = nullptr;
      if (column->stride <= 0) continue;
      Index bytes = 8, count = 1;
      for (; columns_.begin < columns_.end; ++columns_.begin, ++count) {
        const Index offset = table_.columns[columns_.begin].data - column->data;
        if (offset < 0 || offset >= column->stride) break;
        bytes = larger(bytes, offset + 8);
      }
      const bool dense = column->stride <= 2 * bytes + kLine / 2;
      if (bytes > 32 * count || (!dense && bytes < kLine)) continue;
      run_ = column->data + rows_.begin * column->stride;
      run_stride_ = column->stride;
      runs_ = dense ? 1 : rows_.end - rows_.begin;
      run_lines_ = (dense ? (rows_.end - rows_.begin) * column->stride : bytes + kLine) / kLine;
      return true;
    }
    return false;
  }

  const Table& table_;
  Range rows_, columns_;
  const Column* weights_;
  Index lines_per_step_ = 0, runs_ = 0, run_stride_ = 0, run_lines_ = 0, remaining_ = 0;
  const char *run_ = nullptr, *address_ = nullptr;
};

LINREG_INLINE Range block_from(Index begin, Range rows, Panel panel) {
  return {begin, smaller(begin + panel.rows, rows.end)};
}

// Calls visit(block, prefetcher) for each block of `rows` that fits the panel. The prefetcher
// fetches the first `fetched` columns of the next one.
template <class Visit>
LINREG_INLINE void for_each_block(const Table& table, Range rows, Panel panel, Index fetched,
                                  Index prefetch_calls, const Visit& visit) {
  for (Index begin = rows.begin; begin < rows.end; begin += panel.rows) {
    const Range block = block_from(begin, rows, panel);
    Prefetcher prefetcher(table, block_from(block.end, rows, panel), {0, fetched}, prefetch_calls);
    visit(block, prefetcher);
  }
}

template <class Visit>
LINREG_INLINE void for_each_block(const Table& table, Range rows, Panel panel, Index prefetch_calls,
                                  const Visit& visit) {
  for_each_block(table, rows, panel, width(table), prefetch_calls, visit);
}

}  // namespace LINREG_ISA
}  // namespace linreg
