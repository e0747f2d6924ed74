#include "solvers/dependence.hpp"

#include <algorithm>
#include <numeric>

#include "linalg/chunks.hpp"
#include "linalg/null_space.hpp"
#include "linalg/parts_of_tables.hpp"
#include "linalg/pivoted.hpp"
#include "linalg/residuals.hpp"
#include "solvers/normal_equations.hpp"

namespace linreg {
namespace {

// A feature of whose square less than this is left may be dependent.
constexpr double kSuspectShare = 1e-10;
// What refinement leaves of an exactly dependent feature is below this share of its spread.
constexpr double kNothingLeft = 1e-20;
// Below this many multiply-adds, a pass in double-double is cheaper.
constexpr double kLeastWork = 300000;

// The columns, with the features that may be dependent after the others.
struct Sorting {
  Sorting(const Table& table, const Moments& moments) : order(width(table)) {
    const Index p = table.features;
    Cholesky factor(p);
    Buffer<double> least(p), norms(p);
    for (Index i = 0; i < p; ++i) {
      least[i] = kSuspectShare * moments.raw_square(i);
      norms[i] = std::sqrt(moments.raw_square(i));
      for (Index j = i; j < p; ++j) factor.row(i)[j] = moments.product(i, j);
    }
    factor.factor(least.data());
    sensitivity = factor.inverse_norms(norms.data(), kMostSensitivity).frobenius;
    Index* const first = order.data();
    std::iota(first, first + width(table), Index{0});
    kept = std::stable_partition(first, first + p, [&](Index j) { return factor.row(j)[j] > 0; }) -
           first;
  }

  Buffer<Index> order;
  Index kept;          // the number of the others
  double sensitivity;  // theirs, as in Evidence
};

// Of the suspects and the targets, on the other features. Columns are numbered as sorted.
class Regression {
 public:
  // The first `precise` of those get slopes in double-double.
  Regression(const Table& table, const Moments& moments, const Sorting& sorting, Index precise)
      : fit(sorting.kept, width(table) - sorting.kept),
        table_(table),
        order_(sorting.order.data()),
        moments_(moments, order_, sorting.kept),
        precise_(precise),
        slopes_(precise * sorting.kept) {}

  // False unless at most this share of each suspect's spread is left of it.
  bool solve(Effort effort, double most_left) {
    Buffer<Column, 32> columns(width(table_));
    for (Index j = 0; j < width(table_); ++j) columns[j] = table_.columns[order_[j]];
    Table sorted = table_;
    sorted.columns = columns.data();
    sorted.features = fit.features;
    sorted.targets = fit.targets;
    // A pass over many residuals takes their gaps to be alike, which a suspect's need not be.
    const bool has_gaps =
        table_.drop_missing && moments_.rows() < table_.rows && fit.targets >= kManyResiduals;
    if (has_gaps && table_.order) return false;
    Buffer<double> weights(has_gaps ? table_.rows : 0);
    const Column weight_column{reinterpret_cast<char*>(weights.data()), 8, Type::float64, 0,
                               nullptr};
    if (has_gaps) {
      const Table leading = some_columns(table_, 0, table_.features + 1);
      for (Index r = 0; r < table_.rows; ++r) weights[r] = checked_weight(leading, r);
      sorted.weights = &weight_column;
    }
    if (!solve_in_float64(sorted, moments_, {}, effort, fit, {slopes_.data(), precise_}))
      return false;
    for (Index j = fit.features; j < table_.features; ++j) {
      if (!(fit.residual_rms[j - fit.features] <= most_left * fit.spread[j])) return false;
    }
    return true;
  }

