#include "solvers/member.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "solvers/least_squares.hpp"

namespace linreg {
namespace {

// Fills the null vector, and blanks what the dependent columns leave open.
void store_dependence(const Solution& solution, const ManyFits& fits, Index slot, double* partial) {
  const Index p = solution.features, rank = solution.rank;
  double* const null = partial + p;
  const auto blank = [&](Index j) {
    (j < p ? fits.coef[slot * p + j] : fits.intercept[slot]) = NAN;
    if (fits.errors) fits.errors[slot * (p + 1) + j] = NAN;
  };
  std::copy_n(fits.coef + slot * p, p, partial);
  std::fill_n(null, p, 0.0);
  for (Index position = rank; position < p; ++position) {
    const Index j = solution.order[position];
    null[j] = null_weight(j, solution.tolerance[position], solution.centre_high[j]) /
              (kNullMargin * static_cast<double>(p - rank));
    blank(j);
    for (Index i = 0; i < rank; ++i) {
      const double multiple = solution.factor[i * p + position];
      if (multiple == 0) continue;
      null[solution.order[i]] -= multiple * null[j];
      blank(solution.order[i]);
    }
  }
  if (solution.loose_intercept) blank(p);
}

}  // namespace

MemberTable::MemberTable(const Table& whole, const Member* members, Index count)
    : table(whole), columns_(whole.features + count + 1) {
  const Index p = whole.features, rows = members->rows;
  Index first = 0;
  if (table.order) {
    table.order += members->first;
    // Rows that lie together are read in place.
    if (rows > 0 && table.order[rows - 1] - *table.order == rows - 1) {
      first = *std::exchange(table.order, nullptr);
    }
  }
  const auto moved = [=](Column column, Index offset) {
    column.data += offset;
    if (column.low) column.low += offset;
    return from_row(column, first);
  };
  for (Index j = 0; j < p; ++j) columns_[j] = moved(whole.columns[j], members->x_offset);
  for (Index t = 0; t < count; ++t) columns_[p + t] = moved(whole.columns[p], members[t].y_offset);
  if (table.weights) {
    table.weights = &(columns_[p + count] = moved(*whole.weights, members->weight_offset));
  }
  table.columns = columns_.data();
  table.rows = rows;
  table.targets = count;
}

bool has_gaps(const Table& table, const Member& member) {
  Column y = table.columns[table.features];
  y.data += member.y_offset;
  for (Index r = 0; table.drop_missing && r < member.rows; ++r) {
    if (std::isnan(value_at(y, source_row(table, member.first + r)))) return true;
  }
  return false;
}

bool fit_together(const Table& table, const Member* members, Index count, const ManyFits& fits) {
  const Index p = table.features;
  Solution solution(p, count);
  const Model model{fits.has_intercept, false, &fits.alpha};
  if (!fit(MemberTable(table, members, count).table, model, solution)) return false;
  const bool has_rows = solution.rows > 0;
  if (has_rows && count > 1 && solution.rank < p &&
      std::count(solution.unmerged, solution.unmerged + count, true) > 0) {
    // They differ in rank, and the factor describes only some.
    return std::all_of(members, members + count,
                       [&](const Member& own) { return fit_together(table, &own, 1, fits); });
  }
  Buffer<double> errors(fits.errors ? count * (p + 1) : 0);
  if (has_rows && fits.errors) standard_errors(solution.error_terms(), errors.data());
  for (Index t = 0; t < count; ++t) {
    if (fits.rows) fits.rows[members[t].slot] = solution.rows;
    store_member(solution, t, errors.data() + (fits.errors ? t * (p + 1) : 0), fits,
                 members[t].slot);
  }
  return true;
}

void store_member(const Solution& solution, Index target, const double* errors,
                  const ManyFits& fits, Index slot, double* partial) {
  const Index p = solution.features;
  if (solution.rows == 0 || (fits.rows && fits.rows[slot] < fits.min_rows))
    return mark_undetermined(fits, p, slot);
  fits.step[slot] = solution.rank < p ? Step::partial : solution.step;
  fits.intercept[slot] = solution.intercept[target];
  std::copy_n(solution.coefs + target * p, p, fits.coef + slot * p);
  if (fits.residual_rms) {
    fits.residual_rms[slot] = solution.residual_rms[target];
    fits.target_spread[slot] = solution.spread[p + target];
  }
  if (fits.errors) {
    const Index freedom = solution.rows - solution.rank - fits.has_intercept;
    std::copy_n(errors, p + 1, fits.errors + slot * (p + 1));
    fits.root_weight[slot] = solution.root_weight;
    fits.freedom[slot] = freedom > 0 ? static_cast<double>(freedom) : NAN;
  }
  if (solution.rank < p)
    store_dependence(solution, fits, slot, partial ? partial : fits.partial + 2 * slot * p);
  if (fits.centre_value) fits.centre_value[slot] = solution.centre_high[p + target];
  if (fits.centre_value_low) fits.centre_value_low[slot] = solution.centre_low[p + target];
  if (!fits.centre) return;
  std::copy_n(solution.centre_high, p, fits.centre + slot * p);
  std::copy_n(solution.centre_low, p, fits.centre_low + slot * p);
  if (!fits.factor) return;
  std::copy_n(solution.factor, p * p, fits.factor + slot * p * p);
  std::copy_n(solution.order, p, fits.order + slot * p);
  fits.own_constant[slot] = solution.own_constant;
}

}  // namespace linreg
