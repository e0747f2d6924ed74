#include "linalg/cholesky.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/kernels.hpp"
#include "runtime/pool.hpp"

namespace linreg {
namespace {

constexpr Index kPanelRows = 96;

}  // namespace

bool Cholesky::factor() {
  for (Index first = 0; first < size_; first += kPanelRows) {
    const Index last = smaller(first + kPanelRows, size_);
    for (Index i = first; i < last; ++i) {
      double above[kPanelRows];
      for (Index l = first; l < i; ++l) above[l - first] = row(l)[i];
      double* current = row(i);
      if (i > first)
        kernels().subtract_rows(current + i, stride_ - i, above, row(first) + i, stride_,
                                i - first);
      if (!(current[i] > 0)) return false;
      current[i] = std::sqrt(current[i]);
      const double inverse = inverse_pivots_[i] = 1 / current[i];
      for (Index j = i + 1; j < stride_; ++j) current[j] *= inverse;
    }
    if (last < size_) update_trailing_rows(first, last);
  }
  return true;
}

// The rows below a finished panel lose the panel's own cross-products: the kernel of the data pass.
void Cholesky::update_trailing_rows(Index first, Index last) {
  constexpr Index kRowsPerTask = 48;
  const Index columns = stride_ - last, rows = size_ - last, stride = kPanelRows + kMostLanes;
  Buffer<double> transposed(columns * stride);
  for (Index j = 0; j < columns; ++j) {
    for (Index l = 0; l < kPanelRows; ++l) transposed[j * stride + l] = row(first + l)[last + j];
  }
  parallel_for(divide_up(rows, kRowsPerTask), [&](Index task) {
    kernels().add_products({transposed.data(), kPanelRows, stride},
                           {task * kRowsPerTask, smaller((task + 1) * kRowsPerTask, rows)}, columns,
                           -1.0, row(last) + last, stride_);
  });
}

void Cholesky::substitute_back(double* columns, Index count) const {
  for (Index i = size_ - 1; i >= 0; --i) {
    double* current = columns + i * count;
    if (count == 1) {
      // Far to near, so that only the last term waits for the row just solved.
      for (Index j = size_ - 1; j > i; --j) *current -= row(i)[j] * columns[j];
    } else {
      if (i % 64 == 63) checkpoint();
      kernels().subtract_rows(current, count, row(i) + i + 1, current + count, count,
                              size_ - i - 1);
    }
    for (Index t = 0; t < count; ++t) current[t] *= inverse_pivots_[i];
  }
}

void Cholesky::solve(double* vector) const {
  for (Index i = 0; i < size_; ++i) {
    const double solved = vector[i] *= inverse_pivots_[i];
    for (Index j = i + 1; j < size_; ++j) vector[j] -= solved * row(i)[j];
  }
  substitute_back(vector, 1);
}

// Inverse iteration finds the largest eigenvalue, of which the norm is at most sqrt(size) times.
// The pivots bound that eigenvalue from below, in case the start misses its direction.
double Cholesky::inverse_norm(const double* norms) const {
  double largest = 0;
  for (Index j = 0; j < size_; ++j) largest = std::max(largest, norms[j] * inverse_pivots_[j]);
  largest *= largest;
  if (size_ == 1) return largest;
  Buffer<double> probe(size_);
  for (Index j = 0; j < size_; ++j) probe[j] = static_cast<double>((j + 1) * 40503 % 65536 - 32768);
  double before = 0, after = 0;
  for (int round = 0; round < 2; ++round) {
    for (Index j = 0; j < size_; ++j) probe[j] *= norms[j];
    solve(probe.data());
    before = after;
    after = 0;
    for (Index j = 0; j < size_; ++j) {
      probe[j] *= norms[j];
      after += probe[j] * probe[j];
    }
  }
  return std::sqrt(static_cast<double>(size_) * std::max(after / before, largest * largest));
}

}  // namespace linreg
