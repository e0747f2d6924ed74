// What the lanes' standard errors need of the features, with and without decay.
#pragma once

#include "kernels/lane_factor.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Under decay, less than this share of the total weight is no degree of freedom but rounding.
constexpr double kLeastFreedom = 1e-9;

struct LaneErrors {
  Vec* variances;     // of the slopes and then the intercept, per unit of noise
  Vec divisor;        // of the residual squares, to estimate that noise; NaN if nothing is left
  Vec rows_per_unit;  // of the divisor: 1, or under decay the sum of weights over that of squares
};

template <class Factor>
LINREG_INLINE LaneErrors classic_errors(const Factor& factor, Vec* variances) {
  const Index p = factor.p();
  LINREG_UNROLL
  for (Index j = 0; j < p; ++j) variances[j] = factor.variance[j];
  factor.whiten_parameter(p);
  variances[p] = factor.whitened_variance(0) + leading(factor.inverse_weight);
  const Vec parameters = splat(static_cast<double>(p + factor.has_intercept)) - factor.dependents;
  const Vec left = factor.sums.rows - parameters;
  return {variances, select(Vec{} < left, left, splat(NAN)), splat(1)};
}

// Applies to both sides of H the eliminations that made the factor, centring first.
// `multiples` starts as those of the first, and is overwritten.
template <class Number>
LINREG_OUTLINE void whiten_both_sides(Index p, const Number* upper, Number* multiples,
                                      Number* products) {
  const auto h = [=](Index i, Index j) -> Number& { return products[packed_column(j) + i]; };
  for (Index k = 0; k < p; ++k) {
    for (Index j = k; k > 0 && j < p; ++j) multiples[j] = upper[(k - 1) * p + j];
    for (Index i = k + 1; i <= p; ++i) {
      const Number before = h(k, i), own = multiples[i - 1];
      for (Index l = 0; l <= k; ++l) h(l, i) = normalised(minus_product(h(l, i), own, h(l, k)));
      for (Index j = i; j <= p; ++j) {
        const Number rest = minus_product(h(i, j), own, j == i ? before : h(k, j));
        h(i, j) = normalised(minus_product(rest, multiples[j - 1], h(k, i)));
      }
    }
  }
}

// With G the features' products under the decay, and H under its square, the covariance is
// inverse(G) H inverse(G). `squared` has H, packed as G is, and then the sums of the decay and of
// its square. H is overwritten.
template <class Number, class Factor>
LINREG_INLINE LaneErrors decayed_errors(const Factor& factor, Number* squared, Vec* variances,
                                        Scratch scratch) {
  const Index p = factor.p();
  Number *const upper = scratch.take<Number>(p * p), *const multiples = scratch.take<Number>(p);
  for (Index j = 0; j < p; ++j) {
    for (Index k = 0; k < j; ++k) upper[k * p + j] = factor.upper[k * p + j];
    multiples[j] =
        factor.has_intercept ? factor.offsets[j] : exactly<Number>(-factor.sums.anchors[j]);
  }
  whiten_both_sides(p, upper, multiples, squared);
  const auto h = [=](Index i, Index j) { return leading(squared[packed_column(j) + i]); };
  const auto inverse = [&](Index a) {
    if (a > 0) return leading(factor.inverse_pivots[a - 1]);
    return factor.has_intercept ? leading(factor.inverse_weight) : Vec{};
  };
  Vec trace{};
  Vec* const vector = scratch.take(p + 1);  // over [1, X]
  for (Index i = 0; i <= p; ++i) {
    trace = multiply_add(h(i, i), inverse(i), trace);
    factor.whiten_parameter(i);
    const Index first = i < p ? i + 1 : 0;
    for (Index a = p; a >= first; --a)
      vector[a] = (a ? factor.work[a - 1] : splat(-1)) * inverse(a);
    variances[i] = Vec{};
    for (Index a = first; a <= p; ++a) {
      Vec before{};
      for (Index b = first; b < a; ++b) before = multiply_add(h(b, a), vector[b], before);
      variances[i] =
          multiply_add(multiply_add(h(a, a), vector[a], before + before), vector[a], variances[i]);
    }
  }
  const Number* const totals = squared + packed_column(p + 1);
  const Vec total = rounded(totals[0]), left = total - trace;
  return {variances, select(splat(kLeastFreedom) * total < left, left, splat(NAN)),
          total / rounded(totals[1])};
}

}  // namespace LINREG_ISA
}  // namespace linreg
