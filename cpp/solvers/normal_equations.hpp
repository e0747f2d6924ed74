// The normal equations in float64, and the test of their result.
#pragma once

#include "linalg/cholesky.hpp"
#include "linalg/moments.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Some of a table's targets, by their numbers.
struct Targets {
  const Index* numbers;
  Index count;

  Index operator[](Index i) const { return numbers[i]; }
};

// The equations of one alpha, and of the targets that have it.
class NormalEquations {
 public:
  NormalEquations(const Table& table, const Moments& moments, Targets targets, double alpha,
                  bool intercept)
      : table_(table),
        moments_(moments),
        targets_(targets),
        alpha_(alpha),
        intercept_(intercept),
        factor_(table.features, targets.count) {}

  // False if the matrix is not positive definite.
  bool factor();
  const Cholesky& cholesky() const { return factor_; }

  // Factors and solves. Targets that need refinement are added to `rough`, and counted. False if
  // refinement would not do either.
  bool solve(Solution& out, Index* rough, Index& rough_count);

  // Writes the factor, and all that does not depend on the coefficients.
  void describe(Solution& out) const;

 private:
  const Table& table_;
  const Moments& moments_;
  Targets targets_;
  double alpha_;
  bool intercept_;
  Cholesky factor_;
};

}  // namespace linreg
