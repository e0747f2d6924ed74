#include "solvers/wide.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/accuracy.hpp"
#include "linalg/centred_rows.hpp"
#include "linalg/chunks.hpp"
#include "linalg/passes.hpp"

namespace linreg {
namespace {

// Sizes of the inverse of the rows' scaled products. Up to the first, a solution keeps the promise.
// Up to the second, each round of refinement gains a digit or more.
constexpr double kMostSensitivity = 2000, kMostRefinable = 1e14;
constexpr int kMostRounds = 10;

double norm_of(const double* values, Index count, Index stride) {
  double squares = 0;
  for (Index i = 0; i < count; ++i) squares += values[i * stride] * values[i * stride];
  return std::sqrt(squares);
}

// Sizes are root mean squares, so a penalty is alpha over the total weight.
class WideFit {
 public:
  WideFit(const Table& table, const Model& model, const CentredRows& rows, Solution& out)
      : table_(table),
        model_(model),
        rows_(rows),
        out_(out),
        sorted_(model, table.targets),
        p_(table.features),
        k_(table.targets),
        stride_(sides_stride(k_)),
        duals_(rows.count() * stride_, 0.0),
        steps_(rows.count() * stride_, 0.0),
        combined_((k_ + 2) * p_),
        target_norms_(k_),
        levels_(k_, 0.0) {}

  bool solve() {
    if (!centre_targets()) return false;
    std::fill_n(out_.coefs, k_ * p_, 0.0);
    if (!take_step(true)) return false;
    for (int round = 0; sensitivity_ > kMostSensitivity; ++round) {
      if (round == kMostRounds) return false;
      if (!is_exact_ && (round == 2 || !combining_is_accurate())) {
        is_exact_ = true;
        rows_.combine_exactly(duals_.data(), k_, &combined_[k_ * p_], out_.coefs);
      }
      find_misfits();
      take_step(false);
      if (step_is_negligible()) break;
    }
    describe();
    return true;
  }

 private:
  double penalty_of(Index target) const { return model_.alpha(target) / rows_.weight(); }
  double mean_of(Index j) const { return model_.intercept ? combined_[k_ * p_ + j] : 0; }
  double raw_square_of(Index j) const { return combined_[(k_ + 1) * p_ + j]; }

  double shifted_target(Index target, Index row) const {
    const Column& column = table_.columns[p_ + target];
    return (value_at(column, row) - rows_.shifts()[p_ + target]) + low_at(column, row);
  }

  // Into steps_. False if one is out of range.
  bool centre_targets() {
    for (Index t = 0; t < k_; ++t) {
      const auto value = [&](Index row) { return shifted_target(t, row); };
      // Without an intercept the features span a constant, so the spread is about the mean anyway.
      const double mean = rows_.centre(value, true, &steps_[t], stride_);
      out_.spread[p_ + t] = norm_of(&steps_[t], rows_.count(), stride_);
      out_.set_centre(p_ + t, model_.intercept ? two_sum(rows_.shifts()[p_ + t], mean) : Twofold{});
      if (!model_.intercept) rows_.centre(value, false, &steps_[t], stride_);
      const double norm = target_norms_[t] = norm_of(&steps_[t], rows_.count(), stride_);
      for (Index i = 0; !in_range(norm * norm) && i < rows_.count(); ++i) {
        if (steps_[i * stride_ + t] != 0) return false;
      }
    }
    return true;
  }

  void solve_some(const Cholesky& factor, Targets targets) {
    const Index n = rows_.count(), stride = sides_stride(targets.count);
    Buffer<double> sides(n * stride, 0.0);
    for (Index i = 0; i < n; ++i) {
      for (Index t = 0; t < targets.count; ++t)
        sides[i * stride + t] = steps_[i * stride_ + targets[t]];
    }
    factor.solve(sides.data(), targets.count);
    for (Index i = 0; i < n; ++i) {
      for (Index t = 0; t < targets.count; ++t) {
        duals_[i * stride_ + targets[t]] += steps_[i * stride_ + targets[t]] =
            sides[i * stride + t];
      }
    }
  }

  // Solves for the right-hand sides in steps_, and adds that to the duals and the coefficients.
  bool take_step(bool is_first) {
    const Index n = rows_.count();
    bool usable = true;
    for_each_alpha(model_, sorted_.all(), [&](Targets targets, double) {
      Cholesky factor(n);
      Buffer<double> norms(n);
      const double penalty = penalty_of(targets[0]);
      rows_.write_products(penalty, factor, norms.data());
      if (!(usable = usable && penalty < 1e100 && factor.factor())) return;
      if (is_first)
        sensitivity_ =
            std::max(sensitivity_, factor.inverse_norms(norms.data(), kMostSensitivity).frobenius);
      parallel_ranges(targets.count, sides_per_task(n),
                      [&](Range some) { solve_some(factor, targets.part(some)); });
    });
    if (!usable || !(sensitivity_ <= kMostRefinable)) return false;
    if (is_exact_) {
      rows_.combine_exactly(steps_.data(), k_, &combined_[k_ * p_], combined_.data());
    } else {
      rows_.combine(steps_.data(), k_, combined_.data());
    }
    for (Index e = 0; e < k_ * p_; ++e) out_.coefs[e] += combined_[e];
    return true;
  }

