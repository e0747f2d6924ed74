// Polynomials, fitted in double-double in the basis of kernels/chebyshev.hpp.
#pragma once

#include "linalg/chunked_summary.hpp"
#include "solvers/members.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Parameters are in the order of a fit's: those of x to x^degree, then the constant.
class Polynomial {
 public:
  Polynomial(Index degree, Index targets);

  // The table has one feature. False on a value to refuse.
  bool fit(const Table& table, bool intercept);

  bool is_determined() const { return series.rows > 0 && series.rank == series.features; }
  // A target's coefficients of the powers of x.
  void write_powers(Index target, double* out) const;
  // The multiple of a parameter of the series that goes into that of a power.
  double conversion(Index power, Index term) const { return conversion_[power * size_ + term].hi; }

  Solution series;
  Domain domain{};

 private:
  bool solve(const Table& table, bool intercept, Digits digits);
  void find_conversion(bool intercept);

  const Index size_;
  Buffer<Twofold, 64> conversion_, params_;
};

// The basis at some rows, as the features of a table that has the targets and weights of those.
struct BasisTable : FormedTable {
  BasisTable(const Table& whole, Range rows, const Domain& domain, Index degree);
};

// Classic, unless one of these says otherwise.
struct Errors {
  const Robust* robust;
  bool are_known;
};

// Fills the coefficients of the powers and their statistics, and beside them each member's series
// and domain. Robust errors that need more care leave it pending. False on a value to refuse.
bool fit_polynomials(const Members& stack, Index degree, Errors errors, const ManyFits& fits,
                     double* series, Domain* domains);

}  // namespace linreg
