// The pass over a few targets' residuals, for many features that lie row by row. Turning those into
// a panel would cost more than the arithmetic, so they are read in place, with vectors across them.
#pragma once

#include "kernels/centring.hpp"
#include "kernels/lane_numbers.hpp"
#include "kernels/plain_residuals.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// With fewer features, adding up the lanes of each row costs more than turning it. A table that
// fits the cache turns quickly, and needs more.
constexpr Index kFewestRowFeatures = 28, kFewestCachedRowFeatures = 96, kCachedValues = 1 << 17;

inline bool lies_by_rows(const Table& table) {
  const Column& first = *table.columns;
  const bool is_cached = table.rows * table.features <= kCachedValues;
  bool by_rows = table.features >= (is_cached ? kFewestCachedRowFeatures : kFewestRowFeatures) &&
                 !table.order && !table.drop_missing && !has_low_parts(table);
  for (Index j = 1; by_rows && j < table.features; ++j) {
    const Column& column = table.columns[j];
    by_rows = column.type == first.type && column.stride == first.stride &&
              column.data - first.data == j * size_of(first.type);
  }
  return by_rows;
}

// Some rows of X. The last vector of each overlaps the one before it.
template <class Element>
struct RowBlock {
  const char* data;
  Index stride, rows, features;

  LINREG_INLINE Index vectors() const { return divide_up(features, kLanes); }
  LINREG_INLINE Index start(Index v) const { return smaller(v * kLanes, features - kLanes); }
  LINREG_INLINE const char* address(Index r, Index v) const {
    return data + r * stride + start(v) * Index{sizeof(Element)};
  }
  LINREG_INLINE Vec at(Index r, Index v) const { return read_adjacent<Element>(address(r, v)); }

  // Of a vector of rows, of which those past the last repeat it. It fetches the next block's.
  LINREG_INLINE Pair<Vec> fitted(Index first, const Vec* slopes) const {
    Index own[kLanes];
    Vec bounds[kLanes] = {};
    BoundedDot dots[kLanes];
    LINREG_UNROLL
    for (Index i = 0; i < kLanes; ++i) own[i] = smaller(first + i, rows - 1);
    for (Index v = 0; v < vectors(); ++v) {
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) {
        bounds[i] = multiply_add(magnitude(at(own[i], v)), magnitude(slopes[v]), bounds[i]);
      }
    }
    LINREG_UNROLL
    for (Index i = 0; i < kLanes; ++i) dots[i].start(bounds[i]);
    for (Index v = 0; v < vectors(); ++v) {
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) {
        prefetch(address(own[i], v) + rows * stride);
        dots[i].add(at(own[i], v), slopes[v]);
      }
    }
    return sum_dots<kLanes>(dots, bounds);
  }

  // The products of kGroup vectors of features with the weighted residuals, whose sum is `total`.
  // Given anchors they are summed in float64 about those.
  template <Index kGroup>
  LINREG_INLINE void add_products(Index first, PrecisePanel weighted, Twofold total,
                                  const double* anchors, Twofold* sums) const {
    Vec plain[kGroup] = {}, shifts[kGroup];  // without anchors, the first are bounds
    BoundedDot dots[kGroup] = {};
    const auto for_each_term = [&](const auto& add) LINREG_LAMBDA {
      for (Index r = 0; r < rows; ++r) {
        const Pair<Vec> residual{splat(weighted.hi.data[r]), splat(weighted.lo.data[r])};
        LINREG_UNROLL
        for (Index g = 0; g < kGroup; ++g) add(g, at(r, first + g), residual);
      }
    };
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g)
      shifts[g] = anchors ? load(anchors + start(first + g)) : Vec{};
    if (anchors) {
      for_each_term([&](Index g, Vec x, Pair<Vec> residual) LINREG_LAMBDA {
        plain[g] = multiply_add(x - shifts[g], residual.hi, plain[g]);
      });
    } else {
      for_each_term([&](Index g, Vec x, Pair<Vec> residual) LINREG_LAMBDA {
        plain[g] = multiply_add(magnitude(x), magnitude(residual.hi), plain[g]);
      });
      LINREG_UNROLL
      for (Index g = 0; g < kGroup; ++g) dots[g].start(plain[g]);
      for_each_term([&](Index g, Vec x, Pair<Vec> residual)
                        LINREG_LAMBDA { dots[g].add(x, residual); });
    }
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      const Pair<Vec> terms =
          anchors ? plus(times(Pair<Vec>{splat(total.hi), splat(total.lo)}, shifts[g]), plain[g])
                  : dots[g].parts(plain[g]);
      const Mask is_new = are_new(first + g);
      add_lanes(sums + start(first + g), select(is_new, terms, Pair<Vec>{}), kLanes);
    }
  }

  LINREG_INLINE Mask are_new(Index v) const {
    return splat(static_cast<double>(v * kLanes - start(v))) <= lane_numbers();
  }
};

