#include "solvers/labels.hpp"
#include "solvers/members.hpp"
#include "solvers/rolling.hpp"
#include "tests/support.hpp"

namespace linreg::tests {
namespace {

struct Outputs {
  Outputs(Index count, Index features)
      : coef(count * features),
        intercept(count),
        errors(count * (features + 1)),
        residual_rms(count),
        target_spread(count),
        root_weight(count),
        centre(count * features),
        centre_low(count * features),
        centre_value(count),
        n_obs(count),
        step(count),
        fits{true,
             0,
             features + 3,
             step.data(),
             n_obs.data(),
             coef.data(),
             intercept.data(),
             errors.data(),
             residual_rms.data(),
             target_spread.data(),
             root_weight.data(),
             centre.data(),
             centre_low.data(),
             centre_value.data()} {}

  void check(const Table& table, Range rows, Index slot) const {
    const bool enough = rows.end - rows.begin >= fits.min_rows;
    EXPECT(step[slot] != Step::pending && (step[slot] != Step::none) == enough);
    EXPECT(n_obs[slot] == rows.end - rows.begin);
    if (enough) EXPECT(solves(table, rows, 0, fits.coef + slot * table.features, 1e-10));
  }

  Vector<double> coef, intercept, errors, residual_rms, target_spread, root_weight, centre,
      centre_low, centre_value;
  Vector<int64_t> n_obs;
  Vector<Step> step;
  ManyFits fits;
};

// Members either follow each other or, as in a cube, interleave and share one X.
void test_batch(Index count, Index rows, Index features, bool cube) {
  Sample<double> sample(count * rows, features, 1, Layout::by_column, rows == 33 ? 1e3 : 0);
  if (rows == 31) sample.use_weights();
  Table table = sample.table;
  table.rows = rows;
  Axis axis{count, 8 * rows, 8 * rows, 8 * rows};
  Column& y = sample.columns[static_cast<std::size_t>(features)];
  if (cube) {
    axis = {count, 0, 8, 0};
    y.stride *= count;
  }
  Outputs out(count, features);
  EXPECT(fit_batch(table, {axis}, out.fits));
  for (Index i = 0; i < count; ++i) {
    out.check(table, cube ? Range{0, rows} : Range{i * rows, (i + 1) * rows}, i);
    if (cube) y.data += 8;
  }
}

void test_groups_and_windows(Index rows, Index features, Index labels, Index window,
                             double collinearity) {
  Sample<float> sample(rows, features, 1, Layout::by_row, collinearity);
  std::vector<uint64_t> keys;
  for (Index r = 0; r < rows; ++r) keys.push_back(static_cast<uint64_t>(r * r / 3 % labels) << 40);
  std::vector<Index> codes(keys.size()), order(keys.size()),
      ranks = number_labels(keys.data(), rows, 1, codes.data());
  const auto groups = static_cast<Index>(ranks.size());
  for (Index g = 0; g < groups; ++g) ranks.data()[g] = groups - 1 - g;
  std::vector<Index> limits(ranks.size() + 1);
  Index* const bounds = limits.data();
  order_rows(codes.data(), rows, ranks.data(), groups, order.data(), bounds);
  sample.table.order = order.data();

  Outputs grouped(groups, features), rolled(rows, features);
  EXPECT(fit_groups(sample.table, bounds, groups, grouped.fits));
  const Windows windows{window, nullptr, nullptr, 0, nullptr};
  EXPECT(fit_rolling(sample.table, windows, bounds, groups, rolled.fits));
  for (Index g = 0; g < groups; ++g) {
    grouped.check(sample.table, {bounds[g], bounds[g + 1]}, g);
    for (Index i = bounds[g + 1] - 1; i >= bounds[g]; i -= 1 + rows / 200) {
      EXPECT(keys.data()[order.data()[i]] == keys.data()[order.data()[bounds[g]]]);
      rolled.check(sample.table, {larger(bounds[g], i - window + 1), i + 1}, order.data()[i]);
    }
  }
}

}  // namespace

void test_many_fits() {
  for (Index features : {1, 2, 3, 6, 7, 17}) {
    for (Index rows : {31, 32, 33, 65}) {
      for (Index count : {1, 9, 19}) test_batch(count, rows, features, count != 9);
    }
    test_groups_and_windows(331, features, 7, 33, 0);
    test_groups_and_windows(150, features, 2, 25, 1e3);
  }
  test_batch(2100, 17, 1, true);
  test_groups_and_windows(70001, 2, 501, 20, 0);
  test_groups_and_windows(9000, 1, 1, 9000, 0);
  test_groups_and_windows(9000, 2, 1, 50, 0);
}

}  // namespace linreg::tests
