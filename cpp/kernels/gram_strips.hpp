// The passes over a wide table, in float64 and in double-double. The leading columns are packed
// once for each block, and the other targets pass them a sweep at a time.
#pragma once

#include "kernels/centring.hpp"
#include "kernels/product.hpp"
#include "kernels/strips.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// For each block, calls pack_leading(block, count of columns), and then add(block, some columns,
// whether they are among the leading ones, what to do between tiles) for all the given columns.
template <class PackLeading, class Add>
LINREG_INLINE void walk_strips(const Table& table, Range rows, Range columns, Panel panel,
                               const PackLeading& pack_leading, const Add& add) {
  const Index leading = leading_columns(table), terms = table.features + 1;
  // A gap in any leading column drops its row.
  const Index needed = table.drop_missing ? leading : smaller(leading, columns.end);
  const Range inside{columns.begin, smaller(leading, columns.end)};
  const Range outside{larger(leading, columns.begin), columns.end};
  const Index tiles = count_tiles(1, terms, columns.end - columns.begin, columns.begin);
  const Index sweep_tiles =
      count_tiles(1, terms, smaller(kSweep, outside.end - outside.begin), terms);
  for_each_block(table, rows, panel, needed - 1, tiles, [&](Range block, Prefetcher& features) {
    if (terms > kColumnsWorthChecking / 2) checkpoint();
    pack_leading(block, needed);
    if (inside.begin < inside.end) add(block, inside, true, [&] { features.step(); });
    for_each_sweep(table, block, block_from(block.end, rows, panel), outside, sweep_tiles,
                   [&](Range sweep, Prefetcher& targets) {
                     add(block, sweep, false, [&] {
                       features.step();
                       targets.step();
                     });
                   });
  });
}

// The first of some columns' vectors that holds a target.
LINREG_INLINE Index first_target_vector(const Table& table, Range columns) {
  return larger(table.features + 1 - columns.begin, 0) / kLanes * kLanes;
}

// With one strip of features, a target's value is needed just once, and packing it would cost more
// than its products. This reads `used` neighbouring targets in place, and prefetches `ahead` bytes.
template <class Element, class Emit>
void multiply_in_place(const Column& first, Range rows, Index used, const double* shift,
                       Index ahead, const double* features, Index terms, const Emit& emit) {
  constexpr Index kVectors = kRegisters / 16, kSize = sizeof(Element);
  for (Index j = 0; j < used; j += kVectors * kLanes) {
    Vec sums[kMostLanes + 1][kVectors] = {};
    const char* row = first.data + rows.begin * first.stride + j * kSize;
    for (Index r = 0; r < rows.end - rows.begin; ++r, row += first.stride) {
      LINREG_UNROLL
      for (Index v = 0; v < kVectors; ++v) {
        prefetch(row + v * kLanes * kSize + ahead);
        const Vec y =
            read_adjacent<Element>(row + v * kLanes * kSize) - load(shift + j + v * kLanes);
        sums[kMostLanes][v] = multiply_add(y, y, sums[kMostLanes][v]);
        LINREG_UNROLL
        for (Index i = 0; i < kMostLanes; ++i) {
          sums[i][v] = multiply_add(splat(features[r * kMostLanes + i]), y, sums[i][v]);
        }
      }
    }
    LINREG_UNROLL
    for (Index v = 0; v < kVectors; ++v) {
      LINREG_UNROLL
      for (Index i = 0; i < kMostLanes; ++i) {
        if (i < terms) emit(i, j + v * kLanes, sums[i][v]);
      }
      emit(terms, j + v * kLanes, sums[kMostLanes][v]);
    }
  }
}

inline Index gram_strips(const Table& table, Range rows, Range columns, const double* shift,
                         Panel panel, Grid<double> sums) {
  const Panel roots = take_columns(panel, 1);
  const Panel swept = take_columns(panel, kSweep), leading = panel;
  const Index terms = table.features + 1;
  const bool weighted = rows_vary_in_weight(table);
  Index kept = 0, kept_of_block = 0;
  const auto pack_leading = [&](Range block, Index needed) {
    const Index count = block.end - block.begin;
    pack_strips(table, block, {0, needed}, shift, leading);
    kept += kept_of_block = weighted ? find_weights(table, block, leading, roots) : count;
    if (!weighted) return;
    // With the roots of the weights, the same strips serve as both operands.
    for (Index r = 0; r < count; r += kLanes) {
      store(roots.data + r, square_root(load(roots.data + r)));
    }
    scale_rows(leading, count, needed, roots.data);
  };
  const auto add = [&](Range block, Range some, bool is_leading, const auto& between) {
    const Index count = block.end - block.begin, used = some.end - some.begin;
    const Panel right = is_leading ? columns_from(leading, some.begin) : swept;
    const auto emit =
        adding_to<double>({sums.data + some.begin - columns.begin, sums.stride}, used);
    if (!is_leading && !weighted && terms <= kMostLanes && used % (2 * kMostLanes) == 0 &&
        count_neighbours(table, some.begin, some.end) == used) {
      const Column& first = table.columns[some.begin - 1];
      const Index back =
          (larger(columns.begin, leading_columns(table)) - some.begin) * size_of(first.type);
      const Index ahead =
          some.end < columns.end ? kSweep * size_of(first.type) : back + count * first.stride;
      return with_type(first.type, [&](auto element) {
        multiply_in_place<decltype(element)>(first, block, used, shift + some.begin - 1, ahead,
                                             leading.data, terms, emit);
      });
    }
    if (!is_leading) {
      pack_strips(table, block, some, shift, swept);
      if (table.drop_missing) clear_gaps(swept, count, used, roots.data);
      if (weighted) scale_rows(swept, count, used, roots.data);
    }
    // A block without weight, such as a fold's test rows, need only show any value to refuse.
    const Index height = kept_of_block > 0 ? terms : 1;
    multiply({as_strips(leading), as_strips(right), count, height, used, some.begin}, between,
             emit);
    for (Index j = first_target_vector(table, some); j < used; j += kLanes) {
      emit(terms, j, sum_squares(entry_of(right, 0, j), count));
    }
  };
  walk_strips(table, rows, columns, panel, pack_leading, add);
  return kept;
}

