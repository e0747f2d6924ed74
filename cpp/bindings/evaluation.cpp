// Given coefficients: residual sums and predictions.
#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/views.hpp"
#include "linalg/passes.hpp"

namespace linreg {
namespace {

double size_of_pass(const Table& table, Index outputs) {
  return static_cast<double>(table.rows) * static_cast<double>(width(table) * (outputs + 4));
}

Dense<double> residual_sums(const py::sequence& x, const py::sequence& y, py::handle weights,
                            bool drop, const Dense<double>& params, bool gradient) {
  const TableView view(x, y, weights, drop);
  const Table& table = view.table();
  Buffer<Twofold> exact(params.size()), sums(table.targets * (table.features + 2));
  for (Index i = 0; i < exact.size(); ++i) exact[i] = twofold(params.data()[i]);
  run(size_of_pass(table, 6 * table.targets),
      [&] { residual_pass(table, exact.data(), gradient, sums.data()); });
  Dense<double> rounded({table.targets, table.features + 2});
  double* const out = rounded.mutable_data();
  for (Index i = 0; i < sums.size(); ++i) out[i] = sums[i].hi;
  return rounded;
}

Dense<double> cross_products(const py::sequence& x, py::handle weights) {
  const TableView view(x, py::tuple(), weights, false);
  const Table& table = view.table();
  const Buffer<double> no_shift(table.features, 0.0);
  Dense<double> sums({table.features + 2, table.features + 1});
  double* const out = sums.mutable_data();
  run(size_of_fit(table), [&] { gram_pass(table, no_shift.data(), out); });
  return sums;
}

py::tuple project(const py::sequence& x, const Dense<double>& shift, const Dense<double>& matrix,
                  const Dense<double>& offsets) {
  const TableView view(x, py::tuple(), py::none(), false);
  const Table& table = view.table();
  const Index count = offsets.size();
  Dense<double> result({count, table.rows});
  double* const out = result.mutable_data();
  const double *const shifts = shift.data(), *const factors = matrix.data(),
                      *const added = offsets.data();
  bool finite = false;
  run(size_of_pass(table, count),
      [&] { finite = project_pass(table, shifts, factors, added, count, out); });
  return py::make_tuple(result, finite);
}

}  // namespace

void bind_evaluation(py::module_& module) {
  module.def("residual_sums", residual_sums);
  module.def("cross_products", cross_products);
  module.def("project", project);
}

}  // namespace linreg
