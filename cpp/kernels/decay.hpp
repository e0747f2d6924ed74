// The weights of exponential decay.
#pragma once

#include "kernels/lane_numbers.hpp"
#include "kernels/many.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// 2^(time / halflife), for powers up to 900. Those below -900 count as that.
LINREG_INLINE Vec growth(Vec time, double halflife) {
  time = maximum(time, splat(-900 * halflife));
  // Adding this leaves a whole number's biased exponent in the last bits.
  const Vec magic = splat(0x1.8p52 + 1023), length = splat(halflife), rate = splat(1 / halflife);
  const Vec biased = multiply_add(time, rate, magic);
  // The whole half-lives come off the time exactly, so that old weights keep all their digits.
  const Precise whole = two_product(biased - magic, length);
  const Vec x = ((time - whole.hi) - whole.lo) * rate * splat(0.6931471805599453);
  Vec even = splat(1.0 / 479001600), odd = splat(1.0 / 6227020800);
  constexpr double kFactorials[] = {3628800, 39916800, 40320, 362880, 720, 5040,
                                    24,      120,      2,     6,      1,   1};
  LINREG_UNROLL
  for (Index i = 0; i < 12; i += 2) {
    even = multiply_add(even, x * x, splat(1 / kFactorials[i]));
    odd = multiply_add(odd, x * x, splat(1 / kFactorials[i + 1]));
  }
#ifdef LINREG_VECTOR_TYPES
  typedef uint64_t Bits __attribute__((vector_size(8 * kLanes)));
  const Vec power = reinterpret_cast<Vec>(reinterpret_cast<Bits>(biased) << 52);
#else
  const Vec power = from_lanes([&](Index i) { return exp2(biased[i] - magic[i]); });
#endif
  return multiply_add(odd, x, even) * power;
}

// The weights of the rows from `row` on, relative to that of `reference`. Lanes outside `valid`
// repeat its nearest row.
LINREG_INLINE Vec decay_weights(const Table& table, const Windows& windows, Index reference,
                                Index row, Range valid) {
  double times[kLanes];
  for (Index i = 0; i < kLanes; ++i) {
    const Index own = larger(valid.begin, smaller(row + i, valid.end - 1));
    times[i] = own < reference ? -elapsed(table, windows, own, reference)
                               : elapsed(table, windows, reference, own);
  }
  return growth(from_lanes([&](Index i) { return times[i]; }), windows.halflife);
}

}  // namespace LINREG_ISA
}  // namespace linreg
