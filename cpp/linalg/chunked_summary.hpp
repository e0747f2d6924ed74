// The summary of columns that are formed a chunk of rows at a time, so that they stay in the cache.
#pragma once

#include <atomic>
#include <vector>

#include "linalg/chunks.hpp"
#include "linalg/summary.hpp"

namespace linreg {

// A cut of the rows for threads, which depends on their number alone.
struct Parts {
  static constexpr Index kMost = 16;

  Parts(Index all_rows, Index fewest_each, Index most = kMost)
      : rows(all_rows), count(std::clamp<Index>(rows / fewest_each, 1, most)) {}

  Range operator[](Index part) const { return {rows * part / count, rows * (part + 1) / count}; }

  // Whether visit(part) holds for all of them.
  template <class Visit>
  bool all(const Visit& visit) const {
    std::atomic<bool> acceptable{true};
    parallel_ranges(count, 1, [&](Range one) {
      if (!visit(one.begin)) acceptable = false;
    });
    return acceptable;
  }

  Index rows, count;
};

// assign(summary, rows) summarises a chunk, or is false on a value to refuse. `total` is new.
template <class Assign>
bool summarize_chunks(Index rows, Index chunk_rows, Summary& total, const Assign& assign) {
  // Large summaries are few, and their own passes have the threads.
  const Parts parts(rows, chunk_rows, total.all_products.size() > 20000 ? 1 : Parts::kMost);
  std::vector<Summary> others(static_cast<std::size_t>(parts.count - 1), total);
  const bool acceptable = parts.all([&](Index part) {
    Summary& own = part ? others.data()[part - 1] : total;
    const auto [begin, end] = parts[part];
    const Parts chunks(end - begin, chunk_rows, rows);
    if (chunks.count == 1) return assign(own, parts[part]);
    Summary chunk = own;
    for (Index i = 0; i < chunks.count; ++i) {
      if (!assign(chunk, Range{begin + chunks[i].begin, begin + chunks[i].end})) return false;
      own.merge(chunk);
    }
    return true;
  });
  for (const Summary& other : others) total.merge(other);
  return acceptable;
}

// Columns in memory of their own, with any low parts, that stand in for the first of a table's
// over some of its rows. Its other columns and its weights stay as they are.
class FormedTable {
 public:
  FormedTable(const Table& whole, Range rows, Index replaced, Index formed, bool has_lows)
      : table(whole),
        stride(round_up(rows.end - rows.begin + kMostLanes, kMostLanes) | kMostLanes),
        values_((1 + has_lows) * formed * stride),
        columns_(formed + width(whole) - replaced + 1),
        high(values_.data()),
        low(has_lows ? high + formed * stride : nullptr) {
    const auto bytes = [&](double* first, Index j) {
      return reinterpret_cast<const char*>(first ? first + j * stride : nullptr);
    };
    Column* next = columns_.data();
    for (Index j = 0; j < formed; ++j) {
      *next++ = {bytes(high, j), sizeof(double), Type::float64, 0, bytes(low, j)};
    }
    for (Index j = replaced; j < width(whole); ++j)
      *next++ = from_row(whole.columns[j], rows.begin);
    if (whole.weights) table.weights = &(*next = from_row(*whole.weights, rows.begin));
    table.columns = columns_.data();
    table.rows = rows.end - rows.begin;
    table.features += formed - replaced;
  }

  Table table;
  const Index stride;

 private:
  Buffer<double, 1024> values_;
  Buffer<Column, 16> columns_;

 public:
  double *const high, *const low;
};

}  // namespace linreg
