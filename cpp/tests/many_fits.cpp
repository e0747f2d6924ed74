#include <memory>
#include <string>

#include "solvers/after_fits.hpp"
#include "solvers/labels.hpp"
#include "solvers/levels.hpp"
#include "solvers/rolling.hpp"
#include "tests/support.hpp"

namespace linreg::tests {
namespace {

enum class Wanted { coefficients, forecasts, everything };

// Each array is an allocation of exactly its size, so that a sanitizer sees any overrun.
struct Arrays {
  template <class T = double>
  T* make(Index size) {
    const std::shared_ptr<T[]> array(new T[static_cast<std::size_t>(size)]());
    arrays.push_back(array);
    return array.get();
  }

  std::vector<std::shared_ptr<void>> arrays;
};

struct Outputs : Arrays {
  Outputs(Index count, Index p, Wanted wanted)
      : fits{true,       0, p + 3, make<Step>(count), make<int64_t>(count), make(count * p),
             make(count)} {
    if (wanted == Wanted::coefficients) return;
    for (double** own :
         {&fits.residual_rms, &fits.target_spread, &fits.root_weight, &fits.freedom}) {
      *own = make(count);
    }
    fits.errors = make(count * (p + 1));
    if (wanted == Wanted::forecasts) {
      for (double** own : {&fits.residuals, &fits.forecasts}) *own = make(count);
      return;
    }
    for (double** own : {&fits.centre_value, &fits.centre_value_low}) *own = make(count);
    for (double** own : {&fits.centre, &fits.centre_low}) *own = make(count * p);
    fits.partial = make(count * 2 * p);
    fits.factor = make(count * p * p);
    fits.order = make<int64_t>(count * p);
    fits.own_constant = make<bool>(count);
    fits.centre_errors = make(count * (p + 1));
  }

  bool check(const Table& table, Range rows, Index slot, Index target = 0) const {
    const bool enough = rows.end - rows.begin >= fits.min_rows;
    EXPECT(fits.step[slot] != Step::pending && (fits.step[slot] != Step::none) == enough);
    EXPECT(fits.rows[slot] == rows.end - rows.begin);
    if (enough) EXPECT(solves(table, rows, target, fits.coef + slot * table.features, 1e-10));
    return enough;
  }

  bool leaves(double residual, const Table& table, Index row, Index slot, Index target = 0) const {
    double rest = value_at(table.columns[table.features + target], row) - fits.intercept[slot];
    double size = std::fabs(fits.intercept[slot]);
    for (Index j = 0; j < table.features; ++j) {
      const double term = value_at(table.columns[j], row) * fits.coef[slot * table.features + j];
      rest -= term;
      size += std::fabs(term);
    }
    return std::fabs(rest - residual) <= 1e-10 * size;
  }

  ManyFits fits;
};

enum class Stack { separate, cube, shared_features, masked };

void test_batch(Index count, Index rows, Index features, Stack kind) {
  Sample<double> sample(count * rows, features, 1, Layout::by_column, rows == 33 ? 1e3 : 0);
  if (rows == 31) sample.use_weights();
  Table table = sample.table;
  table.rows = rows;
  table.drop_missing = kind == Stack::masked;
  Axis axis{count, 8 * rows, 8 * rows, 8 * rows};
  Column& y = sample.columns[static_cast<std::size_t>(features)];
  if (kind != Stack::separate) axis = {count, 0, kind == Stack::cube ? 8 : 8 * rows, 0};
  if (kind == Stack::cube) y.stride *= count;

  Outputs out(count, features, Wanted::everything);
  const Members stack(table, {axis});
  EXPECT(fit_batch(stack, out.fits));
  std::vector<double> residuals(static_cast<std::size_t>(count * rows));
  evaluate_stack(stack, nullptr, out.fits, residuals.data(), rows, 1);
  const auto needs_care = std::make_unique<bool[]>(static_cast<std::size_t>(count));
  find_robust_errors(stack, count % 2 ? Robust{3, 0} : Robust{0, 4}, out.fits, needs_care.get());

  for (Index i = 0; i < count; ++i) {
    const Index first = kind == Stack::separate ? i * rows : 0;
    out.check(table, {first, first + rows}, i);
    EXPECT(out.leaves(residuals.data()[i * rows + rows - 1], table, first + rows - 1, i));
    EXPECT(needs_care.get()[i] || out.fits.errors[i * (features + 1)] > 0);
    if (kind != Stack::separate) y.data += axis.y_stride;
  }
}

// Rows in groups of uneven size. A negative number of labels gives runs that are sorted already.
struct Grouping {
  Grouping(Index rows, Index labels) : codes(static_cast<std::size_t>(rows)), order(codes) {
    std::vector<uint64_t> keys;
    for (Index r = 0; r < rows; ++r)
      keys.push_back(
          static_cast<uint64_t>(labels < 0 ? r * r / (rows * -labels) : r * r / 3 % labels) << 40);
    ranks = number_labels(keys.data(), rows, 1, codes.data());
    count = static_cast<Index>(ranks.size());
    for (Index g = 0; g < count; ++g) ranks.data()[g] = labels < 0 ? g : count - 1 - g;
    bounds.resize(ranks.size() + 1);
    order_rows(codes.data(), rows, ranks.data(), count, order.data(), bounds.data());
    for (Index g = 0; g < count; ++g) {
      const Range own = rows_of(g);
      EXPECT(keys.data()[order.data()[own.begin]] == keys.data()[order.data()[own.end - 1]]);
    }
  }

