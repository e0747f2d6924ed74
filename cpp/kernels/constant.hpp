// Whether the features hold their own constant, as a column of ones or a full set of dummies does.
// A fit without an intercept then measures R^2 about the mean all the same.
#pragma once

#include "kernels/vector.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Eliminates one centred column after another. A column of which only rounding is left is a
// constant, and what is left of its mean says whether that constant is 0.
//
// T is double, or Vec for a fit per lane. `rows` has p rows of p + 1, and is overwritten: the
// covariances from the diagonal on, then the mean. `scratch` holds 2 p.
template <class T>
LINREG_OUTLINE auto spans_constant(T* rows, Index p, T* scratch) {
  // The squared sizes of the terms that cancel in a column, about the mean and about 0.
  T *const centred = scratch, *const uncentred = scratch + p;
  for (Index j = 0; j < p; ++j) {
    const T* row = rows + j * (p + 1);
    centred[j] = row[j];
    uncentred[j] = row[p] * row[p];
  }
  auto found = T{} < T{};
  for (Index k = 0; k < p; ++k) {
    const T* row = rows + k * (p + 1);
    const auto is_constant = row[k] <= splat<T>(1e-13) * centred[k];
    const auto is_not_zero =
        splat<T>(1e-7) * centred[k] + splat<T>(1e-24) * uncentred[k] < row[p] * row[p];
    found = found | (is_constant & is_not_zero);
    const T inverse = select(is_constant, T{}, splat<T>(1) / row[k]);
    for (Index i = k + 1; i < p; ++i) {
      const T multiple = row[i] * inverse;
      T* const below = rows + i * (p + 1);
      for (Index j = i; j <= p; ++j) below[j] = below[j] - multiple * row[j];
      centred[i] = centred[i] + multiple * multiple * centred[k];
      uncentred[i] = uncentred[i] + multiple * multiple * uncentred[k];
    }
  }
  return found;
}

}  // namespace LINREG_ISA
}  // namespace linreg
