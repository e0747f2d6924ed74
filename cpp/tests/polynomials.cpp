#include "linalg/passes.hpp"
#include "solvers/polynomial.hpp"
#include "tests/support.hpp"

namespace linreg::tests {
namespace {

// The target is a polynomial with small whole coefficients, which float64 holds exactly.
void test_polynomial(Index rows, Index degree, bool intercept) {
  Sample<double> sample(rows, 1, 1, Layout::by_column);
  double *const x = sample.values.data(), *const y = x + rows, logs = 0;
  for (Index r = 0; r < rows; ++r) {
    x[r] = static_cast<double>(100 + r % 23);
    y[r] = 0;
    for (Index power = degree; power > 0; --power)
      y[r] = (y[r] + static_cast<double>(power)) * x[r];
    y[r] += intercept;
    logs += std::log(sample.weights.data()[r]);
  }
  sample.use_weights();
  EXPECT(std::fabs(log_weights_pass(sample.table) - logs) < 1e-12 * static_cast<double>(rows));

  Polynomial polynomial(degree, 1);
  EXPECT(polynomial.fit(sample.table, intercept) && polynomial.is_determined());
  Vector<double> powers(degree + 1), series(degree + 1), values(rows);
  polynomial.write_powers(0, powers.data());
  for (Index j = 0; j <= degree; ++j) {
    EXPECT(std::fabs(powers[j] - static_cast<double>(j < degree ? j + 1 : intercept)) < 1e-13);
    series[j] = j < degree ? polynomial.series.coefs[j] : *polynomial.series.intercept;
  }
  const Table positions{sample.columns.data(), rows, 1, 0, nullptr, nullptr, false};
  Buffer<double> scratch(kernels().basis_scratch(positions));
  EXPECT(kernels().evaluate_series(positions, {0, rows}, polynomial.domain, series.data(), degree,
                                   values.data(), scratch.data()));
  EXPECT(std::fabs(values[rows - 1] / y[rows - 1] - 1) < 1e-13);
}

}  // namespace

void test_polynomials() {
  for (Index rows : {7, 8, 257, 9001, 70001}) {
    for (Index degree : {1, 2, 4}) test_polynomial(rows, degree, rows != 257);
  }
}

}  // namespace linreg::tests