// As Kernels::residuals, for slopes in float64. The residuals are always exact.
template <class Element>
void residuals_by_rows(const Table& table, Range rows, const Twofold* all_params, bool gradient,
                       const double* anchors, Panel panel, Twofold* all_sums) {
  constexpr Index kBlockValues = 16384, kGroup = 4;
  const Index p = table.features, vectors = divide_up(p, kLanes);
  Table y = table;
  y.columns += p;
  y.features = 0;
  panel.rows = smaller(smaller(panel.rows, 128), round_up(kBlockValues / p + 16, kMostLanes));
  const Panel given = take_columns(panel, 1 + table.targets);
  const PrecisePanel weighted = take_precise_columns(panel, 1);
  Vec* const all_slopes = reinterpret_cast<Vec*>(panel.data);
  RowBlock<Element> x{nullptr, table.columns->stride, 0, p};
  for (Index e = 0; e < table.targets * vectors; ++e) {
    const Twofold* const own = all_params + e / vectors * (p + 1) + 1 + x.start(e % vectors);
    all_slopes[e] = select(x.are_new(e % vectors), load_pairs(own).hi, Vec{});
  }
  for_each_block(y, rows, given, 1, [&](Range block, Prefetcher& prefetcher) {
    if (p > kColumnsWorthChecking) checkpoint();
    prefetcher.step();
    x.data = table.columns->data + block.begin * x.stride;
    x.rows = block.end - block.begin;
    pack_values(y, block, nullptr, given);
    add_weights(y, block, given, all_sums + table.targets * p);
    for (Index t = 0; t < table.targets; ++t) {
      const Twofold intercept = all_params[t * (p + 1)];
      Twofold* const sums = all_sums + t * (p + 2);
      Vec squares{};
      Pair<Vec> lanes{};
      for (Index r = 0; r < x.rows; r += kLanes) {
        const Pair<Vec> fitted = x.fitted(r, all_slopes + t * vectors);
        const Pair<Vec> residual = Pair<Vec>{load(column_of(given, 1 + t) + r), Vec{}} - fitted -
                                   Pair<Vec>{splat(intercept.hi), splat(intercept.lo)};
        const Pair<Vec> own = residual * Pair<Vec>{load(given.data + r), Vec{}};
        weighted.set(r, own);
        squares = multiply_add(own.hi, residual.hi, squares);
        lanes = lanes + own;
      }
      sums[0] = sums[0] + twofold(sum_lanes(squares));
      if (!gradient) continue;
      const Twofold total = sum_lanes(lanes);
      sums[1] = sums[1] + total;
      Index v = 0;
      for (; v + kGroup <= vectors; v += kGroup) {
        x.template add_products<kGroup>(v, weighted, total, anchors, sums + 2);
      }
      for (; v < vectors; ++v) x.template add_products<1>(v, weighted, total, anchors, sums + 2);
    }
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
