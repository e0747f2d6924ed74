// The rows of a stretch of windows, as their sums read them: in batches, backwards or forwards.
#pragma once

#include "kernels/decay.hpp"
#include "kernels/row_cache.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// So many vectors of windows are summed before they are solved. Each step is a long chain, and the
// processor overlaps those of a short loop better.
constexpr Index kMostBatch = 8;

// What the windows of one pivot share.
struct Pivot {
  Index first, begin;  // the start and the end of the first window
  const Vec* anchors;
};

class WindowRows {
 public:
  // With one more row, to forecast.
  static Range read_by(const Table& table, const Stretch& stretch) {
    return {stretch.earliest, smaller(stretch.rows.end + 1, table.rows)};
  }

  static Index capacity_for(const Table& table, const Stretch& stretch) {
    const Range rows = read_by(table, stretch);
    return smaller(rows.end - rows.begin + 2 * kLanes, width(table) <= 8 ? 1536 : 512);
  }

  WindowRows(const Table& given, const Windows& spans, const Stretch& part, Scratch& scratch)
      : table(given),
        windows(spans),
        stretch(part),
        cache(given, capacity_for(given, part), scratch),
        decays(spans.halflife > 0),
        is_weighted(decays || rows_vary_in_weight(given)),
        readable_(read_by(given, part)),
        is_evenly_decayed_(!spans.ticks && !spans.times && spans.halflife >= 1) {
    for (Index b = 0; b < kMostBatch; ++b) {
      decay[b] = splat(1);
      if (is_evenly_decayed_)
        steps_[b] = decay_weights(table, windows, 0, b * kLanes, {0, kMostBatch * kLanes});
    }
  }

  // Unless the cache has the rows from `begin` to `end`, it is filled from `first` on.
  LINREG_INLINE void hold(Index begin, Index end, Index first) {
    if (larger(begin, readable_.begin) >= cache.held.begin &&
        smaller(end, readable_.end) <= cache.held.end) {
      return;
    }
    first = larger(first, readable_.begin);
    acceptable &= cache.fill(first, smaller(first + cache.capacity, readable_.end));
  }

  LINREG_INLINE const double* read_back(Index row) {
    hold(row, row + 1, row + 1 - cache.capacity);
    return cache.values_at(row);
  }

  // These make a batch of rows readable, and fill `decay` for it. The first takes those before
  // `end`, in whole vectors, and returns the first of them.
  LINREG_INLINE Index prepare_before(const Pivot& pivot, Index end) {
    const Index begin = end - kLanes * smaller(kMostBatch, divide_up(end - pivot.first, kLanes));
    hold(larger(begin, pivot.first), end, end - cache.capacity);
    if (decays) find_decay(pivot, begin, {larger(begin, pivot.first), end});
    return begin;
  }

  LINREG_INLINE void prepare(const Pivot& pivot, Index begin, Index end) {
    hold(begin, end + 1, begin);
    if (decays) find_decay(pivot, begin, {begin, end});
  }

  const Table& table;
  const Windows& windows;
  const Stretch& stretch;
  RowCache cache;
  const bool decays, is_weighted;
  bool acceptable = true;  // false once a value must be refused
  Vec decay[kMostBatch];   // relative to that at the end of the pivot's first window

 private:
  LINREG_INLINE void find_decay(const Pivot& pivot, Index begin, Range valid) {
    if (is_evenly_decayed_) {
      const Vec first = growth(splat(static_cast<double>(begin - pivot.begin)), windows.halflife);
      for (Index b = 0; b < kMostBatch; ++b) decay[b] = first * steps_[b];
      return;
    }
    for (Index b = 0; begin + b * kLanes < valid.end; ++b) {
      decay[b] = decay_weights(table, windows, pivot.begin, begin + b * kLanes, valid);
    }
  }

  const Range readable_;
  const bool is_evenly_decayed_;
  Vec steps_[kMostBatch];
};

}  // namespace LINREG_ISA
}  // namespace linreg