  // Writes all but the targets' solutions. The suspects must be the `precise` columns.
  void describe(Solution& out) const {
    const Index p = table_.features, kept = fit.features;
    out.step = Step::refined;
    out.rows = fit.rows;
    out.rank = kept;
    out.root_weight = fit.root_weight;
    for (Index j = 0; j < width(table_); ++j) {
      out.set_centre(order_[j], fit.centre(j));
      out.spread[order_[j]] = fit.spread[j];
    }
    std::copy_n(order_, p, out.order);
    std::fill_n(out.tolerance, p, 0.0);
    std::fill_n(out.factor, p * p, 0.0);
    for (Index i = 0; i < kept; ++i) std::copy_n(fit.factor + i * kept, kept, out.factor_row(i));

    // As in PivotedFactor: how much of each feature could be rounding.
    Buffer<double> noise(p);
    find_precisions(p, noise.data());
    for (Index j = 0; j < p; ++j) {
      const double spread = out.spread[j];
      noise[j] = std::max(kResolution * spread, noise[j] * std::hypot(spread, out.centre_high[j]));
    }
    out.loose_intercept = false;
    for (Index j = kept; j < p; ++j) {
      const double least = kRankTolerance * fit.spread[j];
      double rounding = noise[order_[j]];
      Twofold constant = fit.centre(j);
      for (Index i = 0; i < kept; ++i) {
        const Twofold multiple = slopes_[(j - kept) * kept + i];
        if (!(std::fabs(multiple.hi) * fit.spread[i] > least)) continue;
        out.factor_row(i)[j] = multiple.hi;
        rounding += std::fabs(multiple.hi) * noise[order_[i]];
        constant = constant - multiple * fit.centre(i);
      }
      out.tolerance[j] = std::max(least, rounding);
      out.loose_intercept |= std::fabs(constant.hi) > 4 * rounding;
    }
  }

  // Every suspect and target must be `precise`.
  void summarize(Summary& out) const {
    out.clear();
    out.rows = fit.rows;
    out.error = kFloat64Error;
    out.weight = twofold(moments_.weight());
    write_products(out);
    find_precisions(out.width, out.precision.data());
    for (Index j = 0; j < out.width; ++j) {
      const Index column = order_[j];
      out.anchor[column] = moments_.shift(j);
      out.offset[column] = fit.centre(j) - twofold(moments_.shift(j));
    }
  }

  Solution fit;

 private:
  // Of the table's first columns. One of each one's own values tells whether it holds whole
  // numbers.
  void find_precisions(Index count, double* out) const {
    sample_shift(some_columns(table_, 0, count), 0, out);
    for (Index j = 0; j < count; ++j) out[j] = precision_of(table_.columns[j], out[j]);
  }

  // A regressed column's products follow from its slopes. So they share the rounding errors of the
  // others, and the dependence holds in double-double.
  void write_products(Summary& out) const {
    const Index kept = fit.features, count = precise_;
    const auto entry = [&](Index i, Index j) -> Twofold& {
      if (i == j) return out.square(order_[i]);
      return out.products(smaller(order_[i], order_[j]))[larger(order_[i], order_[j])];
    };
    Buffer<Twofold> row(kept), negated(kept * count), products(kept * count, Twofold{});
    for (Index i = 0; i < kept; ++i) {
      for (Index t = 0; t < count; ++t) negated[i * count + t] = -slopes_[t * kept + i];
    }
    for (Index i = 0; i < kept; ++i) {
      for (Index j = 0; j < kept; ++j)
        row[j] = twofold(moments_.product(smaller(i, j), larger(i, j)));
      for (Index j = i; j < kept; ++j) entry(i, j) = row[j];
      kernels().subtract_precise_rows(&products[i * count], count, row.data(), negated.data(),
                                      count, kept);
      for (Index t = 0; t < count; ++t) entry(i, kept + t) = products[i * count + t];
    }
    Buffer<Twofold> sums(count);
    for (Index s = 0; s < count; ++s) {
      // A target has no products with later columns, and something is left of it.
      const bool is_target = kept + s >= out.features;
      const Index length = is_target ? 1 : count - s;
      const double left = is_target ? fit.residual_rms[s] * fit.root_weight : 0;
      std::fill_n(sums.data(), length, twofold(-left * left));
      kernels().subtract_precise_rows(sums.data(), length, &slopes_[s * kept], &products[s], count,
                                      kept);
      for (Index t = 0; t < length; ++t) entry(kept + s, kept + s + t) = -sums[t];
    }
  }

