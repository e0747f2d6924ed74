// The refinement of solvers/refinement.hpp, for a fit per vector lane.
#pragma once

#include "kernels/accuracy.hpp"
#include "kernels/kernels.hpp"
#include "kernels/lane_numbers.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// A fit in each lane, with the factors U'DU of its normal equations. U is in the rows of `unit`.
struct LaneFit {
  Index target, p;
  const Vec *unit, *inverse_pivots;
  const Pair<Vec>* centre;   // of [X, y]
  const Vec *anchors, *raw;  // of X, and its squares about them
  Vec y_anchor, raw_energy, weight, alpha;
  bool has_intercept;
  Vec* coef;
  Vec& intercept;
  Pair<Vec>& centre_value;
  Vec& residual_squares;
};

// That of one row, whose column j of [X, y] is value(j). The parts may overlap.
template <class Value>
LINREG_INLINE Pair<Vec> residual_of(Index p, const Vec* coef, Pair<Vec> intercept,
                                    const Value& value) {
  Pair<Vec> residual = two_sum(value(p), -intercept.hi);
  residual.lo = residual.lo - intercept.lo;
  LINREG_UNROLL
  for (Index j = 0; j < p; ++j) add_loosely(residual, two_product(-coef[j], value(j)));
  return residual;
}

// The sums of w r^2, w r and each w r x over the lanes' rows, with the precision of a Need. What is
// not exact is formed about the anchors.
class ResidualTerms {
 public:
  LINREG_INLINE ResidualTerms(const LaneFit& given, Pair<Vec> intercept, int need)
      : fit(given), intercept_(intercept), need_(need) {
    Pair<Vec> level = plus(-intercept, fit.y_anchor);
    for (Index j = 0; j < fit.p; ++j) level = level - two_product(fit.coef[j], fit.anchors[j]);
    level_ = rounded(level);
  }

  // Plain sums run in the errors, which the caller carries after each block. The squares have no
  // bias.
  template <class Value>
  LINREG_INLINE void add(Index p, const Value& value, Vec weight, bool is_weighted,
                         BoundedDot* __restrict sums) const {
    Pair<Vec> residual{};
    if (need_ & kExactResiduals) {
      residual = residual_of(p, fit.coef, intercept_, value);
    } else {
      residual.hi = (value(p) - fit.y_anchor) + level_;
      LINREG_UNROLL
      for (Index j = 0; j < p; ++j) {
        residual.hi = multiply_add(-fit.coef[j], value(j) - fit.anchors[j], residual.hi);
      }
    }
    const Vec plain = rounded(residual), weighted = is_weighted ? plain * weight : plain;
    sums[0].sum = multiply_add(weighted, plain, sums[0].sum);
    const auto add_products = [&](auto factor) LINREG_LAMBDA {
      sums[1].add(splat(1), factor);
      LINREG_UNROLL
      for (Index j = 0; j < p; ++j) sums[2 + j].add(value(j), factor);
    };
    if (!(need_ & kExactGradient)) {
      sums[1].error = sums[1].error + weighted;
      LINREG_UNROLL
      for (Index j = 0; j < p; ++j) {
        sums[2 + j].error = multiply_add(weighted, value(j) - fit.anchors[j], sums[2 + j].error);
      }
    } else if (need_ & kExactResiduals) {
      residual = two_sum(residual.hi, residual.lo);
      add_products(is_weighted ? times(residual, weight) : residual);
    } else {
      add_products(weighted);
    }
  }

  // On the sum of the sizes of the terms of sums[1 + j], by the Cauchy-Schwarz inequality.
  LINREG_INLINE Vec bound(Index j) const {
    if (!(need_ & kExactGradient)) return Vec{};
    const Vec anchor = j ? fit.anchors[j - 1] : splat(1);
    const Vec squares = multiply_add(anchor * fit.weight, anchor, j ? fit.raw[j - 1] : Vec{});
    return square_root(splat(static_cast<double>(4 * fit.p + 4)) * fit.raw_energy * squares);
  }

  // That from which the products measure feature j.
  LINREG_INLINE Vec origin(Index j) const {
    return need_ & kExactGradient ? Vec{} : fit.anchors[j];
  }

  const LaneFit& fit;

 private:
  const Pair<Vec> intercept_;
  const int need_;
  Vec level_;
};

// Adds the terms of each of the lanes' rows.
struct ResidualPass {
  virtual void operator()(const ResidualTerms& terms, BoundedDot* sums) const = 0;
};

// One round, for the `chosen` lanes. `scratch` holds 6 p + 8.
LINREG_INLINE void refine_lanes(const LaneFit& fit, Mask chosen, int need, const ResidualPass& pass,
                                Vec* scratch) {
  const Index p = fit.p;
  Vec *const gradient = scratch, *const step = gradient + p;
  Pair<Vec>* const sums = reinterpret_cast<Pair<Vec>*>(step + p);
  BoundedDot* const dots = reinterpret_cast<BoundedDot*>(sums + p + 2);
  Pair<Vec> intercept = fit.centre[p];
  for (Index j = 0; j < p; ++j)
    intercept = intercept - fit.centre[j] * Pair<Vec>{fit.coef[j], Vec{}};
  const ResidualTerms terms(fit, intercept, need);
  const auto bound = [&](Index j) { return j ? terms.bound(j - 1) : Vec{}; };
  for (Index j = 0; j < p + 2; ++j) dots[j].start(sums[j].hi = bound(j));
  pass(terms, dots);
  for (Index j = 0; j < p + 2; ++j) sums[j] = dots[j].finish(sums[j].hi);

  const Pair<Vec> total = fit.has_intercept ? sums[1] : Pair<Vec>{};
  for (Index j = 0; j < p; ++j) {
    const Pair<Vec> centred = sums[2 + j] - sums[1] * exact_sum(fit.centre[j], -terms.origin(j));
    gradient[j] = centred.hi;
    step[j] = (centred - two_product(fit.alpha, fit.coef[j])).hi;
    for (Index l = 0; l < j; ++l) step[j] = multiply_add(-fit.unit[l * p + j], step[l], step[j]);
  }
  const Vec mean = total.hi / fit.weight;
  Vec squares = sums[0].hi - total.hi * mean, change = mean;
  for (Index j = p - 1; j >= 0; --j) {
    step[j] = step[j] * fit.inverse_pivots[j];
    for (Index l = j + 1; l < p; ++l)
      step[j] = multiply_add(-fit.unit[j * p + l], step[l], step[j]);
    const Vec coef = fit.coef[j] + step[j];
    fit.coef[j] = select(chosen, coef, fit.coef[j]);
    squares = squares - step[j] * multiply_add(fit.alpha, coef, gradient[j]);
    change = multiply_add(-step[j], fit.centre[j].hi, change);
  }
  fit.intercept = select(chosen, (intercept + Pair<Vec>{change, Vec{}}).hi, fit.intercept);
  fit.centre_value = select(chosen, fit.centre[p] + Pair<Vec>{mean, Vec{}}, fit.centre_value);
  fit.residual_squares = select(chosen, squares, fit.residual_squares);
}

}  // namespace LINREG_ISA
}  // namespace linreg
