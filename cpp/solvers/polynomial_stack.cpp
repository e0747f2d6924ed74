// A polynomial for each member of a stack. Those that share their rows are one fit.
#include <atomic>
#include <cmath>

#include "linalg/chunks.hpp"
#include "solvers/member.hpp"
#include "solvers/polynomial.hpp"

namespace linreg {
namespace {

constexpr Index kMostTogether = 192, kValuesPerTask = 65536;

// Per parameter of the powers, its classic error per error of a whitened parameter.
void find_unit_errors(const Polynomial& polynomial, double* out) {
  const Solution& series = polynomial.series;
  const Index p = series.features;
  Buffer<double> whitened(p);
  for (Index power = 0; power <= p; ++power) {
    const double constant = polynomial.conversion(power, p);
    out[power] = std::fabs(constant);
    for (Index i = 0; i < p; ++i) {
      const Index j = series.order[i];
      double rest = polynomial.conversion(power, j) - constant * series.centre_high[j];
      for (Index l = 0; l < i; ++l) rest -= series.factor[l * p + i] * whitened[l];
      out[power] = std::hypot(out[power], whitened[i] = rest / series.factor[i * p + i]);
    }
  }
  if (!series.has_intercept) out[p] = NAN;
}

struct Outputs {
  Index degree;
  Errors errors;
  const ManyFits& fits;
  double* series;
  Domain* domains;

  // False on a value to refuse.
  bool fit(const Table& stack, const Member* members, Index count) const {
    if (count == 0) return true;
    Polynomial polynomial(degree, count);
    if (!polynomial.fit(MemberTable(stack, members, count).table, fits.has_intercept)) return false;
    Buffer<double> units(degree + 1);
    if (polynomial.is_determined()) find_unit_errors(polynomial, units.data());
    for (Index t = 0; t < count; ++t) {
      store(polynomial, t, units.data(), members[t].slot);
      if (errors.robust && fits.freedom[members[t].slot] > 0) {
        make_robust(polynomial, t, MemberTable(stack, members + t, 1).table, members[t].slot);
      }
    }
    return true;
  }

  void store(const Polynomial& polynomial, Index target, const double* units, Index slot) const {
    const Solution& solution = polynomial.series;
    double* const terms = series + slot * (degree + 1);
    fits.rows[slot] = solution.rows;
    domains[slot] = polynomial.domain;
    if (!polynomial.is_determined()) {
      std::fill_n(terms, degree + 1, NAN);
      return mark_undetermined(fits, degree, slot);
    }
    Buffer<double> values(degree + 1);
    const auto freedom = static_cast<double>(solution.rows - degree - fits.has_intercept);
    const double classic = freedom > 0 ? solution.residual_rms[target] / std::sqrt(freedom) : NAN;
    for (Index j = 0; j <= degree; ++j) {
      values[j] = units[j] * (errors.are_known ? 1 / solution.root_weight : classic);
    }
    store_member(solution, target, values.data(), fits, slot);
    std::copy_n(fits.coef + slot * degree, degree, terms);
    terms[degree] = fits.intercept[slot];
    polynomial.write_powers(target, values.data());
    std::copy_n(values.data(), degree, fits.coef + slot * degree);
    fits.intercept[slot] = values[degree];
  }

  void make_robust(Polynomial& polynomial, Index target, const Table& member, Index slot) const {
    Solution& solution = polynomial.series;
    if (solution.residual_rms[target] == 0) return;
    ManyFits own{fits.has_intercept,    0,      0, fits.step + slot, fits.rows + slot,
                 solution.coef(target), nullptr};
    own.residual_rms = fits.residual_rms + slot;
    own.target_spread = fits.target_spread + slot;
    own.errors = fits.errors + slot * (degree + 1);
    own.root_weight = fits.root_weight + slot;
    own.freedom = fits.freedom + slot;
    own.centre_value = (own.centre = solution.centre_high) + degree + target;
    own.centre_value_low = (own.centre_low = solution.centre_low) + degree + target;
    own.factor = solution.factor;
    own.order = solution.order;

    const auto parameter = [&](Index i) { return i < degree ? solution.order[i] : degree; };
    Buffer<double> conversion((degree + 1) * (degree + 1));
    for (Index e = 0; e < conversion.size(); ++e) {
      conversion[e] =
          polynomial.conversion(parameter(e / (degree + 1)), parameter(e % (degree + 1)));
    }
    Robust robust = *errors.robust;
    robust.conversion = conversion.data();
    const BasisTable basis(member, {0, member.rows}, polynomial.domain, degree);
    Buffer<double> scratch(lane_kernels().robust_scratch(basis.table, robust));
    if (!lane_kernels().robust_errors(basis.table, robust, own, 0, scratch.data())) {
      fits.step[slot] = Step::pending;
    }
  }
};

}  // namespace

bool fit_polynomials(const Members& stack, Index degree, Errors errors, const ManyFits& fits,
                     double* series, Domain* domains) {
  const Table& table = stack.table;
  const Outputs outputs{degree, errors, fits, series, domains};
  std::atomic<bool> acceptable{true};
  const bool shares = stack.count > 1 && share_rows(table, stack[0], stack[1]);
  const Index step = shares ? kMostTogether : smaller(divide_up(kValuesPerTask, table.rows), 64);
  parallel_ranges(stack.count, step, [&](Range some) {
    Member together[kMostTogether];
    Index count = 0;
    for (Index slot = some.begin; slot < some.end && acceptable; ++slot) {
      const Member member = stack[slot];
      if (has_gaps(table, member)) {
        if (!outputs.fit(table, &member, 1)) acceptable = false;
        continue;
      }
      if (count > 0 && !share_rows(table, *together, member)) {
        if (!outputs.fit(table, together, count)) acceptable = false;
        count = 0;
      }
      together[count++] = member;
    }
    if (!outputs.fit(table, together, count)) acceptable = false;
  });
  return acceptable;
}

}  // namespace linreg
