// Given coefficients: the loss, and predictions.
#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/table.hpp"
#include "linalg/passes.hpp"
#include "runtime/buffer.hpp"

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
  Buffer<Twofold> params(k * (p + 1)), sums(residual_sums_size(table));
  for (Index t = 0; t < k; ++t) {
    Twofold* const own = &params[t * (p + 1)];
    own[0] = twofold(shared ? PyFloat_AS_DOUBLE(intercept.ptr()) : intercepts.data()[t]);
    for (Index j = 0; j < p; ++j) own[1 + j] = twofold(slopes.data()[t * p + j]);
  }
  run(size_of_pass(table, 6 * k),
      [&] { residual_pass(table, params.data(), gradient, sums.data()); });

  const double weight = sums[k * (p + 2)].hi;
  double mse = 0;
  for (Index t = 0; t < k; ++t) mse += sums[t * (p + 2)].hi / weight / static_cast<double>(k);
  if (!(mse < HUGE_VAL && weight > 1e-30 && weight < 1e30)) mse = NAN;
  if (!gradient) return py::make_tuple(mse, py::none());
  const py::array slope = make_array<double>({p + 1});
  double* const out = Dense<double>(slope).data();
  for (Index j = 0; j <= p; ++j) out[j] = -2 * (sums[j < p ? 2 + j : 1].hi / weight);
  return py::make_tuple(mse, slope);
}

py::array cross_products(py::handle view) {
  const Table& table = table_of(view);
  const Index p = table.features;
  const Buffer<double> no_shift(p, 0.0);
  Buffer<double> sums((p + 2) * (p + 1));
  run(size_of_fit(table), [&] { gram_pass(table, no_shift.data(), sums.data()); });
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
    double at_low = 0;
    for (Index j = 0; j < p; ++j) at_low += matrix.data()[t * p + j] * low.data()[j];
    added[t] = offsets.data()[t] - at_low;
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

}  // namespace

void bind_evaluation(py::module_& module) {
  define<loss>(module, "loss");
  define<cross_products>(module, "cross_products");
  define<project>(module, "project");
}

}  // namespace linreg
