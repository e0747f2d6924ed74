// Views of some of a table's targets or rows.
#pragma once

#include <algorithm>

#include "kernels/table.hpp"
#include "runtime/buffer.hpp"

namespace linreg {

// X with some of the targets.
struct SomeTargets {
  SomeTargets(const Table& whole, Range targets)
      : table(whole), columns(whole.features + targets.end - targets.begin) {
    const Column* const y = whole.columns + whole.features;
    std::copy(y + targets.begin, y + targets.end, std::copy(whole.columns, y, columns.data()));
    table.columns = columns.data();
    table.targets = targets.end - targets.begin;
  }

  Table table;
  Buffer<Column, 64> columns;
};

// Every `step`-th of some rows, of a table without an order.
struct SomeRows {
  SomeRows(const Table& whole, Range rows, Index step = 1)
      : table(whole), columns(width(whole) + 1) {
    const auto part_of = [=](const Column& column) {
      Column part = from_row(column, rows.begin);
      part.stride *= step;
      return part;
    };
    std::transform(whole.columns, whole.columns + width(whole), columns.data(), part_of);
    if (whole.weights) table.weights = &(columns[width(whole)] = part_of(*whole.weights));
    table.columns = columns.data();
    table.rows = (rows.end - rows.begin) / step;
  }

  Table table;
  Buffer<Column, 64> columns;
};

}  // namespace linreg
