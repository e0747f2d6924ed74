#include "solvers/least_squares.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/accuracy.hpp"
#include "linalg/residuals.hpp"
#include "solvers/dependence.hpp"
#include "solvers/line.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

// A summary of so few rows is seldom accurate in float64.
constexpr Index kFewestRowsToTry = 32;
// Up to this many products, a solve in double-double takes no time to speak of.
constexpr Index kLargestSmallSummary = 400;

bool summarize_in_float64(const Table& table, bool intercept, Summary& out) {
  if (table.rows <= kFewestRowsToTry || looks_correlated(table)) return false;
  Moments moments(table, intercept);
  Solution trial(table.features, table.targets);
  if (solve_in_float64(table, moments, {intercept}, Effort::first_pass, trial)) {
    out.assign(moments);
    return true;
  }
  return intercept && summarize_by_regression(table, moments, out);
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
  const ResidualSums sums(table, params, false);
  for (Index t = 0; t < table.targets; ++t) {
    const double squares = sums.squares(t);
    // Out of range, the summary's figure stands; so does its exact zero for an exact fit.
    if (!(squares > 1e-290 && squares < 1e290)) continue;
    const double rms = std::sqrt(squares) / out.root_weight;
    out.residual_rms[t] = rms > kLeastResidual * out.spread[table.features + t] ? rms : 0;
  }
}

// Over a few rows, all digits cost little more.
Digits digits_to_try(const Table& table) {
  return table.rows <= 64 && !is_wide(table) ? Digits::all : Digits::most;
}

void solve_and_measure(const Table& table, const Summary& summary, const Model& model,
                       Solution& out) {
  Buffer<Twofold> params(table.targets * (table.features + 1));
  solve_precisely(summary, model, out, params.data());
  if (out.rows > 0) measure_tiny_residuals(table, params.data(), out);
}

// Steps 1 and 2, also for columns that are exactly dependent.
bool fit_in_float64(const Table& table, const Model& model, Solution& out) {
  Moments moments(table, model.intercept);
  if (solve_in_float64(table, moments, model, Effort::refine, out)) return true;
  if (!model.intercept || is_tiny(table)) return false;
  if (!model.alpha_per_target && model.alpha(0) == 0) return solve_dependent(table, moments, out);
  Summary summary(table.features, table.targets);
  if (!summarize_by_regression(table, moments, summary)) return false;
  solve_and_measure(table, summary, model, out);
  out.step = Step::refined;
  return true;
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
  const Digits digits = digits_to_try(table);
  if (!summarized && !summary.assign_precisely(table, digits)) return false;
  solve_and_measure(table, summary, model, out);
  if (digits == Digits::most && out.rows > 0 && is_nearly_singular(out)) {
    if (!summary.assign_precisely(table, Digits::all)) return false;
    solve_and_measure(table, summary, model, out);
  }
  return true;
}

bool summarize(const Table& table, bool intercept, Summary& out) {
  return summarize_in_float64(table, intercept, out) ||
         out.assign_precisely(table, digits_to_try(table));
}

void solve(const Summary& summary, const Model& model, Solution& out) {
  if (summary.error >= kFloat64Error && summary.features * summary.width > kLargestSmallSummary) {
    // Without refinement, nothing reads the columns' values.
    Buffer<Column> columns(summary.features, Column{});
    for (Index j = 0; j < summary.features; ++j) columns[j].epsilon = summary.precision[j];
    const Table table{columns.data(), summary.rows, summary.features, summary.targets, nullptr,
                      nullptr,        false};
    Moments moments(summary, model.intercept);
    if (solve_in_float64(table, moments, model, Effort::first_pass, out)) return;
  }
  solve_precisely(summary, model, out);
}

}  // namespace linreg
