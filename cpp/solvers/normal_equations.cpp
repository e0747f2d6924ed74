#include "solvers/normal_equations.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/accuracy.hpp"
#include "linalg/constant.hpp"
#include "linalg/passes.hpp"

namespace linreg {
namespace {

// Refinement squares the relative error, and standard errors keep the unrefined one. Up to this
// much in any one direction, one round reaches full precision and they keep eight digits.
constexpr double kMostRefinableError = 1e-8;

}  // namespace

Verdict NormalEquations::solve(Solution& out) {
  const Index p = table_.features, count = targets_.end - targets_.begin;
  const Index first = p + targets_.begin;
  for (Index i = 0; i < p; ++i) {
    double* row = factor_.row(i);
    for (Index j = i; j < p; ++j) row[j] = moments_.product(i, j);
    for (Index t = 0; t < count; ++t) row[p + t] = moments_.product(i, first + t);
    row[i] += alpha_;
  }
  if (!factor_.factor()) return Verdict::unusable;

  const double weight = moments_.weight();
  Evidence<double> shared{static_cast<double>(moments_.rows()), weight, 0, 0, 0, 0, 0, 0, 0};
  Buffer<double> raw_norms(p);
  for (Index j = 0; j < p; ++j) {
    raw_norms[j] = std::sqrt(moments_.raw_square(j) + alpha_);
    const double centre = moments_.centre(j).hi;
    const double distance = centre * centre * weight / (moments_.square(j) + alpha_);
    const double epsilon = alpha_ > 0 ? 0 : table_.columns[j].epsilon;
    shared.noise += epsilon * epsilon * (distance + 1);
    shared.lever += distance;
  }
  shared.sensitivity = factor_.inverse_norm(raw_norms.data());
  const double error = kSumError * shared.sensitivity / std::sqrt(static_cast<double>(p));
  if (!shared.rank_is_full() || !(error <= kMostRefinableError)) {
    return Verdict::unusable;
  }

  Buffer<double> slopes(p * count);
  for (Index i = 0; i < p; ++i) std::copy_n(factor_.row(i) + p, count, &slopes[i * count]);
  factor_.substitute_back(slopes.data(), count);
  bool accurate = true;
  for (Index t = 0; t < count; ++t) {
    Evidence<double> evidence = shared;
    evidence.energy = evidence.residual_squares = moments_.square(first + t);
    evidence.raw_energy = moments_.raw_square(first + t);
    evidence.intercept = moments_.centre(first + t).hi;
    for (Index j = 0; j < p; ++j) {
      const double coef = out.coef(targets_.begin + t)[j] = slopes[j * count + t];
      const double explained = factor_.row(j)[p + t];
      evidence.energy += coef * coef * (moments_.square(j) + alpha_);
      evidence.raw_energy += coef * coef * (moments_.raw_square(j) + alpha_);
      evidence.intercept -= coef * moments_.centre(j).hi;
      evidence.residual_squares -= explained * explained + alpha_ * coef * coef;
    }
    accurate &=
        evidence.coefficients_hold() && evidence.intercept_holds() && evidence.residuals_hold();
    out.intercept[targets_.begin + t] = evidence.intercept;
    out.residual_rms[targets_.begin + t] = std::sqrt(evidence.residual_squares / weight);
    out.unmerged[targets_.begin + t] = false;
  }
  return accurate ? Verdict::accurate : Verdict::refinable;
}

void NormalEquations::describe(Solution& out) const {
  const Index p = table_.features;
  out.has_intercept = intercept_;
  out.rows = moments_.rows();
  out.root_weight = std::sqrt(moments_.weight());
  out.rank = p;
  const double inverse_root = 1 / out.root_weight;
  for (Index j = 0; j < width(table_); ++j) {
    out.set_centre(j, moments_.centre(j));
    out.spread[j] = std::sqrt(moments_.square(j)) * inverse_root;
  }
  out.loose_intercept = false;
  out.own_constant =
      !intercept_ &&
      holds_constant(
          p, [&](Index i, Index j) { return moments_.centred_product(i, j) / moments_.weight(); },
          [&](Index j) { return moments_.mean(j); });
  for (Index j = p; out.own_constant && j < width(table_); ++j) {
    out.spread[j] = std::sqrt(moments_.centred_square(j)) * inverse_root;
  }
  for (Index i = 0; i < p; ++i) {
    out.tolerance[i] = 0;
    out.order[i] = i;
    double* row = out.factor_row(i);
    for (Index j = 0; j < p; ++j) row[j] = j < i ? 0 : factor_.row(i)[j] * inverse_root;
  }
}

void NormalEquations::refine(Solution& out) const {
  const Index p = table_.features;
  const double weight = moments_.weight();
  Buffer<Twofold> params(table_.targets * (p + 1)), sums(residual_sums_size(table_));
  const auto at_centre = [&](const Twofold* slopes) {
    Twofold sum{};
    for (Index j = 0; j < p; ++j) sum = sum + slopes[j] * out.centre(j);
    return sum;
  };
  for (Index t = 0; t < table_.targets; ++t) {
    Twofold* own = &params[t * (p + 1)];
    for (Index j = 0; j < p; ++j) own[1 + j] = twofold(out.coef(t)[j]);
    own[0] = out.centre(p + t) - at_centre(own + 1);
  }
  residual_pass(table_, params.data(), true, sums.data());

  Buffer<double> gradient(p), step(p);
  for (Index t = 0; t < table_.targets; ++t) {
    Twofold* slopes = &params[t * (p + 1) + 1];
    const Twofold* own = &sums[t * (p + 2)];
    const Twofold total = intercept_ ? own[1] : Twofold{};
    for (Index j = 0; j < p; ++j) {
      const Twofold centred = own[2 + j] - total * out.centre(j);
      gradient[j] = centred.hi;
      step[j] = (centred - slopes[j] * twofold(alpha_)).hi;
    }
    factor_.solve(step.data());
    double squares = own[0].hi - total.hi * total.hi / weight;
    for (Index j = 0; j < p; ++j) {
      slopes[j] = slopes[j] + twofold(step[j]);
      out.coef(t)[j] = slopes[j].hi;
      squares -= step[j] * (gradient[j] + alpha_ * slopes[j].hi);
    }
    out.set_centre(p + t, out.centre(p + t) + twofold(total.hi / weight));
    out.intercept[t] = (out.centre(p + t) - at_centre(slopes)).hi;
    out.residual_rms[t] = std::sqrt(std::max(squares, 0.0) / weight);
  }
}

}  // namespace linreg
