// A single fit's standard errors, and the sums behind robust ones.
#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/records.hpp"
#include "bindings/table.hpp"
#include "solvers/sandwich.hpp"

namespace linreg {
namespace {

py::array errors_of(py::handle solution, py::handle any_roots) {
  HeldFields held(solution);
  const ErrorTerms terms = held.error_terms();
  const Dense<double> roots(any_roots);
  const py::array errors = make_array<double>({terms.targets, terms.features + 1});
  double* const out = Dense<double>(errors).data();
  if (roots.data()) {
    const Index length = roots.shape(2);
    run(static_cast<double>(roots.size() * (terms.rank + 20)),
        [&] { sandwich_errors(terms, roots.data(), length, out); });
  } else {
    run(static_cast<double>(terms.rank * terms.rank * terms.rank) / 6,
        [&] { standard_errors(terms, out); });
  }
  return errors;
}

py::tuple products_of_scores(py::handle view, py::handle solution, double power,
                             double least_free) {
  const Table& table = table_of(view);
  HeldFields held(solution);
  const ErrorTerms terms = held.error_terms();
  const Residuals residuals = held.residuals();
  const auto root_weight = solution.attr("root_weight").cast<double>();
  const Index size = terms.rank + terms.has_intercept;
  const py::array products = make_array<double>({table.targets, size, size});
  double* const out = Dense<double>(products).data();
  std::vector<Index> extremes;
  run(size_of_fit(table) * static_cast<double>(1 + table.targets), [&] {
    extremes = score_products(table, terms, residuals, root_weight, power, least_free, out);
  });
  py::list rows;
  for (const Index row : extremes) rows.append(row);
  return py::make_tuple(products, rows);
}

py::array roots_of(py::handle any_products, py::handle any_least) {
  const Dense<double> products(any_products), least(any_least);
  const Index count = products.shape(0), size = products.shape(1);
  const py::array roots = make_array<double>({count, size, size});
  double* const out = Dense<double>(roots).data();
  run(static_cast<double>(products.size() * (size + 100)),
      [&] { cholesky_roots(products.data(), least.data(), count, size, out); });
  return roots;
}

}  // namespace

void bind_errors(py::module_& module) {
  define<errors_of>(module, "standard_errors");
  define<products_of_scores>(module, "score_products");
  define<roots_of>(module, "cholesky_roots");
}

}  // namespace linreg
