#include "solvers/precise_windows.hpp"

#include <algorithm>
#include <vector>

#include "kernels/decay.hpp"
#include "kernels/lane_errors.hpp"
#include "runtime/interrupt.hpp"
#include "solvers/after_fits.hpp"
#include "solvers/member.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

struct WindowSummary {
  explicit WindowSummary(Index features, bool has_squared_decay)
      : once(features, 1), twice(has_squared_decay ? 1 : 0, once) {}

  void clear() {
    once.clear();
    for (Summary& own : twice) own.clear();
    decay = squared_decay = 0;
  }

  void assign_row(const Table& table, Index row, double weight, double own_decay) {
    once.assign_row(table, row, weight);
    once.weight.hi *= decay = own_decay;
    squared_decay = decay * decay;
    for (Summary& own : twice) (own = once).weight.hi *= decay;
  }

  void merge(const WindowSummary& other) {
    once.merge(other.once);
    for (Summary& own : twice) own.merge(other.twice[0]);
    decay += other.decay;
    squared_decay += other.squared_decay;
  }

  Summary once;
  std::vector<Summary> twice;  // under the decay's square, if standard errors need that
  double decay = 0, squared_decay = 0;
};

// A root of the squared decay's products, in the fit's whitened coordinates: a row for each of its
// own pivots and for its centre, and a column for each of the fit's pivots and for the constant.
void whiten_root(const Solution& fit, const Solution& squared, double* root) {
  const Index p = fit.features, rank = fit.rank;
  Buffer<double> row(p);
  for (Index i = 0; i <= squared.rank; ++i, root += rank + 1) {
    const double* const own = squared.factor + i * p;
    for (Index j = 0; j < p; ++j) {
      double& entry = row[squared.order[j]] = 0;
      if (i == squared.rank) {
        entry = (squared.centre(squared.order[j]) - fit.centre(squared.order[j])).hi;
      } else if (j < squared.rank) {
        entry = own[j];
      } else {
        for (Index l = i; l < squared.rank; ++l) entry += own[l] * squared.factor[l * p + j];
      }
    }
    for (Index j = 0; j < rank; ++j) {
      root[j] = row[fit.order[j]];
      for (Index l = 0; l < j; ++l) root[j] -= root[l] * fit.factor[l * p + j];
      root[j] /= fit.factor[j * p + j];
    }
    root[rank] = i == squared.rank && fit.has_intercept;
  }
}

// As decayed_errors, but from factors, which keep their digits in float64. Returns the divisor.
double find_decayed_errors(const Solution& fit, const Solution& squared, double decay,
                           double* errors) {
  const Index p = fit.features, rank = fit.rank, rows = squared.rank + 1;
  Buffer<double> root(rows * (rank + 1));
  whiten_root(fit, squared, root.data());
  const double ratio = squared.root_weight / fit.root_weight;
  double trace = 0;
  for (Index e = 0; e < root.size(); ++e) trace += (ratio * root[e]) * (ratio * root[e]);
  const double left = decay - trace > kLeastFreedom * decay ? decay - trace : NAN;
  std::fill_n(errors, p + 1, 0.0);
  for (Index i = 0; i < rows; ++i) {
    double* const own = &root[i * (rank + 1)];
    for (Index j = rank - 1; j >= 0; --j) {
      for (Index l = j + 1; l < rank; ++l) own[j] -= fit.factor[j * p + l] * own[l];
      own[j] /= fit.factor[j * p + j];
      own[rank] -= own[j] * fit.centre_high[fit.order[j]];
      errors[fit.order[j]] = std::hypot(errors[fit.order[j]], own[j]);
    }
    errors[p] = fit.has_intercept ? std::hypot(errors[p], own[rank]) : NAN;
  }
  for (Index j = 0; j <= p; ++j) errors[j] *= *fit.residual_rms * (ratio / std::sqrt(left));
  return left;
}

class PendingWindows {
 public:
  PendingWindows(const Table& table, const Windows& windows, const Stretch& stretch,
                 const ManyFits& fits)
      : table_(table),
        windows_(windows),
        stretch_(stretch),
        fits_(fits),
        single_(table.features, windows.halflife > 0 && fits.errors),
        running_(single_),
        window_(single_),
        solution_(table.features, 1),
        squared_(table.features, 1),
        scratch_(fits.residuals ? lane_kernels().evaluation_scratch(width(table)) : 0) {}

