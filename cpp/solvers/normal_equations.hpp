// The normal equations in float64, and the test of their result.
#pragma once

#include "kernels/accuracy.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/moments.hpp"
#include "solvers/solution.hpp"

namespace linreg {

// Up to here, the coefficients of a usual target need no refinement.
constexpr double kMostSensitivity = kPromise / (kSumError * kManyRowsMargin);

// Where a pass over the residuals measures feature j from. Subtracting 0 leaves no low parts.
double residual_anchor(const Moments& moments, Index j);

class NormalEquations;

// New features, for which the `given` equations are the identity: the old ones times minus
// `negated`.
struct Basis {
  const NormalEquations& given;
  Grid<const double> negated, penalties;  // an upper triangle, and alpha times its square
  double size;                            // by which it magnifies errors
};

// What refinement found of a target: the squares of its old residuals, and those of the change in
// its slopes, in the promise's norm.
struct Correction {
  double residual_squares, change;
};

// Those of one alpha, factored.
class NormalEquations {
 public:
  // Those of a `lesser` alpha may spare it the estimate of its own condition, which is no worse.
  NormalEquations(const Table& table, const Moments& moments, double alpha, bool intercept,
                  const NormalEquations* lesser = nullptr);
  // Those of a basis' features, with an intercept. They give the coefficients of the old ones.
  NormalEquations(const Table& table, const Moments& moments, const Basis& basis);

  // False if not even refinement would do.
  bool is_usable() const { return usable_; }
  bool is_well_conditioned() const { return shared_.sensitivity <= kMostSensitivity; }
  double alpha() const { return alpha_; }
  const Cholesky& cholesky() const { return factor_; }

  // A small fit starts from a crude bound on its condition. False if that is no longer so.
  bool sharpen();

  // Whether a target that has been solved would keep the promise in an orthonormal basis, whose
  // matrix has the given size.
  bool basis_would_settle(Index target, const Solution& solved, double size) const;

  // Whether a target that was refined from any start, with a gradient in float64, is as accurate as
  // one that these equations had solved first.
  bool is_settled_by(Correction correction, Index target, const Solution& refined) const;

  // Writes the targets' solutions, and in each one's place its Need for refinement, or 0.
  void solve(Targets targets, Solution& out, unsigned char* needs) const;

  // Writes the factor, and all else that does not depend on the targets.
  void describe(Solution& out) const;

 private:
  void solve_some(Targets targets, Solution& out, unsigned char* needs) const;
  double raw_diagonal(Index j) const;
  Evidence<double> evidence_of(Index target, double squares, const Solution& solved) const;
  void leave_basis(double* coef, Index count, Index stride, double* levels) const;
  void set_condition(InverseNorms inverse);
  unsigned char need_of(Evidence<double> evidence, double penalty) const;

  const Table& table_;
  const Moments& moments_;
  double alpha_;
  bool intercept_, usable_ = false, is_crude_ = false;
  Cholesky factor_;
  Evidence<double> shared_{};
  InverseNorms inverse_{};
  const Basis* basis_ = nullptr;
  double inflation_ = 1;  // of the raw squares, at most, when taken about the anchors
};

}  // namespace linreg
