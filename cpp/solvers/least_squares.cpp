#include "solvers/least_squares.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/passes.hpp"
#include "solvers/line.hpp"
#include "solvers/normal_equations.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

// Below this many multiply-adds, double-double costs no more than trying anything else.
constexpr double kTinyWork = 20000;

// A summary of so few rows is seldom accurate in float64.
constexpr Index kFewestRowsToTry = 32;

bool is_tiny(const Table& table) {
  return static_cast<double>(table.rows) *
             static_cast<double>((table.features + 2) * (width(table) + 1)) <=
         kTinyWork;
}

// Steps 1 and 2: float64, refined once if that is needed and will do.
bool fit_in_float64(const Table& table, const Model& model, Solution& out) {
  const Moments moments(table, model.intercept);
  if (!moments.sound()) return false;
  // Refinement costs a pass per target, so many targets are cheaper in double-double.
  const bool may_refine =
      !is_tiny(table) && !model.alpha_per_target && table.targets <= 1 + table.features / 4;
  out.step = Step::float64;
  const double least_alpha = model.least_alpha(table.targets);
  for (Range targets{0, 0}; targets.end < table.targets;) {
    targets = model.sharing_alpha(targets.end, table.targets);
    NormalEquations solver(table, moments, targets, model);
    const Verdict verdict = solver.solve(out);
    if (verdict == Verdict::unusable || (verdict == Verdict::refinable && !may_refine))
      return false;
    if (model.alpha(targets.begin) == least_alpha) solver.describe(out);
    if (verdict == Verdict::accurate) continue;
    solver.refine(out);
    out.step = Step::refined;
  }
  return true;
}

bool summarize_in_float64(const Table& table, bool intercept, Summary& out) {
  if (table.rows <= kFewestRowsToTry) return false;
  const Moments moments(table, intercept);
  if (!moments.sound()) return false;
  Solution trial(table.features, table.targets);
  const Model model{intercept};
  NormalEquations solver(table, moments, {0, table.targets}, model);
  if (solver.solve(trial) != Verdict::accurate) return false;
  out.assign(moments);
  return true;
}

// A penalised intercept acts on the slopes through the means of X, in proportion to the mean of y.
// When that is large, float64 means are too coarse.
bool means_suffice(const Summary& summary, const Model& model) {
  for (Index t = 0; t < summary.targets; ++t) {
    const double weight = summary.weight.hi, alpha = model.alpha(t);
    const double shift = summary.mean(summary.features + t).hi * alpha / (weight + alpha);
    if (shift * shift * weight > 1e4 * summary.square(summary.features + t).hi) return false;
  }
  return true;
}

// Residuals below 1e-10 of the data are more than even a double-double summary resolves.
void measure_tiny_residuals(const Table& table, const Twofold* params, Solution& out) {
  bool needed = false;
  for (Index t = 0; t < table.targets; ++t) {
    double terms = out.spread[table.features + t];
    for (Index j = 0; j < table.features; ++j) terms += std::fabs(out.coef(t)[j]) * out.spread[j];
    needed |= out.residual_rms[t] < 1e-10 * terms;
  }
  if (!needed) return;
  Buffer<Twofold> sums(residual_sums_size(table));
  residual_pass(table, params, false, sums.data());
  for (Index t = 0; t < table.targets; ++t) {
    const double squares = sums[t * (table.features + 2)].hi;
    // Out of range, the summary's figure stands; so does its exact zero for an exact fit.
    if (!(squares > 1e-290 && squares < 1e290)) continue;
    const double rms = std::sqrt(squares) / out.root_weight;
    out.residual_rms[t] = rms > 1e-22 * out.spread[table.features + t] ? rms : 0;
  }
}

}  // namespace

bool fit(const Table& table, const Model& model, Solution& out) {
  const bool penalized = model.intercept && model.penalize_intercept;
  if (fit_short_line(table, model, out)) return true;
  if (!penalized && fit_in_float64(table, model, out)) return true;

  Summary summary(table.features, table.targets);
  const bool summarized = penalized && !is_tiny(table) &&
                          summarize_in_float64(table, true, summary) &&
                          means_suffice(summary, model);
  if (!summarized && !summary.assign_precisely(table)) return false;
  Buffer<Twofold> params(table.targets * (table.features + 1));
  solve_precisely(summary, model, out, params.data());
  if (out.rows > 0) measure_tiny_residuals(table, params.data(), out);
  return true;
}

bool summarize(const Table& table, bool intercept, Summary& out) {
  return summarize_in_float64(table, intercept, out) || out.assign_precisely(table);
}

}  // namespace linreg
