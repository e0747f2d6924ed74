// The double-double summary: all that least squares needs to know about some rows.
#pragma once

#include <cmath>

#include "kernels/kernels.hpp"
#include "linalg/moments.hpp"
#include "linalg/passes.hpp"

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

// The precision of a column of values like this one: that of its type, or 0 for a whole number.
double precision_of(const Column& column, double value);

// Bounds on the error of the products, relative to the norms of their two columns.
constexpr double kFloat64Error = 5e-15, kDoubleDoubleError = 1e-31;

// Column j is held divided by 2^exponent[j], and the weights by 2^weight_exponent, so that no size
// overflows. Its mean is anchor + offset: the anchor is close to the data, so means far from zero
// subtract exactly.
class Summary {
 public:
  // Of no rows.
  Summary(Index features, Index targets);

  Index features, targets, width;
  Index rows = 0;
  double error = kDoubleDoubleError;
  int weight_exponent = 0;
  Twofold weight{};
  Vector<int> exponent;
  Vector<double> precision;  // of the input; 0 if exact
  Vector<double> anchor;
  Vector<Twofold> offset;
  Vector<Twofold> all_products;

  Twofold mean(Index j) const { return twofold(anchor[j]) + offset[j]; }

  // Centred products of feature i with the columns from i on. Row `features` has the targets'
  // squares.
  Twofold* products(Index i) { return all_products.data() + i * width; }
  const Twofold* products(Index i) const { return all_products.data() + i * width; }
  Twofold& square(Index j) { return products(smaller(j, features))[j]; }
  Twofold square(Index j) const { return products(smaller(j, features))[j]; }

  // The root of a mean square, times 2^power, and that of a column in the caller's units.
  double root_mean(double squares, int power) const {
    return times_power(std::sqrt(squares / weight.hi), power);
  }
  double spread(Index j) const { return root_mean(square(j).hi, exponent[j]); }

  void clear();
  void assign(const Moments& moments);

  // Summarises one source row, of the given positive weight.
  void assign_row(const Table& table, Index row, double row_weight);

  // Summarises the table in double-double. False on a value to refuse.
  bool assign_precisely(const Table& table, Digits digits = Digits::most);

  // Adds the rows of another summary.
  void merge(const Summary& other);

  // Takes the products about 0, with means of 0, as a fit without an intercept needs them.
  void move_to_origin();

 private:
  void add_outer_product(Twofold factor, const Twofold* vector);
  bool has_exponents_of(const Summary& other) const;
  void raise_exponents(const Summary& other);
  bool choose_scales(const Table& table, const Twofold* extents, double* scale);
  bool centre(const Twofold* sums);
};

}  // namespace linreg
