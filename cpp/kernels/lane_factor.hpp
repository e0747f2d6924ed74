// The features' half of a small fit per vector lane: their centring, and the factors U'DU of their
// products. In double-double, it also finds the columns that are exactly dependent.
#pragma once

#include "kernels/accuracy.hpp"
#include "kernels/constant.hpp"
#include "kernels/lane_numbers.hpp"
#include "kernels/many.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Sums of products of [1, X - anchor, y - anchor] are packed column by column, each down to its
// square. Column j starts here. Further targets follow the first, with features + 2 sums each.
LINREG_INLINE constexpr Index packed_column(Index j) { return j * (j + 1) / 2; }

// What each lane knows of its rows.
template <class Number>
struct LaneSums {
  const Number* products;
  const Vec* anchors;
  Vec rows;
  bool zeros_are_exact;  // whether a square of 0 means a constant, and cannot have underflowed
  Vec unit = splat(1);   // by which the weights were multiplied
  Vec roundings = rows;  // how many of them still show in the sums
};

LINREG_INLINE constexpr Index factor_vectors(Index p) { return 2 * p * p + 18 * p + 4; }

template <class Number, Index kFeatures>
struct LaneFactor {
  // A feature or a target, less its regression on the features before it.
  struct Reduced {
    Number offset, mean;  // from the anchor, and from 0
    Vec raw, diagonal;    // its square about the anchor, and about the centre
    Number rest;
  };

  LINREG_INLINE LaneFactor(const Table& table, const LaneSums<Number>& given, const ManyFits& fits,
                           Scratch& scratch)
      : sums(given),
        features(table.features),
        has_intercept(fits.has_intercept),
        is_penalized(fits.alpha > 0),
        alpha(is_penalized ? splat(fits.alpha) * given.unit : Vec{}),
        weight(rounded(given.products[0])),
        inverse_weight(reciprocal(given.products[0])),
        upper(scratch, p() * p()),
        inverse_pivots(scratch, p()),
        offsets(scratch, p()),
        means(scratch, p()),
        column(scratch, p()),
        multiples(scratch, p()),
        raw(scratch, p()),
        diagonal(scratch, p()),
        variance(scratch, p()),
        null(scratch, p()),
        work(scratch, p()),
        sound(is_in_range(weight)) {
    for_range<kFeatures>(0, p(),
                         [&](Index j) LINREG_LAMBDA { add_feature(j, table.columns[j].epsilon); });
    measure(table);
    if constexpr (kIsPrecise<Number>) {
      // Not is_partial(): GCC 12 crashes at -O1 if the callers can reuse that mask.
      if (any_lane(splat(1) <= dependents)) find_null_vector();
    }
  }

  LINREG_INLINE Index p() const { return kFeatures ? kFeatures : features; }
  LINREG_INLINE Mask is_partial() const { return Vec{} < dependents; }
  LINREG_INLINE Vec centre(Index j) const { return has_intercept ? rounded(means[j]) : Vec{}; }

  LINREG_INLINE Mask is_in_range(Vec square) const {
    return (splat(kLeastSquare) * sums.unit < square) & (square < splat(kMostSquare) * sums.unit);
  }
  LINREG_INLINE Mask is_zero(Vec square) const {
    return sums.zeros_are_exact ? square == Vec{} : Mask{};
  }

  // Takes the features `before` it out of a column of sums, and leaves its `multiples` of them.
  LINREG_INLINE Reduced reduce(const Number* own, Vec anchor, Index before) const {
    const Index depth = smaller(before, p());  // which tells the compiler how far to unroll
    Reduced out;
    out.offset = times(own[0], inverse_weight);
    out.mean = plus(out.offset, anchor);
    out.raw = rounded(own[depth + 1]);
    out.rest = minus_product(own[depth + 1], own[0], out.offset);
    LINREG_UNROLL
    for (Index i = 0; i < depth; ++i) column[i] = minus_product(own[i + 1], own[0], offsets[i]);
    if (!has_intercept) {
      const Number total = -times(sums.products[0], out.mean = normalised(out.mean));
      for (Index i = 0; i < depth; ++i) column[i] = minus_product(column[i], total, means[i]);
      out.rest = minus_product(out.rest, total, out.mean);
      // A mean too small to square must not pass for a column of zeros.
      const Vec mean = rounded(out.mean), square = weight * mean * mean;
      out.raw = out.raw + select(mean == Vec{}, Vec{}, square + splat(1e-300));
    }
    out.diagonal = rounded(out.rest);
    for_range<kFeatures>(0, depth, [&](Index i) LINREG_LAMBDA {
      Number product = column[i];
      for_range<kFeatures>(0, i, [&](Index k) LINREG_LAMBDA {
        product = minus_product(product, upper[k * p() + i], column[k]);
      });
      column[i] = product = normalised(product);
      multiples[i] = times(product, inverse_pivots[i]);
      out.rest = minus_product(out.rest, multiples[i], product);
    });
    return out;
  }

