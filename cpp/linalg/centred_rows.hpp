// Z: the rows that count of a wide X, centred, and times the roots of their shares of the weight.
// It is never formed. A vector over its rows is a column of a matrix as Cholesky takes them.
#pragma once

#include "linalg/cholesky.hpp"

namespace linreg {

class CentredRows {
 public:
  CentredRows(const Table& table, bool intercept);

  // False if there are no rows, or on values out of range or to refuse.
  bool sound() const { return sound_; }
  Index count() const { return count_; }
  double weight() const { return weight_; }

  // Z Z' + penalty I, made regular along the direction that centring removes, and the norms to
  // which its rounding errors are proportional.
  void write_products(double penalty, Cholesky& out, double* norms) const;

  // Column j of the table is measured from this, one of its own values.
  const double* shifts() const { return shifts_.data(); }

  // Turns a value for each of the table's rows into a vector over those of Z, and returns the mean
  // that it took off.
  template <class Value>
  double centre(const Value& value, bool about_mean, double* out, Index stride) const {
    double mean = 0;
    for (Index i = 0; i < count_; ++i)
      mean += shares_[rows_[i]] * (out[i * stride] = value(rows_[i]));
    mean = about_mean ? mean : 0;
    for (Index i = 0; i < count_; ++i) out[i * stride] = (out[i * stride] - mean) * roots_[i];
    return mean;
  }

  // A row of `out` for each of `count` vectors u, with Z'u. Two more rows get the mean and the mean
  // square of each feature less its shift.
  void combine(const double* vectors, Index count, double* out) const;

  // The first `count` of those rows in double-double, given the means.
  void combine_exactly(const double* vectors, Index count, const double* means, double* out) const;
  // For each of `count` rows of coefficients, their products with the table's rows, and then with
  // the shifts.
  void project_exactly(const double* coef, Index count, Twofold* out) const;

 private:
  bool choose_shifts();
  bool find_rows();
  void centre_products();

  const Table& table_;
  const bool intercept_;
  bool sound_ = false;
  Index count_ = 0;
  double weight_ = 0, regular_ = 0;
  Buffer<double> shares_;  // of the table's rows
  Buffer<Index> rows_;
  Buffer<double> roots_, raw_squares_, shifts_, products_;
};

}  // namespace linreg
