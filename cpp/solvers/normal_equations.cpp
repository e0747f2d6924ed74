#include "solvers/normal_equations.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/accuracy.hpp"
#include "linalg/constant.hpp"

namespace linreg {
namespace {

// Refinement squares the relative error, and standard errors keep the unrefined one. Up to this
// much in any one direction, one round reaches full precision and they keep eight digits.
constexpr double kMostRefinableError = 1e-8;

}  // namespace

bool NormalEquations::factor() {
  const Index p = table_.features;
  for (Index i = 0; i < p; ++i) {
    double* row = factor_.row(i);
    for (Index j = i; j < p; ++j) row[j] = moments_.product(i, j);
    for (Index t = 0; t < targets_.count; ++t) row[p + t] = moments_.product(i, p + targets_[t]);
    row[i] += alpha_;
  }
  return factor_.factor();
}

bool NormalEquations::solve(Solution& out, Index* rough, Index& rough_count) {
  if (!factor()) return false;
  const Index p = table_.features, count = targets_.count;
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
  if (!shared.rank_is_full() || !(error <= kMostRefinableError)) return false;

  Buffer<double> slopes(p * count);
  for (Index i = 0; i < p; ++i) std::copy_n(factor_.row(i) + p, count, &slopes[i * count]);
  factor_.substitute_back(slopes.data(), count);
  for (Index t = 0; t < count; ++t) {
    const Index target = targets_[t];
    Evidence<double> evidence = shared;
    evidence.energy = evidence.residual_squares = moments_.square(p + target);
    evidence.raw_energy = moments_.raw_square(p + target);
    evidence.intercept = moments_.centre(p + target).hi;
    for (Index j = 0; j < p; ++j) {
      const double coef = out.coef(target)[j] = slopes[j * count + t];
      const double explained = factor_.row(j)[p + t];
      evidence.energy += coef * coef * (moments_.square(j) + alpha_);
      evidence.raw_energy += coef * coef * (moments_.raw_square(j) + alpha_);
      evidence.intercept -= coef * moments_.centre(j).hi;
      evidence.residual_squares -= explained * explained + alpha_ * coef * coef;
    }
    if (!(evidence.coefficients_hold() && evidence.intercept_holds() &&
          evidence.residuals_hold())) {
      rough[rough_count++] = target;
    }
    out.intercept[target] = evidence.intercept;
    out.residual_rms[target] = std::sqrt(evidence.residual_squares / weight);
    out.unmerged[target] = false;
  }
  return true;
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

}  // namespace linreg
