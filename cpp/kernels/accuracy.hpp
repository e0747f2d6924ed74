// When a float64 solution can be trusted. T is double for one fit, or Vec for a fit per lane.
// Every test is written so that NaN fails it. docs/accuracy.md gives the reasoning.
#pragma once

#include "kernels/vector.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The usual bound on the error of a float64 cross-product, relative to the norms of its two
// columns.
constexpr double kSumError = 1e-15;
// The same for a running sum in double-double, which each row may round once more.
constexpr double kPreciseSumError = 2e-31, kPreciseErrorPerRow = 2e-34;
constexpr double kPromise = 1e-12;
constexpr double kInterceptTolerance = 3e-13;
constexpr double kResidualTolerance = 1e-11;
// Beyond this many rows a second pass is not free, and the last two tolerances widen.
constexpr double kFewRows = 128;
constexpr double kManyRowsSlack = 200;
// Repeated rows round the same way each time, so their errors add up instead of cancelling. These
// margins on kSumError are at least twice what such data was seen to need.
constexpr double kFewRowsMargin = 2, kManyRowsMargin = 5;

// Refinement squares the relative error, and standard errors keep the unrefined one. Up to this
// much in any one direction, one round reaches full precision and they keep eight digits.
constexpr double kMostRefinableError = 1e-8;
// Relative to a target's spread, smaller residuals are the rounding of their sums, on an exact fit.
constexpr double kLeastResidual = 1e-22;

// Sums of squares in this range have neither overflowed nor underflowed, nor will their products.
constexpr double kLeastSquare = 1e-100, kMostSquare = 1e100;

template <class T>
LINREG_INLINE auto in_range(T square) {
  const auto above = splat<T>(kLeastSquare) < square, below = square < splat<T>(kMostSquare);
  return above & below;
}

// What a second pass may spare a fit that the first has not settled.
template <class Test>
struct Savings {
  Test no_gradient, plain_residuals, plain_gradient;
};

// A denotes the penalised, centred cross-products. "Raw" sums are taken about the shift instead of
// the mean; rounding errors are proportional to them.
template <class T>
struct Evidence {
  T rows, weight;
  T sensitivity;  // size of the inverse of A, with columns scaled by their raw norms
  T noise;        // squared precision of the input, summed over columns, in the same scale
  T lever;        // squared distance of the origin from the centre, in standard deviations
  T energy;       // |D coef|^2 + |y - mean|^2, the yardstick of the promise
  T raw_energy;   // the same with raw norms
  T intercept, residual_squares;

  LINREG_INLINE T squared_error() const {
    const T relative = splat<T>(kSumError) * sensitivity;
    return relative * relative * raw_energy;
  }

  LINREG_INLINE T slack() const {
    return select(rows <= splat<T>(kFewRows), splat<T>(1), splat<T>(kManyRowsSlack));
  }

  LINREG_INLINE auto rank_is_full() const { return noise * sensitivity < splat<T>(0.25); }

  LINREG_INLINE T margin() const {
    return select(rows <= splat<T>(kFewRows), splat<T>(kFewRowsMargin), splat<T>(kManyRowsMargin));
  }

  // These take the usual size of the coefficients' squared error, in the promise's norm.
  LINREG_INLINE auto keeps_promise(T error) const {
    return error * margin() * margin() <= splat<T>(kPromise * kPromise) * energy;
  }

  // Far from the data, the intercept magnifies the slopes' errors. That matters unless the
  // intercept itself, or the data's scatter magnified alike, dwarfs them.
  LINREG_INLINE auto spares_intercept(T error) const {
    const T tolerance = splat<T>(kInterceptTolerance) * slack();
    const T yardstick = maximum(intercept * intercept * weight, residual_squares * lever);
    const auto within = lever <= splat<T>(1);
    const auto dwarfed = error * lever <= tolerance * tolerance * yardstick;
    return within | dwarfed;
  }

  LINREG_INLINE auto coefficients_hold() const { return keeps_promise(squared_error()); }
  LINREG_INLINE auto intercept_holds() const { return spares_intercept(squared_error()); }

  LINREG_INLINE auto residuals_hold() const {
    return splat<T>(kSumError / kResidualTolerance) * raw_energy <= slack() * residual_squares;
  }
};

// `penalty` is alpha |coef|^2, and `largest` bounds the eigenvalues of the scaled inverse. Squares
// about the second pass's anchors are at most `inflation` times the raw ones.
template <class T>
LINREG_INLINE auto find_savings(Evidence<T> fit, Index features, T penalty, T largest, T inflation,
                                bool needs_residuals) {
  using Test = decltype(T{} < T{});
  const auto square = [](T value) { return value * value; };
  const T margin = fit.margin(), sum_error = splat<T>(kSumError);
  const T blur = sum_error * margin * fit.raw_energy, most_squares = fit.residual_squares + blur;
  const T least_squares = fit.residual_squares = maximum(fit.residual_squares - blur, T{});
  const T tolerance = splat<T>(kResidualTolerance / 2) * fit.slack();
  const auto is_harmless = [&](T squared_error) -> Test {
    return fit.keeps_promise(squared_error) & fit.spares_intercept(squared_error);
  };
  // What the coefficients' error adds to the residuals' squares, and what rounding adds to those.
  const T misfit = square(sum_error * margin) * fit.raw_energy * fit.sensitivity *
                   splat<T>(sqrt(static_cast<double>(features)));
  const double usual_error = 5e-17 * (1 + sqrt(static_cast<double>(smaller(features, 128))) / 3);
  const T rounding = square(splat<T>(usual_error)) * inflation * fit.raw_energy;

  const Test squares_are_free = T{} < splat<T>(!needs_residuals);
  const Test misfit_is_small =
      misfit + splat<T>(2) * square_root(misfit * penalty) <= tolerance * least_squares;
  const Test rounding_is_small = square(margin) * rounding <= square(tolerance) * least_squares;
  Savings<Test> out;
  out.no_gradient = is_harmless(fit.squared_error()) & (squares_are_free | misfit_is_small);
  out.plain_residuals =
      (squares_are_free | rounding_is_small) & (out.no_gradient | is_harmless(rounding * largest));
  out.plain_gradient =
      out.no_gradient | is_harmless(square(sum_error * fit.sensitivity) * inflation * most_squares);
  return out;
}

}  // namespace LINREG_ISA
}  // namespace linreg