  void fit(Index row) {
    const Index start = stretch_.start(row);
    if (start > pivot_ || start - first_ >= stretch_.room ||
        (windows_.halflife > 0 &&
         elapsed(table_, windows_, pivot_, row) > kEpoch * windows_.halflife)) {
      first_ = start;
      added_ = pivot_ = row;
      const auto kept = static_cast<std::size_t>(smaller(stretch_.room, row - start + 1));
      if (suffixes_.size() < kept) suffixes_.resize(kept, single_);
      running_.clear();
      for (Index i = pivot_; i >= first_; --i) {
        add(i);
        if (i - first_ < stretch_.room) suffixes_.data()[i - first_] = running_;
      }
      running_.clear();
    }
    while (added_ < row) add(++added_);
    window_ = suffixes_.data()[start - first_];
    window_.merge(running_);
    solve(row);
  }

 private:
  double decay_of(Index row) const {
    return windows_.halflife > 0 ? decay_weights(table_, windows_, pivot_, row, {row, row + 1})[0]
                                 : 1;
  }

  void add(Index position) {
    if (position % 16 == 0) checkpoint();
    const double weight = checked_weight(table_, source_row(table_, position));
    if (weight == 0) return;
    single_.assign_row(table_, source_row(table_, position), weight, decay_of(position));
    running_.merge(single_);
  }

  void solve(Index row) {
    const Index p = table_.features, slot = slot_of(table_, stretch_, row);
    const double alpha = fits_.alpha * decay_of(row),
                 rows_per_unit = window_.decay / window_.squared_decay;
    solve_precisely(window_.once, Model{fits_.has_intercept, false, &alpha}, solution_);
    Buffer<double> errors(p + 1), partial(2 * p);
    const bool decays = !window_.twice.empty() && solution_.rows > 0;
    double left = 0;
    if (decays) {
      solve_precisely(window_.twice[0], Model{fits_.has_intercept}, squared_);
      left = find_decayed_errors(solution_, squared_, window_.decay, errors.data());
      solution_.root_weight *= std::sqrt(rows_per_unit);
    } else if (fits_.errors && solution_.rows > 0) {
      standard_errors(solution_.error_terms(), errors.data());
    }
    store_member(solution_, 0, errors.data(), fits_, slot, partial.data());
    const bool has_fit = fits_.step[slot] != Step::none;
    if (decays && has_fit) fits_.freedom[slot] = left * rows_per_unit;
    if (!fits_.residuals) return;
    if (has_fit) evaluate(table_, row, slot, partial.data(), fits_.residuals + slot);
    if (row + 1 == table_.rows) return;
    double& forecast = fits_.forecasts[slot_of(table_, stretch_, row + 1)] = NAN;
    if (has_fit) evaluate(some_columns(table_, 0, p), row + 1, slot, partial.data(), &forecast);
  }

  // By the solution that was last stored, as the only one of many fits.
  void evaluate(const Table& table, Index row, Index slot, double* partial, double* out) {
    ManyFits own{fits_.has_intercept, 0, 0, fits_.step + slot, nullptr, solution_.coefs, nullptr};
    own.centre_value = (own.centre = solution_.centre_high) + table.features;
    own.centre_value_low = (own.centre_low = solution_.centre_low) + table.features;
    own.partial = partial;
    *out = evaluate_row(table, row, own, scratch_.data());
  }

  const Table& table_;
  const Windows& windows_;
  const Stretch& stretch_;
  const ManyFits& fits_;
  WindowSummary single_, running_, window_;
  std::vector<WindowSummary> suffixes_;
  Solution solution_, squared_;
  Buffer<double> scratch_;
  Index first_ = 0, pivot_ = -1, added_ = 0;
};

}  // namespace

void fit_pending_windows(const Table& table, const Windows& windows, const Stretch& stretch,
                         const ManyFits& fits) {
  PendingWindows pending(table, windows, stretch, fits);
  for (Index row = stretch.rows.begin; row < stretch.rows.end; ++row) {
    if (fits.step[slot_of(table, stretch, row)] == Step::pending) pending.fit(row);
  }
}

}  // namespace linreg
