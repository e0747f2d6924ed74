#include "solvers/sandwich.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/cholesky.hpp"
#include "linalg/chunks.hpp"
#include "linalg/parts_of_tables.hpp"

namespace linreg {
namespace {

// From so many targets on, the products of few features are formed once and serve them all.
constexpr Index kManyTargets = 16, kMostPairedSize = 32;
constexpr Index kPairValues = 1 << 18;

// The inverse of R', and a row of zeros for any intercept. Its columns are the pivots in their
// order. Features may be in any units, so this divides before it multiplies.
void write_whitener(const ErrorTerms& terms, Grid<double> out) {
  const Index p = terms.features;
  std::fill_n(out.data, (terms.rank + terms.has_intercept) * out.stride, 0.0);
  parallel_ranges(terms.rank, 96, [&](Range columns) {
    Buffer<double> multiples(terms.rank);
    const Index first = columns.begin;
    for (Index i = first; i < terms.rank; ++i) {
      if (i % 256 == 255) checkpoint();
      const double pivot = terms.factor[i * p + i];
      for (Index l = first; l < i; ++l) multiples[l] = terms.factor[l * p + i] / pivot;
      double* const row = out.data + i * out.stride;
      kernels().subtract_rows(row + first, smaller(i, columns.end) - first, &multiples[first],
                              out.data + first * out.stride + first, out.stride, i - first);
      if (i < columns.end) row[i] = 1 / pivot;
    }
  });
}

// A table with its features in the factor's order, and the Scores of its rows.
class ScoredTable {
 public:
  ScoredTable(const Table& given, const ErrorTerms& terms, const Residuals& fit, Scores settings)
      : table_(given),
        scores_(settings),
        p_(given.features),
        size_(settings.size),
        columns_(width(given) + 1),
        shift_(width(given)),
        matrix_((size_ + given.targets) * p_),
        offsets_(size_ + given.targets) {
    Buffer<double> lows(p_);
    std::copy_n(given.columns, width(given), columns_.data());
    std::copy_n(fit.centre_value, given.targets, &shift_[p_]);
    write_whitener(terms, {matrix_.data(), p_});
    for (Index i = 0; i < p_; ++i) {
      const Index j = terms.order[i];
      columns_[i] = given.columns[j];
      shift_[i] = fit.centre[j];
      lows[i] = fit.centre_low[j];
      for (Index t = 0; t < given.targets; ++t) {
        matrix_[(size_ + t) * p_ + i] = -fit.coef[t * p_ + j];
      }
    }
    for (Index i = 0; i < offsets_.size(); ++i) {
      const double own = i < size_ ? i == terms.rank : -fit.centre_value_low[i - size_];
      offsets_[i] =
          own - std::transform_reduce(lows.data(), lows.data() + p_, &matrix_[i * p_], 0.0);
    }
    table_.columns = columns_.data();
    scores_.shift = shift_.data();
    scores_.whitener = matrix_.data();
    scores_.whitener_offsets = offsets_.data();
    scores_.negated_slopes = &matrix_[size_ * p_];
    scores_.residual_offsets = &offsets_[size_];
  }

  // Upper triangles, a few targets at a time.
  void sum_each(double* products) const {
    const Index area = size_ * size_;
    for (Index first = 0; first < table_.targets; first += kManyTargets) {
      const Index count = smaller(kManyTargets, table_.targets - first);
      const SomeTargets some(table_, {first, first + count});
      Buffer<double> shift(p_ + count);
      std::copy_n(&shift_[p_ + first], count, std::copy_n(shift_.data(), p_, shift.data()));
      Scores own = scores_;
      own.shift = shift.data();
      own.negated_slopes += first * p_;
      own.residual_offsets += first;
      own.units += first;
      double* const total = products + first * area;
      chunks_of(some.table, count * (area / 2 + 2 * size_))
          .reduce<double>(
              count * size_, size_, {total, size_},
              [&](Range rows, Panel panel, Grid<double> out) {
                kernels().score_products(some.table, rows, own, panel, out.data);
              },
              [&](Index i, Index j, double term) { total[i * size_ + j] += term; });
    }
  }

  // The same for all targets at once, a stretch of rows at a time.
  void sum_together(const Table& given, const Residuals& fit, double* products) const {
    const Index k = given.targets, pairs = size_ * (size_ + 1) / 2;
    const Index step = smaller(larger(kPairValues / pairs, 1024), given.rows);
    Buffer<double> weights(pairs * step), sums(pairs * k);
    std::fill_n(products, k * size_ * size_, 0.0);
    for (Index first = 0; first < given.rows; first += step) {
      const Range rows{first, smaller(first + step, given.rows)};
      Table leading = table_;
      leading.targets = 1;  // which has the gaps of all
      const SomeRows x(leading, rows);
      Scores own = scores_;
      own.is_extreme += first;
      const Chunks chunks = chunks_of(x.table, 2 * pairs);
      parallel_for(chunks.count(), [&](Index chunk) {
        chunks.run(chunk, [&](Range some, Panel panel) {
          kernels().score_pairs(x.table, some, own, panel, weights.data());
        });
      });
      weigh_squares_pass(SomeRows(given, rows).table, fit, weights.data(), pairs, sums.data());
      parallel_ranges(k, divide_up(16384, pairs), [&](Range some) {
        for (Index t = some.begin; t < some.end; ++t) {
          for (Index i = 0, pair = 0; i < size_; ++i) {
            double* const row = products + (t * size_ + i) * size_;
            for (Index j = i; j < size_; ++j) row[j] += sums[pair++ * k + t];
          }
        }
      });
    }
  }