  // Overwrites a vector with inverse(U) times it.
  LINREG_INLINE void substitute_back(const Slab<Number, kFeatures>& vector) const {
    const Index last = p() - 1;
    for_range<kFeatures>(1, p(), [&](Index solved) LINREG_LAMBDA {
      const Index i = last - solved;
      Number value = vector[i];
      for_range<kFeatures>(0, solved, [&](Index l) LINREG_LAMBDA {
        value = minus_product(value, upper[i * p() + last - l], vector[last - l]);
      });
      vector[i] = normalised(value);
    });
  }

  // v' inverse(U'DU) v, for the v that whiten_parameter has left.
  LINREG_INLINE Vec whitened_variance(Index first) const {
    Vec total{};
    for_range<kFeatures>(first, p(), [&](Index j) LINREG_LAMBDA {
      total = multiply_add(work[j] * leading(inverse_pivots[j]), work[j], total);
    });
    return total;
  }

  // Leaves in `work` the whitened combination that picks a slope, or with i = p the centre.
  LINREG_INLINE void whiten_parameter(Index i) const {
    const Index first = i < p() ? i : 0;
    for_range<kFeatures>(first, p(), [&](Index j) LINREG_LAMBDA {
      Vec value = i < p() ? splat(j == i) : centre(j);
      for_range<kFeatures>(first, j, [&](Index l) LINREG_LAMBDA {
        value = multiply_add(-work[l], leading(upper[l * p() + j]), value);
      });
      work[j] = value;
    });
  }

  // For a fit without an intercept. `matrix` is work space for p (p + 3) vectors.
  LINREG_INLINE Mask holds_constant(Vec* matrix) const {
    for (Index j = 0; j < p(); ++j) {
      const Number* const own = sums.products + packed_column(j + 1);
      for (Index i = 0; i <= j; ++i) {
        matrix[i * (p() + 1) + j] = rounded(minus_product(own[i + 1], own[0], offsets[i])) / weight;
      }
      matrix[j * (p() + 1) + p()] = rounded(means[j]);
    }
    return spans_constant(matrix, p(), matrix + p() * (p() + 1));
  }

  // A bound on the error of the sums, relative to the raw norms of their two columns.
  LINREG_INLINE Vec sum_error() const {
    if constexpr (!kIsPrecise<Number>) return splat(kSumError);
    return multiply_add(sums.roundings, splat(kPreciseErrorPerRow), splat(kPreciseSumError));
  }

  const LaneSums<Number>& sums;
  const Index features;
  const bool has_intercept, is_penalized;
  const Vec alpha, weight;
  const Number inverse_weight;
  // A dependent column has an inverse pivot of 0, and so a row of zeros in U.
  Slab<Number, kFeatures * kFeatures> upper;
  Slab<Number, kFeatures> inverse_pivots, offsets, means, column, multiples;
  Slab<Vec, kFeatures> raw, diagonal, variance;  // per feature, with the penalty
  Slab<Vec, kFeatures> null;                     // 0 for each slope that is determined
  Slab<Vec, kFeatures> work;
  Mask sound;
  Mask loose_intercept{};
  Vec sensitivity{}, noise{}, lever{};  // as in Evidence
  Vec dependents{};

