#include <cfloat>

#include "linalg/passes.hpp"
#include "linalg/residuals.hpp"
#include "runtime/pool.hpp"
#include "solvers/descent.hpp"
#include "solvers/precise.hpp"
#include "solvers/sandwich.hpp"
#include "solvers/wide.hpp"
#include "tests/support.hpp"

namespace linreg::tests {
namespace {

void check_fit(const Table& table, double tolerance) {
  Solution solution = fitted(table);
  EXPECT(solution.rank == table.features);
  for (Index t = 0; t < table.targets; ++t) {
    EXPECT(solves(table, {0, table.rows}, t, solution.coef(t), tolerance));
  }
}

// Each collinearity ends in another step: float64, refinement, double-double.
template <class Element>
void sweep_tile_edges() {
  Index turn = 0;
  for (Index rows : {7, 8, 9, 15, 16, 17, 31, 33, 127, 128, 129, 255, 256, 257, 1031}) {
    for (Index features : {1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 17, 30}) {
      if (rows < 2 * features + 2) continue;
      ++turn;
      const double collinearities[] = {0, 100, 1e4};
      Sample<Element> sample(rows, features, turn % 4 == 0 ? 5 : 1, static_cast<Layout>(turn % 3),
                             collinearities[turn / 3 % 3]);
      if (turn % 5 == 0) sample.use_weights();
      sample.table.drop_missing = turn % 7 == 0;
      if constexpr (!std::is_integral_v<Element>) {
        if (sample.table.drop_missing) sample.values.back() = NAN;
      }
      check_fit(sample.table, 1e-11);
    }
  }
}

void test_large_shapes() {
  check_fit(Sample<double>(20001, 6, 1, Layout::by_row, 100).table, 1e-12);
  check_fit(Sample<double>(9001, 5, 2, Layout::by_column, 1e5).table, 1e-11);
  check_fit(Sample<double>(400, 101, 1, Layout::by_row).table, 1e-12);
}

// The passes in strips: on both sides of a strip, a sweep and a block, and in every step.
template <class Element>
void sweep_strips() {
  Index turn = 0;
  for (const auto& [features, targets] :
       {std::pair{1, 97}, {6, 6}, {6, 105}, {7, 200}, {17, 80}, {97, 2}}) {
    for (const double collinearity : {0.0, 100.0, 1e4}) {
      ++turn;
      Sample<Element> sample(features + 122 + turn % 3, features, targets,
                             static_cast<Layout>(turn / 2 % 3), collinearity);
      if (turn % 4 == 0) sample.use_weights();
      if constexpr (!std::is_integral_v<Element>) {
        sample.table.drop_missing = turn % 5 < 2;
        if (sample.table.drop_missing) sample.values[0] = NAN;
      }
      Solution solution = fitted(sample.table);
      for (const Index t : {0, targets - 1}) {
        EXPECT(solves(sample.table, {0, sample.table.rows}, t, solution.coef(t), 1e-11));
      }
    }
  }
}

// Residuals that are read in place, by rows.
template <class Element>
void test_many_features_by_rows() {
  check_fit(Sample<Element>(203, 99, 2, Layout::by_row, 30).table, 1e-11);
  check_fit(Sample<Element>(4701, 28, 1, Layout::by_row, 30).table, 1e-11);
}

// They start from a sample of the rows.
void test_exact_targets() {
  Sample<double> sample(301, 3, 101, Layout::by_column);
  const auto values = sample.values.begin();
  for (Index t = 0; t < 101; ++t) std::copy_n(values + t % 3 * 301, 301, values + (3 + t) * 301);
  Solution solution = fitted(sample.table);
  for (Index t = 0; t < 101; ++t) {
    EXPECT(solution.coef(t)[t % 3] == 1 && solution.residual_rms[t] == 0);
    EXPECT(std::fabs(solution.spread[3 + t] / solution.spread[t % 3] - 1) < 1e-14);
  }
}

// So many columns are cut into groups. Spot checks keep this quick under emulation.
void test_groups_of_columns() {
  const Sample<double> sample(131, 601, 2, Layout::by_row);
  const Index stride = 604;
  std::vector<double> shift(603, 0.0), sums(603 * stride);
  EXPECT(gram_pass(sample.table, shift.data(), {0, stride}, sums.data()) == 131);
  for (Index i = 0; i < 603; i += 43) {
    for (Index j = i; j < 603; j += i < 601 ? 37 : 603) {
      double wanted = 0;
      for (Index r = 0; r < 131; ++r)
        wanted += value_at(sample.table.columns[i], r) * value_at(sample.table.columns[j], r);
      EXPECT(std::fabs(sums.data()[(smaller(i, 601) + 1) * stride + j + 1] - wanted) <
             1e-12 * wanted);
    }
  }
}

// Without a penalty a wide fit is exact, which the passes over residuals must see.
void test_wide_fits() {
  Index turn = 0;
  for (const auto& [rows, features] : {std::pair{3, 33}, {8, 96}, {17, 129}, {33, 300}}) {
    const Index targets = ++turn * 2 - 1;
    Sample<float> sample(rows, features, targets, static_cast<Layout>(turn % 3), turn % 2 * 100.0);
    if (turn == 2) sample.use_weights();
    Solution fit(features, targets, false);
    EXPECT(fit_wide(sample.table, {}, fit));
    const std::vector<double> ones(static_cast<std::size_t>(rows + targets), 1.0);
    std::vector<double> values(static_cast<std::size_t>(rows * targets)), squares(ones);
    std::vector<double> missed(fit.centre_low + features, fit.centre_low + features + targets);
    for (double& low : missed) low -= 2;
    const Residuals residuals{fit.coefs,      fit.centre_high,
                              fit.centre_low, fit.centre_high + features,
                              missed.data(),  ones.data()};
    residual_pass(sample.table, residuals, values.data());
    weigh_squares_pass(sample.table, residuals, ones.data(), 1, squares.data());
    for (const double value : values) EXPECT(std::fabs(value - 2) < 1e-8);
    for (Index t = 0; t < targets; ++t)
      EXPECT(std::fabs(squares.data()[t] / (4.0 * rows) - 1) < 1e-8);
  }
}

// So correlated that the rows' products are refined with residuals in double-double.
void test_refined_wide_fits() {
  for (const auto& [rows, features] : {std::pair{5, 33}, {8, 97}, {33, 1000}}) {
    const Sample<double> sample(rows, features, 3, static_cast<Layout>(rows % 3), 1e5);
    Solution fit(features, 3, false);
    EXPECT(fit_wide(sample.table, {}, fit));
    for (Index r = 0; r < rows; ++r) {
      double left = value_at(sample.table.columns[features + 2], r) - fit.intercept[2];
      for (Index j = 0; j < features; ++j)
        left -= fit.coef(2)[j] * value_at(sample.table.columns[j], r);
      EXPECT(std::fabs(left) < 1e-4);
    }
  }
}

// The error of the fitted value at the centre is the root of the mean squared residual over n.
void test_sandwich() {
  Index turn = 0;
  for (const Index targets : {1, 9, 17}) {
    for (const auto& [rows, features] : {std::pair{7, 1}, {97, 6}, {1100, 31}, {200, 33}}) {
      const Sample<float> sample(rows, features, targets, static_cast<Layout>(++turn % 3));
      Solution fit = fitted(sample.table);
      const Residuals residuals{fit.coefs,
                                fit.centre_high,
                                fit.centre_low,
                                fit.centre_high + features,
                                fit.centre_low + features,
                                nullptr};
      const Index size = features + 1;
      Vector<double> products(targets * size * size), roots(products), least(targets),
          errors(targets * size);
      EXPECT(score_products(sample.table, fit.error_terms(), residuals, fit.root_weight, 0, 1e-7,
                            products.data())
                 .empty());
      cholesky_roots(products.data(), least.data(), targets, size, roots.data());
      std::fill_n(fit.centre_high, features, 0.0);
      sandwich_errors(fit.error_terms(), roots.data(), size, errors.data());
      for (Index t = 0; t < targets; ++t) {
        EXPECT(std::fabs(errors[t * size + features] * fit.root_weight / fit.residual_rms[t] - 1) <
               1e-9);
      }
    }
  }
}

void test_projection() {
  for (Index rows : {1, 7, 24, 65, 300}) {
    Sample<float> sample(rows, 3, 0, Layout::by_row);
    const std::vector<double> shift{1, 2, 3}, matrix{1, 0, 0, 0, 1, 0, 0, 0, 1, 2, 0, 0, 0, 2, 0},
        offsets(5, 0.5);
    std::vector<double> out(static_cast<std::size_t>(5 * rows));
    const auto project = [&] {
      return project_pass(sample.table, shift.data(), matrix.data(), offsets.data(), 5, out.data());
    };
    EXPECT(project());
    for (Index i = 0; i < 5 * rows; ++i) {
      const Index t = i / rows;
      const double shifted = value_at(sample.table.columns[t % 3], i % rows) - shift.data()[t % 3];
      EXPECT(out.data()[i] == (t < 3 ? 1 : 2) * shifted + 0.5);
    }
    sample.values.back() = INFINITY;
    EXPECT(!project());
  }
}

void test_merged_summaries_and_dependence() {
  Sample<double> sample(600, 3, 1, Layout::by_column, 1e3);
  Summary first(3, 1), second(3, 1);
  std::vector<Index> order(600);
  for (Index i = 0; i < 600; ++i) order.data()[i] = i * 7 % 600;
  Table part = sample.table;
  part.order = order.data();
  part.rows = 1;
  EXPECT(summarize(part, true, first));
  part.order += 1;
  part.rows = 599;
  EXPECT(summarize(part, true, second));
  first.merge(second);
  Solution solution(3, 1);
  solve_precisely(first, {}, solution);
  EXPECT(solves(sample.table, {0, 600}, 0, solution.coef(0), 1e-12));

  sample.columns[2] = sample.columns[0];
  EXPECT(fitted(sample.table).rank == 2);
  sample.values[599] = NAN;
  EXPECT(!fit(sample.table, {}, solution));
}

// Copies share their slope equally, and a constant column stands in for the intercept.
void test_least_norm_and_own_constant() {
  for (Index features : {5, 40}) {
    Sample<float> sample(200, features, 1, Layout::by_column);
    std::fill_n(sample.values.data(), 200, 3.0f);
    sample.columns[2] = sample.columns[4] = sample.columns[1];
    for (Column& column : sample.columns) column.epsilon = FLT_EPSILON;
    Solution with = fitted(sample.table), without = fitted(sample.table, {false});
    EXPECT(with.loose_intercept && !with.own_constant && without.own_constant);
    EXPECT(with.rank + 1 == without.rank && with.coef(0)[0] == 0);
    EXPECT(std::fabs(3 * without.coef(0)[0] / *with.intercept - 1) < 1e-12);
    for (Index j : {1, 2, 4}) EXPECT(std::fabs(without.coef(0)[j] / with.coef(0)[1] - 1) < 1e-12);
  }
}

// Past 64 columns the inverse is formed in parts. R = 2 (I - S) for the shift S, so its inverse has
// 1/2 throughout the upper triangle.
void test_standard_errors() {
  for (Index p : {1, 5, 64, 150}) {
    Vector<double> factor(p * p), centre(p), errors(p + 1);
    Vector<int64_t> order(p);
    for (Index i = 0; i < p; ++i) {
      order[i] = p - 1 - i;
      factor[i * p + i] = 2;
      if (i + 1 < p) factor[i * p + i + 1] = -2;
    }
    centre[p - 1] = 2;
    const double rms = 2;
    standard_errors({p, 1, p, p + 5, true, order.data(), factor.data(), centre.data(), &rms},
                    errors.data());
    for (Index j = 0; j < p; ++j) EXPECT(errors[j] == std::sqrt(static_cast<double>(j + 1)) / 2);
    EXPECT(errors[p] == std::sqrt(static_cast<double>(p + 1)));
  }
}

// Lanes take several steps at once, and must visit the iterates of single steps.
void test_descent_in_lanes() {
  const double hessian[] = {3, 1, 1, 2}, linear[] = {1, 5}, ones[] = {1, 1}, zeros[] = {0, 0};
  for (bool sequential : {false, true}) {
    const Descent descent{hessian, linear, ones, zeros, 2, 0.01, 0, 1e-3, 1e9, sequential};
    double together[] = {7, -7}, apart[] = {7, -7};
    std::vector<double> history;
    const Index steps = descend(descent, together, 5000, &history).steps;
    for (Index step = 0; step < steps; ++step) {
      EXPECT((descend(descent, apart, 1, nullptr).norm < 1e-3) == (step + 1 == steps));
      EXPECT(std::fabs(apart[1] - history.data()[2 * step + 1]) < 1e-13);
    }
  }
}

void test_descent() {
  for (Index size : {1, 2, 4, 5, 37}) {
    const auto n = static_cast<std::size_t>(size);
    std::vector<double> hessian(n * n, 0.01), linear(n, 0.99 + 0.01 * static_cast<double>(size)),
        ones(n, 1), zeros(n);
    for (std::size_t j = 0; j < n; ++j) hessian[j * n + j] = 1;
    for (int kind = 0; kind < 3; ++kind) {
      std::vector<double> params(n), history;
      const Descent descent{
          hessian.data(),      linear.data(), ones.data(), zeros.data(), size, 0.5,
          kind == 2 ? 0.1 : 0, 1e-12,         1e9,         kind == 1};
      const DescentOutcome outcome = descend(descent, params.data(), 1000, &history);
      EXPECT(outcome.norm < 1e-12 && std::fabs(params[0] - 1) < 1e-11 &&
             history.back() == params.back());
    }
  }
}

void test_same_bits_on_any_thread_count() {
  for (auto [collinearity, step] :
       {std::pair{0.0, Step::float64}, {100.0, Step::refined}, {1e5, Step::double_double}}) {
    const Sample<double> sample(30011, 5, 1, Layout::by_row, collinearity);
    const Solution threaded = fitted(sample.table);
    const Call one_thread(1);
    const Solution alone = fitted(sample.table);
    EXPECT(alone.step == step && std::equal(alone.coefs, alone.coefs + 5, threaded.coefs));
    EXPECT(*alone.residual_rms == *threaded.residual_rms);
    EXPECT(std::equal(alone.factor, alone.factor + 25, threaded.factor));
  }
  const Sample<double> many(2500, 3, 700, Layout::by_row, 100);
  const Solution threaded = fitted(many.table);
  const Call one_thread(1);
  EXPECT(std::equal(threaded.coefs, threaded.coefs + 2100, fitted(many.table).coefs));
}

}  // namespace

void test_fits() {
  sweep_tile_edges<double>();
  sweep_tile_edges<float>();
  sweep_tile_edges<int64_t>();
  test_large_shapes();
  sweep_strips<double>();
  sweep_strips<int32_t>();
  test_many_features_by_rows<double>();
  test_many_features_by_rows<int32_t>();
  test_exact_targets();
  test_groups_of_columns();
  test_wide_fits();
  test_refined_wide_fits();
  test_sandwich();
  test_projection();
  test_merged_summaries_and_dependence();
  test_least_norm_and_own_constant();
  test_standard_errors();
  test_descent_in_lanes();
  test_descent();
  test_same_bits_on_any_thread_count();
}

}  // namespace linreg::tests
