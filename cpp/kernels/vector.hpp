// The vector type of the instruction set being compiled, and its few operations.
//
// Everything in kernels/ sits in a namespace named after that set. Otherwise the linker would keep
// one copy of each inline function, and could hand AVX code to a baseline caller. For the same
// reason these headers use no templates from the standard library.
#pragma once

#include <math.h>
#include <string.h>

#include "runtime/index.hpp"

#ifndef LINREG_ISA
#define LINREG_ISA baseline
#endif

#ifndef LINREG_LANES
#if defined(__AVX512F__)
#define LINREG_LANES 8
#elif defined(__AVX2__)
#define LINREG_LANES 4
#else
#define LINREG_LANES 2
#endif
#endif

// clang-cl has GCC's extensions, but does not claim to be GCC.
#if defined(__GNUC__) || defined(__clang__)
#define LINREG_GNU_EXTENSIONS
#endif

#if defined(LINREG_GNU_EXTENSIONS) && !defined(LINREG_PLAIN_ARRAYS)
#define LINREG_VECTOR_TYPES
#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif
#endif

#ifdef LINREG_GNU_EXTENSIONS
#define LINREG_INLINE inline __attribute__((always_inline))
#define LINREG_OUTLINE __attribute__((noinline))
#define LINREG_FLATTEN __attribute__((noinline, flatten))  // with its lambdas inlined
#define LINREG_LAMBDA __attribute__((always_inline))       // Clang flattens only one level
#define LINREG_UNROLL _Pragma("GCC unroll 8")
#else
#define LINREG_INLINE __forceinline
#define LINREG_OUTLINE __declspec(noinline)
#define LINREG_FLATTEN LINREG_OUTLINE
#define LINREG_LAMBDA
#define LINREG_UNROLL
#endif

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kLanes = LINREG_LANES;

#if LINREG_LANES == 8 || defined(__aarch64__)
constexpr Index kRegisters = 32;
#else
constexpr Index kRegisters = 16;
#endif

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool kFused = true;
#else
constexpr bool kFused = false;
#endif

#ifdef LINREG_VECTOR_TYPES

typedef double Vec __attribute__((vector_size(8 * kLanes)));
using Mask = decltype(Vec{} < Vec{});

LINREG_INLINE Vec select(Mask mask, Vec yes, Vec no) { return mask ? yes : no; }
LINREG_INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }
LINREG_INLINE void prefetch_near(const void* address) { __builtin_prefetch(address, 0, 3); }

#else

template <class T>
struct Array {
  T lane[kLanes];
  T& operator[](Index i) { return lane[i]; }
  T operator[](Index i) const { return lane[i]; }
};
using Vec = Array<double>;
using Mask = Array<bool>;

#define LINREG_LANEWISE(Result, Operand, op)                \
  LINREG_INLINE Result operator op(Operand a, Operand b) {  \
    Result r{};                                             \
    for (Index i = 0; i < kLanes; ++i) r[i] = a[i] op b[i]; \
    return r;                                               \
  }
LINREG_LANEWISE(Vec, Vec, +)
LINREG_LANEWISE(Vec, Vec, -)
LINREG_LANEWISE(Vec, Vec, *)
LINREG_LANEWISE(Vec, Vec, /)
LINREG_LANEWISE(Mask, Vec, <)
LINREG_LANEWISE(Mask, Vec, <=)
LINREG_LANEWISE(Mask, Vec, ==)
LINREG_LANEWISE(Mask, Mask, &)
LINREG_LANEWISE(Mask, Mask, |)
#undef LINREG_LANEWISE

LINREG_INLINE Vec operator-(Vec a) { return Vec{} - a; }
LINREG_INLINE Mask operator~(Mask a) {
  for (Index i = 0; i < kLanes; ++i) a[i] = !a[i];
  return a;
}
LINREG_INLINE Vec select(Mask mask, Vec yes, Vec no) {
  for (Index i = 0; i < kLanes; ++i) no[i] = mask[i] ? yes[i] : no[i];
  return no;
}
LINREG_INLINE void prefetch(const void*) {}
LINREG_INLINE void prefetch_near(const void*) {}

#endif

template <class Lane>
LINREG_INLINE Vec from_lanes(const Lane& lane) {
#if LINREG_LANES == 8
  return Vec{lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7)};
#elif LINREG_LANES == 4
  return Vec{lane(0), lane(1), lane(2), lane(3)};
#else
  return Vec{lane(0), lane(1)};
#endif
}

// `value` in every lane of T, which is Vec or double.
template <class T = Vec>
LINREG_INLINE T splat(double value) {
  if constexpr (sizeof(T) == sizeof(double)) {
    return value;
  } else {
    return from_lanes([=](Index) { return value; });
  }
}

LINREG_INLINE Vec lane_numbers() {
  return from_lanes([](Index i) { return static_cast<double>(i); });
}

