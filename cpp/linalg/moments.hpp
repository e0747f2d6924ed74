// The float64 summary: one pass of sums about a shift that lies near the mean.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/buffer.hpp"

namespace linreg {

// A column whose squares about the shift exceed those about its mean this many times has lost too
// much to cancellation, and the pass is repeated about the mean.
constexpr double kMostCancellation = 32;

// Columns are numbered as in the table: features, then targets.
class Moments {
 public:
  Moments(const Table& table, bool intercept);

  // False if a sum overflowed, underflowed or met a value to refuse.
  bool sound() const;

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

  // The size of the terms that went into square(j). Rounding errors are proportional to it.
  double raw_square(Index j) const { return shifted_square(j) + to_origin(j, j); }

 private:
  double shifted_square(Index j) const {
    return sums_[(smaller(j, features_) + 1) * stride_ + j + 1];
  }
  double to_origin(Index i, Index j) const { return intercept_ ? 0 : weight() * mean(i) * mean(j); }

  bool intercept_;
  Index features_, stride_, rows_ = 0;
  Buffer<double> shifts_, offsets_;
  Buffer<double, 512> sums_;
};

}  // namespace linreg
