// One round of refinement. The exact solution is b + d, where (X'X + alpha I) d = X'r - alpha b.
// Only the right side needs precision: d is small, so the float64 factor finds it well enough.
#pragma once

#include <optional>

#include "linalg/residuals.hpp"
#include "solvers/normal_equations.hpp"

namespace linreg {

class Refinement {
 public:
  // Takes the residuals of the targets that have a need, in one pass. `out` must be solved and
  // described.
  Refinement(const Table& table, const Moments& moments, const unsigned char* needs, Solution& out);

  // Corrects some of those targets, given the factor of their alpha. `found` is null, or has room
  // for every target of the table.
  void correct(Targets targets, const Cholesky& factor, double alpha, Correction* found = nullptr);

  // A corrected target's slopes before they were rounded.
  const Twofold* slopes(Index target) const { return &params_[places_[target] * terms_ + 1]; }

 private:
  void correct_some(Targets targets, const Cholesky& factor, double alpha, Correction* found);
  void write_residuals(Index target, double squares);

  const Index terms_;
  const double weight_;
  Solution& out_;
  Buffer<Index> places_;  // of the targets in the pass
  const Index count_;
  Buffer<unsigned char> needs_;  // these two are by place
  Buffer<Twofold> params_;
  std::optional<ResidualSums> sums_;
};

}  // namespace linreg
