// The normal equations in float64, the test of their result, and one round of refinement.
#pragma once

#include "linalg/cholesky.hpp"
#include "linalg/moments.hpp"
#include "solvers/solution.hpp"

namespace linreg {

enum class Verdict { accurate, refinable, unusable };

// Solves for a range of targets that share an alpha.
class NormalEquations {
 public:
  NormalEquations(const Table& table, const Moments& moments, Range targets, const Model& model)
      : table_(table),
        moments_(moments),
        targets_(targets),
        alpha_(model.alpha(targets.begin)),
        intercept_(model.intercept),
        factor_(table.features, targets.end - targets.begin) {}

  Verdict solve(Solution& out);

  // Writes the factor, and all that does not depend on the coefficients.
  void describe(Solution& out) const;

  // Corrects the result of solve() from residuals in double-double. Needs all the table's targets.
  void refine(Solution& out) const;

 private:
  const Table& table_;
  const Moments& moments_;
  Range targets_;
  double alpha_;
  bool intercept_;
  Cholesky factor_;
};

}  // namespace linreg
