// The one way from Python's data to a Table.
#pragma once

#include <memory>
#include <vector>

#include "bindings/objects.hpp"
#include "solvers/labels.hpp"
#include "solvers/members.hpp"

namespace linreg {

// One of X, y and the weights. linreg_fast._core.types.Table documents what Python sees of it.
struct Argument {
  py::object given, names, kinds;  // the last two are null for no names, and for plain numbers
  Index rows = 0, width = 0, ndim = 0;
  std::shared_ptr<void> memory;  // whatever its columns point into, unless `given` holds that
};

struct TableView {
  Argument x, y, weights;
  std::vector<Column> columns;  // the features, the targets, then any weights
  std::vector<Axis> axes;       // the leading ones, if it is a stack of fits
  Table table{};
};

inline const Table& table_of(py::handle view) { return Box<TableView>::of(view).table; }

// Appends the columns of a Polars or Arrow frame or series. False unless all are numbers.
bool read_arrow(Argument& argument, std::vector<Column>& columns);

// The chunks of a Polars or Arrow series of text, and what holds their memory. Null for other
// types.
std::shared_ptr<void> read_arrow_text(py::handle series, std::vector<TextChunk>& chunks);

}  // namespace linreg
