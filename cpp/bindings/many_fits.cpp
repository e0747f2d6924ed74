// Batches, groups and windows.
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/table.hpp"
#include "solvers/labels.hpp"
#include "solvers/members.hpp"
#include "solvers/rolling.hpp"

namespace linreg {
namespace {

// The solution holds these arrays while they are filled.
template <class T>
T* output(const py::object& array) {
  return array.is_none() ? nullptr : static_cast<T*>(py::array(array).mutable_data());
}

ManyFits many_fits_of(double alpha, Index min_rows, py::handle out) {
#define OUTPUT(T, name) output<T>(LINREG_FIELD(out, name))
  ManyFits fits{LINREG_FIELD(out, "has_intercept").cast<bool>(),
                alpha,
                min_rows,
                OUTPUT(Step, "step"),
                OUTPUT(int64_t, "n_obs"),
                OUTPUT(double, "coef"),
                OUTPUT(double, "intercept"),
                OUTPUT(double, "stderr"),
                OUTPUT(double, "residual_rms"),
                OUTPUT(double, "target_spread"),
                OUTPUT(double, "root_weight"),
                OUTPUT(double, "centre"),
                OUTPUT(double, "centre_low"),
                OUTPUT(double, "centre_value")};
  if (fits.centre && (fits.factor = OUTPUT(double, "factor"))) {
    fits.order = OUTPUT(int64_t, "order");
    fits.own_constant = OUTPUT(bool, "own_constant");
  }
  return fits;
#undef OUTPUT
}

bool fit_stack(const TableView& view, const ManyFits& fits) {
  std::vector<Axis> axes;
  double size = size_of_fit(view.table);
  for (const Axis& axis : view.axes) {
    if (axis.length != 1) axes.push_back(axis);
    size *= static_cast<double>(axis.length);
  }
  bool acceptable = false;
  run(size, [&] { acceptable = fit_batch(view.table, axes, fits); });
  return acceptable;
}

bool fit_many(py::handle view, py::handle rows, double alpha, Index min_rows, py::handle out) {
  const ManyFits fits = many_fits_of(alpha, min_rows, out);
  const Dense<Index> bounds(LINREG_FIELD(rows, "bounds")), order(LINREG_FIELD(rows, "order"));
  if (!bounds.data()) return fit_stack(Box<TableView>::of(view), fits);
  Table table = table_of(view);
  table.order = order.data();
  const Index groups = bounds.size() - 1;
  const py::object window = LINREG_FIELD(rows, "window");
  bool acceptable = false;
  if (window.is_none()) {
    run(4 * size_of_fit(table),
        [&] { acceptable = fit_groups(table, bounds.data(), groups, fits); });
    return acceptable;
  }
  const Dense<int64_t> ticks(LINREG_FIELD(rows, "ticks"));
  const Dense<double> times(LINREG_FIELD(rows, "times")), spans(LINREG_FIELD(rows, "time_spans"));
  const Windows windows{window.cast<Index>(), ticks.data(), times.data(),
                        LINREG_FIELD(rows, "tick_span").cast<uint64_t>(), spans.data()};
  run(20 * size_of_fit(table),
      [&] { acceptable = fit_rolling(table, windows, bounds.data(), groups, fits); });
  return acceptable;
}

py::tuple numbered(py::handle given) {
  const Dense<uint64_t> keys(given);
  const Index rows = keys.shape(0), words = keys.shape(1);
  py::array_t<Index> codes(rows);
  Index* const out = codes.mutable_data();
  std::vector<Index> first_rows;
  run(20 * static_cast<double>(rows),
      [&] { first_rows = number_labels(keys.data(), rows, words, out); });
  return py::make_tuple(
      codes, py::array_t<Index>(static_cast<Index>(first_rows.size()), first_rows.data()));
}

py::tuple ordered(py::handle any_codes, py::handle any_ranks) {
  const Dense<Index> codes(any_codes), ranks(any_ranks);
  const Index count = codes.size(), groups = ranks.size();
  py::array_t<Index> order(count), bounds(groups + 1);
  Index *const rows = order.mutable_data(), *const limits = bounds.mutable_data();
  run(20 * static_cast<double>(count),
      [&] { order_rows(codes.data(), count, ranks.data(), groups, rows, limits); });
  return py::make_tuple(order, bounds);
}

}  // namespace

void bind_many_fits(py::module_& module) {
  define<fit_many>(module, "fit_many");
  define<numbered>(module, "number_labels");
  define<ordered>(module, "order_rows");
}

}  // namespace linreg
