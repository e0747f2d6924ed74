// The double-double factorisation A = U'DU of a summary plus a ridge penalty, with pivoting. It
// also decides the rank.
#pragma once

#include "linalg/summary.hpp"

namespace linreg {

// Works in its own units, in which each feature's diagonal entry is near 1: feature j of the
// summary divided by 2^exponent(j). Positions count columns in pivot order; the targets follow.
class PivotedFactor {
 public:
  // No column counts as rounded by more than `most_rounding`, relative to its values.
  PivotedFactor(const Summary& summary, Range targets, double alpha, double most_rounding);

  Index rank() const { return rank_; }
  Index feature_at(Index position) const { return columns_[position].feature; }
  int exponent(Index position) const { return columns_[position].exponent; }
  double penalty(Index position) const { return columns_[position].penalty; }
  Twofold pivot(Index i) const { return pivots_[i]; }
  const Twofold* unit_row(Index i) const { return unit_.data() + i * stride_; }

  // What is left of a column's square once the pivots are projected out.
  Twofold remainder(Index position) const { return remainders_[position]; }

  // For a dependent column: the norm of what is left of it, or 0 if that is too small to see; the
  // part of that which rounding could explain; and the norm below which it counts as dependent.
  double misfit(Index position) const;
  double noise(Index position, const Twofold* multiples) const;
  double threshold(Index position) const { return columns_[position].threshold; }

  // out[0 .. rank) = the regression of a target or a dependent feature on the pivots. For a
  // feature, terms too small to tell from the input's rounding are zero.
  void regress(Index position, Twofold* out) const;

  // Overwrites vector[0 .. rank) with inverse(A) times it.
  void solve(Twofold* vector) const;

 private:
  struct Feature {
    Index feature;
    int exponent;
    double penalty;
    double noise;      // how much of the column could be the input's rounding
    double threshold;  // a remainder no larger than this is none
    Index depth;       // for a dependent column, the number of pivots that it depends on
  };

  Twofold entry(Index feature_position, Index position) const;
  bool next_pivot(Index& candidates);
  void swap_positions(Index a, Index b);
  void eliminate();
  void substitute_back(Twofold* vector, Index count) const;

  const Summary& summary_;
  Index size_, first_target_, stride_, rank_ = 0;
  Buffer<Feature, 16> columns_;
  Buffer<Twofold> unit_, pivots_, remainders_, work_;
  Buffer<double> multiples_;
};

}  // namespace linreg
