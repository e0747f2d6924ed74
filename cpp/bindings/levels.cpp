// Rows in levels: fixed effects and clusters.
#include "solvers/levels.hpp"

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/table.hpp"

namespace linreg {
namespace {

// Holds the arrays of a sequence of (codes, values).
struct HeldEffects {
  explicit HeldEffects(py::handle given) {
    for (const py::handle pair : given) {
      const auto& [codes, values] =
          held.emplace_back(py::object(pair[py::int_(0)]), py::object(pair[py::int_(1)]));
      all.push_back({codes.data(), values.data()});
    }
  }

  std::vector<std::pair<Dense<Index>, Dense<double>>> held;
  std::vector<LevelValues> all;
};

py::object summarize_left(py::handle view, py::handle given, bool with_lows) {
  const Table& table = table_of(view);
  const HeldEffects effects(given);
  Summary summary(table.features, table.targets);
  bool acceptable = false;
  run(2 * size_of_fit(table),
      [&] { acceptable = summarize_absorbed(table, effects.all, with_lows, summary); });
  return acceptable ? Box<Summary>::make(std::move(summary)) : py::none();
}

py::none sum_left(py::handle view, py::handle given, py::handle any_coef, py::handle any_codes,
                  py::handle totals) {
  const Table& table = table_of(view);
  const HeldEffects effects(given);
  const Dense<double> coef(any_coef), sums(totals);
  const Dense<Index> codes(any_codes);
  run(10 * static_cast<double>(table.rows * width(table)),
      [&] { sum_absorbed(table, effects.all, coef.data(), codes.data(), sums.data()); });
  return {};
}

py::array subtract_effects(py::handle view, py::handle given, bool with_lows) {
  const Table& table = table_of(view);
  const HeldEffects effects(given);
  const Index stride = round_up(table.rows + kMostLanes, kMostLanes) | kMostLanes;
  const Index size = width(table) * stride;
  const py::array left = make_array<double>({1 + with_lows, width(table), stride});
  double* const out = Dense<double>(left).data();
  run(10 * static_cast<double>(size), [&] {
    subtract_effects_pass(table, effects.all, {out, stride}, with_lows ? out + size : nullptr);
  });
  return left[py::make_tuple(py::ellipsis(), py::slice(0, table.rows, 1))];
}

py::none add_to_levels(py::handle any_values, py::handle any_factors, py::handle any_codes,
                       py::handle totals) {
  py::array values = as_array(any_values);
  if (values.strides(1) != sizeof(double)) values = values.attr("copy")();
  const Dense<double> factors(any_factors), sums(totals);
  const Grid<const double> grid{static_cast<const double*>(values.data()), values.strides(0) / 8};
  const Dense<Index> codes(any_codes);
  const Index columns = values.shape(0), rows = values.shape(1), levels = sums.shape(1);
  run(10 * static_cast<double>(columns * rows), [&] {
    add_by_level(grid, columns, rows, factors.data(), codes.data(), {sums.data(), levels});
  });
  return {};
}

}  // namespace

void bind_levels(py::module_& module) {
  define<subtract_effects>(module, "subtract_effects");
  define<summarize_left>(module, "summarize_absorbed");
  define<sum_left>(module, "sum_absorbed");
  define<add_to_levels>(module, "add_by_level");
}

}  // namespace linreg
