// Solves one small fit per vector lane, in float64 or in double-double, and judges each.
#pragma once

#include "kernels/lane_errors.hpp"
#include "kernels/lane_refinement.hpp"
#include "kernels/lane_slots.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The rows at which the lanes' windows end, in columns of [weight, X, y] that run one row further.
// A dropped row has the weight NaN.
struct EndRows {
  const double *values, *lows;  // the second is null without low parts
  Index stride;
  Slots next;  // of the windows one row later
};

template <class Number>
struct Lanes {
  // As an aggregate it would be cleared first, which takes longer than a line's solution.
  LINREG_INLINE Lanes(const LaneSums<Number>& given, Slots places, bool can_read_rows = false,
                      const ResidualPass* refining = nullptr)
      : sums{given.products,        given.anchors, given.rows,
             given.zeros_are_exact, given.unit,    given.roundings},
        slots{places.list, places.first, places.step, places.used},
        has_rows(can_read_rows),
        pass(refining) {}

  LaneSums<Number> sums;
  Slots slots;            // of the first target
  Index target_step = 1;  // to those of the next
  // Members can read their rows again: in float64 to refine, or alone to measure tiny residuals.
  bool has_rows;
  const ResidualPass* pass;
  // Windows only.
  Number* squared_decay = nullptr;  // as decayed_errors takes it
  const EndRows* ends = nullptr;
};

LINREG_INLINE constexpr Index solver_vectors(Index p) {
  return factor_vectors(p) + 3 * p * p + 13 * p + 11;
}

// Without statistics, more rounds of refinement can follow one another.
constexpr double kMostErrors[] = {kMostRefinableError, 4e-6, 1e-4, 6e-4};

// One target's fit in every lane.
template <class Number, Index kFeatures>
class LaneTarget {
 public:
  using Factor = LaneFactor<Number, kFeatures>;

  LINREG_INLINE LaneTarget(const Factor& factor, Index target)
      : factor_(factor),
        target_(target),
        products_(factor.sums.products + packed_column(p() + 1) + target * (p() + 2)),
        anchor_(factor.sums.anchors[p() + target]),
        own_(factor.reduce(products_, anchor_, p())),
        coef_(factor.multiples),
        evidence_{factor.sums.rows, factor.weight, factor.sensitivity,
                  factor.noise,     factor.lever,  own_.diagonal,
                  own_.raw,         Vec{},         rounded(own_.rest)} {
    factor.substitute_back(coef_);
    Number intercept = own_.mean;
    LINREG_UNROLL
    for (Index j = 0, end = p(); j < end; ++j) {
      const Vec square = leading(coef_[j]) * leading(coef_[j]);
      evidence_.energy = multiply_add(square, factor.diagonal[j], evidence_.energy);
      evidence_.raw_energy = multiply_add(square, factor.raw[j], evidence_.raw_energy);
      intercept = minus_product(intercept, factor.means[j], coef_[j]);
    }
    if (factor.has_intercept) evidence_.intercept = rounded(intercept);
    if (factor.is_penalized) take_off_penalty();
    sound_ = factor.sound & (factor.is_in_range(own_.raw) | factor.is_zero(own_.raw)) &
             evidence_.rank_is_full();
  }

  LINREG_INLINE void add_pilot(Vec slope) {
    const Vec whole = rounded(coef_[0] = plus(coef_[0], slope));
    evidence_.energy = multiply_add(whole * whole, factor_.diagonal[0] + factor_.diagonal[0],
                                    evidence_.residual_squares);
  }

  // Whether float64 sums keep the promise.
  LINREG_INLINE Mask suits_float64(bool needs_residuals) const {
    const Vec error = evidence_.squared_error();
    const Mask holds = sound_ & evidence_.keeps_promise(error) & evidence_.spares_intercept(error);
    return needs_residuals ? holds & evidence_.residuals_hold() : holds;
  }

  // Whether double-double sums do. Residuals that the sums cannot tell from 0 become 0.
  LINREG_INLINE Mask settle_precisely(bool needs_residuals, bool has_rows) {
    const Vec relative = factor_.sum_error() * evidence_.sensitivity;
    Mask holds = sound_ & evidence_.keeps_promise(relative * relative * evidence_.raw_energy);
    if (!needs_residuals) return holds;
    const Vec floor = factor_.sum_error() * evidence_.raw_energy,
              squares = evidence_.residual_squares;
    const Mask is_exact = squares <= floor;
    evidence_.residual_squares = select(is_exact, Vec{}, squares);
    // Far from the anchor, the floor would hide residuals that the rows' own digits show.
    holds = holds & (~is_exact | (floor <= splat(1e-28) * evidence_.energy));
    return has_rows ? holds & (is_exact | (splat(1e9) * floor <= squares)) : holds;
  }

