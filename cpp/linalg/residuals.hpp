// Passes over the residuals of given coefficients.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/buffer.hpp"

namespace linreg {

// intercepts[t] -= slopes . point, for some targets whose `params` are as below.
void subtract_values_at(const Twofold* point, const Twofold* params, Index features, Index count,
                        Twofold* intercepts);

// Weighted sums over the residuals r = y - params . [1, X]. `params` has a row for each target.
class ResidualSums {
 public:
  // `needs` has a Need for each target. Float64 residuals are formed about the features' `anchors`,
  // and products are those with X - centre.
  ResidualSums(const Table& table, const Twofold* params, const unsigned char* needs,
               const double* anchors, const Twofold* centre);
  // With residuals in double-double.
  ResidualSums(const Table& table, const Twofold* params, bool gradient);

  double weight() const { return sums_[last_].hi; }  // NaN on a value to refuse
  double squares(Index target) const { return sums_[target * by_target_].hi; }
  // With column j of [1, X].
  Twofold product(Index target, Index j) const {
    return sums_[target * by_target_ + (1 + j) * by_term_];
  }

 private:
  ResidualSums(const Table& table, bool gradient);
  void sum_each(const Table& table, const Twofold* params, int need, const double* anchors);
  void sum_in_strips(const Table& table, const Twofold* params, const unsigned char* needs,
                     const double* anchors, const Twofold* centre);

  bool gradient_, in_strips_;
  Index terms_, by_target_, by_term_, last_;
  Buffer<Twofold> sums_;
};

// linreg_fast._core.types.Residuals documents these.
struct Residuals {
  const double *coef, *centre, *centre_low, *centre_value, *centre_value_low, *scales;
};

// This and path_squares_pass write what linreg_fast._backends.Backend documents.
void residual_pass(const Table& table, const Residuals& residuals, double* out);
// out[i][t] = weights[i] . r^2 for i < count, with target t's residuals in float64. Those that are
// not finite count as 0.
void weigh_squares_pass(const Table& table, const Residuals& residuals, const double* weights,
                        Index count, double* out);
void path_squares_pass(const Table& table, const double* slopes, const Path& path, double* out);

}  // namespace linreg
