// Subtracting a shift without rounding, for the passes in double-double.
#pragma once

#include "kernels/pack.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The high and the low parts of a panel, or of strips.
struct PrecisePanel {
  Panel hi, lo;

  // By the distance from the start.
  LINREG_INLINE Pair<Vec> at(Index place) const {
    return {load(hi.data + place), load(lo.data + place)};
  }
  LINREG_INLINE void set(Index place, Pair<Vec> value) const {
    store(hi.data + place, value.hi);
    store(lo.data + place, value.lo);
  }
  LINREG_INLINE Pair<Vec> at(Index j, Index r) const { return at(j * hi.stride + r); }
  LINREG_INLINE void set(Index j, Index r, Pair<Vec> value) const { set(j * hi.stride + r, value); }
};

LINREG_INLINE PrecisePanel take_precise_columns(Panel& rest, Index count) {
  const Panel hi = take_columns(rest, count);
  return {hi, take_columns(rest, count)};
}

// Per lane, an extent as Kernels::precise_gram defines it.
struct Extents {
  Vec largest{}, fractional{};

  // `size` is the value's magnitude, or 0 in a row that does not count.
  LINREG_INLINE void widen(Vec value, Vec size) {
    const Vec rounder = splat(0x1p52);  // adding it rounds to a whole number
    const Vec capped = select(size < rounder, size, rounder);
    largest = maximum(largest, size);
    fractional =
        fractional + multiply_add(value, Vec{}, magnitude(((capped + rounder) - rounder) - capped));
  }
};

// What a block has besides its values.
struct Given {
  bool weights;  // other than 1
  bool low_parts;
};

// Turns values into their exact scaled differences from a shift, which are 0 in rows without
// weight. The lanes may be rows or columns.
struct Centring {
  Vec shift, scale;
  Vec squares{}, lows{};  // weighted sums, and sums of the low parts' magnitudes
  Extents extents{};

  // Takes `count` vectors that lie `step` apart from `first` on, with the weights weight_of(i).
  // `weighted` gets the results times those, unless it is `values` itself.
  template <class Weight>
  LINREG_INLINE void apply(PrecisePanel values, PrecisePanel weighted, Given given, Index first,
                           Index step, Index count, const Weight& weight_of) {
    if (given.weights || given.low_parts || !all_lanes((shift == Vec{}) & (scale == splat(1)))) {
      for (Index i = 0; i < count; ++i) {
        subtract(values, weighted, first + i * step, weight_of(i), given.low_parts);
      }
      return;
    }
    for (Index i = 0; i < count; ++i) {
      const Vec value = load(values.hi.data + first + i * step);
      store(values.lo.data + first + i * step, Vec{});
      extents.widen(value, magnitude(value));
      squares = multiply_add(value, value, squares);
    }
  }

  LINREG_INLINE void subtract(PrecisePanel values, PrecisePanel weighted, Index place, Vec weight,
                              bool has_lows) {
    const Vec given = load(values.hi.data + place);
    const Mask counts = Vec{} < weight;
    extents.widen(given, select(counts, magnitude(given), Vec{}));
    Pair<Vec> value = two_sum(given * scale, -shift);
    if (has_lows) {
      value = two_sum(value.hi, multiply_add(load(values.lo.data + place), scale, value.lo));
    }
    value = {select(counts, value.hi, Vec{}), select(counts, value.lo, Vec{})};
    values.set(place, value);
    if (weighted.hi.data != values.hi.data) weighted.set(place, value * Pair<Vec>{weight, Vec{}});
    squares = multiply_add(value.hi * weight, value.hi, squares);
    lows = lows + magnitude(value.lo);
  }
};

// Column j of a panel.
LINREG_INLINE Centring centre_column(PrecisePanel values, PrecisePanel weighted,
                                     const double* weights, Index j, Index count, double shift,
                                     double scale, Given given) {
  Centring centring{splat(shift), splat(scale)};
  centring.apply(values, weighted, given, j * values.hi.stride, kLanes, divide_up(count, kLanes),
                 [=](Index i) { return load(weights + i * kLanes); });
  return centring;
}

LINREG_INLINE Twofold join_lanes(const Extents& extents) {
  Twofold extent{};
  for (Index i = 0; i < kLanes; ++i) {
    widen_extent(extent, {extents.largest[i], extents.fractional[i]});
  }
  return extent;
}

// Scales a block's weights into `scaled`, and gives their extent.
inline Twofold scale_weights(const double* weights, Index count, double scale, double* scaled) {
  Extents extents;
  for (Index r = 0; r < count; r += kLanes) {
    const Vec weight = load(weights + r);
    extents.widen(weight, maximum(weight, Vec{}));
    store(scaled + r, weight * splat(scale));
  }
  return join_lanes(extents);
}

}  // namespace LINREG_ISA
}  // namespace linreg