// Strips of exact differences, and the same times the weights.
struct PreciseStrips {
  PrecisePanel values, weighted;
  double* norms;
  bool has_lows = false;

  PreciseStrips(Panel& rest, Index columns, bool has_weights)
      : values(take_precise_columns(rest, columns)),
        weighted(has_weights ? take_precise_columns(rest, columns) : values),
        norms(take_columns(rest, divide_up(columns, rest.stride)).data) {}

  // The values are packed already, as they were given. `extents` has those of the `wanted` columns.
  void centre(const Table& table, Range block, Range columns, const double* shift,
              const double* scale, const double* weights, Range wanted, Twofold* extents) {
    const Given given{rows_vary_in_weight(table),
                      pack_low_strips(table, block, columns, values.lo)};
    has_lows = false;
    for (Index j = columns.begin; j < columns.end; j += kLanes) {
      const auto is_data = [&](Index i) { return j + i > 0 && j + i < columns.end; };
      Centring centring{from_lanes([&](Index i) { return is_data(i) ? shift[j + i - 1] : 0; }),
                        from_lanes([&](Index i) { return is_data(i) ? scale[j + i] : 1; })};
      centring.apply(values, weighted, given, place_of(as_strips(values.hi), 0, j - columns.begin),
                     kMostLanes, block.end - block.begin,
                     [=](Index r) { return splat(weights[r]); });
      store(norms + j - columns.begin, square_root(centring.squares));
      has_lows |= !all_lanes(centring.lows == Vec{});
      for (Index i = 0; i < kLanes; ++i) {
        if (!is_data(i) || j + i < wanted.begin || j + i >= wanted.end) continue;
        widen_extent(extents[j + i - wanted.begin],
                     {centring.extents.largest[i], centring.extents.fractional[i]});
      }
    }
  }

  // The weighted squares of a vector of columns.
  Pair<Vec> squares(Index j, Index count) const {
    const Vec bound = load(norms + j) * load(norms + j);
    BoundedDot dot;
    dot.start(bound);
    const Index top = place_of(as_strips(values.hi), 0, j);
    for (Index r = 0; r < count; ++r) {
      dot.add(weighted.at(top + r * kMostLanes), values.at(top + r * kMostLanes));
    }
    return dot.finish(bound);
  }
};

inline Index precise_gram_strips(const Table& table, Range rows, Range columns, const double* shift,
                                 const double* scale, Panel panel, Grid<Twofold> sums) {
  const Index terms = table.features + 1;
  const Panel weights = take_columns(panel, 1);
  PreciseStrips leading(panel, round_up(leading_columns(table), kMostLanes), table.weights);
  PreciseStrips swept(panel, kSweep, table.weights);
  Twofold* const extents = sums.data + (terms + 1) * sums.stride;
  Index kept = 0;
  const auto pack_leading = [&](Range block, Index needed) {
    pack_strips(table, block, {0, needed}, nullptr, leading.values.hi);
    kept += find_weights(table, block, leading.values.hi, weights);
    const Twofold extent =
        scale_weights(weights.data, block.end - block.begin, scale[0], weights.data);
    if (columns.begin == 0) widen_extent(*extents, extent);
    leading.centre(table, block, {0, needed}, shift, scale, weights.data, columns, extents);
  };
  const auto add = [&](Range block, Range some, bool is_leading, const auto& between) {
    const Index count = block.end - block.begin, used = some.end - some.begin;
    if (!is_leading) {
      pack_strips(table, block, some, nullptr, swept.values.hi);
      if (table.drop_missing) clear_gaps(swept.values.hi, count, used, weights.data);
      swept.centre(table, block, some, shift, scale, weights.data, columns, extents);
    }
    const PreciseStrips& right = is_leading ? leading : swept;
    const Index first = is_leading ? some.begin : 0;
    const auto emit =
        adding_to<Twofold>({sums.data + some.begin - columns.begin, sums.stride}, used);
    multiply_exactly(
        {as_strips(leading.weighted.hi), as_strips(columns_from(right.values.hi, first)), count,
         terms, used, some.begin},
        {leading.has_lows || table.weights ? leading.weighted.lo.data : nullptr, leading.norms},
        {right.has_lows ? column_of(right.values.lo, first) : nullptr, right.norms + first},
        between, emit);
    for (Index j = first_target_vector(table, some); j < used; j += kLanes) {
      emit(terms, j, right.squares(first + j, count));
    }
  };
  walk_strips(table, rows, columns, panel, pack_leading, add);
  return kept;
}

}  // namespace LINREG_ISA
}  // namespace linreg
