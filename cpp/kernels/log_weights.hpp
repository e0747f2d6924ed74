// The sum of the weights' logarithms, which a likelihood needs, from products of many at a time.
#pragma once

#include "kernels/row_cache.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kLoggedRows = 256;

inline Index log_scratch(const Table& table) {
  return kLanes * RowCache::vectors(table, kLoggedRows);
}

LINREG_OUTLINE inline double sum_logs(Vec values) {
  double total = 0;
  for (Index i = 0; i < kLanes; ++i) total += log(values[i]);
  return total;
}

inline double log_weights(const Table& table, Range rows, double* memory) {
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  RowCache cache(table, kLoggedRows, scratch);
  Vec product = splat(1);
  double total = 0;
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    if (row >= cache.held.end) cache.copy(row, smaller(row + kLoggedRows, rows.end));
    cache.prefetch_after(row, width(table));
    Vec weight = load(cache.values_at(row));
    for (Index j = 1; j <= width(table); ++j) {
      weight = multiply_add(load(cache.values_at(row) + j * cache.stride), Vec{}, weight);
    }
    weight = select(Vec{} < weight, weight, splat(1));
    const Vec next = product * weight;
    if (all_lanes((splat(1e-290) < next) & (next < splat(1e290)))) {
      product = next;
    } else {
      total += sum_logs(product);
      product = weight;
    }
  }
  // One logarithm will mostly do for all lanes.
  double whole = 1;
  for (Index i = 0; i < kLanes; ++i) whole *= product[i];
  const bool is_moderate = all_lanes((splat(1e-30) < product) & (product < splat(1e30)));
  return total + (is_moderate ? log(whole) : sum_logs(product));
}

}  // namespace LINREG_ISA
}  // namespace linreg
