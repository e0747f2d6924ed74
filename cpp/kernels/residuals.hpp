// Residuals and their products with the columns, one target at a time: for refinement and for the
// loss.
#pragma once

#include "kernels/centring.hpp"
#include "kernels/lane_refinement.hpp"
#include "kernels/row_residuals.hpp"

namespace linreg {
inline namespace LINREG_ISA {

template <bool kLow>
LINREG_INLINE void add_term(BoundedDot& dot, PrecisePanel data, Index j, Index r, Pair<Vec> by) {
  if constexpr (kLow) {
    dot.add(data.at(j, r), by);
  } else {
    dot.add(load(column_of(data.hi, j) + r), by);
  }
}

// Writes weight * residual for kGroup vectors of rows, whose chains of additions then overlap.
template <bool kLow, Index kGroup>
LINREG_INLINE void weigh_residuals(const Table& table, PrecisePanel data, Index target,
                                   const Twofold* params, Index r, PrecisePanel out, Vec& squares) {
  Vec bounds[kGroup];
  BoundedDot dots[kGroup];
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) bounds[g] = Vec{};
  for (Index j = 1; j <= table.features; ++j) {
    const Vec size = splat(fabs(params[j].hi));
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      const Vec value = load(column_of(data.hi, j) + r + g * kLanes);
      bounds[g] = multiply_add(magnitude(value), size, bounds[g]);
    }
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) dots[g].start(bounds[g]);
  for (Index j = 1; j <= table.features; ++j) {
    const Pair<Vec> slope{splat(params[j].hi), splat(params[j].lo)};
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) add_term<kLow>(dots[g], data, j, r + g * kLanes, slope);
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) {
    const Index at = r + g * kLanes;
    const Pair<Vec> observed{load(column_of(data.hi, target) + at),
                             kLow ? load(column_of(data.lo, target) + at) : Vec{}};
    const Pair<Vec> residual =
        observed - dots[g].finish(bounds[g]) - Pair<Vec>{splat(params->hi), splat(params->lo)};
    const Vec weight = load(data.hi.data + at);
    const Pair<Vec> weighted = table.weights
                                   ? residual * Pair<Vec>{weight, Vec{}}
                                   : Pair<Vec>{residual.hi * weight, residual.lo * weight};
    out.set(0, at, weighted);
    squares = multiply_add(weighted.hi, residual.hi, squares);
  }
}

// sums[g] += column j + g . weighted residuals.
template <bool kLow, Index kGroup>
LINREG_INLINE void correlate(PrecisePanel data, PrecisePanel weighted, Index j, Index count,
                             Twofold* sums) {
  Vec bounds[kGroup];
  BoundedDot dots[kGroup];
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) bounds[g] = Vec{};
  for (Index r = 0; r < count; r += kLanes) {
    const Vec size = magnitude(load(weighted.hi.data + r));
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      bounds[g] = multiply_add(magnitude(load(column_of(data.hi, j + g) + r)), size, bounds[g]);
    }
  }
  LINREG_UNROLL
  for (Index g = 0; g < kGroup; ++g) dots[g].start(bounds[g]);
  for (Index r = 0; r < count; r += kLanes) {
    const Pair<Vec> residual = weighted.at(0, r);
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) add_term<kLow>(dots[g], data, j + g, r, residual);
  }
  add_lanes(sums, sum_dots<kGroup>(dots, bounds), kGroup);
}

// Adds the sums of one row with weight w to `sums`: w r^2, w r, and w r x for each feature.
template <class Value>
LINREG_INLINE void add_residual(Index p, Pair<Vec> residual, const Value& value, Vec weight,
                                bool is_weighted, Pair<Vec>* __restrict sums) {
  residual = two_sum(residual.hi, residual.lo);
  const Pair<Vec> weighted = is_weighted ? residual * Pair<Vec>{weight, Vec{}} : residual;
  sums[0].hi = multiply_add(weighted.hi, residual.hi, sums[0].hi);
  add_loosely(sums[1], weighted);
  LINREG_UNROLL
  for (Index j = 0; j < p; ++j) {
    const Pair<Vec> product = two_product(weighted.hi, value(j));
    add_loosely(sums[2 + j], {product.hi, multiply_add(weighted.lo, value(j), product.lo)});
  }
}

