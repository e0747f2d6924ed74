#include "linalg/centred_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/accuracy.hpp"
#include "linalg/chunks.hpp"

namespace linreg {
namespace {

constexpr Index kBlock = 128;

}  // namespace

CentredRows::CentredRows(const Table& table, bool intercept)
    : table_(table),
      intercept_(intercept),
      shares_(table.rows),
      rows_(table.rows),
      roots_(table.rows),
      raw_squares_(table.rows),
      shifts_(width(table), 0.0),
      products_(table.rows * table.rows) {
  const Index n = table.rows;
  for (Index r = 0; r < n; ++r) {
    shares_[r] = table.weights ? value_at(*table.weights, r) : 1;
    if (!(shares_[r] > 0 && shares_[r] < HUGE_VAL)) shares_[r] = checked_weight(table, r);
    if (std::isnan(shares_[r])) return;
  }
  if (intercept && !choose_shifts()) return;
  const auto sum_group = [&](Range rows, const Chunks& chunks) {
    double* const total = &products_[rows.begin];
    chunks.reduce<double>(
        rows.end, rows.end - rows.begin, {total, n},
        [&](Range features, Panel panel, Grid<double> out) {
          kernels().row_products(table, features, rows, shifts(), panel, out);
        },
        [&](Index i, Index j, double term) { total[i * n + j] += term; });
  };
  for_each_group(table.features, {0, n}, kBlock, row_panel_stride(n), n / 2, sum_group);
  if (!find_rows()) return;
  centre_products();
  sound_ = in_range(regular_) && in_range(weight_);
}

// The values in the heaviest complete row, which is near the mean if any is.
bool CentredRows::choose_shifts() {
  for (;;) {
    const Index row =
        std::max_element(shares_.data(), shares_.data() + table_.rows) - shares_.data();
    if (shares_[row] == 0) return false;
    bool finite = true;
    for (Index j = 0; j < width(table_); ++j) {
      finite &= std::isfinite(shifts_[j] = value_at(table_.columns[j], row));
    }
    if (finite) return true;
    if (std::isnan(shares_[row] = checked_weight(table_, row))) return false;
  }
}

// A row with a bad feature shows it in its own square, so good rows need no look at X.
bool CentredRows::find_rows() {
  const Index n = table_.rows;
  for (Index r = 0; r < n; ++r) {
    if (shares_[r] == 0) continue;
    bool finite = std::isfinite(products_[r * n + r]);
    for (Index j = table_.features; j < width(table_); ++j) {
      finite &= std::isfinite(value_at(table_.columns[j], r));
    }
    if (finite) rows_[count_++] = r;
    if (!finite && (shares_[r] = checked_weight(table_, r)) != 0) return false;
    weight_ += shares_[r];
  }
  for (Index i = 0; i < count_; ++i) roots_[i] = std::sqrt(shares_[rows_[i]] /= weight_);
  return count_ > 0;
}

// Leaves the upper triangle of Z Z' at the top left of the products.
void CentredRows::centre_products() {
  const Index n = table_.rows;
  Buffer<double> shares(count_), with_mean(count_, 0.0);
  double raw_mean = 0, mean_square = 0, squared_shares = 0;
  for (Index i = 0; i < count_; ++i) shares[i] = shares_[rows_[i]];
  for (Index i = 0; i < count_; ++i) {
    double* const row = &products_[i * n];
    for (Index j = i; count_ < n && j < count_; ++j) row[j] = products_[rows_[i] * n + rows_[j]];
    raw_mean += shares[i] * (raw_squares_[i] = row[i]);
    squared_shares += shares[i] * shares[i];
    if (!intercept_) continue;
    for (Index j = i + 1; j < count_; ++j) with_mean[j] += shares[i] * row[j];
    with_mean[i] += std::transform_reduce(row + i, row + count_, &shares[i], 0.0);
    mean_square += shares[i] * with_mean[i];
  }
  // About the size of the other eigenvalues.
  regular_ = (raw_mean - mean_square) * squared_shares;
  const double constant = intercept_ ? mean_square + regular_ : 0;
  for (Index i = 0; i < count_; ++i) {
    double* const row = &products_[i * n];
    const double own = constant - with_mean[i], root = roots_[i];
    for (Index j = i; j < count_; ++j) row[j] = (row[j] - with_mean[j] + own) * (root * roots_[j]);
    raw_squares_[i] = (raw_squares_[i] + (intercept_ ? raw_mean : 0)) * shares[i];
  }
}

void CentredRows::write_products(double penalty, Cholesky& out, double* norms) const {
  for (Index i = 0; i < count_; ++i) {
    std::copy_n(&products_[i * table_.rows + i], count_ - i, out.row(i) + i);
    out.row(i)[i] += penalty;
    norms[i] = std::sqrt(raw_squares_[i] + penalty);
  }
}

void CentredRows::combine(const double* vectors, Index count, double* out) const {
  const Index n = table_.rows, p = table_.features, stride = sides_stride(count);
  // Multiples of the shifted rows. They add up to 0, which takes off the mean.
  Buffer<double> multiples((count + 1) * n, 0.0);
  for (Index t = 0; t < count; ++t) {
    double* const own = &multiples[t * n];
    double total = 0;
    for (Index i = 0; i < count_; ++i) total += own[rows_[i]] = roots_[i] * vectors[i * stride + t];
    for (Index r = 0; intercept_ && r < n; ++r) own[r] -= total * shares_[r];
  }
  std::copy_n(shares_.data(), n, &multiples[count * n]);
  const auto sum_group = [&](Range features, const Chunks& chunks) {
    double* const total = out + features.begin;
    chunks.reduce<double>(
        count + 2, features.end - features.begin, {total, p},
        [&](Range rows, Panel panel, Grid<double> own) {
          kernels().combine_rows(table_, rows, features, shifts(), shares_.data(),
                                 transposed(multiples.data(), n), count + 1, panel, own);
        },
        [&](Index i, Index j, double term) { total[i * p + j] += term; });
  };
  for_each_group(n, {0, p}, rows_per_block(count), kSweep, count, sum_group);
}

void CentredRows::combine_exactly(const double* vectors, Index count, const double* means,
                                  double* out) const {
  const Index n = table_.rows, p = table_.features, stride = sides_stride(count);
  Buffer<double> multiples(count * n, 0.0);
  Buffer<Twofold> totals(count, Twofold{});
  for (Index t = 0; t < count; ++t) {
    for (Index i = 0; i < count_; ++i) {
      const double own = multiples[t * n + rows_[i]] = roots_[i] * vectors[i * stride + t];
      if (intercept_) totals[t] = totals[t] + twofold(own);
    }
  }
  const Index per_task = kSweep * divide_up(kLeastTaskWork, kSweep * n * count);
  parallel_ranges(p, per_task, [&](Range some) {
    constexpr Index kRows = 32, kStride = kRows + kMostLanes;
    Buffer<double> panel(2 * kSweep * kStride);
    Buffer<Twofold> sums(count * kSweep), centres(kSweep);
    for (Index first = some.begin; first < some.end; first += kSweep) {
      const Index used = smaller(kSweep, some.end - first);
      sums.fill({});
      kernels().combine_exactly(table_, {first, first + used}, shares_.data(), multiples.data(),
                                count, {panel.data(), kRows, kStride}, {sums.data(), kSweep});
      for (Index j = 0; j < used; ++j) centres[j] = two_sum(shifts_[first + j], means[first + j]);
      for (Index t = 0; t < count; ++t) {
        kernels().subtract_precise_rows(&sums[t * kSweep], used, &totals[t], centres.data(), 0, 1);
        for (Index j = 0; j < used; ++j) out[t * p + first + j] = sums[t * kSweep + j].hi;
      }
    }
  });
}

void CentredRows::project_exactly(const double* coef, Index count, Twofold* out) const {
  const Index n = table_.rows, p = table_.features;
  // A block's two panels have a column more than it has features, which the stride's padding holds.
  const Chunks chunks(p, 32, 2 * row_panel_stride(n), kLeastTaskWork / (2 * n * count));
  chunks.reduce<Twofold>(
      count, n + 1, {out, n + 1},
      [&](Range features, Panel panel, Grid<Twofold> sums) {
        kernels().project_exactly(table_, features, shifts(), coef, count, panel, sums);
      },
      [&](Index t, Index r, Twofold term) { out[t * (n + 1) + r] = out[t * (n + 1) + r] + term; });
}

}  // namespace linreg
