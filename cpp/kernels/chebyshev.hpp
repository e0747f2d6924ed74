// The basis in which polynomials are fitted: linreg_fast._methods.chebyshev describes it.
#pragma once

#include "kernels/lane_slots.hpp"
#include "kernels/row_cache.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kBasisRows = 256;

inline Index basis_scratch(const Table& table) {
  return kLanes * RowCache::vectors(table, kBasisRows) + 6 * kBasisRows;
}

inline bool widen_span(const Table& table, Range rows, double shift, Span& span, double* memory) {
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  RowCache cache(table, kBasisRows, scratch);
  Vec least = splat(span.least), most = splat(span.most);
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    if (row >= cache.held.end && !cache.fill(row, smaller(row + kBasisRows, rows.end)))
      return false;
    const Mask counts = (Vec{} < load(cache.values_at(row))) &
                        (lane_numbers() < splat(static_cast<double>(rows.end - row)));
    const Vec x = cache.centred(row, 0, splat(shift), Vec{});
    least = select(counts & (x < least), x, least);
    most = select(counts & (most < x), x, most);
  }
  for (Index i = 0; i < kLanes; ++i) {
    span = {least[i] < span.least ? least[i] : span.least, maximum(span.most, double{most[i]})};
  }
  return true;
}

// Clenshaw's recurrence.
inline bool evaluate_series(const Table& x, Range rows, const Domain& domain, const double* series,
                            Index degree, double* out, double* memory) {
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  RowCache cache(x, kBasisRows, scratch);
  const bool has_factor = domain.unit > 0;
  Vec poison{};
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    if (row >= cache.held.end) cache.copy(row, smaller(row + kBasisRows, rows.end));
    cache.prefetch_after(row, 1);
    const Vec t =
        cache.centred(row, 0, splat(domain.centre), splat(domain.centre_low)) * splat(domain.scale);
    Vec last{}, before{};
    for (Index j = degree - 1; j >= has_factor; --j) {
      const Vec next = multiply_add(t + t, last, splat(series[j]) - before);
      before = last;
      last = next;
    }
    Vec value = multiply_add(t, last, splat(series[has_factor ? 0 : degree]) - before);
    if (has_factor) value = value * (cache.centred(row, 0, Vec{}, Vec{}) * splat(domain.unit));
    poison = multiply_add(t, Vec{}, poison);
    Slots{nullptr, row, 1, smaller(kLanes, rows.end - row)}.put(out, value);
  }
  return sum_lanes(poison) == 0;
}

// Each step of the recurrence takes a block of rows, whose vectors need not wait for each other.
inline void write_basis(const Table& x, Range rows, const Domain& domain, Index degree, Panel high,
                        Panel low, double* memory) {
  constexpr Index kVectors = kBasisRows / kLanes;
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  Precise* const twice = scratch.take<Precise>(3 * kVectors);
  RowCache cache(x, kBasisRows, scratch);
  const bool has_factor = domain.unit > 0;
  for (Index first = rows.begin; first < rows.end; first += kBasisRows) {
    cache.copy(first, smaller(first + kBasisRows, rows.end));
    const Index vectors = divide_up(cache.held.end - first, kLanes);
    Precise *before = twice + kVectors, *current = before + kVectors;
    const auto write = [&](Index j, Index v, Precise own) {
      store(column_of(high, j) + (first - rows.begin) + v * kLanes, own.hi);
      store(column_of(low, j) + (first - rows.begin) + v * kLanes, own.lo);
    };
    for (Index v = 0, row = first; v < vectors; ++v, row += kLanes) {
      cache.prefetch_after(row, 1);
      const double* const lows = cache.lows_at(row);
      const Precise value{load(cache.values_at(row) + cache.stride),
                          lows ? load(lows + cache.stride) : Vec{}};
      Precise step = two_sum(value.hi, splat(-domain.centre));
      if (lows) step = step + two_sum(value.lo, splat(-domain.centre_low));
      // A row outside the domain does not count, and its powers could overflow.
      const Mask is_outside = splat(1.001) < magnitude(step.hi) * splat(domain.scale);
      const auto scaled = [&](Precise own, double scale) {
        return select(is_outside, Precise{}, own) * Precise{splat(scale), Vec{}};
      };
      const Precise t = scaled(step, domain.scale);
      twice[v] = {t.hi + t.hi, t.lo + t.lo};
      before[v] = has_factor ? scaled(value, domain.unit) : Precise{splat(1), Vec{}};
      current[v] = has_factor ? before[v] * t : t;
      if (has_factor) write(0, v, before[v]);
      if (has_factor < degree) write(has_factor, v, current[v]);
    }
    for (Index j = has_factor + 1; j < degree; ++j) {
      for (Index v = 0; v < vectors; ++v)
        write(j, v, before[v] = twice[v] * current[v] - before[v]);
      Precise* const newest = before;
      before = current;
      current = newest;
    }
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
