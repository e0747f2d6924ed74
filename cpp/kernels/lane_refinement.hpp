// The refinement of solvers/refinement.hpp, for a fit per vector lane.
#pragma once

#include "kernels/accuracy.hpp"
#include "kernels/lane_numbers.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// A fit in each lane, with the factors U'DU of its normal equations. U is in the rows of `unit`.
struct LaneFit {
  Index target, p;
  const Vec *unit, *inverse_pivots;
  const Pair<Vec>* centre;  // of [X, y]
  Vec weight, alpha;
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

// Adds the sums of one row with weight w to `sums`: w r^2, w r, and w r x for each feature.
template <class Value>
LINREG_INLINE void add_residual(Index p, Pair<Vec> residual, const Value& value, Vec weight,
                                bool is_weighted, Pair<Vec>* __restrict sums) {
  residual = two_sum(residual.hi, residual.lo);
  const Pair<Vec> weighted = is_weighted ? residual * Pair<Vec>{weight, Vec{}} : residual;
  sums[0].hi = multiply_add(weighted.hi, residual.hi, sums[0].hi);
  add_loosely(sums[1], weighted);
  LINREG_UNROLL
  for (Index j = 0; j < p; ++j) {
    const Pair<Vec> product = two_product(weighted.hi, value(j));
    add_loosely(sums[2 + j], {product.hi, multiply_add(weighted.lo, value(j), product.lo)});
  }
}

// Adds the residual of each of the lanes' rows, as above.
struct ResidualPass {
  virtual void operator()(Index target, const Vec* coef, Pair<Vec> intercept,
                          Pair<Vec>* sums) const = 0;
};

// One round, for the `chosen` lanes. `scratch` holds 4 p + 4.
LINREG_INLINE void refine_lanes(const LaneFit& fit, Mask chosen, const ResidualPass& pass,
                                Vec* scratch) {
  const Index p = fit.p;
  Vec *const gradient = scratch, *const step = gradient + p;
  Pair<Vec>* const sums = reinterpret_cast<Pair<Vec>*>(step + p);
  Pair<Vec> intercept = fit.centre[p];
  for (Index j = 0; j < p; ++j)
    intercept = intercept - fit.centre[j] * Pair<Vec>{fit.coef[j], Vec{}};
  for (Index j = 0; j < p + 2; ++j) sums[j] = Pair<Vec>{};
  pass(fit.target, fit.coef, intercept, sums);

  const Pair<Vec> total = fit.has_intercept ? two_sum(sums[1].hi, sums[1].lo) : Pair<Vec>{};
  for (Index j = 0; j < p; ++j) {
    const Pair<Vec> centred = sums[2 + j] - total * fit.centre[j];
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