  Range rows_of(Index g) const { return {bounds.data()[g], bounds.data()[g + 1]}; }

  std::vector<Index> codes, order, ranks, bounds;
  Index count;
};

void test_groups(Index rows, Index features, Index k, Index labels, double collinearity) {
  Sample<float> sample(rows, features, k, Layout::by_row, collinearity);
  const Grouping groups(rows, labels);
  const Index *const codes = groups.codes.data(), *const ranks = groups.ranks.data();
  Outputs out(groups.count * k, features, Wanted::everything);
  EXPECT(fit_groups(sample.table, codes, ranks, groups.count, out.fits));
  std::vector<double> residuals(static_cast<std::size_t>(rows * k));
  evaluate_groups(sample.table, codes, ranks, groups.count, k, out.fits, residuals.data());

  sample.table.order = groups.order.data();
  for (Index slot = 0; slot < groups.count * k; ++slot) {
    const Range own = groups.rows_of(slot / k);
    const Index row = groups.order.data()[own.begin], t = slot % k;
    if (out.check(sample.table, own, slot, t)) {
      EXPECT(out.leaves(residuals.data()[row * k + t], sample.table, row, slot, t));
    }
  }
}

void test_windows(Index rows, Index features, Index k, Index labels, Index window, double halflife,
                  double collinearity) {
  Sample<float> sample(rows, features, k, Layout::by_row, collinearity);
  const Grouping groups(rows, labels);
  const Index* const order = groups.order.data();
  if (labels > 1) sample.table.order = order;
  for (const Wanted wanted : {Wanted::coefficients, Wanted::forecasts}) {
    Outputs out(rows * k, features, wanted);
    sample.table.weights = nullptr;
    EXPECT(fit_rolling(sample.table, {window, nullptr, nullptr, 0, nullptr, halflife},
                       groups.bounds.data(), groups.count, out.fits));
    if (halflife > 0) sample.use_weights();
    for (Index g = 0; g < groups.count; ++g) {
      const Range own = groups.rows_of(g);
      for (Index i = own.end - 1; i >= own.begin; i -= 1 + rows / 60) {
        const Range held{larger(own.begin, i - window + 1), i + 1};
        for (Index j = held.begin; halflife > 0 && j <= i; ++j) {
          sample.weights.data()[order[j]] = std::exp2(static_cast<double>(j - i) / halflife);
        }
        const Index t = i % k, slot = order[i] * k + t;
        if (out.check(sample.table, held, slot, t) && out.fits.residuals) {
          EXPECT(out.leaves(out.fits.residuals[slot], sample.table, order[i], slot, t));
        }
      }
    }
  }
}

void test_levels(Index rows, Index features) {
  Sample<float> sample(rows, features, 1, Layout::reversed);
  const Grouping groups(rows, 7);
  const Index columns = features + 1, stride = rows + kMostLanes;
  const Index* const codes = groups.codes.data();
  Vector<double> high(columns * stride), low(columns * stride), counts(groups.count),
      sums(columns * groups.count), means(columns * groups.count);
  const auto sum_left = [&](const std::vector<LevelValues>& effects) {
    std::fill(sums.begin(), sums.end(), 0);
    subtract_effects_pass(sample.table, effects, {high.data(), stride}, low.data());
    add_by_level({high.data(), stride}, columns, rows, nullptr, codes, {sums.data(), groups.count});
  };
  for (Index r = 0; r < rows; ++r) ++counts[codes[r]];
  sum_left({});
  for (Index e = 0; e < columns * groups.count; ++e) {
    means[e] = sums[e % columns * groups.count + e / columns] / counts[e / columns];
  }
  sum_left({{codes, means.data()}});
  for (const double left : sums) EXPECT(std::fabs(left) < 1e-10 * static_cast<double>(rows));
  Vector<double> fused(columns * groups.count);
  sum_absorbed(sample.table, {{codes, means.data()}}, nullptr, codes, fused.data());
  for (const double left : fused) EXPECT(std::fabs(left) < 1e-10 * static_cast<double>(rows));
  Summary summary(features, 1);
  EXPECT(summarize_absorbed(sample.table, {{codes, means.data()}}, features == 4, summary));
  EXPECT(summary.rows == rows && std::fabs(summary.mean(0).hi) < 1e-10);
  EXPECT(high[0] == value_at(sample.columns[0], 0) - means[codes[0] * columns]);
}

void test_labels(Index rows) {
  std::vector<int64_t> numbers;
  std::vector<int32_t> ends{0};
  std::string text;
  for (Index r = 0; r < rows; ++r) {
    numbers.push_back(r * r % 29 - 3);
    text.append(static_cast<std::size_t>(numbers.back() + 3), 'x');
    ends.push_back(static_cast<int32_t>(text.size()));
  }
  const std::vector<char> letters(text.begin(), text.end());
  const void* const buffers[] = {nullptr, ends.data(), letters.data()};
  const auto chunk = [&](Index begin, Index end) {
    return TextChunk{TextChunk::Layout::offsets32, end - begin, begin, buffers, false};
  };
  std::vector<Index> codes(numbers.size());
  const auto check = [&](const std::vector<Index>& first_rows) {
    EXPECT(first_rows.size() == 15);  // the squares modulo 29
    for (Index r = 0; r < rows; ++r) {
      EXPECT(numbers.data()[first_rows.data()[codes.data()[r]]] == numbers.data()[r]);
    }
  };
  check(number_labels({chunk(0, 7), chunk(7, rows)}, codes.data()));
  bool are_codes = false;
  check(number_close_labels(numbers.data(), rows, codes.data(), are_codes));
}

}  // namespace

void test_many_fits() {
  for (Index features : {1, 2, 3, 6, 7, 17, 25}) {
    for (Index rows : {31, 32, 33, 65}) {
      test_batch(1, rows, features, Stack::cube);
      test_batch(9, rows, features, Stack::separate);
      test_batch(19, rows, features, Stack::cube);
      test_batch(18, rows, features, Stack::shared_features);
      test_batch(11, rows, features, Stack::masked);
    }
    for (const double collinearity : {0.0, 1e3}) {
      test_groups(331, features, 1 + features % 3, 7, collinearity);
      test_groups(900, features, 1 + features % 3, -60, collinearity);
      test_groups(4001, features, 1, 3, collinearity);
      test_windows(331, features, 1 + features % 3, 7, 33, 0, collinearity);
      test_windows(150, features, 1, 1, 40, 9, collinearity);
      test_windows(453, features, 1 + features % 3, 1, 29, 0, collinearity);
    }
  }
  test_batch(2100, 17, 1, Stack::cube);
  test_groups(70001, 2, 1, 501, 0);
  test_windows(70001, 2, 1, 501, 20, 0, 0);
  test_windows(9000, 1, 1, 1, 9000, 0, 0);
  test_windows(9000, 1, 1, 1, 9000, 5, 0);
  test_windows(9001, 1, 1, 1, 50, 0, 0);
  test_windows(9001, 1, 1, 1, 9, 0, 0);
  test_windows(2001, 1, 1, 7, 24, 0, 0);
  test_windows(9000, 2, 1, 1, 50, 0, 0);
  test_windows(300, 1, 37, 1, 60, 0, 0);
  for (Index rows : {100, 70001}) test_labels(rows);
  for (Index features : {1, 4, 70}) test_levels(90001 / features, features);
}

}  // namespace linreg::tests
