#include "linalg/pivoted.hpp"

#include <algorithm>

#include "runtime/pool.hpp"

namespace linreg {
namespace {

// A remainder below this share of a column's centred norm counts as dependent.
constexpr double kRankTolerance = 1e-12;
// The root of double-double's rounding error: the least remainder that the factorisation can see.
constexpr double kResolution = 2e-15;

}  // namespace

PivotedFactor::PivotedFactor(const Summary& summary, Range targets, double alpha,
                             double most_rounding)
    : summary_(summary),
      size_(summary.features),
      first_target_(summary.features + targets.begin),
      stride_(size_ + targets.end - targets.begin),
      columns_(size_),
      unit_(size_ * stride_),
      pivots_(size_),
      remainders_(stride_),
      work_(size_),
      multiples_(size_) {
  for (Index j = 0; j < size_; ++j) {
    const double square = summary.square(j).hi;
    const int alpha_exponent = -summary.weight_exponent - 2 * summary.exponent[j];
    int size = square > 0 ? std::ilogb(square) : 0;
    if (alpha > 0) {
      const int alpha_size = std::ilogb(alpha) + alpha_exponent;
      size = square > 0 ? std::max(size, alpha_size) : alpha_size;
    }
    const int exponent = size / 2;
    const double penalty = times_power(alpha, alpha_exponent - 2 * exponent);
    remainders_[j] = times_power(summary.square(j), -2 * exponent) + twofold(penalty);
    const double norm = std::sqrt(remainders_[j].hi);
    double noise = kResolution * norm, threshold = noise;
    if (alpha == 0) {
      const double mean = summary.mean(j).hi;
      const double uncentred = std::sqrt(square + summary.weight.hi * mean * mean);
      const double precision = std::min(summary.precision[j], most_rounding);
      noise = std::max(noise, precision * times_power(uncentred, -exponent));
      threshold = std::max(noise, kRankTolerance * norm);
    }
    columns_[j] = {j, exponent, penalty, noise, threshold, 0};
  }
  for (Index j = size_; j < stride_; ++j)
    remainders_[j] = summary.square(first_target_ + j - size_);
  for (Index candidates = size_; next_pivot(candidates);) eliminate();
}

Twofold PivotedFactor::entry(Index feature_position, Index position) const {
  const Feature& a = columns_[feature_position];
  if (position >= size_) {
    return times_power(summary_.products(a.feature)[first_target_ + position - size_], -a.exponent);
  }
  const Feature& b = columns_[position];
  return times_power(summary_.products(smaller(a.feature, b.feature))[larger(a.feature, b.feature)],
                     -a.exponent - b.exponent);
}

void PivotedFactor::swap_positions(Index a, Index b) {
  std::swap(columns_[a], columns_[b]);
  std::swap(remainders_[a], remainders_[b]);
  for (Index i = 0; i < rank_; ++i) std::swap(unit_[i * stride_ + a], unit_[i * stride_ + b]);
}

// Brings to position rank_ the column that stands furthest above its noise, so that neither units
// nor column order decide. Dependent columns move behind the candidates.
bool PivotedFactor::next_pivot(Index& candidates) {
  const auto reject = [&](Index position) {
    columns_[position].depth = rank_;
    swap_positions(position, --candidates);
  };
  const auto clearance = [&](Index position) {
    return remainders_[position].hi / (columns_[position].threshold * columns_[position].threshold);
  };
  for (Index j = candidates - 1; j >= rank_; --j) {
    if (!(clearance(j) > 1)) reject(j);
  }
  while (rank_ < candidates) {
    Index best = rank_;
    for (Index j = rank_ + 1; j < candidates; ++j) {
      if (clearance(j) > clearance(best)) best = j;
    }
    // The remainder is the column minus multiples of the pivots, so it inherits their noise too.
    double noise = columns_[best].noise;
    for (Index i = rank_ - 1; i >= 0; --i) {
      double multiple = unit_row(i)[best].hi;
      for (Index l = i + 1; l < rank_; ++l) multiple -= unit_row(i)[l].hi * multiples_[l];
      multiples_[i] = multiple;
      noise += std::fabs(multiple) * columns_[i].noise;
    }
    if (remainders_[best].hi > noise * noise) {
      swap_positions(best, rank_);
      return true;
    }
    columns_[best].threshold = std::max(columns_[best].threshold, noise);
    reject(best);
  }
  return false;
}

void PivotedFactor::eliminate() {
  const Index r = rank_++;
  pivots_[r] = remainders_[r];
  for (Index i = 0; i < r; ++i) work_[i] = unit_row(i)[r] * pivots_[i];
  const Twofold inverse = twofold(1) / pivots_[r];
  Twofold* row = unit_.data() + r * stride_;
  const Index piece = larger(64, 65536 / (r + 1));
  parallel_for(divide_up(stride_ - r - 1, piece), [&](Index task) {
    const Index begin = r + 1 + task * piece, end = smaller(begin + piece, stride_);
    for (Index j = begin; j < end; ++j) row[j] = entry(r, j);
    kernels().subtract_precise_rows(row + begin, end - begin, work_.data(), unit_.data() + begin,
                                    stride_, r);
    for (Index j = begin; j < end; ++j) {
      const Twofold product = row[j];
      row[j] = product * inverse;
      remainders_[j] = remainders_[j] - product * row[j];
    }
  });
}

void PivotedFactor::substitute_back(Twofold* vector, Index count) const {
  if (count > 100) checkpoint();
  for (Index i = count - 2; i >= 0; --i) {
    kernels().subtract_precise_rows(vector + i, 1, unit_row(i) + i + 1, vector + i + 1, 1,
                                    count - i - 1);
  }
}

double PivotedFactor::misfit(Index position) const {
  const double left = remainders_[position].hi;
  return left > kResolution * kResolution * entry(position, position).hi ? std::sqrt(left) : 0;
}

double PivotedFactor::noise(Index position, const Twofold* multiples) const {
  double total = columns_[position].noise;
  for (Index i = 0; i < rank_; ++i) total += std::fabs(multiples[i].hi) * columns_[i].noise;
  return total;
}

void PivotedFactor::regress(Index position, Twofold* out) const {
  const Index depth = position < size_ ? columns_[position].depth : rank_;
  for (Index i = 0; i < rank_; ++i) out[i] = i < depth ? unit_row(i)[position] : Twofold{};
  substitute_back(out, depth);
  if (position >= size_) return;
  const auto term = [&](Index i) { return std::fabs(out[i].hi); };
  const double least = std::max(noise(position, out), threshold(position));
  for (Index i = 0; i < depth; ++i) {
    if (term(i) * std::sqrt(entry(i, i).hi + penalty(i)) <= least) out[i] = {};
  }
}

void PivotedFactor::solve(Twofold* vector) const {
  for (Index i = 0; i < rank_; ++i) {
    kernels().subtract_precise_rows(vector + i + 1, rank_ - i - 1, vector + i, unit_row(i) + i + 1,
                                    0, 1);
    vector[i] = vector[i] / pivots_[i];
  }
  substitute_back(vector, rank_);
}

}  // namespace linreg
