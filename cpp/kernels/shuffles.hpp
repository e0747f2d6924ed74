// Moving values between the lanes of several vectors.
#pragma once

#include "kernels/vector.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// a0 a1 ..., b0 b1 ... become a0 b0 a1 b1 ..., which fill first a and then b.
LINREG_INLINE void zip(Vec& a, Vec& b) {
  const Vec x = a, y = b;
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  a = _mm512_permutex2var_pd(x, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), y);
  b = _mm512_permutex2var_pd(x, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), y);
#elif defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  a = _mm256_permute2f128_pd(_mm256_unpacklo_pd(x, y), _mm256_unpackhi_pd(x, y), 0x20);
  b = _mm256_permute2f128_pd(_mm256_unpacklo_pd(x, y), _mm256_unpackhi_pd(x, y), 0x31);
#else
  a = from_lanes([&](Index i) { return i % 2 ? y[i / 2] : x[i / 2]; });
  b = from_lanes([&](Index i) { return i % 2 ? y[(kLanes + i) / 2] : x[(kLanes + i) / 2]; });
#endif
}

LINREG_INLINE void unzip(Vec& a, Vec& b) {
  const Vec x = a, y = b;
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  a = _mm512_permutex2var_pd(x, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), y);
  b = _mm512_permutex2var_pd(x, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), y);
#elif defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  a = _mm256_permute4x64_pd(_mm256_unpacklo_pd(x, y), 0xd8);
  b = _mm256_permute4x64_pd(_mm256_unpackhi_pd(x, y), 0xd8);
#else
  const auto at = [&](Index i) { return i < kLanes ? x[i % kLanes] : y[i % kLanes]; };
  a = from_lanes([&](Index i) { return at(2 * i); });
  b = from_lanes([&](Index i) { return at(2 * i + 1); });
#endif
}

// Exchanges the rows and the columns of kLanes vectors.
LINREG_INLINE void transpose(Vec* rows) {
  LINREG_UNROLL
  for (Index round = 1; round < kLanes; round *= 2) {
    Vec zipped[kLanes];
    LINREG_UNROLL
    for (Index i = 0; i < kLanes / 2; ++i) {
      zip(zipped[2 * i] = rows[i], zipped[2 * i + 1] = rows[i + kLanes / 2]);
    }
    LINREG_UNROLL
    for (Index i = 0; i < kLanes; ++i) rows[i] = zipped[i];
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
