// Views of the caller's data: one pointer and stride per column, so no layout needs a copy.
#pragma once

#include <stdint.h>

#include "kernels/vector.hpp"

namespace linreg {

enum class Type { float64, float32, int64, int32 };

struct Column {
  const char* data;
  Index stride;  // in bytes
  Type type;
  double epsilon;   // relative precision of the values as the user gave them; 0 if exact
  const char* low;  // null, or float64 remainders with the same stride, for values beyond 53 bits
};

struct Range {
  Index begin, end;
};

struct Table {
  const Column* columns;  // the features, then the targets
  Index rows, features, targets;
  const Column* weights;  // or null
  const Index* order;     // null, or which row of the columns each row of the table is
  bool drop_missing;
};

inline namespace LINREG_ISA {

LINREG_INLINE Index width(const Table& table) { return table.features + table.targets; }

LINREG_INLINE Index source_row(const Table& table, Index row) {
  return table.order ? table.order[row] : row;
}

LINREG_INLINE Column from_row(Column column, Index row) {
  column.data += row * column.stride;
  if (column.low) column.low += row * column.stride;
  return column;
}

// Fetches the next eight rows of the first columns.
LINREG_INLINE void prefetch_rows(const Table& table, Index row, Index columns) {
  for (Index j = 0; !table.order && j < columns; ++j) {
    const Column& column = table.columns[j];
    // Columns side by side in memory then cover all the lines of their rows.
    prefetch(column.data + row * column.stride + (column.stride > 8 ? 64 * j : 0));
  }
}

// Some of the columns, as the features of a table of their own.
LINREG_INLINE Table some_columns(Table table, Index first, Index count) {
  table.columns += first;
  table.features = count;
  table.targets = 0;
  return table;
}

inline bool has_low_parts(const Table& table) {
  for (Index j = 0; j < width(table); ++j) {
    if (table.columns[j].low) return true;
  }
  return false;
}

// Calls visit with a value of the column's element type.
template <class Visit>
LINREG_INLINE auto with_type(Type type, const Visit& visit) {
  if (type == Type::float64) return visit(double{});
  if (type == Type::float32) return visit(float{});
  if (type == Type::int64) return visit(int64_t{});
  return visit(int32_t{});
}

LINREG_INLINE Index size_of(Type type) {
  return with_type(type, [](auto element) { return Index{sizeof element}; });
}

// Calls visit with the number of features as a constant, so that loops unroll, or 0 for many.
template <Index kValue>
struct Constant {
  static constexpr Index value = kValue;
};

template <Index kMost = 6, class Visit>
LINREG_INLINE auto with_features(Index features, const Visit& visit) {
  if constexpr (kMost > 0) {
    if (features != kMost) return with_features<kMost - 1>(features, visit);
  }
  return visit(Constant<kMost>{});
}

template <class Element>
LINREG_INLINE double read(const char* address) {
  return static_cast<double>(load<Element>(address));
}

// An integer that float64 would round reads as infinite. The fit is then refused, and the caller
// supplies the column with low parts.
template <>
LINREG_INLINE double read<int64_t>(const char* address) {
  constexpr uint64_t kLimit = uint64_t{1} << 53;
  const int64_t value = load<int64_t>(address);
  return static_cast<uint64_t>(value) + kLimit > 2 * kLimit ? HUGE_VAL : static_cast<double>(value);
}

LINREG_INLINE double value_at(const Column& column, Index row) {
  const char* address = column.data + row * column.stride;
  return with_type(column.type, [=](auto element) { return read<decltype(element)>(address); });
}

LINREG_INLINE double low_at(const Column& column, Index row) {
  return column.low ? load<double>(column.low + row * column.stride) : 0.0;
}

// Whether all columns can be read as vectors of this type, and all rows count alike.
inline bool is_dense(const Table& table, Type type) {
  bool dense = !table.order && !table.weights && !table.drop_missing;
  for (Index j = 0; dense && j < width(table); ++j) {
    const Column& column = table.columns[j];
    dense = column.type == type && column.stride == size_of(type) && !column.low;
  }
  return dense;
}

// The weight of a source row: 0 if it is dropped, NaN if it holds a value that must be refused.
inline double checked_weight(const Table& table, Index row) {
  double weight = table.weights ? value_at(*table.weights, row) : 1.0;
  bool missing = weight != weight, infinite = weight < 0 || weight == HUGE_VAL;
  for (Index j = 0; j < width(table); ++j) {
    const double value = value_at(table.columns[j], row);
    missing |= value != value;
    infinite |= fabs(value) == HUGE_VAL;
  }
  if (infinite || (missing && !table.drop_missing)) return NAN;
  return missing ? 0.0 : weight;
}

}  // namespace LINREG_ISA
}  // namespace linreg
