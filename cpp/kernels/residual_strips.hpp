// Residuals of many targets, as matrix products. Each few targets get the precision that they need.
#pragma once

#include "kernels/centring.hpp"
#include "kernels/product.hpp"
#include "kernels/strips.hpp"

namespace linreg {
inline namespace LINREG_ISA {

LINREG_INLINE Range columns_of_targets(const Table& table, Range targets) {
  return {table.features + 1 + targets.begin, table.features + 1 + targets.end};
}

// The product of a panel's features with the slopes of some targets, from a multiple of 8 on.
LINREG_INLINE Product fitted_values(const Table& table, Panel panel, Index count,
                                    const Fitted& fitted, Range targets) {
  return {by_rows(column_of(panel, 1), panel.stride),
          packed(fitted.slopes + targets.begin * table.features, table.features), table.features,
          count, targets.end - targets.begin};
}

// The negated intercepts of a sweep of targets, as vectors.
class Levels {
 public:
  Levels(const Twofold* intercepts, Index used) {
    for (Index j = 0; j < round_up(used, kLanes); ++j) {
      hi_[j] = j < used ? -intercepts[j].hi : 0;
      lo_[j] = j < used ? -intercepts[j].lo : 0;
    }
  }

  LINREG_INLINE Pair<Vec> at(Index j) const { return {load(hi_ + j), load(lo_ + j)}; }

 private:
  double hi_[kSweep], lo_[kSweep];
};

// To packed targets. Only an exact result has low parts.
inline void add_levels(PrecisePanel strips, Index count, Index used, const Levels& levels,
                       bool exactly, bool low_parts) {
  for (Index j = 0; j < used; j += kLanes) {
    const Pair<Vec> term = levels.at(j);
    for (Index r = 0, at = place_of(as_strips(strips.hi), 0, j); r < count; ++r, at += kMostLanes) {
      const Vec hi = load(strips.hi.data + at);
      const Vec lo = low_parts ? load(strips.lo.data + at) + term.lo : term.lo;
      if (exactly) {
        const Pair<Vec> sum = two_sum(hi, term.hi);
        strips.set(at, two_sum(sum.hi, sum.lo + lo));
      } else {
        store(strips.hi.data + at, (hi + term.hi) + lo);
      }
    }
  }
}

template <class Between>
LINREG_INLINE void add_to_strips(const Product& product, Panel strips, const Between& between) {
  multiply(product, between, [=](Index r, Index j, Vec terms) {
    store(entry_of(strips, r, j), load(entry_of(strips, r, j)) + terms);
  });
}

// A block of [1, X - anchors] in a panel, exactly, with zeros in the rows that have no weight.
class FeatureBlock {
 public:
  FeatureBlock(const Table& table, Panel& rest)
      : values(take_precise_columns(rest, table.features + 2)),
        weights(take_columns(rest, 1).data),
        row_sizes(take_columns(rest, 1).data),
        norms(take_columns(rest, divide_up(table.features + 1, rest.stride)).data),
        largest(take_columns(rest, divide_up(table.features + 1, rest.stride)).data),
        table_(table) {
    table_.targets = 1;  // whose gaps are those of all
  }

  // Returns the block's weight, or NaN on a value to refuse.
  double pack(Range block, const double* anchors) {
    count = block.end - block.begin;
    const bool low_parts = has_low_parts(table_);
    pack_values(table_, block, nullptr, values.hi);
    if (low_parts) pack_low_parts(table_, block, values.lo);
    const bool weighted = pack_weights(table_, block, values.hi) < count || table_.weights;
    Vec weight{};
    for (Index r = 0; r < count; r += kLanes) {
      store(weights + r, load(values.hi.data + r));
      weight = weight + load(weights + r);
    }
    fill_ones(values.hi.data, count);
    has_lows = has_sizes_ = false;
    for (Index j = 0; j <= table_.features; ++j) {
      const Centring done = centre_column(values, values, weights, j, count, j ? anchors[j - 1] : 0,
                                          1, {weighted, j && low_parts});
      norms[j] = sqrt(sum_lanes(done.squares));
      has_lows |= !all_lanes(done.lows == Vec{});
      weight = multiply_add(done.extents.fractional, Vec{}, weight);
    }
    return sum_lanes(weight);
  }

  // Makes |x(r, j)| <= row_sizes[r] * largest[j], which bounds the terms of a fitted value.
  void find_sizes() {
    if (has_sizes_) return;
    has_sizes_ = true;
    for (Index r = 0; r < count; r += kLanes) store(row_sizes + r, Vec{});
    for (Index j = 1; j <= table_.features; ++j) {
      const double* const column = column_of(values.hi, j);
      Extents extents{splat(1e-300)};
      for (Index r = 0; r < count; r += kLanes) {
        extents.largest = maximum(extents.largest, magnitude(load(column + r)));
      }
      const Vec inverse = splat(1 / (largest[j] = join_lanes(extents).hi));
      for (Index r = 0; r < count; r += kLanes) {
        store(row_sizes + r, maximum(load(row_sizes + r), magnitude(load(column + r)) * inverse));
      }
    }
  }

  const PrecisePanel values;
  double *const weights, *const row_sizes, *const norms, *const largest;
  Index count = 0;
  bool has_lows = false;

 private:
  Table table_;
  bool has_sizes_ = false;
};

// As multiply_exactly, for the product of a block's features with slopes.
template <class Between, class Emit>
LINREG_INLINE void fit_exactly(const Product& product, FeatureBlock& x, const double* slope_lows,
                               const Between& between, const Emit& emit) {
  x.find_sizes();
  double sizes[kSweep];
  for (Index t = 0; t < product.columns; t += kLanes) {
    Vec size{};
    for (Index j = 0; j < product.depth; ++j) {
      const Vec slope = load(product.right.data + place_of(product.right, j, t));
      size = multiply_add(splat(x.largest[1 + j]), magnitude(slope), size);
    }
    store(sizes + t, size);
  }
  multiply_exactly(product, {x.has_lows ? column_of(x.values.lo, 1) : nullptr, x.row_sizes},
                   {slope_lows, sizes}, between, emit);
}

// Multiplies a vector of residuals by their weights, and returns their weighted squares.
inline Vec weigh_strip(PrecisePanel strips, Index j, const FeatureBlock& x, bool with_lows) {
  Vec squares[2] = {};
  for (Index r = 0, at = place_of(as_strips(strips.hi), 0, j); r < x.count; ++r, at += kMostLanes) {
    const Vec residual = load(strips.hi.data + at), weight = splat(x.weights[r]);
    if (with_lows) {
      strips.set(at, strips.at(at) * Pair<Vec>{weight, Vec{}});
    } else {
      store(strips.hi.data + at, residual * weight);
    }
    const Vec sum = multiply_add(residual * weight, residual, squares[0]);
    squares[0] = squares[1];
    squares[1] = sum;
  }
  return squares[0] + squares[1];
}

// Of one block, for a sweep of targets. They have low parts only if the `need` is for exact
// residuals and an exact gradient.
template <class Between>
void form_residuals(const Table& table, Range block, Range targets, const Fitted& fitted, int need,
                    FeatureBlock& x, PrecisePanel residuals, const Between& between) {
  const Index used = targets.end - targets.begin, p = table.features;
  const Range columns = columns_of_targets(table, targets);
  pack_strips(table, block, columns, nullptr, residuals.hi);
  if (table.drop_missing) clear_gaps(residuals.hi, x.count, used, x.weights);
  const bool low_parts = pack_low_strips(table, block, columns, residuals.lo);
  const Levels levels(fitted.intercepts + targets.begin, used);
  const Product product = fitted_values(table, x.values.hi, x.count, fitted, targets);
  if (!(need & kExactResiduals)) {
    add_levels(residuals, x.count, used, levels, false, low_parts);
    return add_to_strips(product, residuals.hi, between);
  }
  const double* const lows = fitted.slope_lows ? fitted.slope_lows + targets.begin * p : nullptr;
  if (!low_parts && !(need & kExactGradient) && p > 0 && p <= kProductDepth) {
    // The product comes in one piece. In this order, each sum is exact or as small as the residual.
    return fit_exactly(product, x, lows, between, [=, &levels](Index r, Index j, Pair<Vec> terms) {
      double* const entry = entry_of(residuals.hi, r, j);
      const Pair<Vec> y = two_sum(load(entry), levels.at(j).hi);
      store(entry, ((y.hi + terms.hi) + (y.lo + levels.at(j).lo)) + terms.lo);
    });
  }
  add_levels(residuals, x.count, used, levels, true, low_parts);
  fit_exactly(product, x, lows, between, [=](Index r, Index j, Pair<Vec> terms) {
    const Index at = place_of(as_strips(residuals.hi), r, j);
    const Pair<Vec> before = residuals.at(at), sum = two_sum(before.hi, terms.hi);
    residuals.set(at, two_sum(sum.hi, sum.lo + (before.lo + terms.lo)));
  });
}

template <class Between>
void sum_sweep(const Table& table, Range block, Range targets, const Fitted& fitted,
               FeatureBlock& x, PrecisePanel residuals, const Between& between,
               Grid<Twofold> sums) {
  int need = 0;
  for (Index t = targets.begin; t < targets.end; ++t) need |= fitted.needs[t];
  if (!need) return;
  form_residuals(table, block, targets, fitted, need, x, residuals, between);
  const Index used = targets.end - targets.begin, p = table.features;
  const bool with_lows = (need & kExactResiduals) && (need & kExactGradient);
  const auto add = adding_to(sums, used);
  double norms[kSweep];
  for (Index j = 0; j < used; j += kLanes) {
    const Vec squares = weigh_strip(residuals, j, x, with_lows);
    add(0, j, Pair<Vec>{squares, Vec{}});
    store(norms + j, square_root(squares));
  }
  const Product gradient{transposed(x.values.hi.data, x.values.hi.stride), as_strips(residuals.hi),
                         x.count, p + 1, used};
  if (need & kExactGradient) {
    multiply_exactly(gradient, {x.has_lows ? x.values.lo.data : nullptr, x.norms},
                     {with_lows ? residuals.lo.data : nullptr, norms}, between,
                     [&](Index i, Index j, Pair<Vec> terms) { add(1 + i, j, terms); });
  } else if (need & kGradient) {
    multiply(gradient, between,
             [&](Index i, Index j, Vec terms) { add(1 + i, j, Pair<Vec>{terms, Vec{}}); });
  }
}

// For each block, calls pack_features(block), and then visit(block, some targets, what to do
// between tiles) for all the given ones. Fetching is spread over their fitted values.
template <class PackFeatures, class Visit>
LINREG_INLINE void walk_targets(const Table& table, Range rows, Range targets, Panel panel,
                                const PackFeatures& pack_features, const Visit& visit) {
  const Index p = table.features, count = targets.end - targets.begin;
  const auto tiles = [&](Index used) { return count_tiles(p, panel.rows, used, panel.rows); };
  for_each_block(table, rows, panel, p, tiles(count), [&](Range block, Prefetcher& features) {
    if (p > kColumnsWorthChecking / 2) checkpoint();
    pack_features(block);
    for_each_sweep(table, block, block_from(block.end, rows, panel),
                   columns_of_targets(table, targets), tiles(smaller(count, kSweep)),
                   [&](Range columns, Prefetcher& next) {
                     visit(block, Range{columns.begin - p - 1, columns.end - p - 1}, [&] {
                       features.step();
                       next.step();
                     });
                   });
  });
}

inline void residual_strips(const Table& table, Range rows, Range targets, const Fitted& fitted,
                            Panel panel, Grid<Twofold> sums) {
  const PrecisePanel residuals = take_precise_columns(panel, kSweep);
  FeatureBlock x(table, panel);
  Twofold weight{};
  walk_targets(
      table, rows, {targets.begin, smaller(targets.end, table.targets)}, panel,
      [&](Range block) { weight = weight + twofold(x.pack(block, fitted.anchors)); },
      [&](Range block, Range some, const auto& between) {
        sum_sweep(table, block, some, fitted, x, residuals, between,
                  {sums.data + some.begin - targets.begin, sums.stride});
      });
  if (targets.end > table.targets) sums.data[table.targets - targets.begin] = weight;
}

inline void write_residuals(const Table& table, Range rows, Range targets, const Fitted& fitted,
                            const double* units, Panel panel, double* out) {
  const PrecisePanel residuals = take_precise_columns(panel, kSweep);
  FeatureBlock x(table, panel);
  const double blank = table.drop_missing ? NAN : 0;
  const auto write = [&](Range block, Range some, const auto& between) {
    form_residuals(table, block, some, fitted, kExactResiduals, x, residuals, between);
    const Index used = some.end - some.begin;
    for (Index r = 0; r < x.count; ++r) {
      double* const own = out + (block.begin + r) * table.targets + some.begin;
      Index j = 0;
      for (; x.weights[r] > 0 && j + kLanes <= used; j += kLanes) {
        store(own + j, load(entry_of(residuals.hi, r, j)) * load(units + some.begin + j));
      }
      for (; j < used; ++j) {
        own[j] = x.weights[r] > 0 ? *entry_of(residuals.hi, r, j) * units[some.begin + j] : blank;
      }
    }
  };
  walk_targets(
      table, rows, targets, panel, [&](Range block) { x.pack(block, fitted.anchors); }, write);
}

inline void weigh_squares(const Table& table, Range rows, Range targets, const Fitted& fitted,
                          const double* units, Operand weights, Index count, Panel panel,
                          Grid<double> sums) {
  const Panel squares = take_columns(panel, kSweep);
  const auto add = [&](Range block, Range some, const auto& between) {
    const Index size = block.end - block.begin, used = some.end - some.begin;
    pack_strips(table, block, columns_of_targets(table, some), fitted.anchors, squares);
    add_to_strips(fitted_values(table, panel, size, fitted, some), squares, between);
    for (Index j = 0; j < used; j += kLanes) {
      const auto target = [&](Index i) { return some.begin + smaller(j + i, used - 1); };
      const Vec unit = from_lanes([&](Index i) { return units[target(i)]; });
      const Vec offset = from_lanes([&](Index i) { return fitted.intercepts[target(i)].hi; });
      double* entry = entry_of(squares, 0, j);
      for (Index r = 0; r < size; ++r, entry += kMostLanes) {
        const Vec residual = (load(entry) - offset) * unit;
        const Vec square = residual * residual;
        store(entry, select(square < splat(HUGE_VAL), square, Vec{}));
      }
    }
    Operand own = weights;
    own.data += block.begin * weights.step;
    multiply({own, as_strips(squares), size, count, used}, between,
             adding_to<double>({sums.data + some.begin - targets.begin, sums.stride}, used));
  };
  const Table features = some_columns(table, 0, table.features);
  walk_targets(
      table, rows, targets, panel,
      [&](Range block) { pack_values(features, block, fitted.anchors, panel); }, add);
}

}  // namespace LINREG_ISA
}  // namespace linreg
