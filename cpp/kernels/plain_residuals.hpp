// The parts of a pass over a few targets' residuals for which float64 will do.
#pragma once

#include "kernels/pack.hpp"
#include "kernels/prefetch.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The bound on a float64 residual's error allows for sums of up to so many terms.
constexpr Index kMostPlainFeatures = 128;

// Packs the weights, and adds them to the last of the sums.
LINREG_INLINE void add_weights(const Table& table, Range block, Panel panel, Twofold* all_sums) {
  const auto kept = static_cast<double>(pack_weights(table, block, panel));
  Vec weight{};
  for (Index r = 0; table.weights && r < block.end - block.begin; r += kLanes) {
    weight = weight + load(panel.data + r);
  }
  Twofold& total = all_sums[table.targets * (table.features + 2)];
  total = total + twofold(table.weights ? sum_lanes(weight) : kept);
}

// Writes weight * (column `target` - constant - slopes . X) to `out`, and returns the weighted
// squares.
inline double weigh_plain_residuals(Panel panel, Index count, Index features, Index target,
                                    double constant, const Twofold* slopes, double* out,
                                    Prefetcher& prefetcher) {
  constexpr Index kGroup = 8;
  Vec squares{};
  for (Index first = 0; first < count; first += kGroup * kLanes) {
    prefetcher.step();
    Index rows[kGroup];
    Vec fitted[kGroup];
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      rows[g] = first + g * kLanes < count ? first + g * kLanes : first;
      fitted[g] = Vec{};
    }
    for (Index j = 0; j < features; ++j) {
      const Vec slope = splat(slopes[j].hi);
      LINREG_UNROLL
      for (Index g = 0; g < kGroup; ++g) {
        fitted[g] = multiply_add(load(column_of(panel, 1 + j) + rows[g]), slope, fitted[g]);
      }
    }
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      if (first + g * kLanes >= count) continue;
      const Vec residual = (load(column_of(panel, target) + rows[g]) - fitted[g]) - splat(constant);
      const Vec weighted = load(panel.data + rows[g]) * residual;
      store(out + rows[g], weighted);
      squares = multiply_add(weighted, residual, squares);
    }
  }
  return sum_lanes(squares);
}

// sums[j] += column j of X . weighted residuals, summed about its anchor. `total` is their own sum.
// With kShifted, the anchors have been taken off already.
template <bool kShifted>
void add_plain_gradient(Panel panel, Index count, Index features, const double* anchors,
                        const double* weighted, Twofold total, Twofold* sums,
                        Prefetcher& prefetcher) {
  for (Index first = 0; first < features; first += kLanes) {
    prefetcher.step();
    const double* columns[kLanes];
    double shifts[kLanes];
    Vec dots[kLanes];
    LINREG_UNROLL
    for (Index e = 0; e < kLanes; ++e) {
      columns[e] = column_of(panel, 1 + smaller(first + e, features - 1));
      shifts[e] = anchors[smaller(first + e, features - 1)];
      dots[e] = Vec{};
    }
    for (Index r = 0; r < count; r += kLanes) {
      const Vec residual = load(weighted + r);
      LINREG_UNROLL
      for (Index e = 0; e < kLanes; ++e) {
        const Vec value = load(columns[e] + r);
        dots[e] = multiply_add(kShifted ? value : value - splat(shifts[e]), residual, dots[e]);
      }
    }
    transpose(dots);
    Vec sum = dots[0];
    LINREG_UNROLL
    for (Index e = 1; e < kLanes; ++e) sum = sum + dots[e];
    const Pair<Vec> back =
        Pair<Vec>{splat(total.hi), splat(total.lo)} * Pair<Vec>{load(shifts), Vec{}};
    add_lanes(sums + first, back + Pair<Vec>{sum, Vec{}}, features - first);
  }
}

// As Kernels::residuals, with nothing in double-double but the sums of the blocks.
inline void plain_residuals(const Table& table, Range rows, const Twofold* all_params,
                            const double* anchors, Panel panel, Twofold* all_sums) {
  const Index p = table.features;
  // The targets are measured from their fitted values at the anchors.
  double shift[kMostPlainFeatures + kManyResiduals], lows[kManyResiduals];
  memcpy(shift, anchors, static_cast<size_t>(p) * sizeof(double));
  for (Index t = 0; t < table.targets; ++t) {
    const Twofold* const params = all_params + t * (p + 1);
    Twofold value = params[0];
    for (Index j = 0; j < p; ++j) value = value + params[1 + j] * twofold(anchors[j]);
    shift[p + t] = value.hi;
    lows[t] = value.lo;
  }
  double* const weighted = column_of(panel, width(table) + 1);
  const Index steps =
      table.targets * (divide_up(panel.rows, 8 * kLanes) + divide_up(p, kLanes)) + 1;
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    prefetcher.step();
    pack_values(table, block, shift, panel);
    add_weights(table, block, panel, all_sums);
    for (Index t = 0; t < table.targets; ++t) {
      Twofold* const sums = all_sums + t * (p + 2);
      const double squares = weigh_plain_residuals(
          panel, count, p, 1 + p + t, lows[t], all_params + t * (p + 1) + 1, weighted, prefetcher);
      Vec lanes{};
      for (Index r = 0; r < count; r += kLanes) lanes = lanes + load(weighted + r);
      const Twofold total = twofold(sum_lanes(lanes));
      sums[0] = sums[0] + twofold(squares);
      sums[1] = sums[1] + total;
      add_plain_gradient<true>(panel, count, p, anchors, weighted, total, sums + 2, prefetcher);
    }
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
