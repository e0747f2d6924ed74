// The inner loops of factorisations, substitutions and merges: a row minus multiples of others.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {
inline namespace LINREG_ISA {

template <Index kGroup>
LINREG_INLINE void subtract_row_vectors(double* out, const double* factors, const double* rows,
                                        Index stride, Index count) {
  Vec sums[kGroup] = {};
  for (Index l = 0; l < count; ++l) {
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      sums[g] = multiply_add(splat(factors[l]), load(rows + l * stride + g * kLanes), sums[g]);
    }
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) store(out + g * kLanes, load(out + g * kLanes) - sums[g]);
}

inline void subtract_rows(double* out, Index length, const double* factors, const double* rows,
                          Index stride, Index count) {
  Index j = 0;
  for (; j + 8 * kLanes <= length; j += 8 * kLanes) {
    subtract_row_vectors<8>(out + j, factors, rows + j, stride, count);
  }
  for (; j + 3 * kLanes <= length; j += 3 * kLanes) {
    subtract_row_vectors<3>(out + j, factors, rows + j, stride, count);
  }
  for (; j + kLanes <= length; j += kLanes) {
    subtract_row_vectors<1>(out + j, factors, rows + j, stride, count);
  }
  for (; j < length; ++j) {
    double sum = 0;
    for (Index l = 0; l < count; ++l) sum = multiply_add(factors[l], rows[l * stride + j], sum);
    out[j] -= sum;
  }
}

// T is double, or Vec for as many numbers. Carries between the parts wait for several terms.
template <class T, Index kGroup>
LINREG_INLINE void subtract_precise_terms(Twofold* out, const Twofold* factors, const Twofold* rows,
                                          Index stride, Index count) {
  constexpr Index kWidth = sizeof(T) / sizeof(double), kTermsPerCarry = 4;
  const auto read = [](const Twofold* numbers) {
    if constexpr (kWidth == 1) {
      return *numbers;
    } else {
      return load_pairs(numbers);
    }
  };
  Pair<T> sums[kGroup];
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) sums[g] = read(out + g * kWidth);
  for (Index first = 0; first < count; first += kTermsPerCarry) {
    for (Index l = first; l < smaller(first + kTermsPerCarry, count); ++l) {
      const Pair<T> a{splat<T>(-factors[l].hi), splat<T>(-factors[l].lo)};
      LINREG_UNROLL
      for (Index g = 0; g < kGroup; ++g) {
        const Pair<T> b = read(rows + l * stride + g * kWidth), term = two_product(a.hi, b.hi);
        const Pair<T> sum = two_sum(sums[g].hi, term.hi);
        const T rest = multiply_add(a.hi, b.lo, multiply_add(a.lo, b.hi, term.lo));
        sums[g] = {sum.hi, sums[g].lo + (sum.lo + rest)};
      }
    }
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) sums[g] = two_sum(sums[g].hi, sums[g].lo);
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) {
    if constexpr (kWidth == 1) {
      out[g] = sums[g];
    } else {
      store_pairs(out + g * kWidth, sums[g]);
    }
  }
}

inline void subtract_precise_rows(Twofold* out, Index length, const Twofold* factors,
                                  const Twofold* rows, Index stride, Index count) {
  Index j = 0;
  for (; j + 4 * kLanes <= length; j += 4 * kLanes) {
    subtract_precise_terms<Vec, 4>(out + j, factors, rows + j, stride, count);
  }
  for (; j + kLanes <= length; j += kLanes) {
    subtract_precise_terms<Vec, 1>(out + j, factors, rows + j, stride, count);
  }
  for (; j < length; ++j) {
    subtract_precise_terms<double, 1>(out + j, factors, rows + j, stride, count);
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