// All the sums of a target in one sweep, as is faster while they fit the registers. The slopes are
// float64. Dense columns are read where they are.
template <Index kFeatures, bool kExact>
void residuals_in_one_sweep(const Table& table, Range rows, const Twofold* all_params,
                            const double* anchors, Panel panel, Twofold* all_sums) {
  const bool dense = is_dense(table, Type::float64);
  const Index steps = table.targets * panel.rows / (4 * kLanes);
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    const bool in_place = dense && count % kLanes == 0;
    if (!in_place) pack_values(table, block, nullptr, panel);
    add_weights(table, block, panel, all_sums);
    for (Index t = 0; t < table.targets; ++t) {
      const Twofold* const params = all_params + t * (kFeatures + 1);
      const double* columns[kFeatures + 1];
      Vec coef[kFeatures];
      for (Index j = 0; j <= kFeatures; ++j) {
        const Index own = j < kFeatures ? j : j + t;
        columns[j] = in_place
                         ? reinterpret_cast<const double*>(table.columns[own].data) + block.begin
                         : column_of(panel, 1 + own);
        if (j < kFeatures) coef[j] = splat(params[1 + j].hi);
      }
      Pair<Vec> sums[kFeatures + 2] = {};
      const Pair<Vec> intercept{splat(params->hi), splat(params->lo)};
      for (Index r = 0; r < count; r += kLanes) {
        if (r % (4 * kLanes) == 0) prefetcher.step();
        const auto value = [&](Index j) { return load(columns[j] + r); };
        const Pair<Vec> residual = residual_of(kFeatures, coef, intercept, value);
        const Vec weight = load(panel.data + r);
        if constexpr (kExact) {
          add_residual(kFeatures, residual, value, weight,
                       rows_vary_in_weight(table) || r + kLanes > count, sums);
        } else {
          const Vec rounded = residual.hi + residual.lo, weighted = rounded * weight;
          sums[0].hi = multiply_add(weighted, rounded, sums[0].hi);
          sums[1].hi = multiply_add(rounded, weight, sums[1].hi);
          LINREG_UNROLL
          for (Index j = 0; j < kFeatures; ++j) {
            sums[2 + j].hi = multiply_add(weighted, value(j) - splat(anchors[j]), sums[2 + j].hi);
          }
        }
      }
      Twofold* const out = all_sums + t * (kFeatures + 2);
      const auto total_of = [&](Index j) {
        return kExact ? sum_lanes(sums[j]) : twofold(sum_lanes(sums[j].hi));
      };
      for (Index j = 0; j < kFeatures + 2; ++j) {
        out[j] = out[j] + total_of(j);
        if (!kExact && j >= 2) out[j] = out[j] + total_of(1) * twofold(anchors[j - 2]);
      }
    }
  });
}

template <bool kLow>
void residuals_of(const Table& table, Range rows, const Twofold* all_params, bool gradient,
                  const double* anchors, Panel panel, Twofold* all_sums) {
  constexpr Index kGroup = smaller(4, kLanes);
  const Index columns = width(table) + 1, terms = table.features + 1;
  const PrecisePanel data{panel, columns_from(panel, columns + 2)};
  const PrecisePanel weighted{columns_from(panel, columns), columns_from(panel, columns + 1)};
  const Index steps = panel.rows / (kGroup * kLanes) + (gradient ? terms / kGroup : 0) + 1;
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    const Index count = block.end - block.begin;
    prefetcher.step();
    pack_values(table, block, nullptr, data.hi);
    if (kLow) pack_low_parts(table, block, data.lo);
    add_weights(table, block, data.hi, all_sums);
    for (Index t = 0; t < table.targets; ++t) {
      if (columns > kColumnsWorthChecking) checkpoint();
      const Twofold* params = all_params + t * terms;
      Twofold* sums = all_sums + t * (terms + 1);
      Vec squares{};
      Index r = 0;
      for (; r + kGroup * kLanes <= count; r += kGroup * kLanes) {
        prefetcher.step();
        weigh_residuals<kLow, kGroup>(table, data, terms + t, params, r, weighted, squares);
      }
      for (; r < count; r += kLanes) {
        weigh_residuals<kLow, 1>(table, data, terms + t, params, r, weighted, squares);
      }
      sums[0] = sums[0] + twofold(sum_lanes(squares));
      if (!gradient) continue;
      Pair<Vec> total{};
      for (r = 0; r < count; r += kLanes) {
        const Pair<Vec> term = weighted.at(0, r), sum = two_sum(total.hi, term.hi);
        total = {sum.hi, total.lo + (sum.lo + term.lo)};
      }
      const Twofold block_total = sum_lanes(two_sum(total.hi, total.lo));
      sums[1] = sums[1] + block_total;
      if (anchors && !kLow) {
        add_plain_gradient<false>(data.hi, count, table.features, anchors, weighted.hi.data,
                                  block_total, sums + 2, prefetcher);
        continue;
      }
      Index j = 1;
      for (; j + kGroup <= terms; j += kGroup) {
        prefetcher.step();
        correlate<kLow, kGroup>(data, weighted, j, count, sums + 1 + j);
      }
      for (; j < terms; ++j) correlate<kLow, 1>(data, weighted, j, count, sums + 1 + j);
    }
  });
}

inline void residuals(const Table& table, Range rows, const Twofold* params, unsigned char need,
                      const double* anchors, Panel panel, Twofold* sums) {
  const bool gradient = need & kGradient;
  if (need & kExactGradient) anchors = nullptr;
  bool slopes_are_plain = true;
  for (Index t = 0; t < table.targets; ++t) {
    for (Index j = 1; j <= table.features; ++j)
      slopes_are_plain &= params[t * (table.features + 1) + j].lo == 0;
  }
  if (slopes_are_plain && lies_by_rows(table)) {
    return with_type(table.columns->type, [&](auto element) {
      residuals_by_rows<decltype(element)>(table, rows, params, gradient, anchors, panel, sums);
    });
  }
  if (gradient && anchors && !(need & kExactResiduals) && table.features <= kMostPlainFeatures) {
    return plain_residuals(table, rows, params, anchors, panel, sums);
  }
  if (gradient && slopes_are_plain && !has_low_parts(table) &&
      table.features <= kMostSweptFeatures) {
    return with_features<kMostSweptFeatures>(table.features, [&](auto features) {
      constexpr Index kFeatures = larger(decltype(features)::value, 1);
      const auto sweep = anchors ? residuals_in_one_sweep<kFeatures, false>
                                 : residuals_in_one_sweep<kFeatures, true>;
      sweep(table, rows, params, anchors, panel, sums);
    });
  }
  (has_low_parts(table) ? residuals_of<true> : residuals_of<false>)(table, rows, params, gradient,
                                                                    anchors, panel, sums);
}

}  // namespace LINREG_ISA
}  // namespace linreg
