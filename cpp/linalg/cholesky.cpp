#include "linalg/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/chunks.hpp"

namespace linreg {
namespace {

// Rows are finished a panel at a time, and the others then updated by a matrix product.
constexpr Index kPanelRows = 96, kSolvedRows = 16;

// Whole vectors, and for large matrices an odd number of them, which spreads the rows over the
// cache.
Index padded(Index size) {
  if (size < kMostLanes) return size;
  return round_up(size, kMostLanes) | (size > kPanelRows ? kMostLanes : 0);
}

// As good as random, in [-1, 1].
double scattered(Index place) {
  uint32_t bits = static_cast<uint32_t>(place + 1) * 2654435761u;
  bits = (bits ^ bits >> 15) * 2246822519u;
  return bits * 0x1p-31 - 1;
}

}  // namespace

Cholesky::Cholesky(Index size)
    : size_(size), stride_(padded(size)), entries_(size * stride_), inverse_pivots_(size) {
  // Vectors reach past both ends of a row's part of the triangle.
  for (Index i = 0; size >= kMostLanes && i < size; ++i) {
    std::fill_n(row(i) + i - i % kMostLanes, kMostLanes, 0.0);
    std::fill(row(i) + size, row(i) + stride_, 0.0);
  }
}

bool Cholesky::factor(const double* least_pivots) {
  for (Index first = 0; first < size_; first += kPanelRows) {
    const Index last = smaller(first + kPanelRows, size_);
    for (Index i = first; i < last; ++i) {
      double above[kPanelRows];
      for (Index l = first; l < i; ++l) above[l - first] = row(l)[i];
      double* const current = row(i);
      const Index start = size_ < kMostLanes ? i : i - i % kMostLanes;
      if (i > first) {
        kernels().subtract_rows(current + start, stride_ - start, above, row(first) + start,
                                stride_, i - first);
      }
      const bool positive = current[i] > (least_pivots ? least_pivots[i] : 0);
      if (!positive && !least_pivots) return false;
      current[i] = positive ? std::sqrt(current[i]) : 0;
      const double inverse = inverse_pivots_[i] = positive ? 1 / current[i] : 0;
      std::fill(current + start, current + i, 0.0);
      for (Index j = i + 1; j < size_; ++j) current[j] *= inverse;
    }
    if (last < size_) update_trailing_rows(first, last);
  }
  return true;
}

// The rows below a finished panel lose the panel's own cross-products.
void Cholesky::update_trailing_rows(Index first, Index last) {
  constexpr Index kColumnsPerTask = 48;
  const Index count = size_ - last, tasks = divide_up(count, kColumnsPerTask);
  Buffer<double> strips(round_up(count, kMostLanes) * kPanelRows);
  const Operand panel = packed(strips.data(), kPanelRows);
  for (Index l = 0; l < kPanelRows; ++l) {
    for (Index j = 0; j < count; j += kMostLanes) {
      std::copy_n(row(first + l) + last + j, kMostLanes, &strips[place_of(panel, l, j)]);
    }
  }
  parallel_for(tasks, [&](Index from_last) {
    const Index j = (tasks - 1 - from_last) * kColumnsPerTask;
    kernels().add_product({panel, packed(&strips[j * kPanelRows], kPanelRows), kPanelRows, count,
                           smaller(kColumnsPerTask, count - j), j},
                          -1.0, {row(last) + last + j, stride_});
  });
}

void Cholesky::substitute_forward(double* sides, Index count) const {
  for (Index i = 0; count == 1 && i < size_; ++i) {
    const double solved = sides[i] *= inverse_pivots_[i];
    for (Index j = i + 1; j < size_; ++j) sides[j] -= solved * row(i)[j];
  }
  const Index stride = sides_stride(count);
  for (Index first = 0; count > 1 && first < size_; first += kSolvedRows) {
    const Index last = smaller(first + kSolvedRows, size_);
    double* const block = sides + first * stride;
    kernels().add_product(
        {by_rows(row(0) + first, stride_), by_rows(sides, stride), first, last - first, stride},
        -1.0, {block, stride});
    for (Index i = first; i < last; ++i) {
      double above[kSolvedRows], *const current = sides + i * stride;
      for (Index l = first; l < i; ++l) above[l - first] = row(l)[i];
      kernels().subtract_rows(current, stride, above, block, stride, i - first);
      for (Index t = 0; t < count; ++t) current[t] *= inverse_pivots_[i];
    }
  }
}

void Cholesky::substitute_back(double* sides, Index count) const {
  for (Index i = size_ - 1; count == 1 && i >= 0; --i) {
    // Far to near, so that only the last terms wait for the rows just solved.
    double far[4] = {};
    Index j = size_ - 1;
    for (; j > i + 8; j -= 4) {
      for (Index e = 0; e < 4; ++e) far[e] += row(i)[j - 3 + e] * sides[j - 3 + e];
    }
    double rest = sides[i] - ((far[0] + far[1]) + (far[2] + far[3]));
    for (; j > i; --j) rest -= row(i)[j] * sides[j];
    sides[i] = rest * inverse_pivots_[i];
  }
  const Index stride = sides_stride(count);
  for (Index last = size_; count > 1 && last > 0; last -= kSolvedRows) {
    const Index first = larger(last - kSolvedRows, 0);
    kernels().add_product(
        {transposed(row(first) + last, stride_), by_rows(sides + last * stride, stride),
         size_ - last, last - first, stride},
        -1.0, {sides + first * stride, stride});
    for (Index i = last - 1; i >= first; --i) {
      double* const current = sides + i * stride;
      kernels().subtract_rows(current, stride, row(i) + i + 1, current + stride, stride,
                              last - i - 1);
      for (Index t = 0; t < count; ++t) current[t] *= inverse_pivots_[i];
    }
  }
}

// Inverse iteration finds the largest eigenvalue, which the pivots bound from below in case the
// start misses its direction. The Frobenius norm is at most sqrt(size) times that. For a large
// matrix that is too cautious, and the first growth of several random vectors measures it.
InverseNorms Cholesky::inverse_norms(const double* norms, double enough) const {
  double least = 0;
  for (Index j = 0; j < size_; ++j) least = std::max(least, norms[j] * inverse_pivots_[j]);
  least *= least;
  if (size_ == 1) return {least, least};
  const double root = std::sqrt(static_cast<double>(size_));
  const double largest = std::max(probe(norms, 1).second, least);
  if (size_ <= 32 || root * largest <= enough) return {root * largest, largest};
  const Growth growth = probe(norms, kMostLanes);
  const double sharper = std::max(growth.second, largest);
  return {std::min(root * sharper, std::max(1.25 * root * growth.first, 2 * sharper)), sharper};
}

// Of some random vectors, in two rounds of multiplying them by the scaled inverse.
Cholesky::Growth Cholesky::probe(const double* norms, Index count) const {
  Buffer<double> probes(size_ * count);
  const auto scale = [&] {
    for (Index e = 0; e < count; ++e) {
      for (Index j = 0; j < size_; ++j) probes[j * count + e] *= norms[j];
    }
  };
  const auto length = [&] {
    const double* const first = probes.data();
    return std::sqrt(std::transform_reduce(first, first + probes.size(), first, 0.0));
  };
  const auto grow = [&] {
    scale();
    solve(probes.data(), count);
    scale();
    return length();
  };
  for (Index e = 0; e < probes.size(); ++e) probes[e] = scattered(e);
  const double at_first = length(), once = grow(), twice = grow();
  return {once / at_first, twice / once};
}

}  // namespace linreg