  // Refines the lanes that need it and can gain by it, and returns which.
  LINREG_INLINE Mask refine(Mask settled, const ResidualPass& pass, bool needs_residuals,
                            Scratch scratch) {
    const Index rounds = needs_residuals ? 1 : 4;
    const Vec error = select(settled, splat(NAN), splat(kSumError) * evidence_.sensitivity);
    const Mask refined = sound_ & (error <= splat(kMostErrors[rounds - 1]));
    Precise* const centre = scratch.take<Precise>(p() + 1);
    for (Index j = 0; j < p(); ++j) centre[j] = exact_centre(j);
    centre[p()] = centre_value();
    // These are copies, so that the others can stay in registers.
    Vec *const upper = scratch.take(p() * p()), *const inverse_pivots = scratch.take(p()),
               *const coef = scratch.take(p()), *const raw = scratch.take(p());
    for (Index j = 0; j < p(); ++j) {
      for (Index k = 0; k < j; ++k) upper[k * p() + j] = factor_.upper[k * p() + j];
      inverse_pivots[j] = factor_.inverse_pivots[j];
      coef[j] = coef_[j];
      raw[j] = factor_.raw[j];
    }
    Vec intercept = evidence_.intercept, squares = evidence_.residual_squares;
    Precise value = centre[p()];
    const LaneFit fit{target_,
                      p(),
                      upper,
                      inverse_pivots,
                      centre,
                      factor_.sums.anchors,
                      raw,
                      anchor_,
                      evidence_.raw_energy,
                      factor_.weight,
                      factor_.alpha,
                      factor_.has_intercept,
                      coef,
                      intercept,
                      value,
                      squares};
    const int need = need_of(refined, needs_residuals);
    for (Index round = 0; round < rounds; ++round) {
      const Mask chosen = round ? refined & (splat(kMostErrors[round - 1]) < error) : refined;
      if (any_lane(chosen)) refine_lanes(fit, chosen, need, pass, scratch.next);
    }
    for (Index j = 0; j < p(); ++j) coef_[j] = coef[j];
    evidence_.intercept = intercept;
    refined_value_ = value;
    is_refined_ = true;
    const Mask is_exact = squares <= splat(kLeastResidual * kLeastResidual) * own_.diagonal;
    evidence_.residual_squares = select(refined & is_exact, Vec{}, squares);
    return refined;
  }

  // In all of these, `blank` is NaN for a lane with too few rows, and otherwise 0.
  LINREG_INLINE void store_coefficients(const ManyFits& out, Slots slots, Vec blank) const {
    slots.put(out.coef, p(), [&](Index j) { return if_known(j, rounded(coef_[j]) + blank); });
    slots.put(out.intercept, if_known(p(), evidence_.intercept + blank));
  }

  LINREG_INLINE void store_statistics(const ManyFits& out, Slots slots, Vec blank,
                                      const LaneErrors& errors, Mask own_constant) const {
    const Vec squares = evidence_.residual_squares + blank;
    const Vec inverse_weight = leading(factor_.inverse_weight) + blank;
    const Vec centred = rounded(minus_product(products_[p() + 1], products_[0], own_.offset));
    const Vec total = select(own_constant, centred, own_.diagonal);
    slots.put(out.residual_rms, square_root(squares * inverse_weight));
    slots.put(out.target_spread, square_root(maximum(Vec{}, total) * inverse_weight));
    if (!out.errors) return;
    const Vec scatter = squares / errors.divisor;
    slots.put(out.errors, p() + 1, [&](Index j) {
      if (j == p() && !factor_.has_intercept) return splat(NAN);
      return if_known(j, square_root(errors.variances[j] * scatter));
    });
    slots.put(out.root_weight, square_root(factor_.weight * errors.rows_per_unit + blank));
    slots.put(out.freedom, errors.divisor * errors.rows_per_unit + blank);
  }

  LINREG_INLINE void store_centre(const ManyFits& out, Slots slots, Vec blank) const {
    const Precise value = is_refined_ ? refined_value_ : centre_value();
    slots.put(out.centre_value, value.hi + blank);
    if (out.centre_value_low) slots.put(out.centre_value_low, value.lo + blank);
    if (!out.centre) return;
    slots.put(out.centre, p(), [&](Index j) { return exact_centre(j).hi + blank; });
    slots.put(out.centre_low, p(), [&](Index j) { return exact_centre(j).lo + blank; });
    if (!kIsPrecise<Number> || !any_lane(factor_.is_partial())) return;
    slots.put(out.partial, 2 * p(),
              [&](Index j) { return j < p() ? rounded(coef_[j]) : factor_.null[j - p()]; });
  }

