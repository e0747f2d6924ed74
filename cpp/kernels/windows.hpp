// Rolling windows in float64. No row is ever subtracted, so none outlives its window.
//
// A pivot row splits every window that holds it into a suffix, up to the pivot, and a prefix after
// it. The suffix sums are stored for each start, the prefix grows with the window's end, and when
// the pivot leaves, the newest row takes over. So each row is added twice, whatever the window's
// length. The pivot is also the anchor: it lies in all the windows that use it.
#pragma once

#include "kernels/lanes.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// One set of sums: the c rows of their matrix in whole vectors, each from its diagonal's vector on,
// then a vector of two tallies: the number of rows and the activity.
LINREG_INLINE constexpr Index sum_vectors(Index c) {
  Index vectors = 1;
  for (Index i = 0; i < c; ++i) vectors += divide_up(c, kLanes) - i / kLanes;
  return vectors;
}

inline Index window_scratch(Index features, Index room) {
  const Index c = features + 2;
  return kLanes * (solver_vectors(c) + LaneSums::size(c) + 2 * c + (room + 2) * sum_vectors(c));
}

template <Index kFeatures>
class WindowSums {
 public:
  WindowSums(const Table& table, const ManyFits& fits, Vec* scratch)
      : table_(table),
        fits_(fits),
        low_parts_(has_low_parts(table)),
        size_(sum_vectors(columns())),
        solver_scratch_(scratch),
        staged_(scratch + solver_vectors(columns())),
        anchors_(staged_ + LaneSums::size(columns())),
        row_(anchors_ + columns()),
        running_(row_ + columns()),
        carries_(running_ + size_),
        suffixes_(carries_ + size_) {
    for (Vec* v = staged_; v < suffixes_; ++v) *v = Vec{};
  }

  // Makes `pivot` the anchor and stores the sums of rows start .. pivot for each start from
  // `first` on, of which only the earliest `room` are kept. False on a value to refuse.
  bool restart(Index first, Index pivot, Index room) {
    for (Index j = 1; j < columns(); ++j) {
      anchors_[j / kLanes][j % kLanes] = value_at(table_.columns[j - 1], source_row(table_, pivot));
    }
    clear();
    first_ = first;
    for (Index row = pivot; row >= first; --row) {
      if (row % kRowsPerCheck == 0) checkpoint();
      if (!add(row)) return false;
      if (row - first >= room) continue;
      for (Index v = 0; v < size(); ++v) suffixes_[(row - first) * size() + v] = running_[v];
    }
    clear();
    return true;
  }

  // Adds a row to the running sums, if it counts. False on a value to refuse.
  LINREG_INLINE bool add(Index position) {
    const Index c = columns(), vectors = divide_up(c, kLanes), row = source_row(table_, position);
    Vec local[kFeatures ? divide_up(kFeatures + 2, kLanes) : 1];
    Vec* const values = kFeatures ? local : row_;
    Vec poison{};
    LINREG_UNROLL
    for (Index v = 0; v < vectors; ++v) {
      const auto lanes = [&](double first, auto read_column) {
        return from_lanes([&](Index i) {
          const Index j = v * kLanes + i;
          return j == 0 ? first : j < c ? read_column(table_.columns[j - 1], row) : 0.0;
        });
      };
      values[v] = lanes(1.0, [](const Column& column, Index r) { return value_at(column, r); });
      poison = poison + (values[v] - values[v]);
      values[v] = values[v] - anchors_[v];
      if (low_parts_)
        values[v] =
            values[v] + lanes(0.0, [](const Column& column, Index r) { return low_at(column, r); });
    }
    double weight = table_.weights ? value_at(*table_.weights, row) : 1.0;
    if (!(sum_lanes(poison) == 0 && weight > 0 && weight < HUGE_VAL)) {
      return checked_weight(table_, row) == 0;
    }
    Index at = 0;
    LINREG_UNROLL
    for (Index i = 0; i < c; ++i) {
      const Vec left = splat(weight * values[i / kLanes][i % kLanes]);
      LINREG_UNROLL
      for (Index v = i / kLanes; v < vectors; ++v, ++at) {
        add_compensated(running_[at], carries_[at], left * values[v]);
      }
    }
    running_[at] = running_[at] + Vec{1.0, fabs(values[(c - 1) / kLanes][(c - 1) % kLanes])};
    return true;
  }

