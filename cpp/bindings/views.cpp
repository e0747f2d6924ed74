#include "bindings/views.hpp"

#include <cfloat>

namespace linreg {
namespace {

py::array as_array(py::handle object) { return py::reinterpret_borrow<py::array>(object); }

std::optional<Type> type_of(py::handle array) {
  using Api = py::detail::npy_api;
  const auto* dtype =
      py::detail::array_descriptor_proxy(py::detail::array_proxy(array.ptr())->descr);
  if (dtype->byteorder != '=') return {};
  switch (dtype->type_num) {
    case Api::NPY_DOUBLE_:
      return Type::float64;
    case Api::NPY_FLOAT_:
      return Type::float32;
    case Api::NPY_LONGLONG_:
      return Type::int64;
    case Api::NPY_LONG_:
      return sizeof(long) == 8 ? Type::int64 : Type::int32;
    case Api::NPY_INT_:
      return Type::int32;
    default:
      return {};
  }
}

Column first_column(const py::array& array, py::ssize_t row_axis) {
  const Type type = type_of(array).value();
  const double epsilon = type == Type::float64   ? DBL_EPSILON
                         : type == Type::float32 ? FLT_EPSILON
                                                 : 0;
  return {static_cast<const char*>(array.data()), array.strides(row_axis), type, epsilon, nullptr};
}

Column* repeat_column(Column column, Index count, Index step, Column* out) {
  for (Index j = 0; j < count; ++j) {
    *out = column;
    out->data += j * step;
    if (column.low) out->low += j * step;
    ++out;
  }
  return out;
}

py::array values_of(py::handle block) { return py::reinterpret_borrow<py::tuple>(block)[0]; }

Index count_columns(const py::sequence& blocks) {
  Index count = 0;
  for (const auto& block : blocks) {
    const py::array values = values_of(block);
    count += values.shape(values.ndim() - 1);
  }
  return count;
}

Index plain_columns(py::handle object) {
  if (object.is_none()) return 0;
  const py::array array = as_array(object);
  return array.ndim() == 1 ? 1 : array.shape(1);
}

// 0 unless the object is a plain array.
Index plain_rows(py::handle object, py::ssize_t most_axes) {
  // Subclasses, such as masked arrays, mean more than their bytes.
  if (Py_TYPE(object.ptr()) != py::detail::npy_api::get().PyArray_Type_) return 0;
  const py::array array = as_array(object);
  if (array.ndim() < 1 || array.ndim() > most_axes || !type_of(array)) return 0;
  return plain_columns(object) > 0 ? array.shape(0) : 0;
}

}  // namespace

TableView::TableView(const py::sequence& x, const py::sequence& y, py::handle weights,
                     bool drop_missing)
    : columns_(count_columns(x) + count_columns(y) + 1),
      table_{columns_.data(), 0,       count_columns(x), count_columns(y),
             nullptr,         nullptr, drop_missing} {
  Column* next = columns_.data();
  for (const py::sequence& blocks : {x, y}) {
    for (const auto& item : blocks) {
      const py::tuple block = item;
      const py::array values = values_of(block);
      const py::ssize_t last = values.ndim() - 1;
      Column column = first_column(values, last - 1);
      column.epsilon = block[2].cast<double>();
      if (!block[1].is_none()) column.low = static_cast<const char*>(as_array(block[1]).data());
      next = repeat_column(column, values.shape(last), values.strides(last), next);
      table_.rows = values.shape(last - 1);
    }
  }
  if (weights.is_none()) return;
  *next = first_column(as_array(weights), as_array(weights).ndim() - 1);
  table_.weights = next;
}

bool PlainView::accepts(py::handle x, py::handle y, py::handle weights) {
  const Index rows = plain_rows(x, 2);
  return rows > 0 && plain_rows(y, 2) == rows &&
         (weights.is_none() || plain_rows(weights, 1) == rows);
}

bool PlainView::accepts_line(py::handle x, py::handle y) {
  const Index rows = plain_rows(x, 1);
  return rows > 0 && plain_rows(y, 1) == rows;
}

PlainView::PlainView(py::handle x, py::handle y, py::handle weights, bool drop_missing)
    : columns_(plain_columns(x) + plain_columns(y) + 1),
      table_{columns_.data(), as_array(x).shape(0), plain_columns(x), plain_columns(y), nullptr,
             nullptr,         drop_missing} {
  Column* next = columns_.data();
  for (const py::handle object : {x, y, weights}) {
    if (object.is_none()) continue;
    const py::array array = as_array(object);
    next = repeat_column(first_column(array, 0), plain_columns(object),
                         array.strides(array.ndim() - 1), next);
  }
  if (!weights.is_none()) table_.weights = next - 1;
}

}  // namespace linreg
