#include "solvers/factored.hpp"

#include <algorithm>

#include "linalg/chunks.hpp"

namespace linreg {

FactoredSummary::FactoredSummary(const Summary& summary, const Model& model, double alpha,
                                 double most_rounding)
    : summary_(summary),
      factor_(summary, alpha, most_rounding),
      means_(summary.features),
      multiples_(rank() * (summary.features - rank())),
      null_space_(summary.features, summary.features - rank()),
      penalizes_intercept_(model.intercept && model.penalize_intercept),
      direction_(rank()) {
  const Index p = summary.features;
  for (Index i = 0; i < p; ++i) {
    means_[i] = times_power(summary.mean(factor_.feature_at(i)), -factor_.exponent(i));
  }
  for (Index j = rank(); j < p; ++j) {
    factor_.regress(j, multiples_.data() + (j - rank()) * rank());
    is_exact_ &= factor_.misfit(j) == 0;
    for (Index i = 0; i < p; ++i) {
      const double entry = i < rank() ? multiples_of(j)[i].hi : i == j ? -1.0 : 0.0;
      null_space_.row(i)[j - rank()] = times_power(entry, -unit_of(i));
    }
  }
  null_space_.factor();
  if (!penalizes_intercept_) return;
  const Twofold penalty = twofold(std::min(times_power(alpha, -summary.weight_exponent), 1e250));
  shrinkage_ = summary.weight / (summary.weight + penalty);
  row_weight_ = penalty * shrinkage_;
  std::copy_n(means_.data(), rank(), direction_.data());
  factor_.solve(direction_.data());
}

// The power of two that converts a column from the factor's units to the caller's.
int FactoredSummary::unit_of(Index position) const {
  return summary_.exponent[factor_.feature_at(position)] + factor_.exponent(position);
}

const Twofold* FactoredSummary::multiples_of(Index position) const {
  return multiples_.data() + (position - rank()) * rank();
}

Twofold FactoredSummary::at_centre(const Twofold* slopes, Index count) const {
  Twofold sum{};
  for (Index i = 0; i < count; ++i) sum = sum + slopes[i] * means_[i];
  return sum;
}

// y'y - 2 b'X'y + b'X'X b, about the means.
Twofold FactoredSummary::residual_squares(Index target, const Twofold* slopes) const {
  const Index p = summary_.features;
  if (p > 100) checkpoint();
  Buffer<Twofold> by_feature(p), rest(p);
  for (Index i = 0; i < p; ++i) {
    by_feature[factor_.feature_at(i)] = times_power(slopes[i], -factor_.exponent(i));
    rest[i] = summary_.products(i)[p + target];
  }
  Twofold squares = summary_.square(p + target);
  for (Index i = 0; i < p; ++i) {
    const Twofold slope = by_feature[i], *const row = summary_.products(i);
    if (slope.hi == 0) continue;
    squares = squares + slope * (slope * row[i] - times_power(rest[i], 1));
    kernels().subtract_precise_rows(rest.data() + i + 1, p - i - 1, &slope, row + i + 1, 0, 1);
  }
  return squares;
}

// Spreads slopes that give the dependent columns no weight over them, to the least norm in the
// caller's units. Slopes that have no part in a dependence keep all their digits.
void FactoredSummary::shorten(Twofold* slopes) const {
  const Index p = summary_.features;
  Buffer<double> coef(p);
  for (Index i = 0; i < p; ++i) coef[i] = times_power(slopes[i].hi, -unit_of(i));
  null_space_.remove_from(coef.data());
  for (Index i = 0; i < p; ++i) {
    const double slope = times_power(coef[i], unit_of(i));
    if (slope != slopes[i].hi) slopes[i] = twofold(slope);
  }
}

void FactoredSummary::solve(Targets targets, Solution& out, Twofold* params) const {
  const Index p = summary_.features;
  parallel_ranges(targets.count, p > 32 ? 32 : 256, [&](Range some) {
    const Targets own = targets.part(some);
    Buffer<Twofold> all_slopes(rank() * own.count), remainders(own.count), intercepts(own.count),
        slopes(p);
    factor_.regress(own, all_slopes.data(), remainders.data());
    for (Index t = 0; t < own.count; ++t) intercepts[t] = summary_.mean(p + own[t]);
    kernels().subtract_precise_rows(intercepts.data(), own.count, means_.data(), all_slopes.data(),
                                    own.count, rank());
    for (Index t = 0; t < own.count; ++t) {
      for (Index i = 0; i < p; ++i)
        slopes[i] = i < rank() ? all_slopes[i * own.count + t] : Twofold{};
      finish(own[t], slopes.data(), intercepts[t], remainders[t], out, params);
    }
  });
}

// From a target's regression on the pivots, and what that leaves of its square.
void FactoredSummary::finish(Index target, Twofold* slopes, Twofold intercept, Twofold squares,
                             Solution& out, Twofold* params) const {
  const Index p = summary_.features;
  Twofold miss{};  // the mean residual
  if (penalizes_intercept_) {
    const Twofold leverage = at_centre(direction_.data(), rank());
    const Twofold gap = intercept / (twofold(1) + row_weight_ * leverage), step = row_weight_ * gap;
    for (Index i = 0; i < rank(); ++i) slopes[i] = slopes[i] + step * direction_[i];
    intercept = gap * shrinkage_;
    miss = step / summary_.weight;
    squares = squares + step * (step * leverage + miss);
  }
  for (Index i = 0; i < rank(); ++i) {
    if (factor_.penalty(i) > 0)
      squares = squares - slopes[i] * slopes[i] * twofold(factor_.penalty(i));
  }
  if (rank() < p) {
    Buffer<Twofold> before(p);
    std::copy_n(slopes, p, before.data());
    shorten(slopes);
    for (Index i = 0; i < p; ++i) {
      if (slopes[i].hi != before[i].hi) intercept = intercept + (before[i] - slopes[i]) * means_[i];
    }
  }
  double terms = summary_.square(p + target).hi;
  for (Index i = 0; i < p; ++i) terms += slopes[i].hi * slopes[i].hi;
  // Along an exact dependence the residuals change only by rounding, which tiny ones would show.
  if (rank() < p && !(is_exact_ && squares.hi > 1e-12 * terms)) {
    squares = residual_squares(target, slopes) + summary_.weight * miss * miss;
  }

  const int unit = summary_.exponent[p + target];
  for (Index i = 0; i < p; ++i) {
    const Twofold coef = times_power(slopes[i], unit - unit_of(i));
    out.coef(target)[factor_.feature_at(i)] = coef.hi;
    if (params) params[target * (p + 1) + 1 + factor_.feature_at(i)] = coef;
  }
  if (params) params[target * (p + 1)] = times_power(intercept, unit);
  out.intercept[target] = times_power(intercept.hi, unit);
  out.set_centre(p + target, times_power(summary_.mean(p + target) - miss, unit));
  // Anything smaller is the rounding of the sums, on an exact fit.
  out.residual_rms[target] = squares.hi > 1e-30 * terms ? summary_.root_mean(squares.hi, unit) : 0;
}

// A dependent column is multiples of the pivots plus a constant. Unless that is 0, to within the
// input's rounding and the multiples' own error, the data do not determine the intercept.
bool FactoredSummary::moves_intercept(Index position) const {
  const Twofold* multiples = multiples_of(position);
  const double constant = (means_[position] - at_centre(multiples, rank())).hi;
  double distance = 0, terms = 0;
  for (Index i = 0; i < rank(); ++i) {
    if (multiples[i].hi != 0) distance += std::fabs(means_[i].hi);
    terms += std::fabs(multiples[i].hi * means_[i].hi);
  }
  const double rounding = summary_.root_mean(1, 0) * factor_.noise(position, multiples);
  const double error =
      factor_.misfit(position) / std::sqrt(static_cast<double>(summary_.rows)) * distance;
  return std::fabs(constant) > 4 * (rounding + error) + 1e-28 * terms;
}

void FactoredSummary::describe(Solution& out) const {
  const Index p = summary_.features;
  out.rank = rank();
  std::fill_n(out.factor_row(0), p * p, 0.0);
  for (Index i = 0; i < p; ++i) out.order[i] = factor_.feature_at(i);
  for (Index i = 0; i < rank(); ++i) {
    const double root = summary_.root_mean(factor_.pivot(i).hi, 0);
    for (Index j = i; j < rank(); ++j) {
      const double entry = j == i ? root : root * factor_.unit_row(i)[j].hi;
      out.factor_row(i)[j] = times_power(entry, unit_of(j));
    }
    out.tolerance[i] = 0;
  }
  bool loose = false;
  for (Index j = rank(); j < p; ++j) {
    for (Index i = 0; i < rank(); ++i) {
      out.factor_row(i)[j] = times_power(multiples_of(j)[i].hi, unit_of(j) - unit_of(i));
    }
    const double tolerance = std::max(factor_.noise(j, multiples_of(j)), factor_.threshold(j));
    out.tolerance[j] = summary_.root_mean(tolerance * tolerance, unit_of(j));
    loose |= moves_intercept(j);
  }
  out.loose_intercept = loose;
}

}  // namespace linreg
