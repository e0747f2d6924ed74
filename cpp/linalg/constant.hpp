// The test of kernels/constant.hpp, for one fit of any width.
#pragma once

#include <cmath>

#include "kernels/constant.hpp"
#include "linalg/cholesky.hpp"

namespace linreg {

// covariance(i, j) is asked for i <= j only.
template <class Covariance, class Mean>
bool holds_constant(Index p, const Covariance& covariance, const Mean& mean) {
  for (Index j = 0; j < p; ++j) {
    if (covariance(j, j) == 0 && mean(j) != 0) return true;
  }
  // On many columns, the blocked factorisation is much faster at showing that none is constant.
  if (p > 32) {
    Cholesky factor(p);
    Buffer<double> norms(p);
    for (Index i = 0; i < p; ++i) {
      norms[i] = std::sqrt(covariance(i, i));
      for (Index j = i; j < p; ++j) factor.row(i)[j] = covariance(i, j);
    }
    if (factor.factor() && factor.inverse_norms(norms.data(), 1e10).frobenius < 1e10) return false;
  }
  Buffer<double, 512> rows(p * (p + 3));
  for (Index i = 0; i < p; ++i) {
    for (Index j = i; j < p; ++j) rows[i * (p + 1) + j] = covariance(i, j);
    rows[i * (p + 1) + p] = mean(i);
  }
  return spans_constant(rows.data(), p, rows.data() + p * (p + 1));
}

}  // namespace linreg