  // Queues the window from `start` to the last row added, and solves once every lane has one.
  LINREG_INLINE void submit(Index start, Index slot) {
    const Index c = columns(), vectors = divide_up(c, kLanes), lane = waiting_;
    const Vec* suffix = suffixes_ + (start - first_) * size();
    const LaneSums staged(staged_, c);
    const auto stage = [=](Vec* to, double value) { reinterpret_cast<double*>(to)[lane] = value; };
    Index at = 0;
    LINREG_UNROLL
    for (Index i = 0; i < c; ++i) {
      LINREG_UNROLL
      for (Index v = i / kLanes; v < vectors; ++v, ++at) {
        const Vec sum = suffix[at] + running_[at];
        LINREG_UNROLL
        for (Index l = 0; l < kLanes; ++l) {
          const Index j = v * kLanes + l;
          if (j >= i && j < c) stage(staged.products + i * c + j, sum[l]);
        }
      }
      if (i > 0) stage(staged.anchors + i - 1, anchors_[i / kLanes][i % kLanes]);
    }
    const Vec tallies = suffix[at] + running_[at];
    stage(&staged.rows, tallies[0]);
    stage(&staged.activity, tallies[1]);
    slots_[waiting_++] = slot;
    if (waiting_ == kLanes) flush();
  }

  void flush() {
    solve_lanes<kFeatures>(table_, {staged_, columns()}, slots_, waiting_, fits_, solver_scratch_);
    waiting_ = 0;
  }

  static constexpr Index kRowsPerCheck = kFeatures ? 65536 : 64;

 private:
  LINREG_INLINE Index columns() const { return (kFeatures ? kFeatures : table_.features) + 2; }
  LINREG_INLINE Index size() const {
    constexpr Index kSize = sum_vectors(kFeatures + 2);
    return kFeatures ? kSize : size_;
  }

  void clear() {
    for (Index v = 0; v < size(); ++v) running_[v] = carries_[v] = Vec{};
  }

  const Table table_;
  const ManyFits& fits_;
  const bool low_parts_;
  const Index size_;
  Vec *const solver_scratch_, *const staged_, *const anchors_, *const row_;
  Vec *const running_, *const carries_, *const suffixes_;
  Index first_ = 0, waiting_ = 0;
  Index slots_[kLanes] = {};
};

template <Index kFeatures>
bool fit_windows_sized(const Table& table, const Windows& windows, Index first_start, Range rows,
                       const ManyFits& fits, Vec* scratch, Index room) {
  WindowSums<kFeatures> sums(table, fits, scratch);
  Index start = first_start, pivot = -1;
  Index searched = first_start;  // no row after the pivot and before this one counts
  for (Index row = rows.begin; row < rows.end; ++row) {
    if (row % sums.kRowsPerCheck == 0) checkpoint();
    start = window_start(table, windows, start, row);
    if (start <= pivot) {
      if (!sums.add(row)) return false;
    } else {
      const Index earliest = larger(start, searched);
      for (pivot = row; pivot >= earliest; --pivot) {
        const double weight = checked_weight(table, source_row(table, pivot));
        if (weight != weight) return false;
        if (weight > 0) break;
      }
      searched = row + 1;
      if (pivot < earliest) {
        pivot = -1;
        fits.rows[source_row(table, row)] = 0;
        mark_undetermined(fits, table.features, source_row(table, row));
        continue;
      }
      if (!sums.restart(start, pivot, room)) return false;
    }
    sums.submit(start, source_row(table, row));
  }
  sums.flush();
  return true;
}

inline bool fit_windows(const Table& table, const Windows& windows, Index first_start, Range rows,
                        const ManyFits& fits, double* scratch, Index room) {
  return with_features(table.features, [&](auto features) {
    return fit_windows_sized<decltype(features)::value>(table, windows, first_start, rows, fits,
                                                        reinterpret_cast<Vec*>(scratch), room);
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
