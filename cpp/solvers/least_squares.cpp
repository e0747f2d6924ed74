#include "solvers/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/passes.hpp"
#include "runtime/interrupt.hpp"
#include "solvers/line.hpp"
#include "solvers/normal_equations.hpp"
#include "solvers/precise.hpp"
#include "solvers/refinement.hpp"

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

// Refinement costs each rough target two products with X. Double-double costs each target one, X's
// own half as many as it has columns, and each alpha a slow factorisation.
bool is_worth_refining(const Table& table, Index rough, bool several_alphas) {
  return !is_tiny(table) && (several_alphas || 2 * rough <= 1 + table.features / 4 + table.targets);
}

// The first of some targets, and those after it with the same alpha.
Targets sharing_alpha(const Model& model, const Index* first, const Index* end) {
  const auto differs = [&](Index target) { return model.alpha(target) != model.alpha(*first); };
  return {first, (model.alpha_per_target ? std::find_if(first, end, differs) : end) - first};
}

// Steps 1 and 2: float64, with one factor for each alpha, and refinement of the targets that need
// it.
bool fit_in_float64(const Table& table, const Model& model, Solution& out) {
  const Moments moments(table, model.intercept);
  if (!moments.sound()) return false;
  Buffer<Index> by_alpha(table.targets), rough(table.targets);
  Index *const begin = by_alpha.data(), *const end = begin + table.targets, rough_count = 0;
  std::iota(begin, end, Index{0});
  if (model.alpha_per_target) {
    std::stable_sort(begin, end, [&](Index a, Index b) { return model.alpha(a) < model.alpha(b); });
  }
  const auto equations = [&](Targets targets, double alpha) {
    return NormalEquations(table, moments, targets, alpha, model.intercept);
  };

  const double least_alpha = model.alpha(*begin);
  Targets group = sharing_alpha(model, begin, end);
  const bool several_alphas = group.count < table.targets;
  NormalEquations least = equations(group, least_alpha);
  if (!least.solve(out, rough.data(), rough_count)) return false;
  for (const Index* next = begin + group.count; next < end; next += group.count) {
    checkpoint();
    group = sharing_alpha(model, next, end);
    if (!equations(group, model.alpha(*next)).solve(out, rough.data(), rough_count)) return false;
  }
  // A gap in any target drops its row, so then none can be left out of the pass.
  if (rough_count > 0 && table.drop_missing && moments.rows() < table.rows) {
    rough_count = std::copy(begin, end, rough.data()) - rough.data();
  }
  if (rough_count > 0 && !is_worth_refining(table, rough_count, several_alphas)) return false;
  least.describe(out);
  out.step = rough_count > 0 ? Step::refined : Step::float64;
  if (rough_count == 0) return true;

  // To keep every factor would take a matrix for each alpha, so the others are made again.
  Refinement refinement(table, {rough.data(), rough_count}, moments.weight(), out);
  for (Index first = 0; first < rough_count; first += group.count) {
    group = sharing_alpha(model, &rough[first], rough.data() + rough_count);
    const double alpha = model.alpha(group[0]);
    const auto correct = [&](const NormalEquations& own) {
      for (Index i = first; i < first + group.count; ++i) {
        checkpoint();
        refinement.correct(i, own.cholesky(), alpha);
      }
    };
    if (alpha == least_alpha) {
      correct(least);
    } else {
      NormalEquations again = equations({}, alpha);
      again.factor();
      correct(again);
    }
  }
  return true;
}

bool summarize_in_float64(const Table& table, bool intercept, Summary& out) {
  if (table.rows <= kFewestRowsToTry) return false;
  const Moments moments(table, intercept);
  if (!moments.sound()) return false;
  Solution trial(table.features, table.targets);
  Buffer<Index> all(table.targets), rough(table.targets);
  std::iota(all.data(), all.data() + table.targets, Index{0});
  NormalEquations equations(table, moments, {all.data(), table.targets}, 0, intercept);
  Index rough_count = 0;
  if (!equations.solve(trial, rough.data(), rough_count) || rough_count > 0) return false;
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
