#include "bindings/many_fits.hpp"

#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/table.hpp"
#include "solvers/after_fits.hpp"
#include "solvers/rolling.hpp"

namespace linreg {
namespace {

// The solution holds these arrays while they are read or filled.
template <class T>
T* output(const py::object& array) {
  return array.is_none() ? nullptr
                         : reinterpret_cast<T*>(py::detail::array_proxy(array.ptr())->data);
}

}  // namespace

ManyFits many_fits_of(double alpha, Index min_rows, py::handle out) {
#define OUTPUT(T, name) output<T>(LINREG_FIELD(out, name))
  ManyFits fits{LINREG_FIELD(out, "has_intercept").cast<bool>(),
                alpha,
                min_rows,
                OUTPUT(Step, "step"),
                OUTPUT(int64_t, "n_obs"),
                OUTPUT(double, "coef"),
                OUTPUT(double, "intercept")};
  if ((fits.residual_rms = OUTPUT(double, "residual_rms"))) {
    fits.errors = OUTPUT(double, "stderr");
    fits.target_spread = OUTPUT(double, "target_spread");
    fits.root_weight = OUTPUT(double, "root_weight");
    fits.freedom = OUTPUT(double, "freedom");
  }
  if ((fits.centre_value = OUTPUT(double, "centre_value"))) {
    fits.centre = OUTPUT(double, "centre");
    fits.centre_low = OUTPUT(double, "centre_low");
    fits.centre_value_low = OUTPUT(double, "centre_value_low");
    fits.partial = OUTPUT(double, "partial");
  }
  if (fits.centre && (fits.factor = OUTPUT(double, "factor"))) {
    fits.order = OUTPUT(int64_t, "order");
    fits.own_constant = OUTPUT(bool, "own_constant");
    fits.centre_errors = OUTPUT(double, "centre_errors");
  }
  if (!fits.centre_value && (fits.residuals = OUTPUT(double, "residuals"))) {
    fits.forecasts = OUTPUT(double, "forecasts");
  }
  return fits;
#undef OUTPUT
}

Members stack_of(py::handle view) { return {table_of(view), Box<TableView>::of(view).axes}; }

double size_of(const Members& stack) {
  return size_of_fit(stack.table) * static_cast<double>(stack.count);
}

namespace {

bool fit_windows(Table table, py::handle rows, const ManyFits& fits) {
  const Dense<Index> bounds(LINREG_FIELD(rows, "bounds")), order(LINREG_FIELD(rows, "order"));
  const Dense<int64_t> ticks(LINREG_FIELD(rows, "ticks"));
  const Dense<double> times(LINREG_FIELD(rows, "times")), spans(LINREG_FIELD(rows, "time_spans"));
  const Windows windows{LINREG_FIELD(rows, "window").cast<Index>(),
                        ticks.data(),
                        times.data(),
                        LINREG_FIELD(rows, "tick_span").cast<uint64_t>(),
                        spans.data(),
                        LINREG_FIELD(rows, "halflife").cast<double>()};
  table.order = order.data();
  const Index groups = bounds.size() - 1;
  bool acceptable = false;
  run(5 * size_of_fit(table),
      [&] { acceptable = fit_rolling(table, windows, bounds.data(), groups, fits); });
  return acceptable;
}

bool fit_many(py::handle view, py::handle rows, double alpha, Index min_rows, py::handle out) {
  const ManyFits fits = many_fits_of(alpha, min_rows, out);
  const Table& table = table_of(view);
  if (!LINREG_FIELD(rows, "window").is_none()) return fit_windows(table, rows, fits);
  const Dense<Index> codes(LINREG_FIELD(rows, "codes")), ranks(LINREG_FIELD(rows, "ranks"));
  bool acceptable = false;
  if (codes.data()) {
    const Index groups = ranks.size();
    run(4 * size_of_fit(table),
        [&] { acceptable = fit_groups(table, codes.data(), ranks.data(), groups, fits); });
  } else {
    const Members stack = stack_of(view);
    run(size_of(stack), [&] { acceptable = fit_batch(stack, fits); });
  }
  return acceptable;
}

py::none evaluate_many(py::handle view, py::handle rows, py::handle solution, py::handle out) {
  const ManyFits fits = many_fits_of(0, 0, solution);
  const Dense<Index> codes(LINREG_FIELD(rows, "codes")), ranks(LINREG_FIELD(rows, "ranks"));
  py::array values = as_array(out);
  double* const first = static_cast<double*>(values.mutable_data());
  if (codes.data()) {
    const Table& table = table_of(view);
    const Index groups = ranks.size(), targets = values.shape(1);
    run(size_of_fit(table) * static_cast<double>(targets),
        [&] { evaluate_groups(table, codes.data(), ranks.data(), groups, targets, fits, first); });
  } else {
    const Members stack = stack_of(view);
    const Index member_step = values.strides(0) / 8, row_step = values.strides(1) / 8;
    run(size_of(stack),
        [&] { evaluate_stack(stack, ranks.data(), fits, first, member_step, row_step); });
  }
  return {};
}

py::array robust_errors(py::handle view, py::handle rows, Index kind, Index lags, py::handle out) {
  const ManyFits fits = many_fits_of(0, 0, out);
  const Dense<Index> bounds(LINREG_FIELD(rows, "bounds")), order(LINREG_FIELD(rows, "order"));
  Table sorted = table_of(view);
  sorted.order = order.data();
  const Members members =
      bounds.data() ? Members(sorted, bounds.data(), bounds.size() - 1) : stack_of(view);
  py::array_t<bool> needs_care(members.count);
  bool* const flags = needs_care.mutable_data();
  run(4 * (bounds.data() ? size_of_fit(sorted) : size_of(members)),
      [&] { find_robust_errors(members, {kind, lags}, fits, flags); });
  return std::move(needs_care);
}

py::tuple codes_and_first_rows(Index rows,
                               const std::function<std::vector<Index>(Index*)>& number) {
  py::array_t<Index> codes(rows);
  Index* const out = codes.mutable_data();
  std::vector<Index> first_rows;
  run(20 * static_cast<double>(rows), [&] { first_rows = number(out); });
  return py::make_tuple(
      codes, py::array_t<Index>(static_cast<Index>(first_rows.size()), first_rows.data()));
}

py::tuple numbered(py::handle given) {
  const Dense<uint64_t> keys(given);
  const Index rows = keys.shape(0), words = keys.shape(1);
  bool are_codes = false;
  const py::tuple found = codes_and_first_rows(rows, [&](Index* codes) {
    const auto* const whole = reinterpret_cast<const int64_t*>(keys.data());
    const std::vector<Index> first_rows =
        words == 1 ? number_close_labels(whole, rows, codes, are_codes) : std::vector<Index>();
    return first_rows.empty() ? number_labels(keys.data(), rows, words, codes) : first_rows;
  });
  if (!are_codes) return found;
  return py::make_tuple(given.attr("view")("int64").attr("reshape")(rows), found[1]);
}

py::object numbered_text(py::handle series) {
  std::vector<TextChunk> chunks;
  const std::shared_ptr<void> memory = read_arrow_text(series, chunks);
  if (!memory) return py::none();
  Index rows = 0;
  for (const TextChunk& chunk : chunks) rows += chunk.rows;
  return codes_and_first_rows(rows, [&](Index* codes) { return number_labels(chunks, codes); });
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
  define<evaluate_many>(module, "evaluate_many");
  define<robust_errors>(module, "robust_errors");
  define<numbered>(module, "number_labels");
  define<numbered_text>(module, "number_text");
  define<ordered>(module, "order_rows");
}

}  // namespace linreg
