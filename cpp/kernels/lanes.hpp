// Solves one small fit per vector lane, and judges each.
#pragma once

#include "kernels/accuracy.hpp"
#include "kernels/constant.hpp"
#include "kernels/kernels.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Sums of products of [1, X - anchor, y - anchor], as the upper triangle of a c x c matrix. Two
// unused places below the diagonal hold the number of rows and the sum of |y - anchor|, which tells
// a constant y from one whose squares underflow.
LINREG_INLINE constexpr Index rows_entry(Index c) { return c; }
LINREG_INLINE constexpr Index activity_entry(Index c) { return 2 * c; }
LINREG_INLINE constexpr Index solver_vectors(Index c) { return c * c + 9 * c; }

// Calls visit with the number of features as a constant, so that loops unroll, or 0 for many.
template <Index kValue>
struct Constant {
  static constexpr Index value = kValue;
};

template <Index kMost = 6, class Visit>
LINREG_INLINE auto with_features(Index features, const Visit& visit) {
  if constexpr (kMost > 0) {
    if (features != kMost) return with_features<kMost - 1>(features, visit);
  }
  return visit(Constant<kMost>{});
}

// Writes lane i < used to slots[i]. `scratch` holds solver_vectors(features + 2).
template <Index kFeatures>
void solve_lanes(const Table& table, const Vec* __restrict sums, const Vec* __restrict anchors,
                 const Index* slots, Index used, const ManyFits& fits, Vec* __restrict scratch) {
  const Index p = kFeatures ? kFeatures : table.features, c = p + 2, m = p + 1;
  Vec local[kFeatures ? solver_vectors(kFeatures + 2) : 1];
  Vec* const a = kFeatures ? local : scratch;  // centred sums, m x m, then their LDL factors
  Vec *const offset = a + m * m, *const inverse_pivot = offset + m, *const coef = inverse_pivot + m;
  Vec *const diagonal = coef + m, *const variance = diagonal + m, *const work = variance + m;
  Vec *const centre = work + 2 * m, *const raw = centre + m;
  const Vec alpha = splat(fits.alpha), weight = sums[0], inverse_weight = splat(1) / weight;
  const auto centred = [&](Index i, Index j) {
    return multiply_add(-sums[i + 1], offset[j], sums[(i + 1) * c + j + 1]);
  };

  for (Index j = 0; j < m; ++j) {
    offset[j] = sums[j + 1] * inverse_weight;
    centre[j] = anchors[j] + offset[j];
    raw[j] = sums[(j + 1) * c + j + 1];
  }
  for (Index i = 0; i < m; ++i) {
    for (Index j = i; j < m; ++j) a[i * m + j] = centred(i, j);
  }
  Vec activity = sums[activity_entry(c)];
  if (!fits.intercept) {
    activity = activity + magnitude(centre[p]);
    for (Index i = 0; i < m; ++i) {
      const Vec total = weight * centre[i];
      for (Index j = i; j < m; ++j) a[i * m + j] = multiply_add(total, centre[j], a[i * m + j]);
      raw[i] = multiply_add(total, centre[i], raw[i]);
      centre[i] = Vec{};
    }
  }
  for (Index i = 0; i < m; ++i) {
    if (i < p) a[i * m + i] = a[i * m + i] + alpha;
    diagonal[i] = a[i * m + i];
  }
  Mask sound = in_range(weight) & (in_range(raw[p]) | (activity == Vec{}));
  for (Index k = 0; k < p; ++k) {
    sound = sound & in_range(raw[k] + alpha) & (Vec{} < a[k * m + k]);
    inverse_pivot[k] = splat(1) / a[k * m + k];
    for (Index i = k + 1; i < m; ++i) {
      const Vec factor = a[k * m + i] * inverse_pivot[k];
      for (Index j = i; j < m; ++j)
        a[i * m + j] = multiply_add(-factor, a[k * m + j], a[i * m + j]);
      a[k * m + i] = factor;
    }
  }

  Evidence<Vec> evidence{sums[rows_entry(c)], weight, {},        {},          {},
                         diagonal[p],         raw[p], centre[p], a[p * m + p]};
  for (Index i = p - 1; i >= 0; --i) {
    coef[i] = a[i * m + p];
    variance[i] = inverse_pivot[i];
    // `work` becomes row i of the inverse of the unit factor, negated.
    for (Index j = i + 1; j < p; ++j) {
      coef[i] = multiply_add(-a[i * m + j], coef[j], coef[i]);
      work[j] = a[i * m + j];
      for (Index l = i + 1; l < j; ++l) work[j] = multiply_add(-work[l], a[l * m + j], work[j]);
      variance[i] = multiply_add(work[j] * work[j], inverse_pivot[j], variance[i]);
    }
    const Vec mean = centre[i], square = coef[i] * coef[i];
    const Vec distance = mean * mean * weight / diagonal[i];
    const double epsilon = fits.alpha > 0 ? 0 : table.columns[i].epsilon;
    evidence.sensitivity = multiply_add(variance[i], raw[i] + alpha, evidence.sensitivity);
    evidence.noise = multiply_add(splat(epsilon * epsilon), distance + splat(1), evidence.noise);
    evidence.lever = evidence.lever + distance;
    evidence.energy = multiply_add(square, diagonal[i], evidence.energy);
    evidence.raw_energy = multiply_add(square, raw[i] + alpha, evidence.raw_energy);
    evidence.intercept = multiply_add(-mean, coef[i], evidence.intercept);
    evidence.residual_squares = multiply_add(-alpha, square, evidence.residual_squares);
  }
  sound =
      sound & evidence.rank_is_full() & evidence.coefficients_hold() & evidence.intercept_holds();

  Vec details[kDetails] = {};
  if (fits.details) {
    sound = sound & evidence.residuals_hold();
    Vec leverage{};
    for (Index j = 0; j < p; ++j) {
      work[j] = centre[j];
      for (Index l = 0; l < j; ++l) work[j] = multiply_add(-work[l], a[l * m + j], work[j]);
      leverage = multiply_add(work[j] * work[j], inverse_pivot[j], leverage);
      variance[j] = square_root(variance[j] * weight);
    }
    details[kUnitInterceptError] = square_root(multiply_add(leverage, weight, splat(1)));
    details[kResidualRms] = square_root(evidence.residual_squares * inverse_weight);
    details[kTargetSpread] = square_root(diagonal[p] * inverse_weight);
    details[kRootWeight] = square_root(weight);
    details[kCentreValue] = centre[p];
    if (fits.intercept) {
      details[kCentreHi] = anchors[0];
      details[kCentreLo] = offset[0];
    } else {
      for (Index i = 0; i < p; ++i) {
        for (Index j = i; j < p; ++j) a[i * m + j] = centred(i, j) * inverse_weight;
        a[i * m + p] = anchors[i] + offset[i];
      }
      const Mask own_constant = spans_constant(a, p, work);
      details[kTargetSpread] =
          select(own_constant, square_root(centred(p, p) * inverse_weight), details[kTargetSpread]);
    }
  }

  // A member with too few rows still needs the careful path if it holds a value to refuse.
  Vec poison{};
  for (Index j = 0; j < c; ++j) poison = multiply_add(sums[j], Vec{}, poison);
  for (Index i = 0; i < used; ++i) {
    const Index slot = slots[i];
    const auto rows = static_cast<int64_t>(evidence.rows[i]);
    fits.counts[slot] = rows;
    if (rows < fits.min_rows && poison[i] == 0) {
      mark_undetermined(fits, p, slot);
      continue;
    }
    fits.states[slot] = sound[i] ? kSolved : kPending;
    fits.intercepts[slot] = evidence.intercept[i];
    for (Index j = 0; j < p; ++j) fits.coef[slot * p + j] = coef[j][i];
    if (!fits.details) continue;
    double* out = fits.details + slot * fits.detail_width;
    for (Index j = 0; j < p; ++j) out[j] = variance[j][i];
    for (Index j = p; j < fits.detail_width; ++j) out[j] = details[j - p][i];
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
