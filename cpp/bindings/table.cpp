#include "bindings/table.hpp"

#include <cfloat>
#include <optional>

#include "bindings/bindings.hpp"

namespace linreg {
namespace {

// From linreg_fast._core.types.
py::handle columns_type, plain_numbers;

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

double epsilon_of(Type type) {
  return type == Type::float64 ? DBL_EPSILON : type == Type::float32 ? FLT_EPSILON : 0;
}

void append(std::vector<Column>& columns, const Column& column, Index count, Index step) {
  // Room for the weights too, so that many targets are not moved for their sake.
  const std::size_t size = columns.size() + static_cast<std::size_t>(count);
  if (size > columns.capacity()) columns.reserve(std::max(size + 1, 2 * columns.size()));
  for (Index j = 0; j < count; ++j) {
    columns.push_back({column.data + j * step, column.stride, column.type, column.epsilon,
                       column.low ? column.low + j * step : nullptr});
  }
}

// Its rows run along `row_axis`.
bool read_array(Argument& argument, std::vector<Column>& columns, int row_axis) {
  const auto* array = py::detail::array_proxy(argument.given.ptr());
  const std::optional<Type> type = type_of(argument.given);
  argument.ndim = array->nd - row_axis;
  if (!type || argument.ndim < 1 || argument.ndim > 2) return false;
  argument.rows = array->dimensions[row_axis];
  argument.width = argument.ndim == 2 ? array->dimensions[row_axis + 1] : 1;
  if (argument.rows == 0) return false;
  append(columns, {array->data, array->strides[row_axis], *type, epsilon_of(*type), nullptr},
         argument.width, array->strides[array->nd - 1]);
  return true;
}

bool is_list(PyObject* object) { return PyList_CheckExact(object) || PyTuple_CheckExact(object); }

// A list of floats and small integers, or of equally long lists of them.
bool read_list(Argument& argument, std::vector<Column>& columns) {
  PyObject* const* const items = PySequence_Fast_ITEMS(argument.given.ptr());
  const Index rows = argument.rows = PySequence_Fast_GET_SIZE(argument.given.ptr());
  if (rows == 0) return false;
  const bool nested = is_list(*items);
  const Index width = argument.width = nested ? PySequence_Fast_GET_SIZE(*items) : 1;
  argument.ndim = 1 + nested;
  for (Index r = 0; nested && r < rows; ++r) {
    if (!is_list(items[r]) || PySequence_Fast_GET_SIZE(items[r]) != width) return false;
  }
  const std::shared_ptr<double[]> values(new double[static_cast<std::size_t>(rows * width)]);
  double epsilon = 0;
  for (Index r = 0; r < rows; ++r) {
    PyObject* const* const row = nested ? PySequence_Fast_ITEMS(items[r]) : items + r;
    for (Index j = 0; j < width; ++j) {
      if (PyFloat_Check(row[j])) {
        values[r * width + j] = PyFloat_AS_DOUBLE(row[j]);
        epsilon = DBL_EPSILON;
        continue;
      }
      if (!PyLong_CheckExact(row[j])) return false;
      int overflow = 0;
      const long long whole = PyLong_AsLongLongAndOverflow(row[j], &overflow);
      if (overflow || whole >= 1LL << 53 || whole <= -(1LL << 53)) return false;
      values[r * width + j] = static_cast<double>(whole);
    }
  }
  argument.memory = values;
  append(columns,
         {reinterpret_cast<const char*>(values.get()), 8 * width, Type::float64, epsilon, nullptr},
         width, 8);
  return true;
}

// What _data has read. Each block has the shape (..., rows, columns).
void read_blocks(Argument& argument, std::vector<Column>& columns) {
  for (const py::handle block : LINREG_FIELD(argument.given, "blocks")) {
    const py::array values = LINREG_FIELD(block, "values");
    const py::object low = LINREG_FIELD(block, "low");
    const Index last = values.ndim() - 1;
    append(columns,
           {static_cast<const char*>(values.data()), values.strides(last - 1),
            type_of(values).value(), LINREG_FIELD(block, "epsilon").cast<double>(),
            low.is_none() ? nullptr : static_cast<const char*>(as_array(low).data())},
           values.shape(last), values.strides(last));
    argument.rows = values.shape(last - 1);
    argument.width += values.shape(last);
  }
  argument.ndim = static_cast<Index>(py::len(LINREG_FIELD(argument.given, "shape")));
  argument.names = LINREG_FIELD(argument.given, "names");
  argument.kinds = LINREG_FIELD(argument.given, "kinds");
}

// The number of leading axes, if these are arrays of shapes (..., n, p), (..., n) and (..., n).
int stacked_axes(py::handle x, py::handle y, py::handle weights) {
  if (!is_ndarray(x) || py::detail::array_proxy(x.ptr())->nd < 3) return 0;
  const py::array features = as_array(x);
  const auto matches = [&](py::handle other) {
    return is_ndarray(other) && as_array(other).ndim() + 1 == features.ndim() &&
           std::equal(features.shape(), features.shape() + features.ndim() - 1,
                      as_array(other).shape());
  };
  return matches(y) && (weights.is_none() || matches(weights))
             ? static_cast<int>(features.ndim()) - 2
             : 0;
}

void find_axes(TableView& view) {
  const auto values = [](const Argument& argument) -> py::array {
    if (is_ndarray(argument.given)) return as_array(argument.given);
    return LINREG_FIELD(py::sequence(LINREG_FIELD(argument.given, "blocks"))[0], "values");
  };
  const py::array x = values(view.x), y = view.table.targets ? values(view.y) : x;
  const py::array weights = view.table.weights ? values(view.weights) : y;
  for (Index a = 0; a + 2 < x.ndim(); ++a) {
    view.axes.push_back({x.shape(a), x.strides(a), y.strides(a), weights.strides(a)});
  }
}

py::tuple lengths_of(const std::vector<Axis>& axes) {
  py::tuple lengths(axes.size());
  for (std::size_t a = 0; a < axes.size(); ++a) lengths[a] = axes[a].length;
  return lengths;
}

bool read_given(Argument& argument, std::vector<Column>& columns, int row_axis) {
  const bool read = is_ndarray(argument.given)      ? read_array(argument, columns, row_axis)
                    : is_list(argument.given.ptr()) ? read_list(argument, columns)
                                                    : read_arrow(argument, columns);
  return read && argument.rows > 0 && argument.width > 0;
}

bool is_text(py::handle object, const char* text) {
  return PyUnicode_Check(object.ptr()) && PyUnicode_CompareWithASCIIString(object.ptr(), text) == 0;
}

py::object view(py::handle x, py::handle y, py::handle weights, py::handle missing) {
  static const py::handle usual = PyUnicode_InternFromString("raise");
  const bool drop = !missing.is(usual) && !is_text(missing, "raise"),
             trusted = py::type::handle_of(x).is(columns_type);
  if (drop && !is_text(missing, "drop")) return py::none();
  py::object boxed = Box<TableView>::make();
  TableView& view = Box<TableView>::of(boxed);
  view.columns.reserve(16);
  const int leading = stacked_axes(x, y, weights);
  for (const auto& [argument, given] :
       {std::pair{&view.x, x}, std::pair{&view.y, y}, std::pair{&view.weights, weights}}) {
    argument->given = py::reinterpret_borrow<py::object>(given);
    if (given.is_none() && argument != &view.x) continue;
    if (trusted && py::type::handle_of(given).is(columns_type)) {
      read_blocks(*argument, view.columns);
    } else if (!read_given(*argument, view.columns, leading) || argument->rows != view.x.rows ||
               view.weights.ndim > 1) {
      return py::none();
    }
  }
  view.table = {view.columns.data(),
                view.x.rows,
                view.x.width,
                view.y.width,
                weights.is_none() ? nullptr : &view.columns.back(),
                nullptr,
                drop};
  if (leading > 0 || view.x.ndim > 2) find_axes(view);
  return boxed;
}

py::object view_shared(py::handle x, py::handle y, py::handle weights, py::handle missing,
                       Index axis) {
  const py::array values = as_array(y);
  const std::optional<Type> type = type_of(y);
  const py::object boxed = type ? view(x, Py_None, weights, missing) : py::none();
  if (boxed.is_none()) return boxed;
  TableView& view = Box<TableView>::of(boxed);
  if (values.shape(axis += values.ndim()) != view.table.rows) return py::none();
  view.y = {py::reinterpret_borrow<py::object>(y), {}, {}, view.table.rows, 1, 1, nullptr};
  view.columns.insert(view.columns.begin() + view.table.features,
                      {static_cast<const char*>(values.data()), values.strides(axis), *type,
                       epsilon_of(*type), nullptr});
  view.table.columns = view.columns.data();
  view.table.targets = 1;
  if (view.table.weights) view.table.weights = &view.columns.back();
  for (Index a = 0; a < values.ndim(); ++a) {
    if (a != axis) view.axes.push_back({values.shape(a), 0, values.strides(a), 0});
  }
  return boxed;
}

py::object or_else(const py::object& value, py::handle otherwise) {
  return py::reinterpret_borrow<py::object>(value ? py::handle(value) : otherwise);
}

}  // namespace

void bind_table(py::module_& module) {
  const py::module_ types = py::module_::import("linreg_fast._core.types");
  columns_type = py::object(types.attr("Columns")).release();
  plain_numbers = py::object(types.attr("NUMBERS")).release();
#define FIELD(...) LINREG_GETTER(TableView, __VA_ARGS__)
  Box<TableView>::define(
      "linreg_fast._linreg_fast_native.Table",
      {FIELD("x", self.x.given), FIELD("y", self.y.given), FIELD("weights", self.weights.given),
       FIELD("drop", self.table.drop_missing), FIELD("rows", self.table.rows),
       FIELD("features", self.table.features), FIELD("targets", self.table.targets),
       FIELD("leading_shape", lengths_of(self.axes)),
       FIELD("is_line", self.x.ndim == 1 && self.y.ndim == 1),
       FIELD("target_shape",
             self.y.ndim > 1 ? py::tuple(py::make_tuple(self.y.width)) : py::tuple()),
       FIELD("names", or_else(self.x.names, Py_None)),
       FIELD("target_names", or_else(self.y.names, Py_None)),
       FIELD("kinds", or_else(self.x.kinds, plain_numbers)),
       FIELD("target_kinds", or_else(self.y.kinds, plain_numbers)),
       FIELD("weight_kinds",
             or_else(self.weights.kinds, self.table.weights ? plain_numbers : Py_None))});
#undef FIELD
  define<view>(module, "view");
  define<view_shared>(module, "view_shared");
}

}  // namespace linreg
