// The sums of a tile of windows: a pivot for each lane, and the windows of each as long as it
// serves. So a running total is one multiply-add for all lanes, and only the rows are turned.
#pragma once

#include "kernels/row_terms.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Lane i < used has the `length` windows that end from begin + i * length on, each of that length.
// The first row of those is its pivot. Other lanes repeat the last.
struct WindowTile {
  Index begin, length, used;

  LINREG_INLINE Index end() const { return begin + used * length; }
  LINREG_INLINE Index pivot(Index lane) const { return begin + smaller(lane, used - 1) * length; }
};

// Of either precision.
LINREG_INLINE Index tile_sum_vectors(TermLayout layout, Index length) {
  return 2 * layout.tally() * (divide_up(length, kLanes) + 1 + kLanes) +
         4 * kLanes * layout.weighted() + layout.weighted();
}

// Windows come kLanes at a time, as a chunk. Suffixes are stored only for each chunk, and summed
// again within it, so they stay in the cache.
template <class Number, bool kLine>
class TileSums {
 public:
  // For rows that count alike. `pilot` is a slope that is taken off the y of a line.
  LINREG_INLINE TileSums(const RowCache& cache, TermLayout layout, WindowTile tile, double pilot,
                         Scratch scratch)
      : cache_(cache),
        layout_(layout),
        tile_(tile),
        pilot_(splat(pilot)),
        anchors_(scratch.take(columns())),
        totals_(scratch.take<Precise>(terms())),
        before_(scratch.take<Number>(columns() * kLanes)),
        after_(scratch.take<Number>(columns() * kLanes)),
        sums_(scratch.take<Number>(terms() * kLanes)),
        suffixes_(reinterpret_cast<Number*>(scratch.next)) {
    for (Index i = 0; i < kLanes; ++i) pivots_[i] = cache.values_at(tile.pivot(i));
    for (Index j = 1; j < columns(); ++j) {
      anchors_[j - 1] = from_lanes([&](Index i) { return pivots_[i][j * cache.stride]; });
    }
    for (Index i = 0; i < kLanes; ++i) sums_[i * terms()] = exactly<Number>(rows());
    for (Index e = 0; e < terms(); ++e) totals_[e] = Precise{};
    for (Index chunk = divide_up(tile.length, kLanes) - 1; chunk >= 0; --chunk) {
      if (chunk > 0) read_before(chunk);
      for_each_term([&](Index e, Index i, Index j) LINREG_LAMBDA {
        suffixes_[chunk * terms() + e] = total(e);
        if (chunk == 0) return void(totals_[e] = Precise{});
        Number sum{};
        LINREG_UNROLL
        for (Index r = 0; r < kLanes; ++r) sum = with_term(sum, before_, i, j, r);
        add_to_total(e, sum);
      });
    }
  }

  // Chunks must come in their order.
  LINREG_INLINE void sum(Index chunk) {
    read_before(chunk);
    read(chunk * kLanes, kLanes, after_);
    for_each_term([&](Index e, Index i, Index j) LINREG_LAMBDA {
      Number suffixes[kLanes], suffix = plus(suffixes_[chunk * terms() + e], total(e)), prefix{};
      LINREG_UNROLL
      for (Index r = kLanes - 1; r >= 0; --r)
        suffixes[r] = suffix = with_term(suffix, before_, i, j, r);
      LINREG_UNROLL
      for (Index r = 0; r < kLanes; ++r) {
        prefix = with_term(prefix, after_, i, j, r);
        sums_[r * terms() + e] = plus(suffixes[r], prefix);
      }
      add_to_total(e, prefix);
    });
  }

  // As LaneSums::products, of one of the chunk's windows.
  LINREG_INLINE const Number* products(Index r) const { return sums_ + r * terms(); }
  LINREG_INLINE const Vec* anchors() const { return anchors_; }
  LINREG_INLINE Vec rows() const { return splat(static_cast<double>(tile_.length)); }

 private:
  LINREG_INLINE Index features() const { return kLine ? 1 : layout_.features; }
  LINREG_INLINE Index columns() const { return kLine ? 3 : layout_.weighted(); }
  LINREG_INLINE Index terms() const { return kLine ? kLineLayout.tally() : layout_.tally(); }

  // Calls visit(term, i, j) for the products of columns i <= j of [1, X, y], but the weight.
  template <class Visit>
  LINREG_INLINE void for_each_term(const Visit& visit) const {
    Index e = 1;
    for_range<kLine>(1, columns(), [&](Index j) LINREG_LAMBDA {
      visit(e++, 0, j);
      const Index last = smaller(j, features() + 1);
      for_range<kLine>(1, last + 1,
                       [&](Index i) LINREG_LAMBDA { visit(e++, i < last ? i : j, j); });
    });
  }

  static LINREG_INLINE Number with_term(Number sum, const Number* rows, Index i, Index j, Index r) {
    const Number value = rows[j * kLanes + r];
    return i == 0 ? plus(sum, value) : minus_product(sum, -value, rows[i * kLanes + r]);
  }

  // In float64, a total's low part is the carry of compensated summation.
  LINREG_INLINE Number total(Index e) const {
    if constexpr (kIsPrecise<Number>) {
      return totals_[e];
    } else {
      return totals_[e].hi;
    }
  }

  LINREG_INLINE void add_to_total(Index e, Number sum) {
    if constexpr (kIsPrecise<Number>) {
      totals_[e] = normalised(plus(totals_[e], sum));
    } else {
      add_compensated(totals_[e].hi, totals_[e].lo, sum);
    }
  }

  // The rows at which a chunk's windows start, as far as those lie before the pivot.
  LINREG_INLINE void read_before(Index chunk) {
    const Index offset = chunk * kLanes + 1 - tile_.length;
    read(offset, -offset, before_);
  }

  // The rows from the pivots plus an offset on, less the pivots. Past `count` they are 0.
  LINREG_INLINE void read(Index offset, Index count, Number* __restrict out) const {
    for_range<kLine>(1, columns(), [&](Index j) LINREG_LAMBDA {
      Vec rows[kLanes];
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) rows[i] = load(pivots_[i] + j * cache_.stride + offset);
      transpose(rows);
      LINREG_UNROLL
      for (Index r = 0; r < kLanes; ++r) {
        Number value = difference<Number>(rows[r], anchors_[j - 1]);
        if constexpr (kLine) value = j == 1 ? value : minus_product(value, pilot_, out[kLanes + r]);
        out[j * kLanes + r] = value;
      }
    });
    for (Index r = count; r < kLanes; ++r) {
      for (Index j = 1; j < columns(); ++j) out[j * kLanes + r] = Number{};
    }
  }

  const RowCache& cache_;
  const TermLayout layout_;
  const WindowTile tile_;
  const Vec pilot_;
  const double* pivots_[kLanes];
  Vec* const anchors_;
  Precise* const totals_;
  Number *const before_, *const after_, *const sums_, *const suffixes_;
};

}  // namespace LINREG_ISA
}  // namespace linreg
