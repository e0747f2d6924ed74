// One round of refinement. The exact solution is b + d, where (X'X + alpha I) d = X'r - alpha b.
// Only the right side needs double-double: d is small, so the float64 factor finds it well enough.
#pragma once

#include "solvers/normal_equations.hpp"

namespace linreg {

class Refinement {
 public:
  // Takes the residuals of these targets, in one pass. `out` must be solved and described.
  Refinement(const Table& table, Targets targets, double weight, Solution& out);

  // Corrects the i-th of the targets, given the factor of its alpha.
  void correct(Index i, const Cholesky& factor, double alpha);

 private:
  Twofold at_centre(const Twofold* slopes) const;

  Targets targets_;
  double weight_;
  Solution& out_;
  Buffer<Twofold> params_, sums_;  // as residual_pass lays them out
};

}  // namespace linreg
