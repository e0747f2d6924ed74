#include "solvers/normal_equations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/chunks.hpp"
#include "linalg/constant.hpp"

namespace linreg {
namespace {

double square(double value) { return value * value; }

}  // namespace

double residual_anchor(const Moments& moments, Index j) {
  const bool is_near = square(moments.mean(j)) * moments.weight() <= 8 * moments.square(j);
  return is_near ? 0 : moments.shift(j);
}

NormalEquations::NormalEquations(const Table& table, const Moments& moments, double alpha,
                                 bool intercept, const NormalEquations* lesser)
    : table_(table),
      moments_(moments),
      alpha_(alpha),
      intercept_(intercept),
      factor_(table.features) {
  const Index p = table.features;
  for (Index i = 0; i < p; ++i) {
    double* const row = factor_.row(i);
    for (Index j = i; j < p; ++j) row[j] = moments.product(i, j);
    row[i] += alpha;
  }
  if (!factor_.factor()) return;

  const double weight = shared_.weight = moments.weight();
  shared_.rows = static_cast<double>(moments.rows());
  double inverse_determinant = 1, most_raw = 1;
  for (Index j = 0; j < p; ++j) {
    const double own = moments.square(j) + alpha, centre = moments.centre(j).hi;
    const double distance = centre * centre * weight / own;
    inverse_determinant *= own / square(factor_.row(j)[j]);
    most_raw = std::max(most_raw, (moments.raw_square(j) + alpha) / own);
    shared_.noise += square(alpha > 0 ? 0 : table.columns[j].epsilon) * (distance + 1);
    shared_.lever += distance;
    if (residual_anchor(moments, j) == 0) inflation_ = std::max(inflation_, distance + 1);
  }
  // Scaled to a diagonal of 1s, the matrix has no eigenvalue below its determinant over e.
  const double crude = 2.72 * inverse_determinant * most_raw;
  const InverseNorms bound{crude * std::sqrt(static_cast<double>(p)), crude};
  is_crude_ = true;
  if (lesser && lesser->inverse_.frobenius <= kMostSensitivity / 2) {
    set_condition(lesser->inverse_);
  } else if (table.targets == 1 && bound.frobenius <= kMostSensitivity / 2) {
    set_condition(bound);
  }
  if (!usable_) sharpen();
}

NormalEquations::NormalEquations(const Table& table, const Moments& moments, const Basis& basis)
    : table_(table),
      moments_(moments),
      alpha_(basis.given.alpha_),
      intercept_(true),
      factor_(table.features),
      shared_(basis.given.shared_),
      basis_(&basis) {
  const Index p = table.features;
  double raw_squares = 0;
  for (Index i = 0; i < p; ++i) {
    const double* const penalties = basis.penalties.data + i * basis.penalties.stride;
    for (Index j = i; j < p; ++j) factor_.row(i)[j] = moments.product(i, j) + penalties[j];
    raw_squares += square(raw_diagonal(i));
  }
  usable_ = factor_.factor();
  // The errors of the basis' coefficients are independent, and its matrix magnifies each.
  shared_.sensitivity = basis.size * std::sqrt(raw_squares / static_cast<double>(p));
}

double NormalEquations::raw_diagonal(Index j) const {
  return moments_.raw_square(j) +
         (basis_ ? basis_->penalties.data[j * basis_->penalties.stride + j] : alpha_);
}

bool NormalEquations::sharpen() {
  if (!std::exchange(is_crude_, false)) return false;
  Buffer<double> raw_norms(table_.features);
  for (Index j = 0; j < table_.features; ++j) raw_norms[j] = std::sqrt(raw_diagonal(j));
  set_condition(factor_.inverse_norms(raw_norms.data(), kMostSensitivity / 4));
  return true;
}

void NormalEquations::set_condition(InverseNorms inverse) {
  inverse_ = inverse;
  shared_.sensitivity = inverse.frobenius;
  usable_ = shared_.rank_is_full() && kSumError * inverse.largest <= kMostRefinableError;
}

// The least that a second pass must do for a target which the first has not settled. `penalty` is
// alpha |coef|^2.
unsigned char NormalEquations::need_of(Evidence<double> evidence, double penalty) const {
  if (basis_) return kEveryNeed;
  const auto spared =
      find_savings(evidence, table_.features, penalty, inverse_.largest, inflation_, true);
  return static_cast<unsigned char>(kSquares | !spared.no_gradient * kGradient |
                                    !spared.plain_residuals * kExactResiduals |
                                    !spared.plain_gradient * kExactGradient);
}

// All but the raw energy, for a target with these centred squares.
Evidence<double> NormalEquations::evidence_of(Index target, double squares,
                                              const Solution& solved) const {
  const Index p = table_.features;
  Evidence<double> evidence = shared_;
  evidence.energy = squares;
  for (Index j = 0; j < p; ++j) {
    evidence.energy += square(solved.coefs[target * p + j]) * (moments_.square(j) + alpha_);
  }
  evidence.intercept = solved.intercept[target];
  evidence.residual_squares = square(solved.residual_rms[target]) * shared_.weight;
  return evidence;
}

bool NormalEquations::basis_would_settle(Index target, const Solution& solved, double size) const {
  const double squares = moments_.square(table_.features + target);
  Evidence<double> evidence = evidence_of(target, squares, solved);
  // The shifts of a pass are not quite the means, which adds about half to every square.
  evidence.sensitivity = 1.5 * size;
  evidence.raw_energy = 3 * squares;
  return evidence.coefficients_hold() && evidence.intercept_holds() && evidence.residuals_hold();
}

// The correction is itself a fit in float64, of the old residuals.
bool NormalEquations::is_settled_by(Correction correction, Index target,
                                    const Solution& refined) const {
  const double squares = square(refined.spread[table_.features + target]) * shared_.weight;
  Evidence<double> evidence = evidence_of(target, squares, refined);
  evidence.raw_energy = evidence.energy;
  const bool is_usual = correction.change <= square(evidence.margin()) * evidence.squared_error();
  evidence.raw_energy = inflation_ * correction.residual_squares + 2 * correction.change;
  return in_range(squares) && evidence.coefficients_hold() && evidence.intercept_holds() &&
         (is_usual || evidence.residuals_hold());
}

// `levels` gets what the rounding of the basis' centre adds to each fitted value there.
void NormalEquations::leave_basis(double* coef, Index count, Index stride, double* levels) const {
  const Index p = table_.features;
  Buffer<double, 512> row(count);
  for (Index j = 0; j < p; ++j, coef += stride) {
    const double centre = moments_.centre(j).hi;
    for (Index t = 0; t < count; ++t) levels[t] += coef[t] * centre;
    row.fill(0);
    kernels().subtract_rows(row.data(), count,
                            basis_->negated.data + j * basis_->negated.stride + j, coef, stride,
                            p - j);
    std::copy_n(row.data(), count, coef);
  }
}

void NormalEquations::solve(Targets targets, Solution& out, unsigned char* needs) const {
  parallel_ranges(targets.count, sides_per_task(table_.features),
                  [&](Range some) { solve_some(targets.part(some), out, needs); });
}

void NormalEquations::solve_some(Targets targets, Solution& out, unsigned char* needs) const {
  const Index p = table_.features, count = targets.count, stride = sides_stride(count);
  // The right-hand sides, and after them six sums over the features for each target.
  Buffer<double> sides((p + 6) * stride, 0.0);
  double *const explained = &sides[p * stride], *const energy = explained + stride,
                *const raw_energy = energy + stride, *const at_centre = raw_energy + stride,
                *const length = at_centre + stride, *const levels = length + stride;
  for (Index j = 0; j < p; ++j) moments_.write_products(j, targets, &sides[j * stride]);
  factor_.substitute_forward(sides.data(), count);
  for (Index j = 0; j < p; ++j) {
    for (Index t = 0; t < count; ++t) explained[t] += square(sides[j * stride + t]);
  }
  factor_.substitute_back(sides.data(), count);
  for (Index j = 0; j < p; ++j) {
    const double raw = raw_diagonal(j);
    for (Index t = 0; t < count; ++t) raw_energy[t] += square(sides[j * stride + t]) * raw;
  }
  if (basis_) leave_basis(sides.data(), count, stride, levels);
  const Moments& features = basis_ ? basis_->given.moments_ : moments_;
  for (Index j = 0; j < p; ++j) {
    const double own = features.square(j) + alpha_;
    const double centre = features.centre(j).hi, *const coef = &sides[j * stride];
    for (Index t = 0; t < count; ++t) {
      energy[t] += square(coef[t]) * own;
      at_centre[t] += coef[t] * centre;
      length[t] += square(coef[t]);
    }
  }
  const double inverse_weight = 1 / shared_.weight;
  for (Index t = 0; t < count; ++t) {
    const Index target = targets[t], column = p + target;
    for (Index j = 0; j < p; ++j) out.coef(target)[j] = sides[j * stride + t];
    const double squares = moments_.square(column), penalty = alpha_ * length[t];
    out.set_centre(column,
                   basis_ ? moments_.centre(column) - twofold(levels[t]) : moments_.centre(column));
    Evidence<double> evidence = shared_;
    evidence.energy = squares + energy[t];
    evidence.raw_energy = moments_.raw_square(column) + raw_energy[t];
    evidence.intercept = out.intercept[target] = out.centre_high[column] - at_centre[t];
    evidence.residual_squares = squares - explained[t] - penalty;
    const bool settled =
        evidence.coefficients_hold() && evidence.intercept_holds() && evidence.residuals_hold();
    needs[target] = settled ? 0 : need_of(evidence, penalty);
    out.residual_rms[target] = std::sqrt(evidence.residual_squares * inverse_weight);
    out.spread[column] = std::sqrt(squares * inverse_weight);
    out.unmerged[target] = false;
  }
}

void NormalEquations::describe(Solution& out) const {
  const Index p = table_.features;
  out.has_intercept = intercept_;
  out.rows = moments_.rows();
  out.root_weight = std::sqrt(moments_.weight());
  out.rank = p;
  const double inverse_root = 1 / out.root_weight;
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
    out.set_centre(i, moments_.centre(i));
    out.spread[i] = std::sqrt(moments_.square(i)) * inverse_root;
    out.tolerance[i] = 0;
    out.order[i] = i;
    double* row = out.factor_row(i);
    for (Index j = 0; j < p; ++j) row[j] = j < i ? 0 : factor_.row(i)[j] * inverse_root;
  }
}

}  // namespace linreg
