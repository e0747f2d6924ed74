// Robust standard errors of one member, with vectors along its rows.
//
// A row's score for a parameter is its influence on that parameter times its residual. Scores are
// measured in classic standard errors, so that their squares have an ordinary size in any units.
#pragma once

#include "kernels/row_cache.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kRobustRows = 128;
// Closer to a leverage of 1, or further below the classic error, a plain sum loses its digits.
constexpr double kLeastFreeVariance = 1e-6, kLeastRobustShare = 1e-6;

inline Index lagged_rows(const Table& table, Robust robust) {
  return smaller(robust.lags + 1, table.rows);
}

inline Index robust_scratch(const Table& table, Robust robust) {
  const Index count = table.features + 2;
  return kLanes * (RowCache::vectors(table, kRobustRows) + 4 * count + 5) +
         count * (kRobustRows + kLanes + lagged_rows(table, robust) + 2);
}

// The parameters are the slopes in the factor's order, the intercept, and the value at the centre.
class MemberScores {
 public:
  MemberScores(const Table& table, Robust robust, const ManyFits& fits, Index slot, Scratch scratch)
      : table_(table),
        robust_(robust),
        fits_(fits),
        slot_(slot),
        p_(table.features),
        length_(lagged_rows(table, robust)),
        order_(fits.order + slot * p_),
        factor_(fits.factor + slot * p_ * p_),
        errors_(fits.errors + slot * (p_ + 1)),
        cache_(table, kRobustRows, scratch),
        influences_(scratch.take(p_ + 2)),
        squares_(scratch.take(p_ + 2)),
        scores_(scratch.take<double>((p_ + 2) * kStride)),
        totals_(scratch.take<double>((p_ + 2) * length_)),
        units_(scratch.take<double>(p_ + 2)),
        inverse_pivots_(scratch.take<double>(p_)),
        classic_(fits.residual_rms[slot] / sqrt(fits.freedom[slot])) {
    for (Index i = 0; i < p_ + 2; ++i) {
      squares_[i] = Vec{};
      units_[i] = 1 / (i <= p_ ? error_of(i) : classic_);
      if (i < p_) inverse_pivots_[i] = factor_[i * p_ + i] > 0 ? 1 / factor_[i * p_ + i] : 0;
    }
    for (Index e = 0; length_ > 1 && e < (p_ + 2) * length_; ++e) totals_[e] = 0;
  }

  // False if the errors need more care.
  bool write_errors() {
    for (Index first = 0; first < table_.rows; first += kRobustRows) {
      const Index count = smaller(kRobustRows, table_.rows - first);
      cache_.fill(first, first + count);
      for (Index r = 0; r < count; r += kLanes) {
        if (!score_rows(first + r, r, count - r)) return false;
      }
      add_squares(length_ > 1 ? sum_lags(count, cache_.values_at(first)) : count);
    }
    // Windows that run off the end. Any longer than the data hold all scores, which sum to 0.
    for (Index left = length_ - 1; left > 0; left -= kRobustRows) {
      add_squares(sum_lags(smaller(left, kRobustRows), nullptr));
    }
    return finish();
  }

 private:
  static constexpr Index kStride = kRobustRows + kLanes;

  double& error_of(Index i) const { return errors_[i < p_ ? order_[i] : p_]; }

  // Leaves the rows' influences per share of the weight, and returns their residuals.
  LINREG_INLINE Vec find_influences(Index row, Vec& leverage) const {
    const bool is_partial = fits_.step[slot_] == Step::partial;
    const double* const coef =
        is_partial ? fits_.partial + 2 * slot_ * p_ : fits_.coef + slot_ * p_;
    const double *const centre = fits_.centre + slot_ * p_, *const low =
                                                                fits_.centre_low + slot_ * p_;
    Vec residual = cache_.centred(row, p_, splat(fits_.centre_value[slot_]),
                                  splat(fits_.centre_value_low[slot_]));
    Vec* const a = influences_;
    leverage = a[p_] = a[p_ + 1] = splat(fits_.has_intercept);
    for (Index i = 0; i < p_; ++i) {
      const Index j = order_[i];
      Vec value = cache_.centred(row, j, splat(centre[j]), splat(low[j]));
      residual = multiply_add(splat(-coef[j]), value, residual);
      for (Index l = 0; l < i; ++l) value = multiply_add(splat(-factor_[l * p_ + i]), a[l], value);
      a[i] = inverse_pivots_[i] > 0 ? value * splat(inverse_pivots_[i]) : Vec{};
      leverage = multiply_add(a[i], a[i], leverage);
    }
    for (Index i = p_ - 1; i >= 0; --i) {
      Vec value = a[i];
      for (Index l = i + 1; l < p_; ++l)
        value = multiply_add(splat(-factor_[i * p_ + l]), a[l], value);
      a[i] = value * splat(inverse_pivots_[i]);
      a[p_] = multiply_add(splat(-centre[order_[i]]), a[i], a[p_]);
    }
    return residual;
  }

  LINREG_INLINE Vec influence(Index i) const {
    if (!robust_.conversion || i > p_) return influences_[i];
    Vec total{};
    for (Index l = 0; l <= p_; ++l) {
      total = multiply_add(splat(robust_.conversion[i * (p_ + 1) + l]), influences_[l], total);
    }
    return total;
  }

