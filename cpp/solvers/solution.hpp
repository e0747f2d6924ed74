#pragma once

#include <memory>

#include "kernels/kernels.hpp"
#include "solvers/model.hpp"

namespace linreg {

// The fields of a solution that its standard errors follow from.
struct ErrorTerms {
  Index features, targets, rank, rows;
  bool has_intercept;
  const int64_t* order;
  const double *factor, *centre, *residual_rms;
};

// linreg_fast._core.types.Solution documents these fields. The arrays are uninitialised until a
// solver has found rows.
class Solution {
 public:
  Solution(Index features, Index targets, bool has_factor = true);

  const Index features, targets;
  Step step = Step::none;
  Index rows = 0, rank = 0;
  double root_weight = NAN;
  bool has_intercept = true, loose_intercept = false, own_constant = false;
  double *coefs, *intercept, *residual_rms;
  // Per column of [X, y]. A target's centre is the fitted value at the features' centre.
  double *centre_high, *centre_low, *spread;
  double *factor, *tolerance;  // the first is null without a factor
  int64_t* order;
  bool* unmerged;

  double* coef(Index target) { return coefs + target * features; }
  double* factor_row(Index i) { return factor + i * features; }
  Twofold centre(Index j) const { return {centre_high[j], centre_low[j]}; }
  void set_centre(Index j, Twofold centre) {
    centre_high[j] = centre.hi;
    centre_low[j] = centre.lo;
  }
  ErrorTerms error_terms() const {
    return {features, targets, rank, rows, has_intercept, order, factor, centre_high, residual_rms};
  }

 private:
  std::unique_ptr<char[]> storage_;  // one allocation for all the arrays
};

// Per target, the classic standard errors of the slopes and, last, of the intercept. They are NaN
// for dependent columns, for an intercept that was not fitted, and without degrees of freedom.
void standard_errors(const ErrorTerms& terms, double* out);

}  // namespace linreg
