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

// Moves the lanes up by kBy, or down if that is negative, and fills with zeros.
template <Index kBy>
LINREG_INLINE Vec shifted(Vec a) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  constexpr __mmask8 kKept = kBy > 0 ? 0xff << (kBy & 7) & 0xff : 0xff >> (-kBy & 7);
  const __m512i bits = _mm512_castpd_si512(a);
  return _mm512_castsi512_pd(_mm512_maskz_alignr_epi64(kKept, bits, bits, -kBy & 7));
#elif defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  constexpr int kOrder =
      (-kBy & 3) | ((1 - kBy) & 3) << 2 | ((2 - kBy) & 3) << 4 | ((3 - kBy) & 3) << 6;
  constexpr int kKept = kBy > 0 ? 0xf << (kBy & 3) & 0xf : 0xf >> (-kBy & 3);
  return _mm256_blend_pd(Vec{}, _mm256_permute4x64_pd(a, kOrder), kKept);
#else
  return from_lanes([&](Index i) {
    return 0 <= i - kBy && i - kBy < kLanes ? a[(i - kBy) & (kLanes - 1)] : 0.0;
  });
#endif
}

// Each lane plus all before it, or with kStep = -1 all after it.
template <Index kStep>
LINREG_INLINE Vec running_sums(Vec a) {
  if constexpr (kStep * kStep >= kLanes * kLanes) {
    return a;
  } else {
    return running_sums<2 * kStep>(a + shifted<kStep>(a));
  }
}

// Exchanges the rows and the columns of kLanes vectors.
LINREG_INLINE void transpose(Vec* rows) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  // These have a shorter delay than zips, and do not overwrite their operands. The masks of all
  // lanes only keep GCC from warning of its own headers.
  Vec pairs[8], quads[8];
  LINREG_UNROLL
  for (Index i = 0; i < 8; i += 2) {
    pairs[i / 2] = _mm512_maskz_unpacklo_pd(0xff, rows[i], rows[i + 1]);
    pairs[i / 2 + 4] = _mm512_maskz_unpackhi_pd(0xff, rows[i], rows[i + 1]);
  }
  LINREG_UNROLL
  for (Index i = 0; i < 8; i += 2) {
    quads[i / 2] = _mm512_maskz_shuffle_f64x2(0xff, pairs[i], pairs[i + 1], 0x88);
    quads[i / 2 + 4] = _mm512_maskz_shuffle_f64x2(0xff, pairs[i], pairs[i + 1], 0xdd);
  }
  LINREG_UNROLL
  for (Index i = 0; i < 8; i += 2) {
    rows[i / 2] = _mm512_maskz_shuffle_f64x2(0xff, quads[i], quads[i + 1], 0x88);
    rows[i / 2 + 4] = _mm512_maskz_shuffle_f64x2(0xff, quads[i], quads[i + 1], 0xdd);
  }
#else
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
#endif
}

}  // namespace LINREG_ISA
}  // namespace linreg