  void find_exact_residuals(double* values) const {
    const Index n = table_.rows;
    Buffer<Twofold> fitted(k_ * (n + 1));
    rows_.project_exactly(out_.coefs, k_, fitted.data());
    for (Index t = 0; t < k_; ++t) {
      const Column& y = table_.columns[p_ + t];
      const Twofold* const own = &fitted[t * (n + 1)];
      const Twofold intercept = two_sum(rows_.shifts()[p_ + t], levels_[t]) - own[n];
      for (Index r = 0; r < n; ++r) {
        const Twofold left = two_sum(value_at(y, r), low_at(y, r)) - intercept - own[r];
        values[t * n + r] = left.hi + left.lo;
      }
    }
  }

  // What the coefficients and duals leave of the equations y = Z coef + penalty u, into steps_.
  void find_misfits() {
    const Index n = table_.rows;
    Buffer<double> values(k_ * n);
    if (is_exact_) {
      find_exact_residuals(values.data());
    } else {
      project_pass(some_columns(table_, 0, p_), rows_.shifts(), out_.coefs, levels_.data(), k_,
                   values.data());
    }
    for (Index t = 0; t < k_; ++t) {
      const auto residual = [&](Index row) {
        return is_exact_ ? values[t * n + row] : shifted_target(t, row) - values[t * n + row];
      };
      levels_[t] += rows_.centre(residual, model_.intercept, &steps_[t], stride_);
      for (Index i = 0; i < rows_.count(); ++i) {
        steps_[i * stride_ + t] -= penalty_of(t) * duals_[i * stride_ + t];
      }
    }
  }

  // The promise's norm of a target's vector over the features, given by its squares.
  template <class Square>
  double promise_norm(Index target, const Square& square) const {
    const double penalty = penalty_of(target);
    double sum = 0;
    for (Index j = 0; j < p_; ++j) {
      sum += square(j) * (raw_square_of(j) - mean_of(j) * mean_of(j) + penalty);
    }
    return std::sqrt(sum);
  }

  double allowed_error(Index target) const {
    const double* const coef = out_.coef(target);
    return kPromise * (promise_norm(target, [=](Index j) { return coef[j] * coef[j]; }) +
                       target_norms_[target]);
  }

  // Forming Z'u rounds each coefficient by a share of |z| |u|, and no residual shows the part of
  // that which is outside the span of the rows.
  bool combining_is_accurate() const {
    const double rounding =
        1e-16 * std::sqrt(128 / static_cast<double>(larger(rows_.count(), 128)));
    for (Index t = 0; t < k_; ++t) {
      const double error = rounding * norm_of(&duals_[t], rows_.count(), stride_) *
                           promise_norm(t, [&](Index j) { return raw_square_of(j); });
      if (!(error <= allowed_error(t))) return false;
    }
    return true;
  }

  bool step_is_negligible() const {
    for (Index t = 0; t < k_; ++t) {
      const double* const step = &combined_[t * p_];
      if (!(3 * promise_norm(t, [=](Index j) { return step[j] * step[j]; }) <= allowed_error(t)))
        return false;
    }
    return true;
  }

  void describe() {
    out_.step = Step::row_products;
    out_.rows = rows_.count();
    out_.rank = sorted_.least_alpha() > 0 ? p_ : rows_.count() - model_.intercept;
    out_.root_weight = std::sqrt(rows_.weight());
    out_.has_intercept = model_.intercept;
    out_.own_constant = !model_.intercept;
    for (Index j = 0; j < p_; ++j) out_.set_centre(j, two_sum(rows_.shifts()[j], mean_of(j)));
    for (Index t = 0; t < k_; ++t) {
      const double* const coef = out_.coef(t);
      out_.intercept[t] =
          out_.centre_high[p_ + t] - std::transform_reduce(coef, coef + p_, out_.centre_high, 0.0);
      out_.residual_rms[t] = penalty_of(t) * norm_of(&duals_[t], rows_.count(), stride_);
      out_.unmerged[t] = false;
    }
  }

  const Table& table_;
  const Model& model_;
  const CentredRows& rows_;
  Solution& out_;
  const TargetsByAlpha sorted_;
  const Index p_, k_, stride_;
  Buffer<double> duals_, steps_;  // u, and its last change or the right-hand sides for the next
  Buffer<double> combined_;       // of the last step, as CentredRows::combine writes it
  Buffer<double> target_norms_;
  Buffer<double> levels_;  // the fitted value at the shifts, less the target's
  double sensitivity_ = 0;
  bool is_exact_ = false;  // whether the products with X are in double-double
};

}  // namespace

bool fit_wide(const Table& table, const Model& model, Solution& out) {
  const CentredRows rows(table, model.intercept);
  return rows.sound() && WideFit(table, model, rows, out).solve();
}

}  // namespace linreg
