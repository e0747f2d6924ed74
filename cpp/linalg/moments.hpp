// The float64 summary: one pass of sums about a shift that lies near the mean.
#pragma once

#include "kernels/kernels.hpp"
#include "linalg/targets.hpp"
#include "runtime/buffer.hpp"

namespace linreg {

// A column whose squares about the shift exceed those about its mean this many times has lost too
// much to cancellation, and the pass is repeated about the mean.
constexpr double kMostCancellation = 32;

class Summary;

// Columns are numbered as in the table: features, then targets.
class Moments {
 public:
  // Many targets are left for add_targets, because X may show that float64 would not do for them.
  Moments(const Table& table, bool intercept);
  // Those of a summary without scales, rounded.
  Moments(const Summary& summary, bool intercept);
  // The same sums, with the columns in another order. `features` of the other's features come
  // first, and the rest count as targets.
  Moments(const Moments& other, const Index* order, Index features);

  bool has_targets() const { return summed_ == stride_; }
  void add_targets(const Table& table);

  // False if a sum overflowed, underflowed or met a value to refuse.
  bool sound() const { return sound_; }

  Index rows() const { return rows_; }
  double weight() const { return sums_[0]; }
  double shift(Index j) const { return shifts_[j]; }
  double offset(Index j) const { return offsets_[j]; }
  double mean(Index j) const { return shifts_[j] + offsets_[j]; }

  // Sums about the means. A product is that of feature i and column j >= i.
  double centred_square(Index j) const { return shifted_square(j) - sums_[j + 1] * offsets_[j]; }
  double centred_product(Index i, Index j) const {
    return sums_[(i + 1) * stride_ + j + 1] - sums_[i + 1] * offsets_[j];
  }

  // The point that the fit passes through, which is 0 without an intercept, and sums about it.
  Twofold centre(Index j) const {
    return intercept_ ? two_sum(shifts_[j], offsets_[j]) : Twofold{};
  }
  double square(Index j) const { return centred_square(j) + to_origin(j, j); }
  double product(Index i, Index j) const { return centred_product(i, j) + to_origin(i, j); }

  // product(i, ·) for some targets.
  void write_products(Index i, Targets targets, double* __restrict out) const {
    const double *const sums = &sums_[(i + 1) * stride_ + features_ + 1], total = sums_[i + 1];
    const double* const offsets = &offsets_[features_];
    for (Index t = 0; t < targets.count; ++t)
      out[t] = sums[targets[t]] - total * offsets[targets[t]];
    for (Index t = 0; !intercept_ && t < targets.count; ++t)
      out[t] += to_origin(i, features_ + targets[t]);
  }

  // The size of the terms that went into square(j). Rounding errors are proportional to it.
  double raw_square(Index j) const { return shifted_square(j) + to_origin(j, j); }

 private:
  Moments(bool intercept, Index features, Index stride);
  void sum_columns(const Table& table, Index end);
  bool are_constant(const Table& table, Range columns) const;

  double shifted_square(Index j) const {
    return sums_[(smaller(j, features_) + 1) * stride_ + j + 1];
  }
  double to_origin(Index i, Index j) const { return intercept_ ? 0 : weight() * mean(i) * mean(j); }

  bool intercept_, sound_ = true;
  Index features_, stride_, rows_ = 0;
  Index summed_ = 0;  // of the columns [1, X, y]
  Buffer<double> shifts_, offsets_;
  Buffer<double, 512> sums_;
};

}  // namespace linreg