// Reads memory of any alignment.
template <class T = Vec>
LINREG_INLINE T load(const void* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

LINREG_INLINE void store(double* address, Vec value) {
#ifdef LINREG_VECTOR_TYPES
  // Unlike memcpy, this tells the compiler that only doubles change.
  typedef double Unaligned __attribute__((vector_size(8 * kLanes), aligned(8)));
  *reinterpret_cast<Unaligned*>(address) = value;
#else
  memcpy(address, &value, sizeof value);
#endif
}

// a * b + c, rounded once where kFused. The build turns implicit fusing off, because it would break
// the error-free transforms.
LINREG_INLINE double multiply_add(double a, double b, double c) {
  return kFused ? fma(a, b, c) : a * b + c;
}

LINREG_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  return _mm512_fmadd_pd(a, b, c);
#elif defined(LINREG_VECTOR_TYPES) && defined(__FMA__) && LINREG_LANES == 4
  return _mm256_fmadd_pd(a, b, c);
#elif defined(LINREG_VECTOR_TYPES) && defined(__aarch64__) && LINREG_LANES == 2
  return vfmaq_f64(c, a, b);
#else
  if constexpr (!kFused) return a * b + c;
  return from_lanes([&](Index i) { return fma(a[i], b[i], c[i]); });
#endif
}

LINREG_INLINE double select(bool condition, double yes, double no) { return condition ? yes : no; }

template <class T>
LINREG_INLINE T maximum(T a, T b) {
  return select(b < a, a, b);
}

LINREG_INLINE double magnitude(double a) { return fabs(a); }

LINREG_INLINE Vec magnitude(Vec a) {
#ifdef LINREG_VECTOR_TYPES
  return reinterpret_cast<Vec>(reinterpret_cast<Mask>(a) & 0x7fffffffffffffff);
#else
  return from_lanes([&](Index i) { return fabs(a[i]); });
#endif
}

LINREG_INLINE double square_root(double a) { return sqrt(a); }

LINREG_INLINE Vec square_root(Vec a) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  return _mm256_sqrt_pd(a);
#else
  return from_lanes([&](Index i) { return sqrt(a[i]); });
#endif
}

LINREG_INLINE double sum_lanes(Vec a) {
  double sum = a[0];
  for (Index i = 1; i < kLanes; ++i) sum += a[i];
  return sum;
}

constexpr unsigned kAllLanes = (1u << kLanes) - 1;

// Bit i is lane i.
LINREG_INLINE unsigned lane_bits(Mask mask) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  return _mm512_movepi64_mask(reinterpret_cast<__m512i>(mask));
#elif defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  return static_cast<unsigned>(_mm256_movemask_pd(reinterpret_cast<__m256d>(mask)));
#else
  unsigned bits = 0;
  for (Index i = 0; i < kLanes; ++i) bits |= unsigned{mask[i] != 0} << i;
  return bits;
#endif
}

LINREG_INLINE bool all_lanes(Mask mask) { return lane_bits(mask) == kAllLanes; }
LINREG_INLINE bool any_lane(Mask mask) { return lane_bits(mask) != 0; }

// out[i] += sum_lanes(sums[i]) for four vectors at once.
LINREG_INLINE void add_four_sums(const Vec* sums, double* out) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES >= 4
  __m256d quad[4];
  LINREG_UNROLL
  for (Index i = 0; i < 4; ++i) {
    const Vec sum = sums[i];
    quad[i] = __m256d{sum[0], sum[1], sum[2], sum[3]};
#if LINREG_LANES == 8
    quad[i] += __m256d{sum[4], sum[5], sum[6], sum[7]};
#endif
  }
  const __m256d ab = _mm256_unpacklo_pd(quad[0], quad[1]) + _mm256_unpackhi_pd(quad[0], quad[1]);
  const __m256d cd = _mm256_unpacklo_pd(quad[2], quad[3]) + _mm256_unpackhi_pd(quad[2], quad[3]);
  const __m256d all = _mm256_blend_pd(ab, cd, 0xc) + _mm256_permute2f128_pd(ab, cd, 0x21);
  _mm256_storeu_pd(out, all + _mm256_loadu_pd(out));
#else
  for (Index i = 0; i < 4; ++i) out[i] += sum_lanes(sums[i]);
#endif
}

// out[i] += terms[i], for as many lanes as `count` allows.
LINREG_INLINE void add_lanes(double* out, Vec terms, Index count) {
  if (count >= kLanes) return store(out, load(out) + terms);
  for (Index i = 0; i < count % kLanes; ++i) out[i] += terms[i];
}

// Kahan summation: `carry` holds what earlier additions to `sum` rounded away.
template <class T>
LINREG_INLINE void add_compensated(T& sum, T& carry, T term) {
  const T corrected = term + carry;
  const T next = sum + corrected;
  carry = corrected - (next - sum);
  sum = next;
}

}  // namespace LINREG_ISA
}  // namespace linreg