 private:
  LINREG_INLINE void add_feature(Index j, double epsilon) {
    const Reduced own = reduce(sums.products + packed_column(j + 1), sums.anchors[j], j);
    LINREG_UNROLL
    for (Index k = 0; k < j; ++k) upper[k * p() + j] = multiples[k];
    offsets[j] = own.offset;
    means[j] = own.mean;
    raw[j] = is_penalized ? own.raw + alpha : own.raw;
    diagonal[j] = is_penalized ? own.diagonal + alpha : own.diagonal;
    const Number pivot = normalised(is_penalized ? plus(own.rest, alpha) : own.rest);
    inverse_pivots[j] = reciprocal(pivot);
    Mask is_sound = is_in_range(raw[j]) & (Vec{} < leading(pivot));
    if constexpr (kIsPrecise<Number>) {
      null[j] = Vec{};
      const Vec mean = centre(j), rounding = splat(smaller_epsilon(epsilon)) * mean;
      const Vec doubt = multiply_add(weight * rounding, rounding, splat(1e-24) * diagonal[j]);
      if (!is_penalized && any_lane(pivot.hi <= doubt)) {
        is_sound = is_sound | take_out_if_dependent(j, pivot.hi, rounding * rounding);
      }
    }
    sound = sound & is_sound;
  }

  // Columns within a coarser rounding than float64's are left to the test that single fits make.
  static LINREG_INLINE double smaller_epsilon(double epsilon) { return epsilon > 0 ? 0x1p-52 : 0; }

  // Only where the rank rule of linalg/pivoted.hpp would agree by a wide margin.
  LINREG_INLINE Mask take_out_if_dependent(Index j, Vec rest, Vec rounding) {
    // Large values may be whole numbers, which have no rounding.
    rounding = select(rounding < splat(1e-12), rounding * weight, Vec{});
    const Vec inverse = leading(inverse_weight);
    const Vec tolerance = maximum(splat(1e-24) * diagonal[j], rounding);
    const Mask found =
        (magnitude(rest) <= maximum(splat(0.01) * tolerance, splat(0.25) * rounding)) &
        (splat(16) * sum_error() * raw[j] <= tolerance) & (is_in_range(raw[j]) | is_zero(raw[j]));
    inverse_pivots[j] = select(found, Number{}, inverse_pivots[j]);
    null[j] = select(found, null_weight(j, square_root(tolerance * inverse), centre(j)), Vec{});
    misfit_ = misfit_ + select(found, square_root(magnitude(rest) * inverse) * null[j], Vec{});
    dependents = dependents + select(found, splat(1), Vec{});
    return found;
  }

  LINREG_INLINE void measure(const Table& table) {
    for_range<kFeatures>(0, p(), [&](Index i) LINREG_LAMBDA {
      whiten_parameter(i);
      variance[i] = whitened_variance(i);
      // A lone feature's diagonal is its pivot, which saves a division.
      const Vec inverse = p() == 1 ? leading(inverse_pivots[0]) : reciprocal(diagonal[i]);
      Vec distance = centre(i) * centre(i) * weight * inverse;
      if constexpr (kIsPrecise<Number>) distance = select(null[i] == Vec{}, distance, Vec{});
      const double epsilon = is_penalized ? 0 : table.columns[i].epsilon;
      sensitivity = multiply_add(variance[i], raw[i], sensitivity);
      noise = multiply_add(splat(epsilon * epsilon), distance + splat(1), noise);
      lever = lever + distance;
    });
  }

  // Extends the dependent columns' weights in `null` to the columns that they depend on.
  LINREG_INLINE void find_null_vector() {
    for (Index j = 0; j < p(); ++j) column[j] = exactly<Number>(null[j]);
    substitute_back(column);
    const Vec scale = reciprocal(splat(kNullMargin) * maximum(dependents, splat(1)));
    Vec constant{}, sizes{};
    for (Index j = 0; j < p(); ++j) {
      const Vec entry = rounded(column[j]), least = splat(2) * dependents;
      const Mask is_rounding = entry * entry * diagonal[j] <= least * least * weight;
      null[j] = select(is_rounding & (null[j] == Vec{}), Vec{}, entry * scale);
      constant = multiply_add(null[j], centre(j), constant);
      sizes = sizes + magnitude(null[j] * centre(j));
    }
    // The multiples are only as exact as the dependence, and the distance to the origin magnifies
    // their error.
    const Vec doubt = splat(4) * misfit_ * scale * square_root(lever) + splat(1e-15) * sizes;
    loose_intercept = doubt + splat(1 / kNullMargin) < magnitude(constant);
  }

  Vec misfit_{};  // what is left of the dependent columns, with their weights
};

}  // namespace LINREG_ISA
}  // namespace linreg
