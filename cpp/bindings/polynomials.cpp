// Polynomials. A domain is an array of its four numbers.
#include <atomic>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/many_fits.hpp"
#include "bindings/table.hpp"
#include "linalg/chunks.hpp"
#include "solvers/polynomial.hpp"

namespace linreg {
namespace {

Domain* domains_in(const Dense<double>& array) { return reinterpret_cast<Domain*>(array.data()); }

double work_per_row(Index degree) { return static_cast<double>(5 * (degree + 4) * (degree + 4)); }

py::object fit_polynomial(py::handle view, Index degree, bool intercept) {
  const Table& table = table_of(view);
  Polynomial polynomial(degree, 1);
  bool acceptable = false;
  run(work_per_row(degree) * static_cast<double>(table.rows),
      [&] { acceptable = polynomial.fit(table, intercept); });
  if (!acceptable) return py::none();
  const py::array powers = make_array<double>({degree + 1}), domain = make_array<double>({4});
  if (polynomial.is_determined()) polynomial.write_powers(0, Dense<double>(powers).data());
  *domains_in(Dense<double>(domain)) = polynomial.domain;
  return py::make_tuple(Box<Solution>::make(std::move(polynomial.series)), powers, domain);
}

bool fit_stack(py::handle view, py::handle kind, py::handle out, py::handle series,
               py::handle domains) {
  const ManyFits fits = many_fits_of(0, 0, out);
  const Members stack = stack_of(view);
  const auto degree = LINREG_FIELD(out, "rank").cast<Index>();
  const auto [number, lags] =
      kind.is_none() ? std::pair<Index, Index>() : kind.cast<std::pair<Index, Index>>();
  const Robust robust{number, lags};
  const Errors errors{kind.is_none() ? nullptr : &robust, LINREG_FIELD(out, "known").cast<bool>()};
  const Dense<double> terms(series), places(domains);
  bool acceptable = false;
  run(work_per_row(degree) * size_of(stack), [&] {
    acceptable = fit_polynomials(stack, degree, errors, fits, terms.data(), domains_in(places));
  });
  return acceptable;
}

py::array polynomial_basis(py::handle view, py::handle given, Index degree) {
  const Table& x = table_of(view);
  const Domain domain = *domains_in(Dense<double>(given));
  const Index stride = round_up(x.rows, kMostLanes);
  const py::array parts = make_array<double>({2, degree, stride});
  double* const out = Dense<double>(parts).data();
  run(work_per_row(0) * static_cast<double>(degree * x.rows), [&] {
    Buffer<double> scratch(kernels().basis_scratch(x));
    kernels().write_basis(x, {0, x.rows}, domain, degree, {out, stride, stride},
                          {out + degree * stride, stride, stride}, scratch.data());
  });
  return parts[py::make_tuple(py::ellipsis(), py::slice(0, x.rows, 1))];
}

py::tuple series_values(py::handle view, py::handle given, py::handle terms) {
  const Table& x = table_of(view);
  const Domain domain = *domains_in(Dense<double>(given));
  const Dense<double> series(terms);
  const Index degree = series.size() - 1;
  const py::array values = make_array<double>({x.rows});
  double* const out = Dense<double>(values).data();
  std::atomic<bool> finite{true};
  run(static_cast<double>((degree + 4) * x.rows), [&] {
    parallel_ranges(x.rows, 32768, [&](Range some) {
      Buffer<double, 4096> scratch(kernels().basis_scratch(x));
      if (!kernels().evaluate_series(x, some, domain, series.data(), degree, out, scratch.data())) {
        finite = false;
      }
    });
  });
  return py::make_tuple(values, finite.load());
}

}  // namespace

void bind_polynomials(py::module_& module) {
  define<fit_polynomial>(module, "fit_polynomial");
  define<fit_stack>(module, "fit_polynomials");
  define<series_values>(module, "series_values");
  define<polynomial_basis>(module, "polynomial_basis");
}

}  // namespace linreg
