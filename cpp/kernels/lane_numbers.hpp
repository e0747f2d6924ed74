// One spelling for arithmetic in float64 (Vec) and in double-double (Precise), so that the lanes
// have one solver for both. A Precise result is loose: its parts may overlap until `normalised`.
#pragma once

#include "kernels/twofold.hpp"

namespace linreg {
inline namespace LINREG_ISA {

using Precise = Pair<Vec>;

template <class Number>
constexpr bool kIsPrecise = sizeof(Number) > sizeof(Vec);

template <class Number>
LINREG_INLINE Number exactly(Vec a) {
  if constexpr (kIsPrecise<Number>) {
    return {a, Vec{}};
  } else {
    return a;
  }
}

template <class Number>
LINREG_INLINE Number difference(Vec a, Vec b) {
  if constexpr (kIsPrecise<Number>) {
    const Vec hi = a - b, from_b = a - hi;
    return {hi, (a - (hi + from_b)) + (from_b - b)};
  } else {
    return a - b;
  }
}

LINREG_INLINE Vec rounded(Vec a) { return a; }
LINREG_INLINE Vec rounded(Precise a) { return a.hi + a.lo; }

// As good as `rounded`, unless the number is what a cancellation left.
LINREG_INLINE Vec leading(Vec a) { return a; }
LINREG_INLINE Vec leading(Precise a) { return a.hi; }

LINREG_INLINE Vec normalised(Vec a) { return a; }
// Where the low part is the larger, this rounds once more, but by no more than that part was.
LINREG_INLINE Precise normalised(Precise a) { return renormalise(a.hi, a.lo); }

LINREG_INLINE Precise select(Mask mask, Precise yes, Precise no) {
  return {select(mask, yes.hi, no.hi), select(mask, yes.lo, no.lo)};
}

LINREG_INLINE Vec plus(Vec a, Vec b) { return a + b; }
LINREG_INLINE Precise plus(Precise a, Vec b) {
  const Precise sum = two_sum(a.hi, b);
  return {sum.hi, sum.lo + a.lo};
}
LINREG_INLINE Precise plus(Precise a, Precise b) {
  // As two_sum. The multipliers would idle, so they take some of the additions.
  const auto add = [](Vec x, double sign, Vec y) {
    return kFused ? multiply_add(splat(sign), y, x) : x + splat(sign) * y;
  };
  const Vec hi = a.hi + b.hi, from_b = hi - a.hi;
  const Vec missed = add(a.hi - (hi - from_b), 1, add(b.hi, -1, from_b));
  return {hi, a.lo + add(missed, 1, b.lo)};
}
LINREG_INLINE void add_loosely(Precise& total, Precise term) { total = plus(total, term); }

// a + b with all the digits of both.
LINREG_INLINE Precise exact_sum(Vec a, Vec b) { return two_sum(a, b); }
LINREG_INLINE Precise exact_sum(Precise a, Vec b) { return normalised(plus(a, b)); }

LINREG_INLINE Vec times(Vec a, Vec b) { return a * b; }
LINREG_INLINE Precise times(Precise a, Vec b) {
  const Precise product = two_product(a.hi, b);
  return {product.hi, multiply_add(a.lo, b, product.lo)};
}
LINREG_INLINE Precise times(Precise a, Precise b) {
  const Precise product = times(a, b.hi);
  return {product.hi, multiply_add(a.hi, b.lo, product.lo)};
}

// a - b * c.
LINREG_INLINE Vec minus_product(Vec a, Vec b, Vec c) { return multiply_add(-b, c, a); }
LINREG_INLINE Precise minus_product(Precise a, Precise b, Precise c) {
  // Whatever the first line rounds away is the product, less the part of it that got into `hi`.
  const Precise product = two_product(b.hi, c.hi);
  const Vec hi = a.hi - product.hi, taken = a.hi - hi;
  const Vec missed = kFused ? multiply_add(-b.hi, c.hi, taken) : (taken - product.hi) - product.lo;
  const Vec lows = multiply_add(-b.lo, c.hi, multiply_add(-b.hi, c.lo, a.lo));
  return {hi, lows + ((a.hi - (hi + taken)) + missed)};
}

LINREG_INLINE Vec reciprocal(Vec a) { return splat(1) / a; }
LINREG_INLINE Precise reciprocal(Precise a) {
  const Vec first = splat(1) / a.hi;
  const Precise one = times(a, first);
  return {first, ((splat(1) - one.hi) - one.lo) * first};
}

// Exchanges the rows and the columns of kLanes numbers.
LINREG_INLINE void transpose(Precise* rows) {
  Vec hi[kLanes], lo[kLanes];
  LINREG_UNROLL
  for (Index i = 0; i < kLanes; ++i) {
    hi[i] = rows[i].hi;
    lo[i] = rows[i].lo;
  }
  transpose(hi);
  transpose(lo);
  LINREG_UNROLL
  for (Index i = 0; i < kLanes; ++i) rows[i] = {hi[i], lo[i]};
}

// A loop that is unrolled if the number of features is known, and left short otherwise.
template <Index kFeatures, class Visit>
LINREG_INLINE void for_range(Index begin, Index end, const Visit& visit) {
  if constexpr (kFeatures > 0) {
    LINREG_UNROLL
    for (Index i = begin; i < end; ++i) visit(i);
  } else {
    for (Index i = begin; i < end; ++i) visit(i);
  }
}

// Cuts arrays off the front of scratch space.
struct Scratch {
  Vec* next;

  template <class T = Vec>
  LINREG_INLINE T* take(Index count) {
    T* const taken = reinterpret_cast<T*>(next);
    next += (static_cast<size_t>(count) * sizeof(T) + sizeof(Vec) - 1) / sizeof(Vec);
    return taken;
  }
};

// An array that can live in registers if its size is known, and is otherwise cut from scratch
// space.
template <class T, Index kSize>
struct Slab {
  LINREG_INLINE Slab(Scratch&, Index) {}
  LINREG_INLINE T& operator[](Index i) const { return entries[i]; }
  mutable T entries[kSize];
};

template <class T>
struct Slab<T, 0> {
  LINREG_INLINE Slab(Scratch& scratch, Index size) : entries(scratch.take<T>(size)) {}
  LINREG_INLINE T& operator[](Index i) const { return entries[i]; }
  T* __restrict const entries;
};

}  // namespace LINREG_ISA
}  // namespace linreg
