// Reads NumPy arrays as columns, without copying them.
#pragma once

#include <pybind11/numpy.h>

#include <optional>

#include "kernels/table.hpp"
#include "runtime/buffer.hpp"

namespace linreg {

namespace py = pybind11;

// For small or freshly made arrays only: anything not contiguous is copied.
template <class T>
using Dense = py::array_t<T, py::array::c_style>;

// Columns that the facade has read: a sequence of blocks (values, low parts or None, epsilon),
// where values has the shape (..., rows, columns). Leading axes are left to the caller.
class TableView {
 public:
  // A table without targets has no y blocks. `weights` is None or has the shape (..., rows).
  TableView(const py::sequence& x, const py::sequence& y, py::handle weights, bool drop_missing);

  const Table& table() const { return table_; }
  void set_order(const Index* order) { table_.order = order; }

 private:
  Buffer<Column, 32> columns_;
  Table table_;
};

// The caller's own arrays, if they need no reading: exact ndarrays of native float64, float32,
// int64 or int32, with one or two axes and matching rows.
class PlainView {
 public:
  static bool accepts(py::handle x, py::handle y, py::handle weights);
  static bool accepts_line(py::handle x, py::handle y);
  PlainView(py::handle x, py::handle y, py::handle weights, bool drop_missing);

  const Table& table() const { return table_; }

 private:
  Buffer<Column, 32> columns_;
  Table table_;
};

}  // namespace linreg
