#pragma once

#include "kernels/kernels.hpp"
#include "runtime/buffer.hpp"

namespace linreg {

// Estimates of the size of a matrix's inverse.
struct InverseNorms {
  double frobenius, largest;
};

// The stride that Cholesky needs of `count` right-hand sides, which are stored row by row.
inline Index sides_stride(Index count) { return count == 1 ? 1 : round_up(count, kMostLanes); }

// How many of them are worth a thread's task.
inline Index sides_per_task(Index size) { return size > 32 ? 48 : 384; }

// The float64 factorisation A = R'R.
class Cholesky {
 public:
  explicit Cholesky(Index size);

  // Before factor(), the upper triangle of A. After it, that of R.
  double* row(Index i) { return entries_.data() + i * stride_; }
  const double* row(Index i) const { return entries_.data() + i * stride_; }

  // False if A is not positive definite. Given `least_pivots`, it instead passes over each column
  // of whose square no more than that is left, and leaves it a row of zeros.
  bool factor(const double* least_pivots = nullptr);

  // Overwrites `count` right-hand sides with inverse(R'), inverse(R) or inverse(A) times them.
  void substitute_forward(double* sides, Index count) const;
  void substitute_back(double* sides, Index count) const;
  void solve(double* sides, Index count) const {
    substitute_forward(sides, count);
    substitute_back(sides, count);
  }

  // With A's rows and columns divided by `norms`. A rough bound is returned if it is below
  // `enough`.
  InverseNorms inverse_norms(const double* norms, double enough) const;

 private:
  struct Growth {
    double first, second;
  };

  Growth probe(const double* norms, Index count) const;
  void update_trailing_rows(Index first, Index last);

  Index size_, stride_;
  Buffer<double, 512> entries_;
  Buffer<double> inverse_pivots_;
};

}  // namespace linreg
