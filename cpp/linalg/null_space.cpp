#include "linalg/null_space.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/interrupt.hpp"

namespace linreg {
namespace {

// A row that has shrunk this much is rounding, which must not outweigh real rows in smaller units.
constexpr double kExhausted = 1e-14;

Index place_of_largest(const double* values, Index begin, Index end) {
  const auto is_smaller = [](double a, double b) { return std::fabs(a) < std::fabs(b); };
  return std::max_element(values + begin, values + end, is_smaller) - values;
}

}  // namespace

void NullSpace::factor() {
  if (count_ == 0) return;
  Buffer<double> largest(size_), at_start(size_), products(count_);
  const auto measure = [&](Index i, Index first) {
    largest[i] = std::fabs(row(i)[place_of_largest(row(i), first, count_)]);
  };
  for (Index i = 0; i < size_; ++i) {
    measure(i, 0);
    at_start[i] = largest[i];
  }
  for (Index k = 0; k < count_; ++k) {
    if (count_ > 100) checkpoint();
    const Index top = swaps_[k] = place_of_largest(largest.data(), k, size_);
    std::swap_ranges(row(k) + k, row(k) + count_, row(top) + k);
    largest[top] = largest[k];
    at_start[top] = at_start[k];
    const Index column = place_of_largest(row(k), k, count_);
    const double pivot = row(k)[column];
    double squares = 0;
    for (Index i = k; i < size_; ++i) {
      std::swap(row(i)[k], row(i)[column]);
      row(i)[k] /= pivot;
      squares += row(i)[k] * row(i)[k];
    }
    row(k)[k] += std::sqrt(squares);
    scales_[k] = 1 / (row(k)[k] * std::sqrt(squares));
    if (k + 1 == count_) break;

    // Most rows have no part in a given dependence, and are skipped.
    products.fill(0);
    for (Index i = k; i < size_; ++i) {
      const double entry = row(i)[k];
      for (Index j = k + 1; entry != 0 && j < count_; ++j) products[j] += entry * row(i)[j];
    }
    for (Index i = k + 1; i < size_; ++i) {
      const double multiple = row(i)[k] * scales_[k];
      if (multiple == 0) continue;
      for (Index j = k + 1; j < count_; ++j) row(i)[j] -= multiple * products[j];
      measure(i, k + 1);
      if (largest[i] > kExhausted * at_start[i]) continue;
      largest[i] = 0;
      std::fill(row(i) + k + 1, row(i) + count_, 0.0);
    }
  }
}

void NullSpace::reflect(Index k, double* vector) const {
  double product = 0;
  for (Index i = k; i < size_; ++i) product += entries_[i * count_ + k] * vector[i];
  product *= scales_[k];
  for (Index i = k; i < size_; ++i) vector[i] -= product * entries_[i * count_ + k];
}

void NullSpace::remove_from(double* vector) const {
  for (Index k = 0; k < count_; ++k) {
    std::swap(vector[k], vector[swaps_[k]]);
    reflect(k, vector);
  }
  std::fill_n(vector, count_, 0.0);
  for (Index k = count_ - 1; k >= 0; --k) {
    reflect(k, vector);
    std::swap(vector[k], vector[swaps_[k]]);
  }
}

}  // namespace linreg
