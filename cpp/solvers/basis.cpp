#include "solvers/basis.hpp"

#include <cmath>

#include "linalg/residuals.hpp"

namespace linreg {
namespace {

// The basis is held whole, so this bounds its memory.
constexpr Index kMostValues = 1 << 21;
// Only the products with y add to the error here, so this share of the usual bound will do. It is
// over twice what many repeated rows were seen to need.
constexpr double kBasisErrorShare = 0.5;

// Row by row: what the fit `negated` leaves of targets that are 0, rounded once.
void write_basis(const Table& table, const Moments& moments, Grid<const double> negated,
                 double* out) {
  const Index p = table.features;
  const double zero = 0;
  Buffer<Column, 64> columns(2 * p,
                             {reinterpret_cast<const char*>(&zero), 0, Type::float64, 0, nullptr});
  std::copy_n(table.columns, p, columns.data());
  Buffer<double> coef(p * p), centre(p), centre_low(p), zeros(p, 0.0), ones(p, 1.0);
  for (Index j = 0; j < p; ++j) {
    centre[j] = moments.centre(j).hi;
    centre_low[j] = moments.centre(j).lo;
    for (Index i = 0; i < p; ++i) coef[i * p + j] = negated.data[j * negated.stride + i];
  }
  residual_pass(
      {columns.data(), table.rows, p, p, nullptr, nullptr, table.drop_missing},
      {coef.data(), centre.data(), centre_low.data(), zeros.data(), zeros.data(), ones.data()},
      out);
}

}  // namespace

bool solve_in_basis(const Table& table, const Moments& moments, const NormalEquations& given,
                    Targets targets, Solution& out, unsigned char* needs) {
  const Index n = table.rows, p = table.features, stride = sides_stride(p);
  if (p == 1 || table.targets < 2 * p + 8 || n * p > kMostValues || table.order) return false;
  Buffer<double> negated(p * stride, 0.0);
  for (Index j = 0; j < p; ++j) negated[j * stride + j] = -1;
  given.cholesky().substitute_back(negated.data(), p);
  double squares = 0;  // of the matrix, with each feature at unit size
  for (Index j = 0; j < p; ++j) {
    for (Index i = j; i < p; ++i) {
      squares +=
          negated[j * stride + i] * negated[j * stride + i] * (moments.square(j) + given.alpha());
    }
  }
  const double size = kBasisErrorShare * std::sqrt(squares);
  if (!given.basis_would_settle(0, out, size)) return false;

  Buffer<double> values(n * p);
  write_basis(table, moments, {negated.data(), stride}, values.data());
  Buffer<Column> columns(width(table));
  std::copy_n(table.columns + p, table.targets, &columns[p]);
  for (Index j = 0; j < p; ++j) {
    columns[j] = {reinterpret_cast<const char*>(&values[j]), 8 * p, Type::float64, 0, nullptr};
  }
  Table turned = table;
  turned.columns = columns.data();
  Moments sums(turned, true);
  sums.add_targets(turned);
  if (!sums.sound()) return false;
  Buffer<double> penalties(p * stride, 0.0);
  if (given.alpha() > 0) {
    const Operand matrix = by_rows(negated.data(), stride);
    kernels().add_product({matrix, matrix, p, p, p}, given.alpha(), {penalties.data(), stride});
  }
  const Basis basis{given, {negated.data(), stride}, {penalties.data(), stride}, size};
  const NormalEquations equations(turned, sums, basis);
  if (!equations.is_usable()) return false;
  equations.solve(targets, out, needs);
  return true;
}

}  // namespace linreg
