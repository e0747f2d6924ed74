// The double-double factorisation A = U'DU of a summary plus a ridge penalty, with pivoting. It
// also decides the rank.
#pragma once

#include "linalg/summary.hpp"
#include "linalg/targets.hpp"

namespace linreg {

// A remainder below this share of a column's centred norm counts as dependent.
constexpr double kRankTolerance = 1e-12;
// The root of double-double's rounding error: the least remainder that the factorisation can see.
constexpr double kResolution = 2e-15;

// Works in its own units, in which each feature's diagonal entry is near 1: feature j of the
// summary divided by 2^exponent(j). Positions count the features in pivot order.
class PivotedFactor {
 public:
  // No column counts as rounded by more than `most_rounding`, relative to its values.
  PivotedFactor(const Summary& summary, double alpha, double most_rounding);

  Index rank() const { return rank_; }
  Index feature_at(Index position) const { return columns_[position].feature; }
  int exponent(Index position) const { return columns_[position].exponent; }
  double penalty(Index position) const { return columns_[position].penalty; }
  Twofold pivot(Index i) const { return pivots_[i]; }
  const Twofold* unit_row(Index i) const { return unit_.data() + i * size_; }

  // For a dependent column: the norm of what is left of it, or 0 if that is too small to see; the
  // part of that which rounding could explain; and the norm below which it counts as dependent.
  double misfit(Index position) const;
  double noise(Index position, const Twofold* multiples) const;
  double threshold(Index position) const { return columns_[position].threshold; }

  // out[0 .. rank) = the regression of a dependent feature on the pivots. Terms too small to tell
  // from the input's rounding are zero.
  void regress(Index position, Twofold* out) const;

  // The same for some targets, with a row of `slopes` for each pivot, and what is left of their
  // squares.
  void regress(Targets targets, Twofold* slopes, Twofold* remainders) const;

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
  double find_multiples(Index position);
  void substitute_forward(Twofold* sides, Index count) const;
  void substitute_back(Twofold* sides, Index count, Index depth) const;

  const Summary& summary_;
  Index size_, rank_ = 0;
  Buffer<Feature, 16> columns_;
  Buffer<Twofold> unit_;  // U above the diagonal, and its transpose below
  Buffer<Twofold> pivots_, inverse_pivots_, remainders_, work_;
  // Row r: the regression of pivot r on those before it, in float64, then -1, then zeros.
  Buffer<double> multiples_, column_;
};

}  // namespace linreg
