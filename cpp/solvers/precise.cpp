#include "solvers/precise.hpp"

#include <algorithm>

#include "linalg/pivoted.hpp"

namespace linreg {
namespace {

int exponent_of(const Summary& summary, Index column) {
  return static_cast<int>(summary.exponent(column));
}

// The root of a mean square, in the caller's units.
double root_mean(const Summary& summary, double squares, int exponent) {
  return times_power(std::sqrt(squares / summary.weight().hi), exponent);
}

// Converts from the factor's units for the feature at `position` to the caller's.
int unit_of(const Summary& summary, const PivotedFactor& factor, Index position) {
  return exponent_of(summary, factor.feature_at(position)) + factor.exponent(position);
}

void describe_factor(const Summary& summary, const PivotedFactor& factor, const Solution& out) {
  const Index p = summary.features, rank = factor.rank();
  out.rank() = static_cast<double>(rank);
  out.set_status(rank < p ? Status::dependent : Status::solved);
  std::fill_n(out.factor_row(0), p * p, 0.0);
  for (Index i = 0; i < p; ++i) out.feature_at(i) = static_cast<double>(factor.feature_at(i));
  for (Index i = 0; i < rank; ++i) {
    const double root = root_mean(summary, factor.pivot(i).hi, 0);
    for (Index j = i; j < rank; ++j) {
      const double entry = j == i ? root : root * factor.unit_row(i)[j].hi;
      out.factor_row(i)[j] = times_power(entry, unit_of(summary, factor, j));
    }
  }
  Buffer<Twofold> multiples(rank);
  for (Index j = rank; j < p; ++j) {
    factor.regress(j, multiples.data());
    for (Index i = 0; i < rank; ++i) {
      out.factor_row(i)[j] =
          times_power(multiples[i].hi, unit_of(summary, factor, j) - unit_of(summary, factor, i));
    }
  }
}

void solve_targets(const Summary& summary, const PivotedFactor& factor, Range targets,
                   const Model& model, const Solution& out, Twofold* params) {
  const Index p = summary.features, rank = factor.rank();
  Buffer<Twofold> means(rank), slopes(rank), reach(rank);
  for (Index i = 0; i < rank; ++i) {
    reach[i] = means[i] = times_power(summary.mean(factor.feature_at(i)), -factor.exponent(i));
  }
  const auto at_centre = [&](const Buffer<Twofold>& vector) {
    Twofold sum{};
    for (Index i = 0; i < rank; ++i) sum = sum + vector[i] * means[i];
    return sum;
  };
  // A penalised intercept acts as one more row, at the centre, of weight `tension`. That is a
  // rank-one correction, where a column of ones would undo the centring.
  const bool penalized = model.intercept && model.penalize_intercept;
  Twofold kept{}, tension{};
  if (penalized) {
    const int to_weights = -static_cast<int>(summary.weight_exponent());
    const Twofold alpha =
        twofold(std::min(times_power(model.alpha(targets.begin), to_weights), 1e250));
    kept = summary.weight() / (summary.weight() + alpha);
    tension = alpha * kept;
    factor.solve(reach.data());
  }

  for (Index t = targets.begin; t < targets.end; ++t) {
    const Index position = p + t - targets.begin;
    const int unit = exponent_of(summary, p + t);
    factor.regress(position, slopes.data());
    Twofold centre = summary.mean(p + t), intercept = centre - at_centre(slopes);
    Twofold squares = factor.remainder(position);
    if (penalized) {
      const Twofold leverage = at_centre(reach);
      const Twofold gap = intercept / (twofold(1) + tension * leverage), pull = tension * gap;
      for (Index i = 0; i < rank; ++i) slopes[i] = slopes[i] + pull * reach[i];
      intercept = gap * kept;
      const Twofold miss = pull / summary.weight();
      centre = centre - miss;
      squares = squares + pull * (pull * leverage + miss);
    }
    std::fill_n(out.coef(t), p, 0.0);
    if (params) std::fill_n(params + t * (p + 1), p + 1, Twofold{});
    double terms = summary.square(p + t).hi;
    for (Index i = 0; i < rank; ++i) {
      const Twofold coef = times_power(slopes[i], unit - unit_of(summary, factor, i));
      out.coef(t)[factor.feature_at(i)] = coef.hi;
      if (params) params[t * (p + 1) + 1 + factor.feature_at(i)] = coef;
      if (factor.penalty(i) > 0)
        squares = squares - slopes[i] * slopes[i] * twofold(factor.penalty(i));
      terms += slopes[i].hi * slopes[i].hi;
    }
    if (params) params[t * (p + 1)] = times_power(intercept, unit);
    out.intercept(t) = times_power(intercept.hi, unit);
    out.set_centre(p + t, times_power(centre, unit));
    // Anything smaller is the rounding of the sums, on an exact fit.
    out.residual_rms(t) = squares.hi > 1e-30 * terms ? root_mean(summary, squares.hi, unit) : 0;
  }
}

}  // namespace

void solve_precisely(const Summary& summary, const Model& model, const Solution& out,
                     Twofold* params) {
  out.rows() = summary.rows();
  if (summary.rows() == 0) return out.set_status(Status::no_rows);
  out.root_weight() =
      times_power(std::sqrt(summary.weight().hi), static_cast<int>(summary.weight_exponent()) / 2);
  for (Index j = 0; j < summary.width; ++j) {
    out.set_centre(j, times_power(summary.mean(j), exponent_of(summary, j)));
    out.spread(j) = root_mean(summary, summary.square(j).hi, exponent_of(summary, j));
  }
  for (Range targets{0, 0}; targets.end < summary.targets;) {
    targets = model.sharing_alpha(targets.end, summary.targets);
    const PivotedFactor factor(summary, targets, model.alpha(targets.begin));
    solve_targets(summary, factor, targets, model, out, params);
    // Dependencies are reported for one factor, so the caller then takes each alpha on its own.
    if (factor.rank() < summary.features || targets.end == summary.targets) {
      return describe_factor(summary, factor, out);
    }
  }
}

}  // namespace linreg
