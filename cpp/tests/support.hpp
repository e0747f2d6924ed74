// Test data, and a plain solver in long double to judge the core by.
#pragma once

#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "solvers/least_squares.hpp"

namespace linreg::tests {

inline int checks = 0, failures = 0;

#define EXPECT(condition)                                                                   \
  do {                                                                                      \
    ++checks;                                                                               \
    if (!(condition) && ++failures < 20) {                                                  \
      std::printf("%s:%d: %s failed with the %s kernels\n", __FILE__, __LINE__, #condition, \
                  kernels().name);                                                          \
    }                                                                                       \
  } while (false)

enum class Layout { by_row, by_column, reversed };

// [X, y] and weights in allocations of exactly their size, so that a sanitizer sees any overrun.
template <class Element>
struct Sample {
  Sample(Index rows, Index features, Index targets, Layout layout, double collinearity = 0)
      : values(static_cast<std::size_t>(rows * (features + targets))),
        weights(static_cast<std::size_t>(rows)) {
    const Index width = features + targets, size = sizeof(Element);
    const Index row_step = layout == Layout::by_row      ? width
                           : layout == Layout::by_column ? 1
                                                         : -width;
    const Index column_step = layout == Layout::by_column ? rows : 1;
    Element* first = values.data() + (row_step < 0 ? (rows - 1) * width : 0);
    std::mt19937_64 engine(static_cast<uint64_t>(rows * 1000 + width));
    const auto random = [&] { return static_cast<double>(engine() >> 11) * 0x1p-52 - 1; };
    for (Index r = 0; r < rows; ++r) {
      const double shared = collinearity * random();
      for (Index j = 0; j < width; ++j) {
        first[r * row_step + j * column_step] =
            static_cast<Element>(1000 * (random() + shared + 0.5));
      }
      weights[static_cast<std::size_t>(r)] = 1.5 + random();
    }
    const Type type = std::is_integral_v<Element> ? (size == 8 ? Type::int64 : Type::int32)
                                                  : (size == 8 ? Type::float64 : Type::float32);
    for (Index j = 0; j < width; ++j) {
      columns.push_back({reinterpret_cast<const char*>(first + j * column_step), row_step * size,
                         type, 0, nullptr});
    }
    columns.push_back(
        {reinterpret_cast<const char*>(weights.data()), 8, Type::float64, 0, nullptr});
    table = {columns.data(), rows, features, targets, nullptr, nullptr, false};
  }

  void use_weights() { table.weights = &columns.back(); }

  std::vector<Element> values;
  std::vector<double> weights;
  std::vector<Column> columns;
  Table table;
};

// Whether `coef` solves the given positions of the table, by Gram-Schmidt on [1, X, y].
inline bool solves(const Table& table, Range rows, Index target, const double* coef,
                   double tolerance) {
  using Wide = std::vector<long double>;
  const auto p = static_cast<std::size_t>(table.features);
  std::vector<Wide> columns(p + 2), multiples(p + 1, Wide(p + 2));
  for (Index position = rows.begin; position < rows.end; ++position) {
    const Index row = source_row(table, position);
    const long double root = std::sqrt(static_cast<long double>(checked_weight(table, row)));
    for (std::size_t j = 0; root > 0 && j < p + 2; ++j) {
      const Index column = static_cast<Index>(j) - 1 + (j == p + 1 ? target : 0);
      columns[j].push_back(root * (j == 0 ? 1 : value_at(table.columns[column], row)));
    }
  }
  const auto dot = [&](std::size_t a, std::size_t b) {
    long double sum = 0;
    for (std::size_t r = 0; r < columns[a].size(); ++r) sum += columns[a][r] * columns[b][r];
    return sum;
  };
  for (std::size_t i = 0; i <= p; ++i) {
    const long double square = dot(i, i);
    for (std::size_t j = i + 1; j < p + 2; ++j) {
      multiples[i][j] = dot(i, j) / square;
      for (std::size_t r = 0; r < columns[j].size(); ++r)
        columns[j][r] -= multiples[i][j] * columns[i][r];
    }
  }
  Wide wanted(p + 1);
  long double error = 0, size = 1;
  for (std::size_t i = p; i > 0; --i) {
    wanted[i] = multiples[i][p + 1];
    for (std::size_t j = i + 1; j <= p; ++j) wanted[i] -= multiples[i][j] * wanted[j];
    error += std::fabs(wanted[i] - coef[i - 1]);
    size += std::fabs(wanted[i]);
  }
  return error <= tolerance * size;
}

inline Solution fitted(const Table& table, const Model& model = {}) {
  Solution solution(table.features, table.targets);
  EXPECT(fit(table, model, solution));
  return solution;
}

void test_fits();
void test_many_fits();
void test_polynomials();
void test_pool();

}  // namespace linreg::tests
