#include "linalg/pivoted.hpp"

#include <algorithm>

#include "linalg/chunks.hpp"

namespace linreg {

PivotedFactor::PivotedFactor(const Summary& summary, double alpha, double most_rounding)
    : summary_(summary),
      size_(summary.features),
      columns_(size_),
      unit_(size_ * size_),
      pivots_(size_),
      inverse_pivots_(size_),
      remainders_(size_),
      work_(size_),
      multiples_(size_ * size_),
      column_(size_) {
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
  for (Index candidates = size_; next_pivot(candidates);) eliminate();
}

Twofold PivotedFactor::entry(Index feature_position, Index position) const {
  const Feature &a = columns_[feature_position], &b = columns_[position];
  return times_power(summary_.products(smaller(a.feature, b.feature))[larger(a.feature, b.feature)],
                     -a.exponent - b.exponent);
}

void PivotedFactor::swap_positions(Index a, Index b) {
  std::swap(columns_[a], columns_[b]);
  std::swap(remainders_[a], remainders_[b]);
  for (Index i = 0; i < rank_; ++i) std::swap(unit_[i * size_ + a], unit_[i * size_ + b]);
}

// Fills the next row of multiples_ for a candidate. Its remainder is the column minus those
// multiples of the pivots, so it inherits their noise too, and the sum is returned.
double PivotedFactor::find_multiples(Index position) {
  double* const own = &multiples_[rank_ * size_];
  std::fill_n(own, size_, 0.0);
  for (Index l = 0; l < rank_; ++l) column_[l] = unit_row(l)[position].hi;
  parallel_ranges(rank_, 256, [&](Range some) {
    kernels().subtract_rows(own + some.begin, some.end - some.begin, &column_[some.begin],
                            &multiples_[some.begin * (size_ + 1)], size_, rank_ - some.begin);
  });
  own[rank_] = -1;
  double noise = columns_[position].noise;
  for (Index i = 0; i < rank_; ++i) noise += std::fabs(own[i]) * columns_[i].noise;
  return noise;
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
    const double noise = find_multiples(best);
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
  const Index r = rank_++, first = r + 1;
  Twofold* const row = unit_.data() + r * size_;
  pivots_[r] = remainders_[r];
  const Twofold inverse = inverse_pivots_[r] = twofold(1) / pivots_[r];
  for (Index i = 0; i < r; ++i) work_[i] = (row[i] = unit_row(i)[r]) * pivots_[i];
  parallel_ranges(size_ - first, round_up(divide_up(16384, first), 32), [&](Range some) {
    const Index begin = first + some.begin, end = first + some.end;
    for (Index j = begin; j < end; ++j) row[j] = entry(r, j);
    kernels().subtract_precise_rows(row + begin, end - begin, work_.data(), unit_.data() + begin,
                                    size_, r);
    for (Index j = begin; j < end; ++j) {
      const Twofold product = row[j];
      row[j] = product * inverse;
      remainders_[j] = remainders_[j] - product * row[j];
    }
  });
}

// These two overwrite `count` right-hand sides, stored row by row, with inverse(U') and inverse(U)
// times them.
void PivotedFactor::substitute_forward(Twofold* sides, Index count) const {
  if (rank_ > 100) checkpoint();
  for (Index i = 1; i < rank_; ++i) {
    kernels().subtract_precise_rows(sides + i * count, count, unit_row(i), sides, count, i);
  }
}

void PivotedFactor::substitute_back(Twofold* sides, Index count, Index depth) const {
  if (depth > 100) checkpoint();
  for (Index i = depth - 2; i >= 0; --i) {
    Twofold* const current = sides + i * count;
    kernels().subtract_precise_rows(current, count, unit_row(i) + i + 1, current + count, count,
                                    depth - i - 1);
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
  const Index depth = columns_[position].depth;
  for (Index i = 0; i < rank_; ++i) out[i] = i < depth ? unit_row(i)[position] : Twofold{};
  substitute_back(out, 1, depth);
  const auto term = [&](Index i) { return std::fabs(out[i].hi); };
  const double least = std::max(noise(position, out), threshold(position));
  for (Index i = 0; i < depth; ++i) {
    if (term(i) * std::sqrt(entry(i, i).hi + penalty(i)) <= least) out[i] = {};
  }
}

void PivotedFactor::regress(Targets targets, Twofold* slopes, Twofold* remainders) const {
  const Index count = targets.count;
  for (Index t = 0; t < count; ++t) remainders[t] = summary_.square(size_ + targets[t]);
  for (Index i = 0; i < rank_; ++i) {
    const Twofold* const products = summary_.products(feature_at(i)) + size_;
    for (Index t = 0; t < count; ++t) {
      slopes[i * count + t] = times_power(products[targets[t]], -exponent(i));
    }
  }
  substitute_forward(slopes, count);
  for (Index i = 0; i < rank_; ++i) {
    for (Index t = 0; t < count; ++t) {
      const Twofold product = slopes[i * count + t];
      slopes[i * count + t] = product * inverse_pivots_[i];
      remainders[t] = remainders[t] - product * slopes[i * count + t];
    }
  }
  substitute_back(slopes, count, rank_);
}

void PivotedFactor::solve(Twofold* vector) const {
  substitute_forward(vector, 1);
  for (Index i = 0; i < rank_; ++i) vector[i] = vector[i] * inverse_pivots_[i];
  substitute_back(vector, 1, rank_);
}

}  // namespace linreg
