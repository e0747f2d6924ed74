// A summary, factored in double-double for one alpha and one view of the input's rounding.
#pragma once

#include "linalg/null_space.hpp"
#include "linalg/pivoted.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Vectors over the features are in the factor's order and units.
class FactoredSummary {
 public:
  // No column counts as rounded by more than `most_rounding`.
  FactoredSummary(const Summary& summary, const Model& model, double alpha, double most_rounding);

  Index rank() const { return factor_.rank(); }

  // Writes the targets' solutions of least norm, and their residuals' sizes. `params`, if given,
  // receives the intercept and slopes before they are rounded, in each target's row.
  void solve(Targets targets, Solution& out, Twofold* params) const;

  // Writes the rank, the factor and the dependencies.
  void describe(Solution& out) const;

 private:
  void finish(Index target, Twofold* slopes, Twofold intercept, Twofold squares, Solution& out,
              Twofold* params) const;
  int unit_of(Index position) const;
  const Twofold* multiples_of(Index position) const;
  Twofold at_centre(const Twofold* slopes, Index count) const;
  Twofold residual_squares(Index target, const Twofold* slopes) const;
  void shorten(Twofold* slopes) const;
  bool moves_intercept(Index position) const;

  const Summary& summary_;
  const PivotedFactor factor_;
  Buffer<Twofold> means_;
  Buffer<Twofold> multiples_;  // per dependent column, its regression on the pivots
  NullSpace null_space_;
  bool is_exact_ = true;  // whether nothing is left of any dependent column
  // A penalised intercept acts as one more row, at the centre, of weight `row_weight_`. That is a
  // rank-one correction, where a column of ones would undo the centring.
  const bool penalizes_intercept_;
  Twofold shrinkage_{}, row_weight_{};
  Buffer<Twofold> direction_;  // in which that row moves the slopes
};

}  // namespace linreg
