// The double-double summary: all that least squares needs to know about some rows.
#pragma once

#include <cmath>

#include "kernels/kernels.hpp"
#include "linalg/moments.hpp"

namespace linreg {

// value * 2^exponent.
inline double times_power(double value, int exponent) {
  if (exponent == 0) return value;
  if (exponent < -1000 || exponent > 1000) return std::ldexp(value, exponent);
  const uint64_t bits = static_cast<uint64_t>(exponent + 1023) << 52;
  return value * load<double>(&bits);
}

inline Twofold times_power(Twofold value, int exponent) {
  return {times_power(value.hi, exponent), times_power(value.lo, exponent)};
}

// A view of a flat array of doubles, laid out as linreg_fast/_records.py describes. Column j is
// held divided by 2^exponent(j), and the weights by 2^weight_exponent, so that no size overflows.
// Its mean is anchor + offset: the anchor is close to the data, so means far from zero subtract
// exactly.
class Summary {
 public:
  static Index size(Index features, Index targets) {
    return 4 + (features + targets) * (5 + 2 * (features + 1));
  }

  Summary(double* data, Index features, Index targets)
      : features(features), targets(targets), width(features + targets), data_(data) {}

  double& rows() const { return data_[0]; }
  double& weight_exponent() const { return data_[1]; }
  Twofold& weight() const { return *pairs(2); }
  double& exponent(Index j) const { return data_[4 + j]; }
  double& precision(Index j) const { return data_[4 + width + j]; }  // of the input; 0 if exact
  double& anchor(Index j) const { return data_[4 + 2 * width + j]; }
  Twofold& offset(Index j) const { return pairs(4 + 3 * width)[j]; }
  Twofold mean(Index j) const { return twofold(anchor(j)) + offset(j); }

  // Centred products of feature i with the columns from i on. Row `features` has the targets'
  // squares.
  Twofold* products(Index i) const { return pairs(4 + 5 * width) + i * width; }
  Twofold& square(Index j) const { return products(smaller(j, features))[j]; }

  // The root of a mean square, times 2^exponent, and that of a column in the caller's units.
  double root_mean(double squares, int exponent) const {
    return times_power(std::sqrt(squares / weight().hi), exponent);
  }
  double spread(Index j) const { return root_mean(square(j).hi, static_cast<int>(exponent(j))); }

  void clear() const;
  void assign(const Summary& other) const;
  void assign(const Moments& moments) const;

  // The same rows with products about 0 and means of 0, as a fit without an intercept needs them.
  void assign_about_origin(const Summary& other) const;

  // Summarises one source row, of the given positive weight.
  void assign_row(const Table& table, Index row, double weight) const;

  // Summarises the table in double-double. False on a value to refuse.
  bool assign_precisely(const Table& table) const;

  // Adds the rows of `other`, whose exponents may rise to match.
  void merge(const Summary& other) const;

  const Index features, targets, width;

 private:
  Twofold* pairs(Index at) const { return reinterpret_cast<Twofold*>(data_ + at); }
  void add_outer_product(Twofold factor, const Twofold* vector) const;
  void raise_exponents(const Summary& other) const;
  bool centre(const Twofold* sums) const;

  double* data_;
};

}  // namespace linreg
