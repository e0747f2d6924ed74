#include "solvers/float64.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "linalg/residuals.hpp"
#include "solvers/basis.hpp"
#include "solvers/pilot.hpp"
#include "solvers/refinement.hpp"

namespace linreg {
namespace {

// The costs of a multiply-add in an exact matrix product and in a double-double factorisation or
// substitution, against one in float64.
constexpr double kExactCost = 2.4, kFactorCost = 10;
// That of preparing a value for double-double.
constexpr double kCentringCost = 40;

// For correlated features. Refinement takes each target two plain products with X and an exact one.
// Double-double takes it only the exact one, but must do X's own products and factors again.
bool is_worth_refining(const Table& table, const Model& model, Targets sorted) {
  double alphas = 0;
  for_each_alpha(model, sorted, [&](Targets, double) { ++alphas; });
  const auto n = static_cast<double>(table.rows), p = static_cast<double>(table.features),
             k = static_cast<double>(table.targets);
  return 2 * n * k < kExactCost * n * p / 2 + kCentringCost * n * k / p +
                         kFactorCost * p * (alphas * p / 6 + k);
}

}  // namespace

bool solve_in_float64(const Table& table, Moments& moments, const Model& model, Effort effort,
                      Solution& out, PreciseSlopes slopes) {
  if (!moments.sound()) return false;
  const TargetsByAlpha sorted(model, table.targets);
  NormalEquations least(table, moments, sorted.least_alpha(), model.intercept);
  if (!least.is_usable()) return false;
  // To keep every factor would take a matrix for each alpha, so the others are made when needed.
  const auto with_equations = [&](double alpha, const auto& use) {
    if (alpha == sorted.least_alpha()) return use(std::as_const(least));
    return use(NormalEquations(table, moments, alpha, model.intercept, &least));
  };

  Buffer<unsigned char> needs(table.targets);
  bool is_turned = false;
  if (!moments.has_targets()) {
    // The first target is summed already, and may be typical.
    const auto need_of_first = [&](const NormalEquations& own) {
      const Index first = 0;
      unsigned char need = 0;
      if (own.is_usable()) own.solve({&first, 1}, out, &need);
      return need;
    };
    const unsigned char need = need_of_first(least);
    if (effort == Effort::refine && model.intercept && !model.alpha_per_target &&
        slopes.count == 0) {
      is_turned = (need & kGradient) &&
                  solve_in_basis(table, moments, least, sorted.all(), out, needs.data());
      if (!is_turned && least.alpha() == 0 && (need & kExactResiduals) &&
          !(need & kExactGradient) && solve_from_sample(table, moments, least, sorted.all(), out)) {
        return true;
      }
    }
    const auto usual_need = [&] {
      return model.alpha_per_target ? with_equations(sorted.median_alpha(), need_of_first) : need;
    };
    const bool goes_on = effort == Effort::first_pass
                             ? !need
                             : is_turned || is_worth_refining(table, model, sorted.all()) ||
                                   !(usual_need() & kExactGradient);
    if (!goes_on) return false;
    if (!is_turned) moments.add_targets(table);
    if (!moments.sound()) return false;
  }

  if (!is_turned) {
    std::atomic<bool> usable{true};
    share_alphas(model, sorted.all(), [&](Targets targets, double alpha) {
      with_equations(alpha, [&](const NormalEquations& own) {
        if (!own.is_usable()) usable = false;
        if (usable) own.solve(targets, out, needs.data());
      });
    });
    if (!usable) return false;
    if (needs[0] && least.sharpen()) least.solve(sorted.all(), out, needs.data());
  }
  // A gap in any of them drops its row, so then none can be left out of the pass. Where there are
  // many, the caller has put the gaps into the weights.
  const bool has_gaps = slopes.count > 0 && table.targets < kManyResiduals && table.drop_missing &&
                        moments.rows() < table.rows;
  for (Index t = 0; t < (has_gaps ? table.targets : slopes.count); ++t) {
    if (needs[t] || has_gaps) needs[t] = kEveryNeed;
  }

  const Index p = table.features;
  Buffer<Index> rough(table.targets);
  const Targets all = sorted.all();
  const Index count = std::copy_if(all.numbers, all.numbers + all.count, rough.data(),
                                   [&](Index t) { return needs[t]; }) -
                      rough.data();
  const bool may_refine = effort == Effort::refine || (effort == Effort::refine_well_conditioned &&
                                                       least.is_well_conditioned());
  if (count > 0 && (!may_refine || is_tiny(table))) return false;
  least.describe(out);
  out.step = count > 0 || is_turned ? Step::refined : Step::float64;
  for (Index e = 0; e < slopes.count * p; ++e) slopes.rows[e] = twofold(out.coefs[e]);
  if (count == 0) return true;

  Refinement refinement(table, moments, needs.data(), out);
  share_alphas(model, {rough.data(), count}, [&](Targets targets, double alpha) {
    with_equations(alpha, [&](const NormalEquations& own) {
      refinement.correct(targets, own.cholesky(), alpha);
    });
  });
  for (Index t = 0; t < slopes.count; ++t) {
    if (needs[t]) std::copy_n(refinement.slopes(t), p, slopes.rows + t * p);
  }
  return true;
}

}  // namespace linreg
