#include "solvers/pilot.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "linalg/chunks.hpp"
#include "linalg/parts_of_tables.hpp"
#include "solvers/refinement.hpp"

namespace linreg {
namespace {

// A larger share of the rows would save too little.
constexpr Index kLeastStep = 4;

// Leaves the sample's solution in `out`, as a fit through the centre of all the rows.
bool solve_sample(const Table& sample, const NormalEquations& whole, Targets all, Solution& out) {
  Moments moments(sample, true);
  moments.add_targets(sample);
  if (!moments.sound() || moments.rows() < 2 * sample.features + 8) return false;
  const NormalEquations equations(sample, moments, 0, true);
  if (!equations.is_usable()) return false;
  Buffer<unsigned char> needs(all.count);
  equations.solve(all, out, needs.data());
  if (!std::all_of(needs.data(), needs.data() + all.count,
                   [](int need) { return need & kExactResiduals; })) {
    return false;
  }
  whole.describe(out);
  const Index p = sample.features;
  Buffer<double> steps(p);
  for (Index j = 0; j < p; ++j) steps[j] = (out.centre(j) - moments.centre(j)).hi;
  parallel_ranges(all.count, divide_up(8192, p), [&](Range some) {
    for (Index t = some.begin; t < some.end; ++t) {
      const double rise = std::inner_product(steps.data(), steps.data() + p, out.coef(t), 0.0);
      out.set_centre(p + t, out.centre(p + t) + twofold(rise));
    }
  });
  return true;
}

// No pass has summed the targets' squares, but they are those of R b and of the residuals.
void write_spreads(Solution& out) {
  const Index p = out.features, stride = round_up(p, kMostLanes);
  Buffer<double> lower(p * stride, 0.0);
  for (Index i = 0; i < p; ++i) {
    for (Index j = i; j < p; ++j) lower[j * stride + i] = out.factor_row(i)[j];
  }
  parallel_ranges(out.targets, sides_per_task(p), [&](Range some) {
    const Index count = some.end - some.begin;
    Buffer<double> parts(count * stride, 0.0);
    kernels().add_product(
        {transposed(out.coef(some.begin), p), by_rows(lower.data(), stride), p, count, stride}, 1,
        {parts.data(), stride});
    for (Index t = some.begin; t < some.end; ++t) {
      const double *const own = &parts[(t - some.begin) * stride], rms = out.residual_rms[t];
      out.spread[p + t] = std::sqrt(std::inner_product(own, own + p, own, rms * rms));
    }
  });
}

}  // namespace

bool solve_from_sample(const Table& table, const Moments& moments, const NormalEquations& equations,
                       Targets all, Solution& out) {
  // An odd step falls in with fewer seasons.
  const Index p = table.features, step = (table.rows / (3 * p + 12) - 1) | 1;
  if (step < kLeastStep || table.order || table.targets < kManyResiduals) return false;
  if (!solve_sample(SomeRows(table, {0, table.rows}, step).table, equations, all, out))
    return false;

  const Buffer<unsigned char> needs(all.count, kSquares | kExactResiduals | kGradient);
  Refinement refinement(table, moments, needs.data(), out);
  Buffer<Correction> corrections(all.count);
  refinement.correct(all, equations.cholesky(), 0, corrections.data());
  write_spreads(out);
  out.step = Step::refined;
  std::atomic<bool> settled{true};
  parallel_ranges(all.count, divide_up(8192, p), [&](Range some) {
    for (Index t = some.begin; t < some.end; ++t) {
      if (!equations.is_settled_by(corrections[t], t, out)) settled = false;
    }
  });
  return settled;
}

}  // namespace linreg