  const Table& table_;
  const Index* order_;
  Moments moments_;
  Index precise_;
  Buffer<Twofold> slopes_;
};

bool is_worth_trying(const Table& table, const Moments& moments) {
  return moments.sound() && work_of_pass(table) > kLeastWork;
}

// The residuals of more columns would cost more than a pass in double-double.
bool are_few(Index columns, const Sorting& sorting) {
  return sorting.kept > 0 && columns <= 4 + sorting.kept / 4;
}

}  // namespace

bool solve_dependent(const Table& table, Moments& moments, Solution& out) {
  if (!is_worth_trying(table, moments)) return false;
  const Sorting sorting(table, moments);
  const Index p = table.features, kept = sorting.kept, suspects = p - kept;
  if (suspects == 0 || !are_few(suspects - table.targets / 4, sorting)) return false;
  if (!moments.has_targets() && sorting.sensitivity > kMostSensitivity) return false;
  moments.add_targets(table);
  if (!moments.sound()) return false;
  // Least squares ignores what rounding leaves of a dependent column.
  Regression regression(table, moments, sorting, suspects);
  if (!regression.solve(Effort::refine, kResolution)) return false;

  regression.describe(out);

  const Solution& fit = regression.fit;
  NullSpace null_space(p, suspects);
  for (Index i = 0; i < p; ++i) {
    for (Index s = 0; s < suspects; ++s) {
      null_space.row(i)[s] = i < kept ? out.factor_row(i)[kept + s] : -(i == kept + s);
    }
  }
  null_space.factor();
  parallel_ranges(table.targets, sides_per_task(p), [&](Range some) {
    Buffer<double> coef(p);
    for (Index t = some.begin; t < some.end; ++t) {
      const double* const given = fit.coefs + (suspects + t) * kept;
      std::fill(std::copy_n(given, kept, coef.data()), coef.data() + p, 0.0);
      null_space.remove_from(coef.data());
      Twofold intercept = twofold(fit.intercept[suspects + t]);
      for (Index i = 0; i < p; ++i) {
        const Twofold change = two_sum(i < kept ? given[i] : 0, -coef[i]);
        if (change.hi != 0) intercept = intercept + change * fit.centre(i);
        out.coef(t)[sorting.order[i]] = coef[i];
      }
      out.intercept[t] = intercept.hi;
      out.residual_rms[t] = fit.residual_rms[suspects + t];
      out.unmerged[t] = false;
    }
  });
  return true;
}

bool summarize_by_regression(const Table& table, Moments& moments, Summary& out) {
  if (!is_worth_trying(table, moments) || !moments.has_targets()) return false;
  const Sorting sorting(table, moments);
  const Index count = width(table) - sorting.kept;
  if (!are_few(count, sorting)) return false;
  // A small penalty would see what rounding leaves of a dependent column.
  Regression regression(table, moments, sorting, count);
  if (!regression.solve(Effort::refine_well_conditioned, kNothingLeft)) return false;
  regression.summarize(out);
  return true;
}

bool looks_correlated(const Table& table) {
  const Index p = table.features, fewest = larger(64, 4 * p);
  if (table.order || table.rows < 24 * fewest || p < 2 || work_of_pass(table) < 10 * kLeastWork)
    return false;
  const Index rows = std::clamp<Index>(table.rows / 128, fewest, 16 * fewest);
  const SomeRows sample(some_columns(table, 0, p), {0, table.rows}, table.rows / rows);
  const Moments moments(sample.table, true);
  if (!moments.sound() || moments.rows() <= 3 * p) return false;
  // Few rows make the features look more correlated than they are, by up to this share of the
  // least singular value.
  const double kept = 1 - std::sqrt(static_cast<double>(p) / static_cast<double>(moments.rows()));
  return Sorting(sample.table, moments).sensitivity * kept * kept > kMostSensitivity;
}

}  // namespace linreg