 private:
  Chunks chunks_of(const Table& table, Index row_work) const {
    const Index columns = width(table) + 1 + 2 * size_ + kMostLanes;
    return {table.rows, size_ <= 16 ? 96 : 192, columns,
            kLeastTaskWork / (row_work + size_ * p_ / 2 + 4 * columns)};
  }

  Table table_;
  Scores scores_;
  const Index p_, size_;
  Buffer<Column, 64> columns_;
  Buffer<double> shift_;
  Buffer<double, 512> matrix_;  // the whitener, then the negated slopes
  Buffer<double> offsets_;
};

// Factors products - shift * I. False unless that is positive definite.
bool factor(const double* products, Index size, double shift, Cholesky& out) {
  for (Index i = 0; i < size; ++i) {
    std::copy_n(products + i * size + i, size - i, out.row(i) + i);
    out.row(i)[i] -= shift;
  }
  return out.factor();
}

// A lower bound on the least eigenvalue: the others' product is at most a power of their mean.
double least_eigenvalue_bound(const double* root, Index size, double trace) {
  const double mean = trace / static_cast<double>(larger(size - 1, 1));
  double bound = mean;
  for (Index i = 0; i < size; ++i) bound *= root[i * size + i] * root[i * size + i] / mean;
  return bound;
}

}  // namespace

std::vector<Index> score_products(const Table& table, const ErrorTerms& terms, Residuals residuals,
                                  double root_weight, double power, double least_free,
                                  double* products) {
  Buffer<double> units(table.targets);
  for (Index t = 0; t < table.targets; ++t) {
    units[t] = terms.residual_rms[t] > 0 ? 1 / terms.residual_rms[t] : 0;
  }
  Buffer<bool, 2048> is_extreme(table.rows, false);
  Scores settings{};
  settings.units = residuals.scales = units.data();
  settings.size = terms.rank + terms.has_intercept;
  settings.inverse_root_weight = 1 / root_weight;
  settings.power = power;
  settings.least_free = least_free;
  settings.is_extreme = is_extreme.data();
  const ScoredTable scored(table, terms, residuals, settings);
  if (table.targets >= kManyTargets && settings.size <= kMostPairedSize) {
    scored.sum_together(table, residuals, products);
  } else {
    scored.sum_each(products);
  }
  std::vector<Index> extremes;
  const bool *const begin = is_extreme.data(), *const end = begin + table.rows;
  for (const bool* row = begin;
       (row = static_cast<const bool*>(memchr(row, true, static_cast<std::size_t>(end - row))));
       ++row) {
    extremes.push_back(row - begin);
  }
  return extremes;
}

void cholesky_roots(const double* products, const double* least, Index count, Index size,
                    double* roots) {
  const Index area = size * size;
  parallel_ranges(count, divide_up(kLeastTaskWork, 1 + area * (size + 100)), [&](Range some) {
    Cholesky upper(size);
    for (Index t = some.begin; t < some.end; ++t) {
      const double* const own = products + t * area;
      double* const root = roots + t * area;
      double floor = least[t], trace = 0;
      for (Index i = 0; i < size; ++i) {
        floor = std::max(floor, 1e-6 * own[i * size + i]);
        trace += own[i * size + i];
      }
      bool is_sound = factor(own, size, 0, upper);
      for (Index i = 0; is_sound && i < size; ++i) {
        for (Index j = 0; j < size; ++j) root[i * size + j] = j <= i ? upper.row(j)[i] : 0;
      }
      is_sound = is_sound && (least_eigenvalue_bound(root, size, trace) > floor ||
                              factor(own, size, floor, upper));
      if (!is_sound) std::fill_n(root, area, NAN);
    }
  });
}

void sandwich_errors(const ErrorTerms& terms, const double* roots, Index length, double* errors) {
  const Index p = terms.features, rank = terms.rank, size = rank + terms.has_intercept;
  // Column j is the pivot j, or the intercept, as a combination of the whitened parameters.
  const Index stride = round_up(size, kMostLanes);
  Buffer<double, 512> combinations(size * stride);
  Buffer<double> sizes(size, 0.0);
  write_whitener(terms, {combinations.data(), stride});
  for (Index i = 0; i < size; ++i) {
    double* const row = &combinations[i * stride];
    if (terms.has_intercept) row[rank] = i == rank;
    for (Index j = 0; terms.has_intercept && j < rank; ++j) {
      row[rank] -= row[j] * terms.centre[terms.order[j]];
    }
    for (Index j = 0; j < size; ++j) sizes[j] = std::max(sizes[j], std::fabs(row[j]));
  }
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) combinations[i * stride + j] /= sizes[j];
  }
  const Index per_task = divide_up(kLeastTaskWork, length * stride * (size + 20));
  parallel_ranges(terms.targets, per_task, [&](Range some) {
    Buffer<double, 512> parts(length * stride);
    Buffer<double> squares(size);
    for (Index t = some.begin; t < some.end; ++t) {
      parts.fill(0);
      squares.fill(0);
      kernels().add_product({by_rows(roots + t * size * length, length),
                             by_rows(combinations.data(), stride), size, length, stride},
                            1, {parts.data(), stride});
      for (Index l = 0; l < length; ++l) {
        for (Index j = 0; j < size; ++j)
          squares[j] += parts[l * stride + j] * parts[l * stride + j];
      }
      double* const out = errors + t * (p + 1);
      std::fill_n(out, p + 1, NAN);
      for (Index j = 0; j < size; ++j) {
        out[j < rank ? terms.order[j] : p] =
            terms.residual_rms[t] * sizes[j] * std::sqrt(squares[j]);
      }
    }
  });
}

}  // namespace linreg
