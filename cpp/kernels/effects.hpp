// Rows in levels: the range of their labels, and what is left when the levels' values are taken
// off.
#pragma once

#include "kernels/lane_slots.hpp"
#include "kernels/pack.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The compiler vectorises this for each instruction set.
inline void find_extremes(const int64_t* keys, Range rows, int64_t& least, int64_t& most) {
  int64_t low = keys[rows.begin], high = low;
  for (Index row = rows.begin; row < rows.end; ++row) {
    low = keys[row] < low ? keys[row] : low;
    high = keys[row] > high ? keys[row] : high;
  }
  least = low;
  most = high;
}

constexpr Index kEffectRows = 128;

inline Index effect_scratch(const Table& table, Index effects) {
  return (width(table) + 1) * (kEffectRows + kMostLanes) + effects * kEffectRows;
}

// The rows are packed straight into `high`.
inline void subtract_effects(const Table& table, Range rows, const LevelValues* effects,
                             Index count, Grid<double> high, double* low, double* scratch) {
  const Index columns = width(table);
  const bool has_lows = has_low_parts(table), is_exact = low || has_lows || count > 1;
  const Panel lows{scratch, kEffectRows, kEffectRows + kMostLanes};
  const auto levels = reinterpret_cast<const double**>(column_of(lows, columns + 1));
  for (Index first = rows.begin; first < rows.end; first += kEffectRows) {
    const Range block{first, smaller(first + kEffectRows, rows.end)};
    const Index length = block.end - first;
    const Panel values{high.data + (first - rows.begin) - high.stride, kEffectRows, high.stride};
    pack_values(table, block, nullptr, values);
    if (has_lows) pack_low_parts(table, block, lows);
    for (Index e = 0; e < count; ++e) {
      const auto [codes, own] = effects[e];
      const double** const level = levels + e * kEffectRows;
      for (Index r = 0; r < length; ++r) {
        prefetch(level[r] = own + codes[first + r] * columns);
        if (r % 8) continue;
        prefetch(codes + first + r + 4 * kEffectRows);
        if (e == 0) prefetch_rows(table, first + r + 2 * kEffectRows, columns);
      }
      for (Index r = length; r % kLanes; ++r) level[r] = own;
    }
    for (Index j = 0; j < columns && (count > 0 || is_exact); ++j) {
      double* const column = column_of(values, 1 + j);
      const auto taken = [&](Index e, Index r) {
        return from_lanes([own = levels + e * kEffectRows + r, j](Index i) { return own[i][j]; });
      };
      for (Index r = 0; !is_exact && r < length; r += kLanes) {
        store(column + r, load(column + r) - taken(0, r));
      }
      for (Index r = 0; is_exact && r < length; r += kLanes) {
        Precise left{load(column + r), has_lows ? load(column_of(lows, 1 + j) + r) : Vec{}};
        for (Index e = 0; e < count; ++e) {
          const Precise step = two_sum(left.hi, -taken(e, r));
          left = {step.hi, step.lo + left.lo};
        }
        left = two_sum(left.hi, left.lo);
        store(column + r, left.hi);
        if (low) store(low + j * high.stride + (first - rows.begin) + r, left.lo);
      }
    }
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
