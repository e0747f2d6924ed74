#pragma once

#include <algorithm>

#include "kernels/kernels.hpp"

namespace linreg {

struct Model {
  bool intercept = true;
  bool penalize_intercept = false;
  const double* alphas = nullptr;  // null for least squares
  bool alpha_per_target = false;

  double alpha(Index target) const { return alphas ? alphas[alpha_per_target ? target : 0] : 0.0; }

  double least_alpha(Index targets) const {
    return alpha_per_target ? *std::min_element(alphas, alphas + targets) : alpha(0);
  }

  // The targets from `first` on that share its alpha, and so a factorisation.
  Range sharing_alpha(Index first, Index targets) const {
    Index end = alpha_per_target ? first + 1 : targets;
    while (end < targets && alpha(end) == alpha(first)) ++end;
    return {first, end};
  }
};

enum class Status { solved, dependent, no_rows, refused };

// A view of a flat array of doubles, laid out as linreg_fast/_records.py describes.
class Solution {
 public:
  static Index size(Index features, Index targets) {
    return 6 + (features + 6) * targets + features * (features + 5);
  }

  Solution(double* data, Index features, Index targets)
      : features(features), targets(targets), data_(data) {}

  Status status() const { return static_cast<Status>(static_cast<int>(data_[0])); }
  void set_status(Status status) const { data_[0] = static_cast<int>(status); }
  double& rows() const { return data_[1]; }
  double& root_weight() const { return data_[2]; }
  double& rank() const { return data_[3]; }
  double* coef(Index target) const { return data_ + 4 + target * features; }
  double& intercept(Index target) const { return coef(targets)[target]; }
  double& residual_rms(Index target) const { return coef(targets)[targets + target]; }

  // Per column of [X, y]. A target's centre is the fitted value at the features' centre.
  Twofold centre(Index j) const { return {per_column(0)[j], per_column(1)[j]}; }
  void set_centre(Index j, Twofold centre) const {
    per_column(0)[j] = centre.hi;
    per_column(1)[j] = centre.lo;
  }
  double& spread(Index j) const { return per_column(2)[j]; }

  // R'R = (centred X'WX + alpha) / weight, with columns in pivot order. Past the rank, a column
  // holds the multiples of the pivot columns that make up that dependent one.
  double& feature_at(Index position) const { return per_column(3)[position]; }
  double* factor_row(Index i) const { return per_column(3) + (i + 1) * features; }
  // How far a row may lie from the dependence of the column at this position.
  double& tolerance(Index position) const { return factor_row(features)[position]; }

  // Whether a target kept columns apart that are dependent within their rounding. The factor is
  // that of the least alpha, and keeps them apart only if all targets of that alpha do.
  double& unmerged(Index target) const { return factor_row(features + 1)[target]; }
  // Whether a dependence leaves the intercept undetermined.
  double& loose_intercept() const { return factor_row(features + 1)[targets]; }
  // Whether the features span a constant, in a fit without an intercept. The targets' spreads are
  // then about their means.
  double& own_constant() const { return factor_row(features + 1)[targets + 1]; }

  const Index features, targets;

 private:
  double* per_column(Index which) const {
    return coef(targets) + 2 * targets + which * (features + targets);
  }

  double* data_;
};

}  // namespace linreg
