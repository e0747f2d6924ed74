#pragma once

#include "runtime/buffer.hpp"

namespace linreg {

// The float64 factorisation A = R'R, of a matrix with right-hand sides B in the columns after it.
class Cholesky {
 public:
  Cholesky(Index size, Index right_sides)
      : size_(size), stride_(size + right_sides), entries_(size * stride_), inverse_pivots_(size) {}

  // Before factor(), the upper triangle of [A, B]. After it, that of [R, inverse(R') B].
  double* row(Index i) { return entries_.data() + i * stride_; }
  const double* row(Index i) const { return entries_.data() + i * stride_; }

  // False if A is not positive definite.
  bool factor();

  // Overwrites `count` columns, stored row by row, with inverse(R) or inverse(A) times them.
  void substitute_back(double* columns, Index count) const;
  void solve(double* vector) const;

  // Estimates the Frobenius norm of inverse(A), with A's rows and columns divided by `norms`.
  double inverse_norm(const double* norms) const;

 private:
  void update_trailing_rows(Index first, Index last);

  Index size_, stride_;
  Buffer<double, 512> entries_;
  Buffer<double> inverse_pivots_;
};

}  // namespace linreg