  LINREG_INLINE void store_residuals(const ManyFits& out, Slots slots, Vec blank,
                                     const EndRows& ends) const {
    const Vec weight = load(ends.values);
    Mask is_known;
    const Number fitted = fitted_at(ends, 0, is_known);
    const Number observed = centred(ends, 0, p() + target_, anchor_, own_.offset);
    const Vec residual = rounded(plus(observed, -fitted)) + (blank + weight * Vec{});
    slots.put(out.residuals, select(is_known | (Vec{} < weight), residual, splat(NAN)));
    const Number next = fitted_at(ends, 1, is_known);
    const Vec forecast =
        rounded(factor_.has_intercept ? plus(plus(next, own_.offset), anchor_) : next);
    ends.next.moved(target_).put(out.forecasts, select(is_known, forecast + blank, splat(NAN)));
  }

 private:
  LINREG_INLINE Index p() const { return factor_.p(); }

  // The most that any of these lanes needs.
  LINREG_INLINE int need_of(Mask chosen, bool needs_residuals) const {
    // Few rows get the last digits too, as a tiny single fit does.
    const Mask is_short = evidence_.rows <= splat(kFewRows);
    if (any_lane(chosen & is_short & ~evidence_.coefficients_hold())) return kEveryNeed;
    // Any penalty is at most the energy.
    const Vec penalty = factor_.is_penalized ? evidence_.energy : Vec{};
    const auto spared =
        find_savings(evidence_, p(), penalty, evidence_.sensitivity, splat(1), needs_residuals);
    return any_lane(chosen & ~spared.plain_residuals) * kExactResiduals |
           any_lane(chosen & ~spared.plain_gradient) * kExactGradient;
  }

  LINREG_INLINE void take_off_penalty() {
    Number squares = own_.rest;
    for (Index j = 0; j < p(); ++j) {
      squares = minus_product(squares, times(coef_[j], factor_.alpha), coef_[j]);
    }
    evidence_.residual_squares = rounded(squares);
  }

  // NaN unless the data determine slope j, or with j = p the intercept.
  LINREG_INLINE Vec if_known(Index j, Vec value) const {
    if constexpr (!kIsPrecise<Number>) return value;
    const Mask is_open = j < p() ? ~(factor_.null[j] == Vec{}) : factor_.loose_intercept;
    return select(is_open, splat(NAN), value);
  }

  LINREG_INLINE Precise exact_centre(Index j) const {
    return factor_.has_intercept ? exact_sum(factor_.offsets[j], factor_.sums.anchors[j])
                                 : Precise{};
  }

  LINREG_INLINE Precise centre_value() const {
    return factor_.has_intercept ? exact_sum(own_.offset, anchor_) : Precise{};
  }

  LINREG_INLINE Number centred(const EndRows& ends, Index ahead, Index j, Vec anchor,
                               Number offset) const {
    const Index at = (1 + j) * ends.stride + ahead;
    Number value =
        difference<Number>(load(ends.values + at), factor_.has_intercept ? anchor : Vec{});
    if (ends.lows) value = plus(value, load(ends.lows + at));
    return factor_.has_intercept ? plus(value, -offset) : value;
  }

  // The fitted value less that at the centre.
  LINREG_INLINE Number fitted_at(const EndRows& ends, Index ahead, Mask& is_known) const {
    Number negated{};
    Vec total{}, sizes{};
    LINREG_UNROLL
    for (Index j = 0, end = p(); j < end; ++j) {
      const Number value = centred(ends, ahead, j, factor_.sums.anchors[j], factor_.offsets[j]);
      negated = minus_product(negated, coef_[j], value);
      if constexpr (kIsPrecise<Number>) {
        total = multiply_add(factor_.null[j], rounded(value), total);
        sizes = sizes + magnitude(factor_.null[j] * rounded(value));
      }
    }
    is_known = keeps_dependence(total, sizes);
    return -negated;
  }

  const Factor& factor_;
  const Index target_;
  const Number* const products_;
  const Vec anchor_;
  const typename Factor::Reduced own_;
  const Slab<Number, kFeatures>& coef_;
  Evidence<Vec> evidence_;
  Mask sound_;
  bool is_refined_ = false;
  Precise refined_value_{};
};

// R, with R'R the products per unit of weight. A dependent column has a row of zeros.
template <class Factor>
LINREG_INLINE void store_factor(const Factor& factor, const ManyFits& out, Slots slots) {
  const Index p = factor.p();
  for (Index i = 0; i < p; ++i) {
    const Vec inverse = leading(factor.inverse_pivots[i]) * factor.weight;
    const Vec root = select(inverse == Vec{}, Vec{}, square_root(reciprocal(inverse)));
    for (Index j = 0; j < p; ++j) {
      const Vec entry = j < i ? Vec{} : j == i ? root : root * leading(factor.upper[i * p + j]);
      slots.put_apart(out.factor + i * p + j, p * p, entry);
    }
    for (Index l = 0; l < slots.used; ++l) out.order[slots[l] * p + i] = i;
  }
}

