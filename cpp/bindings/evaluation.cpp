// Given coefficients: the loss, and predictions.
#include <numeric>
#include <optional>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/records.hpp"
#include "bindings/table.hpp"
#include "linalg/passes.hpp"
#include "linalg/residuals.hpp"

namespace linreg {
namespace {

double size_of_pass(const Table& table, Index outputs) {
  return static_cast<double>(table.rows) * static_cast<double>(width(table) * (outputs + 4));
}

bool has_shape(py::handle object, std::initializer_list<Index> shape) {
  if (!is_dense<double>(object)) return false;
  const py::array array = as_array(object);
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

py::object loss(py::handle view, py::handle coef, py::handle intercept, bool gradient) {
  const Table& table = table_of(view);
  const Index p = table.features, k = table.targets;
  const bool shared = PyFloat_Check(intercept.ptr());
  if (!(Box<TableView>::of(view).y.ndim == 1 ? has_shape(coef, {p}) : has_shape(coef, {k, p})) ||
      !(shared || has_shape(intercept, {k}))) {
    return py::none();
  }
  const Dense<double> slopes(coef), intercepts(shared ? Py_None : intercept);
  Buffer<Twofold> params(k * (p + 1));
  for (Index t = 0; t < k; ++t) {
    Twofold* const own = &params[t * (p + 1)];
    own[0] = twofold(shared ? PyFloat_AS_DOUBLE(intercept.ptr()) : intercepts.data()[t]);
    for (Index j = 0; j < p; ++j) own[1 + j] = twofold(slopes.data()[t * p + j]);
  }
  std::optional<ResidualSums> sums;
  run(size_of_pass(table, 6 * k), [&] { sums.emplace(table, params.data(), gradient); });

  const double weight = sums->weight();
  double mse = 0;
  for (Index t = 0; t < k; ++t) mse += sums->squares(t) / weight / static_cast<double>(k);
  if (!(mse < HUGE_VAL && weight > 1e-30 && weight < 1e30)) mse = NAN;
  if (!gradient) return py::make_tuple(mse, py::none());
  const py::array slope = make_array<double>({p + 1});
  double* const out = Dense<double>(slope).data();
  for (Index j = 0; j <= p; ++j) out[j] = -2 * (sums->product(0, j < p ? 1 + j : 0).hi / weight);
  return py::make_tuple(mse, slope);
}

double log_weights(py::handle view, bool has_gaps) {
  const Table table = has_gaps ? table_of(view) : some_columns(table_of(view), 0, 0);
  double total = 0;
  run(size_of_pass(table, 0), [&] { total = log_weights_pass(table); });
  return total;
}

py::array cross_products(py::handle view) {
  const Table& table = table_of(view);
  const Index p = table.features;
  const Buffer<double> no_shift(p, 0.0);
  Buffer<double> sums((p + 2) * (p + 1));
  run(size_of_fit(table), [&] { gram_pass(table, no_shift.data(), {0, p + 1}, sums.data()); });
  const py::array products = make_array<double>({p, p});
  double* const out = Dense<double>(products).data();
  for (Index i = 0; i < p; ++i) {
    for (Index j = 0; j < p; ++j) out[i * p + j] = j < i ? 0 : sums[(i + 1) * (p + 1) + j + 1];
  }
  return products;
}

py::tuple project(py::handle view, py::handle any_centre, py::handle any_low, py::handle any_matrix,
                  py::handle any_offsets) {
  const Table& table = table_of(view);
  const Dense<double> centre(any_centre), low(any_low), matrix(any_matrix), offsets(any_offsets);
  const Index p = width(table), count = offsets.size();
  Buffer<double> added(count);
  for (Index t = 0; t < count; ++t) {
    added[t] = offsets.data()[t] -
               std::transform_reduce(low.data(), low.data() + p, matrix.data() + t * p, 0.0);
  }
  const py::array values = matrix.ndim() == 1 ? make_array<double>({table.rows})
                                              : make_array<double>({count, table.rows});
  auto* const out = static_cast<double*>(const_cast<void*>(values.data()));
  bool finite = false;
  run(size_of_pass(table, count), [&] {
    finite = project_pass(table, centre.data(), matrix.data(), added.data(), count, out);
  });
  return py::make_tuple(values, finite);
}

py::array residuals(py::handle view, py::handle given) {
  const Table& table = table_of(view);
  HeldFields held(given);
  Residuals pointers = held.residuals();
  pointers.scales = held.hold(given.attr("scales"));
  const py::array values = make_array<double>({table.rows, table.targets});
  double* const out = Dense<double>(values).data();
  run(size_of_pass(table, 3 * table.features), [&] { residual_pass(table, pointers, out); });
  return values;
}

py::array path_squares(py::handle view, py::handle given) {
  const Table& table = table_of(view);
  const Dense<double> slopes(given.attr("slopes")), basis(given.attr("basis")),
      mixing(given.attr("mixing")), weights(given.attr("weights"));
  const Path path{basis.data(), mixing.data(), weights.data(), mixing.shape(0), mixing.shape(1)};
  const py::array sums = make_array<double>({path.count, table.targets});
  double* const out = Dense<double>(sums).data();
  run(size_of_pass(table, path.rank * (table.features + path.count)),
      [&] { path_squares_pass(table, slopes.data(), path, out); });
  return sums;
}

}  // namespace

void bind_evaluation(py::module_& module) {
  define<loss>(module, "loss");
  define<log_weights>(module, "log_weights");
  define<cross_products>(module, "cross_products");
  define<project>(module, "project");
  define<path_squares>(module, "path_squares");
  define<residuals>(module, "residuals");
}

}  // namespace linreg
