// Double-double arithmetic: a number held as an unevaluated sum hi + lo, good for 32 digits.
#pragma once

#include "kernels/shuffles.hpp"

namespace linreg {

template <class T>
struct Pair {
  T hi, lo;
};
using Twofold = Pair<double>;

inline namespace LINREG_ISA {

// a + b, exactly.
template <class T>
LINREG_INLINE Pair<T> two_sum(T a, T b) {
  const T sum = a + b;
  const T from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// a + b, exactly, given |a| >= |b|.
template <class T>
LINREG_INLINE Pair<T> renormalise(T a, T b) {
  const T sum = a + b;
  return {sum, b - (sum - a)};
}

// Two halves of 26 bits, whose products are exact.
template <class T>
LINREG_INLINE Pair<T> split(T a) {
  const T spread = a * splat<T>(134217729.0);
  const T hi = spread - (spread - a);
  return {hi, a - hi};
}

// a * b, exactly.
template <class T>
LINREG_INLINE Pair<T> two_product(T a, T b) {
  const T product = a * b;
  if constexpr (kFused) return {product, multiply_add(a, b, -product)};
  const Pair<T> x = split(a), y = split(b);
  return {product, ((x.hi * y.hi - product) + x.hi * y.lo + x.lo * y.hi) + x.lo * y.lo};
}

template <class T>
LINREG_INLINE Pair<T> operator+(Pair<T> a, Pair<T> b) {
  const Pair<T> sum = two_sum(a.hi, b.hi);
  return renormalise(sum.hi, sum.lo + (a.lo + b.lo));
}

template <class T>
LINREG_INLINE Pair<T> operator-(Pair<T> a) {
  return {-a.hi, -a.lo};
}

template <class T>
LINREG_INLINE Pair<T> operator-(Pair<T> a, Pair<T> b) {
  return a + -b;
}

template <class T>
LINREG_INLINE Pair<T> operator*(Pair<T> a, Pair<T> b) {
  const Pair<T> product = two_product(a.hi, b.hi);
  return renormalise(product.hi, product.lo + multiply_add(a.hi, b.lo, a.lo * b.hi));
}

LINREG_INLINE Twofold twofold(double a) { return {a, 0.0}; }

LINREG_INLINE Twofold operator/(Twofold a, Twofold b) {
  const double quotient = a.hi / b.hi;
  return renormalise(quotient, (a - b * twofold(quotient)).hi / b.hi);
}

// A double-double dot product at a third of the usual cost. The running sum starts at three times a
// bound on the sum of |terms|, so it stays within a factor of two of itself, and the difference of
// two successive sums is exact.
struct BoundedDot {
  Vec sum, error;

  static LINREG_INLINE Vec bias(Vec bound) { return bound * splat(3.0); }

  LINREG_INLINE void start(Vec bound) {
    sum = bias(bound);
    error = Vec{};
  }

  // Adds a * b to the sum and returns what that rounded away.
  LINREG_INLINE Vec advance(Vec a, Vec b) {
    const Vec before = sum;
    if constexpr (kFused) {
      sum = multiply_add(a, b, before);
      return multiply_add(a, b, before - sum);
    }
    const Pair<Vec> product = two_product(a, b);
    sum = before + product.hi;
    return ((before - sum) + product.hi) + product.lo;
  }

  LINREG_INLINE void add(Vec a, Vec b) { error = error + advance(a, b); }

  LINREG_INLINE void add(Vec a, Pair<Vec> b) {
    error = error + multiply_add(a, b.lo, advance(a, b.hi));
  }

  LINREG_INLINE void add(Pair<Vec> a, Pair<Vec> b) {
    error = error + multiply_add(a.lo, b.hi, multiply_add(a.hi, b.lo, advance(a.hi, b.hi)));
  }

  // Keeps the error small, or its own rounding would show.
  LINREG_INLINE void carry() {
    const Pair<Vec> whole = two_sum(sum, error);
    sum = whole.hi;
    error = whole.lo;
  }

  // The first is a multiple of the bias' last bit, and the second about that size.
  LINREG_INLINE Pair<Vec> parts(Vec bound) const { return {sum - bias(bound), error}; }
  LINREG_INLINE Pair<Vec> finish(Vec bound) const { return two_sum(sum - bias(bound), error); }
};

LINREG_INLINE Pair<Vec> load_pairs(const Twofold* numbers) {
  Pair<Vec> parts{load(numbers), load(numbers + kLanes / 2)};
  unzip(parts.hi, parts.lo);
  return parts;
}

LINREG_INLINE void store_pairs(Twofold* numbers, Pair<Vec> parts) {
  zip(parts.hi, parts.lo);
  store(&numbers->hi, parts.hi);
  store(&numbers[kLanes / 2].hi, parts.lo);
}

LINREG_INLINE void add_lanes(Twofold* out, Pair<Vec> terms, Index count) {
  if (count >= kLanes) return store_pairs(out, load_pairs(out) + terms);
  for (Index i = 0; i < count; ++i) out[i] = out[i] + Twofold{terms.hi[i], terms.lo[i]};
}

// Lane e is the sum over the lanes of dots[e], for e < kCount <= kLanes.
template <Index kCount>
LINREG_INLINE Pair<Vec> sum_dots(const BoundedDot* dots, const Vec* bounds) {
  Vec hi[kLanes], lo[kLanes];
  LINREG_UNROLL
  for (Index e = 0; e < kLanes; ++e) {
    const Pair<Vec> part = dots[e % kCount].finish(bounds[e % kCount]);
    hi[e] = part.hi;
    lo[e] = part.lo;
  }
  transpose(hi);
  transpose(lo);
  LINREG_UNROLL
  for (Index half = kLanes / 2; half > 0; half /= 2) {
    LINREG_UNROLL
    for (Index l = 0; l < half; ++l) {
      const Pair<Vec> sum = two_sum(hi[l], hi[l + half]);
      hi[l] = sum.hi;
      lo[l] = sum.lo + (lo[l] + lo[l + half]);
    }
  }
  return {hi[0], lo[0]};
}

LINREG_INLINE Twofold sum_lanes(Pair<Vec> a) {
  Twofold sum{a.hi[0], sum_lanes(a.lo)};
  for (Index i = 1; i < kLanes; ++i) {
    const Twofold next = two_sum(sum.hi, a.hi[i]);
    sum = {next.hi, sum.lo + next.lo};
  }
  return two_sum(sum.hi, sum.lo);
}

}  // namespace LINREG_ISA
}  // namespace linreg
