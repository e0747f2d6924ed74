#include "solvers/solution.hpp"

#include "runtime/buffer.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {

Solution::Solution(Index p, Index k, bool has_factor) : features(p), targets(k) {
  const auto bytes = static_cast<std::size_t>(8 * ((p + 6) * k + p * (has_factor * p + 5)));
  storage_.reset(new char[bytes]);
  prefer_huge_pages(storage_.get(), bytes);
  char* next = storage_.get();
  const auto take = [&](auto*& array, Index count) {
    array = reinterpret_cast<std::remove_reference_t<decltype(array)>>(next);
    next += 8 * count;
  };
  take(coefs, k * p);
  take(intercept, k);
  take(residual_rms, k);
  take(centre_high, p + k);
  take(centre_low, p + k);
  take(spread, p + k);
  factor = nullptr;
  if (has_factor) take(factor, p * p);
  take(tolerance, p);
  take(order, p);
  take(unmerged, k);
}

// A slope's error is the norm of its row of inverse(R), which is formed a few columns at a time.
// Features may be in any units, so each row is multiplied by its pivot before it is squared.
void standard_errors(const ErrorTerms& terms, double* out) {
  const auto [features, targets, rank, rows, has_intercept, order, factor, centre, rms] = terms;
  const Index stride = smaller(rank, 64);
  Buffer<double, 512> inverse(rank * stride);
  Buffer<double> squares(rank, 0.0), at_centre(stride);
  double intercept_squares = 1;
  for (Index first = 0; first < rank; first += stride) {
    if (first > 0) checkpoint();
    const Index count = smaller(stride, rank - first), end = first + count;
    at_centre.fill(0);
    for (Index i = end - 1; i >= 0; --i) {
      double* const row = &inverse[i * stride];
      const double* const pivot = factor + i * features + i;
      for (Index j = 0; j < count; ++j) row[j] = i == first + j;
      kernels().subtract_rows(row, count, pivot + 1, row + stride, stride, end - i - 1);
      for (Index j = 0; j < count; ++j) {
        squares[i] += row[j] * row[j];
        row[j] /= *pivot;
        at_centre[j] += centre[order[i]] * row[j];
      }
    }
    for (Index j = 0; j < count; ++j) intercept_squares += at_centre[j] * at_centre[j];
  }
  const Index freedom = rows - rank - has_intercept;
  for (Index t = 0; t < targets; ++t, out += features + 1) {
    const double scale = freedom > 0 ? rms[t] / std::sqrt(static_cast<double>(freedom)) : NAN;
    for (Index i = 0; i < features; ++i) {
      out[order[i]] = i < rank ? scale * std::sqrt(squares[i]) / factor[i * features + i] : NAN;
    }
    out[features] = has_intercept ? scale * std::sqrt(intercept_squares) : NAN;
  }
}

}  // namespace linreg
