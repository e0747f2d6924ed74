// Solves one small fit per vector lane, and judges each.
#pragma once

#include "kernels/accuracy.hpp"
#include "kernels/constant.hpp"
#include "kernels/kernels.hpp"
#include "kernels/lane_refinement.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// What each lane knows of its rows: a view of size(c) vectors, for c = features + 2.
struct LaneSums {
  static LINREG_INLINE constexpr Index size(Index c) { return c * c + c + 1; }

  LINREG_INLINE LaneSums(Vec* data, Index c)
      : products(data), anchors(data + c * c), rows(anchors[c - 1]), activity(anchors[c]) {}

  Vec* products;  // of [1, X - anchor, y - anchor], in the upper triangle of a c x c matrix
  Vec* anchors;
  Vec& rows;
  Vec& activity;  // the sum of |y - anchor|, which tells a constant y from one that underflows
};

LINREG_INLINE constexpr Index solver_vectors(Index c) { return c * c + 15 * c; }

// For lanes whose rows cannot be read again.
struct NoPass {
  static constexpr bool kExists = false;
};

// Without statistics, more rounds of refinement can follow one another.
constexpr double kMostErrors[] = {kMostRefinableError, 4e-6, 1e-4, 6e-4};

// Writes lane i < used to slots[i]. `scratch` holds solver_vectors(features + 2), and `pass` is as
// refine_lanes takes it.
template <Index kFeatures, class Pass = NoPass>
void solve_lanes(const Table& table, LaneSums given, const Index* slots, Index used,
                 const ManyFits& fits, Vec* __restrict scratch, const Pass& pass = {}) {
  const Index p = kFeatures ? kFeatures : table.features, c = p + 2, m = p + 1;
  const Vec* __restrict const sums = given.products;
  const Vec* __restrict const anchors = given.anchors;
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
  Vec activity = given.activity;
  if (!fits.has_intercept) {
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

  Evidence<Vec> evidence{given.rows,  weight, {},        {},          {},
                         diagonal[p], raw[p], centre[p], a[p * m + p]};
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
  sound = sound & evidence.rank_is_full();
  Mask settled = sound & evidence.coefficients_hold() & evidence.intercept_holds();
  if (fits.errors) settled = settled & evidence.residuals_hold();
  Mask refined{};
  if constexpr (Pass::kExists) {
    if (!all_lanes(settled)) {
      const Vec error = select(settled, splat(NAN), splat(kSumError) * evidence.sensitivity);
      const Index rounds = fits.errors ? 1 : 4;
      refined = sound & (error <= splat(kMostErrors[rounds - 1]));
      Pair<Vec>* const exact_centre = reinterpret_cast<Pair<Vec>*>(raw + m);
      for (Index j = 0; j < m; ++j) {
        exact_centre[j] = fits.has_intercept ? two_sum(anchors[j], offset[j]) : Pair<Vec>{};
      }
      const LaneFit fit{p,
                        a,
                        inverse_pivot,
                        exact_centre,
                        weight,
                        alpha,
                        fits.has_intercept,
                        coef,
                        evidence.intercept,
                        centre[p],
                        evidence.residual_squares};
      for (Index round = 0; round < rounds; ++round) {
        const Mask chosen = round ? refined & (splat(kMostErrors[round - 1]) < error) : refined;
        if (any_lane(chosen)) refine_lanes(fit, chosen, pass, raw + 3 * m);
      }
      const Mask is_exact =
          evidence.residual_squares <= splat(kLeastResidual * kLeastResidual) * diagonal[p];
      evidence.residual_squares = select(refined & is_exact, Vec{}, evidence.residual_squares);
    }
  }

  Vec intercept_error{}, residual_rms{}, target_spread{}, root_weight{};
  Mask own_constant{};
  if (fits.errors) {
    const Vec freedom = given.rows - splat(static_cast<double>(p + fits.has_intercept));
    const Vec scatter = select(Vec{} < freedom, evidence.residual_squares / freedom, splat(NAN));
    Vec leverage{};
    for (Index j = 0; j < p; ++j) {
      work[j] = centre[j];
      for (Index l = 0; l < j; ++l) work[j] = multiply_add(-work[l], a[l * m + j], work[j]);
      leverage = multiply_add(work[j] * work[j], inverse_pivot[j], leverage);
      variance[j] = square_root(variance[j] * scatter);
    }
    for (Index i = 0; fits.factor && i < p; ++i) {
      const Vec root = square_root(a[i * m + i] * inverse_weight);
      for (Index j = 0; j < p; ++j) {
        const Vec entry = j < i ? Vec{} : j == i ? root : root * a[i * m + j];
        for (Index l = 0; l < used; ++l) fits.factor[(slots[l] * p + i) * p + j] = entry[l];
      }
    }
    Vec total_squares = diagonal[p];
    if (!fits.has_intercept) {
      for (Index i = 0; i < p; ++i) {
        for (Index j = i; j < p; ++j) a[i * m + j] = centred(i, j) * inverse_weight;
        a[i * m + p] = anchors[i] + offset[i];
      }
      own_constant = spans_constant(a, p, work);
      total_squares = select(own_constant, centred(p, p), total_squares);
    }
    intercept_error =
        fits.has_intercept ? square_root((leverage + inverse_weight) * scatter) : splat(NAN);
    residual_rms = square_root(evidence.residual_squares * inverse_weight);
    target_spread = square_root(total_squares * inverse_weight);
    root_weight = square_root(weight);
  }

  // A member with too few rows still needs the careful path if it holds a value to refuse.
  Vec poison{};
  for (Index j = 0; j < c; ++j) poison = multiply_add(sums[j], Vec{}, poison);
  const ManyFits out = fits;  // a copy, which the stores below cannot alias
  for (Index i = 0; i < used; ++i) {
    const Index slot = slots[i];
    const auto rows = static_cast<int64_t>(evidence.rows[i]);
    out.rows[slot] = rows;
    if (rows < out.min_rows && poison[i] == 0) {
      mark_undetermined(fits, p, slot);
      continue;
    }
    out.step[slot] = settled[i] ? Step::float64 : refined[i] ? Step::refined : Step::pending;
    out.intercept[slot] = evidence.intercept[i];
    for (Index j = 0; j < p; ++j) out.coef[slot * p + j] = coef[j][i];
    if (!out.errors) continue;
    for (Index j = 0; j < p; ++j) out.errors[slot * m + j] = variance[j][i];
    out.errors[slot * m + p] = intercept_error[i];
    out.residual_rms[slot] = residual_rms[i];
    out.target_spread[slot] = target_spread[i];
    out.root_weight[slot] = root_weight[i];
    if (!out.centre) continue;
    for (Index j = 0; j < p; ++j) {
      out.centre[slot * p + j] = out.has_intercept ? anchors[j][i] : 0;
      out.centre_low[slot * p + j] = out.has_intercept ? offset[j][i] : 0;
    }
    out.centre_value[slot] = centre[p][i];
    if (!out.factor) continue;
    for (Index j = 0; j < p; ++j) out.order[slot * p + j] = j;
    out.own_constant[slot] = own_constant[i];
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
