// Copies a block of rows into strips of 8 columns, each of which takes the room of 8 columns of a
// panel and holds its rows one after the other. Columns are numbered as in [1, X, y].
#pragma once

#include "kernels/pack.hpp"
#include "kernels/prefetch.hpp"

namespace linreg {
inline namespace LINREG_ISA {

LINREG_INLINE Operand as_strips(Panel panel) { return packed(panel.data, panel.stride); }

LINREG_INLINE double* entry_of(Panel strips, Index r, Index j) {
  return strips.data + place_of(as_strips(strips), r, j);
}

// The whole strips from column `first` on whose values are neighbours in memory, in columns.
inline Index count_neighbours(const Table& table, Index first, Index end) {
  if (first == 0 || table.order) return 0;
  const Column* const columns = table.columns + first - 1;
  const Index size = size_of(columns->type);
  Index run = 0;
  while (first + run < end && columns[run].type == columns->type && !columns[run].low &&
         columns[run].stride == columns->stride &&
         columns[run].data - columns->data == run * size) {
    ++run;
  }
  return run - run % kMostLanes;
}

template <class Element>
void copy_rows(const Column& first, Range rows, Index count, const double* shift, Panel out) {
  for (Index r = 0; r < rows.end - rows.begin; ++r) {
    const char* const row = first.data + (rows.begin + r) * first.stride;
    double* entry = entry_of(out, r, 0);
    for (Index j = 0; j < count; j += kMostLanes, entry += kMostLanes * out.stride) {
      LINREG_UNROLL
      for (Index e = 0; e < kMostLanes; e += kLanes) {
        const Vec value = read_adjacent<Element>(row + (j + e) * Index{sizeof(Element)});
        store(entry + e, shift ? value - load(shift + j + e) : value);
      }
    }
  }
}

// Whether a whole strip from column `first` on has columns that lie each in one piece.
inline bool has_dense_columns(const Table& table, Index first, Index end) {
  bool dense = first > 0 && first + kMostLanes <= end && !table.order;
  for (Index j = first - 1; dense && j < first - 1 + kMostLanes; ++j) {
    const Column& column = table.columns[j];
    dense = column.type == table.columns[first - 1].type && !column.low &&
            column.stride == size_of(column.type);
  }
  return dense;
}

// For whole vectors of rows.
template <class Element>
void turn_columns(const Column* columns, Range rows, const double* shift, Panel strip) {
  for (Index j = 0; j < kMostLanes; j += kLanes) {
    const Vec own_shift = shift ? load(shift + j) : Vec{};
    for (Index r = rows.begin; r < rows.end; r += kLanes) {
      Vec square[kLanes];
      LINREG_UNROLL
      for (Index e = 0; e < kLanes; ++e) {
        square[e] = read_adjacent<Element>(columns[j + e].data + r * Index{sizeof(Element)});
      }
      transpose(square);
      LINREG_UNROLL
      for (Index e = 0; e < kLanes; ++e) {
        store(entry_of(strip, r - rows.begin + e, j), square[e] - own_shift);
      }
    }
  }
}

inline void clear_strip(double* strip, Index count) {
  for (Index e = 0; e < count * kMostLanes; e += kLanes) store(strip + e, Vec{});
}

// One strip in any layout, a value at a time.
inline void gather_strip(const Table& table, Range rows, Range columns, const double* shift,
                         double* strip) {
  const Index count = rows.end - rows.begin;
  if (columns.end - columns.begin < kMostLanes) clear_strip(strip, count);
  for (Index j = columns.begin; j < smaller(columns.begin + kMostLanes, columns.end);
       ++j, ++strip) {
    for (Index r = 0; j == 0 && r < count; ++r) strip[r * kMostLanes] = 1;
    if (j == 0) continue;
    const Column column = table.columns[j - 1];
    const double own_shift = shift ? shift[j - 1] : 0;
    with_type(column.type, [&](auto element) {
      const auto copy = [&](const auto& row_at) {
        LINREG_UNROLL
        for (Index r = 0; r < count; ++r) {
          const char* const address = column.data + row_at(rows.begin + r) * column.stride;
          strip[r * kMostLanes] = read<decltype(element)>(address) - own_shift;
        }
      };
      table.order ? copy([&](Index r) { return table.order[r]; }) : copy([](Index r) { return r; });
    });
    for (Index r = 0; shift && column.low && r < count; ++r) {
      strip[r * kMostLanes] += low_at(column, source_row(table, rows.begin + r));
    }
  }
}

// As pack_values. `shift` has an entry for each of the table's columns.
inline void pack_strips(const Table& table, Range rows, Range columns, const double* shift,
                        Panel out) {
  for (Index j = columns.begin, run = 0; j < columns.end; j += larger(run, kMostLanes)) {
    const Panel strip = columns_from(out, j - columns.begin);
    Index done = 0;
    run = count_neighbours(table, j, columns.end);
    if (run > 0 || has_dense_columns(table, j, columns.end)) {
      const Column* const first = table.columns + j - 1;
      const double* const own_shift = shift ? shift + j - 1 : nullptr;
      done = run > 0 ? rows.end - rows.begin : (rows.end - rows.begin) / kLanes * kLanes;
      with_type(first->type, [&](auto element) {
        using Element = decltype(element);
        if (run > 0) return copy_rows<Element>(*first, rows, run, own_shift, strip);
        turn_columns<Element>(first, {rows.begin, rows.begin + done}, own_shift, strip);
      });
    }
    if (rows.begin + done == rows.end) continue;
    gather_strip(table, {rows.begin + done, rows.end}, {j, columns.end}, shift,
                 entry_of(strip, done, 0));
  }
}

// Returns false, and leaves `out` as it was, if these columns have no low parts.
inline bool pack_low_strips(const Table& table, Range rows, Range columns, Panel out) {
  const Index first = larger(columns.begin, 1), count = rows.end - rows.begin;
  if (!has_low_parts(some_columns(table, first - 1, columns.end - first))) return false;
  for (Index j = 0; j < columns.end - columns.begin; j += kMostLanes) {
    clear_strip(column_of(out, j), count);
  }
  for (Index j = first; j < columns.end; ++j) {
    for (Index r = 0; table.columns[j - 1].low && r < count; ++r) {
      *entry_of(out, r, j - columns.begin) =
          low_at(table.columns[j - 1], source_row(table, rows.begin + r));
    }
  }
  return true;
}

// Zeroes the NaNs of the rows that have no weight. Any others stay, to poison the sums.
inline void clear_gaps(Panel strips, Index count, Index columns, const double* weights) {
  for (Index r = 0; r < count; ++r) {
    for (Index j = 0; weights[r] == 0 && j < columns; j += kLanes) {
      const Vec value = load(entry_of(strips, r, j));
      store(entry_of(strips, r, j), select(value == value, value, Vec{}));
    }
  }
}

// As pack_weights, for the leading columns in their strips. The weights take a panel's column.
inline Index find_weights(const Table& table, Range rows, Panel strips, Panel weights) {
  const Index count = rows.end - rows.begin, columns = leading_columns(table);
  Index kept = pack_weights(some_columns(table, 0, 0), rows, weights);
  if (!table.drop_missing) return kept;
  for (Index r = 0; r < count; ++r) {
    Mask complete = Vec{} == Vec{};
    for (Index j = 0; j < columns; j += kLanes) {
      const Vec value = load(entry_of(strips, r, j));
      complete = complete & (value == value);
    }
    if (all_lanes(complete)) continue;
    kept -= weights.data[r] > 0;
    weights.data[r] *= 0;
  }
  clear_gaps(strips, count, columns, weights.data);
  return kept;
}

inline void scale_rows(Panel strips, Index count, Index columns, const double* factors) {
  for (Index j = 0; j < columns; j += kLanes) {
    double* const column = entry_of(strips, 0, j);
    for (Index r = 0; r < count; ++r) {
      store(column + r * kMostLanes, load(column + r * kMostLanes) * splat(factors[r]));
    }
  }
}

// Of a vector of columns, with weights unless those are null.
LINREG_INLINE Vec sum_squares(const double* column, Index count, const double* weights = nullptr) {
  Vec sums[4] = {};
  const auto add = [&](Index r, Vec& sum) {
    const Vec value = load(column + r * kMostLanes);
    sum = multiply_add(weights ? value * splat(weights[r]) : value, value, sum);
  };
  Index r = 0;
  for (; r + 4 <= count; r += 4) {
    LINREG_UNROLL
    for (Index e = 0; e < 4; ++e) add(r + e, sums[e]);
  }
  for (; r < count; ++r) add(r, sums[0]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Calls visit(sweep, prefetcher) for each few of some columns. The prefetcher fetches the next few,
// which after the last are the first of the next block.
template <class Visit>
LINREG_INLINE void for_each_sweep(const Table& table, Range block, Range next_block, Range columns,
                                  Index prefetch_calls, const Visit& visit) {
  for (Index j = columns.begin; j < columns.end; j += kSweep) {
    const bool last = j + kSweep >= columns.end;
    const Index next = last ? columns.begin : j + kSweep;
    Prefetcher prefetcher(table, last ? next_block : block,
                          {next - 1, smaller(next + kSweep, columns.end) - 1}, prefetch_calls);
    visit(Range{j, smaller(j + kSweep, columns.end)}, prefetcher);
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
