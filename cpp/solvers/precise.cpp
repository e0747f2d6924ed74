#include "solvers/precise.hpp"

#include <cfloat>

#include "linalg/constant.hpp"
#include "solvers/factored.hpp"

namespace linreg {
namespace {

// Merging columns that differ by rounding alone gives F ratios up to about 11. Real signal gives
// thousands.
constexpr double kMostFreeRatio = 30;

// The F test of a merged fit against the full one, given the root mean square of their residuals.
bool merging_is_free(double merged, double full, double spread, Index merges, Index freedom) {
  if (freedom <= 0 || merged <= 1e-14 * spread) return true;
  const double growth = (merged / full) * (merged / full) - 1;
  return growth * static_cast<double>(freedom) <
         kMostFreeRatio * static_cast<double>(larger(merges, 1));
}

bool has_coarse_rounding(const Summary& summary) {
  for (Index j = 0; j < summary.features; ++j) {
    if (summary.precision[j] > DBL_EPSILON) return true;
  }
  return false;
}

// Solves targets that share an alpha. Each takes the factor that merges columns within their
// rounding, unless that loses signal.
void solve_targets(const Summary& summary, const Model& model, Targets targets, double alpha,
                   bool describe, Solution& out, Twofold* params) {
  const FactoredSummary merged(summary, model, alpha, HUGE_VAL);
  for (Index t = 0; t < targets.count; ++t) out.unmerged[targets[t]] = false;
  if (merged.rank() == summary.features || alpha > 0 || !has_coarse_rounding(summary)) {
    merged.solve(targets, out, params);
    if (describe) merged.describe(out);
    return;
  }
  const FactoredSummary full(summary, model, alpha, DBL_EPSILON);
  full.solve(targets, out, params);
  Buffer<double> least(targets.count);
  for (Index t = 0; t < targets.count; ++t) least[t] = out.residual_rms[targets[t]];
  merged.solve(targets, out, params);
  Buffer<Index> costly(targets.count);
  Index count = 0;
  for (Index t = 0; t < targets.count; ++t) {
    const Index target = targets[t];
    out.unmerged[target] =
        !merging_is_free(out.residual_rms[target], least[t], out.spread[summary.features + target],
                         full.rank() - merged.rank(), summary.rows - full.rank() - model.intercept);
    if (out.unmerged[target]) costly[count++] = target;
  }
  full.solve({costly.data(), count}, out, params);
  if (describe) (count < targets.count ? merged : full).describe(out);
}

// The summary's products are about the point that the fit passes through.
void solve_about_centre(const Summary& summary, const Model& model, Solution& out,
                        Twofold* params) {
  out.root_weight = times_power(std::sqrt(summary.weight.hi), summary.weight_exponent / 2);
  for (Index j = 0; j < summary.width; ++j) {
    out.set_centre(j, times_power(summary.mean(j), summary.exponent[j]));
    out.spread[j] = summary.spread(j);
  }
  const TargetsByAlpha sorted(model, summary.targets);
  share_alphas(model, sorted.all(), [&](Targets targets, double alpha) {
    solve_targets(summary, model, targets, alpha, alpha == sorted.least_alpha(), out, params);
  });
}

}  // namespace

bool is_nearly_singular(Solution& out) {
  for (Index i = 0; i < out.rank; ++i) {
    if (out.factor_row(i)[i] < 1e-7 * out.spread[out.order[i]]) return true;
  }
  return false;
}

void solve_precisely(const Summary& summary, const Model& model, Solution& out, Twofold* params) {
  out.rows = summary.rows;
  out.own_constant = false;
  out.has_intercept = model.intercept;
  out.step = summary.rows == 0               ? Step::none
             : summary.error < kFloat64Error ? Step::double_double
                                             : Step::float64;
  if (summary.rows == 0) return;
  if (model.intercept) return solve_about_centre(summary, model, out, params);

  Summary uncentred = summary;
  uncentred.move_to_origin();
  solve_about_centre(uncentred, model, out, params);
  if (!holds_constant(
          summary.features,
          [&](Index i, Index j) { return summary.products(i)[j].hi / summary.weight.hi; },
          [&](Index j) { return summary.mean(j).hi; })) {
    return;
  }
  out.own_constant = true;
  for (Index j = summary.features; j < summary.width; ++j) out.spread[j] = summary.spread(j);
}

}  // namespace linreg