  LINREG_INLINE bool score_rows(Index row, Index place, Index count) {
    const Vec inverse_root = splat(1 / fits_.root_weight[slot_]);
    const Vec share = load(cache_.values_at(row)) * inverse_root * inverse_root;
    Mask counts = (Vec{} < share) & (lane_numbers() < splat(static_cast<double>(count)));
    Vec leverage;
    Vec residual = find_influences(row, leverage);
    if (robust_.kind >= 2) {
      const Vec free = multiply_add(-share, leverage, splat(1));
      const Mask is_extreme = counts & (free < splat(kLeastFreeVariance));
      if (any_lane(is_extreme) && !leave_out(is_extreme, residual, share)) return false;
      counts = counts & ~is_extreme;
      residual = residual / (robust_.kind == 2 ? square_root(magnitude(free)) : free);
    }
    for (Index i = 0; i < p_ + 2; ++i) {
      const Vec score = influence(i) * share * (residual * splat(units_[i]));
      store(scores_ + i * kStride + place, select(counts, score, Vec{}));
    }
    return true;
  }

  // A row that is fitted exactly by construction says nothing of its variance, so the errors of
  // whatever rests on it are unknown. False if one of these rows is merely far out.
  bool leave_out(Mask rows, Vec residual, Vec share) {
    if (any_lane(rows & (splat(1e-11 * fits_.target_spread[slot_]) < magnitude(residual)))) {
      return false;
    }
    for (Index i = 0; i < p_ + 2; ++i) {
      const Vec part = influence(i) * square_root(magnitude(share)) * splat(classic_ * units_[i]);
      if (any_lane(rows & (splat(1e-7) < magnitude(part)))) squares_[i] = splat(NAN);
    }
    return true;
  }

  // Bartlett's weights make the covariance the squares of all moving sums of the scores. This turns
  // scores into those, and closes up the rows that do not count. Without weights, it adds zeros.
  Index sum_lags(Index count, const double* weights) {
    Index kept = 0, oldest = oldest_;
    for (Index i = 0; i < p_ + 2; ++i) {
      double *const scores = scores_ + i * kStride, *const totals = totals_ + i * length_;
      double total = totals[(oldest_ + length_ - 1) % length_];
      kept = 0;
      oldest = oldest_;
      for (Index r = 0; r < count; ++r) {
        if (weights && !(weights[r] > 0)) continue;
        if (weights) total += scores[r];
        scores[kept++] = total - totals[oldest];
        totals[oldest] = total;
        oldest = oldest + 1 < length_ ? oldest + 1 : 0;
      }
      store(scores + kept, Vec{});
    }
    oldest_ = oldest;
    return kept;
  }

  void add_squares(Index count) {
    for (Index i = 0; i < p_ + 2; ++i) {
      for (Index r = 0; r < count; r += kLanes) {
        const Vec score = load(scores_ + i * kStride + r);
        squares_[i] = multiply_add(score, score, squares_[i]);
        if (i == p_ + 1) crossed_ = multiply_add(score, load(scores_ + r), crossed_);
      }
    }
  }

  bool finish() const {
    const double rows = static_cast<double>(fits_.rows[slot_]);
    const double multiple =
        robust_.kind == 1 ? rows / fits_.freedom[slot_] : 1 / static_cast<double>(robust_.lags + 1);
    const double rounding =
        fmin(1e-12 * fits_.target_spread[slot_] / fits_.residual_rms[slot_], kLeastRobustShare);
    for (Index i = 0; i <= p_; ++i) {
      const double root = sqrt(sum_lanes(squares_[i]));
      if (rounding < root && root < kLeastRobustShare) return false;
      // A variance that is 0 by construction says nothing about the noise.
      error_of(i) *= root > rounding ? root * sqrt(multiple) : NAN;
    }
    if (!fits_.centre_errors) return true;
    const double along = sum_lanes(crossed_) / sqrt(sum_lanes(squares_[0]));
    const double whole = sum_lanes(squares_[p_ + 1]), apart = whole - along * along;
    if (apart < kLeastRobustShare * whole) return false;
    fits_.centre_errors[2 * slot_] = classic_ * sqrt(multiple) * along;
    fits_.centre_errors[2 * slot_ + 1] = classic_ * sqrt(multiple * apart);
    return true;
  }

  const Table& table_;
  const Robust robust_;
  const ManyFits& fits_;
  const Index slot_, p_, length_;
  const int64_t* const order_;
  const double* const factor_;
  double* const errors_;
  RowCache cache_;
  Vec *const influences_, *const squares_;
  double *const scores_, *const totals_;  // the second are the last length_ running totals
  double *const units_, *const inverse_pivots_;
  const double classic_;  // the error of a whitened parameter
  Vec crossed_{};         // the first slope's scores times the centre's
  Index oldest_ = 0;
};

inline bool robust_errors(const Table& table, Robust robust, const ManyFits& fits, Index slot,
                          double* scratch) {
  return MemberScores(table, robust, fits, slot, {reinterpret_cast<Vec*>(scratch)}).write_errors();
}

}  // namespace LINREG_ISA
}  // namespace linreg