// A slope that a line may take off its y, and its anchor of y then.
LINREG_INLINE double as_pilot(double slope) {
  return fabs(slope) < 1e40 && fabs(slope) > 1e-40 ? slope : 0;
}

LINREG_INLINE Vec less_pilot(const Vec* anchors, Vec pilot) {
  return rounded(plus(two_product(-pilot, anchors[0]), anchors[1]));
}

// Fits all of the table's targets with one factorisation, and returns a bit for each lane in which
// one is left pending. `memory` holds solver_vectors(features). A line without statistics may have
// a `pilot`: a slope that was taken off y before it was summed.
template <class Number, Index kFeatures>
LINREG_INLINE unsigned solve_lanes(const Table& table, const Lanes<Number>& lanes,
                                   const ManyFits& fits, Vec* __restrict memory,
                                   const Vec* pilot = nullptr) {
  Scratch scratch{memory};
  const LaneFactor<Number, kFeatures> factor(table, lanes.sums, fits, scratch);
  const Index p = factor.p();
  LaneErrors errors{scratch.take(p + 1), {}, {}};
  Mask own_constant{};
  if (fits.residual_rms) {
    errors = lanes.squared_decay
                 ? decayed_errors(factor, lanes.squared_decay, errors.variances, scratch)
                 : classic_errors(factor, errors.variances);
    if (!fits.has_intercept) own_constant = factor.holds_constant(scratch.next);
  }
  Mask is_short = lanes.sums.rows < splat(static_cast<double>(fits.min_rows));
  if (lanes.has_rows) {
    // A member with too few rows still goes on if it holds a value to refuse.
    for (Index j = 0; j < p + 2; ++j) {
      is_short = is_short & (leading(lanes.sums.products[packed_column(j)]) * Vec{} == Vec{});
    }
  }
  const Vec blank = select(is_short, splat(NAN), Vec{});
  const bool needs_residuals = fits.residual_rms || fits.residuals;
  const unsigned used = (1u << lanes.slots.used) - 1;

  unsigned pending = 0;
  for (Index t = 0; t < table.targets; ++t) {
    LaneTarget<Number, kFeatures> fit(factor, t);
    if (pilot) fit.add_pilot(*pilot);
    const Slots slots = lanes.slots.moved(t * lanes.target_step);
    const auto code = [](Step step) { return splat(static_cast<double>(step)); };
    constexpr Step kStep = kIsPrecise<Number> ? Step::double_double : Step::float64;
    Mask settled, other{};  // the second are settled, but by another step
    if constexpr (kIsPrecise<Number>) {
      settled = fit.settle_precisely(needs_residuals, lanes.has_rows);
      other = factor.is_partial() & settled;
    } else {
      settled = fit.suits_float64(needs_residuals);
      if (lanes.pass && !all_lanes(settled | is_short)) {
        other = fit.refine(settled | is_short, *lanes.pass, needs_residuals, scratch);
      }
    }
    pending |= ~lane_bits(settled | other | is_short);
    constexpr Step kOther = kIsPrecise<Number> ? Step::partial : Step::refined;
    if (!(used & ~lane_bits(settled & ~other & ~is_short))) {
      slots.put_all(fits.step, kStep);
    } else if (!(used & ~lane_bits(other & ~is_short))) {
      slots.put_all(fits.step, kOther);
    } else {
      Vec steps = select(settled, code(kStep), code(Step::pending));
      steps = select(other, code(kOther), steps);
      slots.put_whole(fits.step, select(is_short, code(Step::none), steps));
    }
    if (fits.rows) slots.put_whole(fits.rows, lanes.sums.rows);
    fit.store_coefficients(fits, slots, blank);
    if (fits.residual_rms) fit.store_statistics(fits, slots, blank, errors, own_constant);
    if (lanes.ends) fit.store_residuals(fits, slots, blank, *lanes.ends);
    if (fits.centre_value) fit.store_centre(fits, slots, blank);
    if (!fits.factor) continue;
    store_factor(factor, fits, slots);
    slots.put_whole(fits.own_constant, select(own_constant, splat(1), Vec{}));
  }
  return pending & used;
}

template <class Number, Index kFeatures>
LINREG_FLATTEN unsigned solve_lanes_sized(const Table& table, const Lanes<Number>& lanes,
                                          const ManyFits& fits, Vec* memory) {
  return solve_lanes<Number, kFeatures>(table, lanes, fits, memory);
}

// The solver for this many features, compiled once for all its callers.
template <class Number>
LINREG_INLINE auto lane_solver(Index features) {
  return with_features(
      features, [](auto count) { return &solve_lanes_sized<Number, decltype(count)::value>; });
}

}  // namespace LINREG_ISA
}  // namespace linreg
