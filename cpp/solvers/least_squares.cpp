#include "solvers/least_squares.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/passes.hpp"
#include "solvers/plain.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

// Below this many multiply-adds, double-double costs no more than trying anything else.
constexpr double kTinyWork = 20000;

bool is_tiny(const Table& table) {
  return static_cast<double>(table.rows) *
             static_cast<double>((table.features + 2) * (width(table) + 1)) <=
         kTinyWork;
}

// Steps 1 and 2: float64, refined once if that is needed and will do.
bool fit_plainly(const Table& table, const Model& model, const Solution& out) {
  const Moments moments(table, model.intercept);
  if (!moments.sound()) return false;
  // Refinement costs a pass per target, so many targets are cheaper in double-double.
  const bool may_refine =
      !is_tiny(table) && !model.alpha_per_target && table.targets <= 1 + table.features / 4;
  const double least_alpha = model.least_alpha(table.targets);
  for (Range targets{0, 0}; targets.end < table.targets;) {
    targets = model.sharing_alpha(targets.end, table.targets);
    PlainSolver solver(table, moments, targets, model);
    const Verdict verdict = solver.solve(out);
    if (verdict == Verdict::unusable || (verdict == Verdict::refinable && !may_refine))
      return false;
    if (model.alpha(targets.begin) == least_alpha) solver.describe(out);
    if (verdict == Verdict::refinable) solver.refine(out);
  }
  return true;
}

bool summarize_plainly(const Table& table, bool intercept, const Summary& out) {
  if (is_tiny(table)) return false;
  const Moments moments(table, intercept);
  if (!moments.sound()) return false;
  Buffer<double> trial(Solution::size(table.features, table.targets));
  const Model model{intercept};
  PlainSolver solver(table, moments, {0, table.targets}, model);
  if (solver.solve({trial.data(), table.features, table.targets}) != Verdict::accurate)
    return false;
  out.assign(moments);
  return true;
}

// A penalised intercept pulls on the slopes through the means of X, in proportion to the mean of y.
// When that is large, float64 means are too coarse.
bool means_suffice(const Summary& summary, const Model& model) {
  for (Index t = 0; t < summary.targets; ++t) {
    const double weight = summary.weight().hi, alpha = model.alpha(t);
    const double pull = summary.mean(summary.features + t).hi * alpha / (weight + alpha);
    if (pull * pull * weight > 1e4 * summary.square(summary.features + t).hi) return false;
  }
  return true;
}

// Residuals below 1e-10 of the data are more than even a double-double summary resolves.
void measure_tiny_residuals(const Table& table, const Twofold* params, const Solution& out) {
  bool needed = false;
  for (Index t = 0; t < table.targets; ++t) {
    double terms = out.spread(table.features + t);
    for (Index j = 0; j < table.features; ++j) terms += std::fabs(out.coef(t)[j]) * out.spread(j);
    needed |= out.residual_rms(t) < 1e-10 * terms;
  }
  if (!needed) return;
  Buffer<Twofold> sums(table.targets * (table.features + 2));
  residual_pass(table, params, false, sums.data());
  for (Index t = 0; t < table.targets; ++t) {
    const double squares = sums[t * (table.features + 2)].hi;
    // Out of range, the summary's figure stands; so does its exact zero for an exact fit.
    if (!(squares > 1e-290 && squares < 1e290)) continue;
    const double rms = std::sqrt(squares) / out.root_weight();
    out.residual_rms(t) = rms > 1e-22 * out.spread(table.features + t) ? rms : 0;
  }
}

}  // namespace

void fit(const Table& table, const Model& model, const Solution& out) {
  const bool penalized = model.intercept && model.penalize_intercept;
  if (!penalized && fit_plainly(table, model, out)) return;

  Buffer<double, 512> storage(Summary::size(table.features, table.targets));
  const Summary summary(storage.data(), table.features, table.targets);
  const bool summarized =
      penalized && summarize_plainly(table, true, summary) && means_suffice(summary, model);
  if (!summarized && !summary.assign_precisely(table)) {
    return out.set_status(Status::refused);
  }
  Buffer<Twofold> params(table.targets * (table.features + 1));
  solve_precisely(summary, model, out, params.data());
  if (out.status() != Status::no_rows) measure_tiny_residuals(table, params.data(), out);
}

bool summarize(const Table& table, bool intercept, const Summary& out) {
  return summarize_plainly(table, intercept, out) || out.assign_precisely(table);
}

}  // namespace linreg
