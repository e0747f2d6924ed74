// Members that share X and the weights, but each have their own gaps in y. The products of X's
// columns are formed once, and each lane sums those of the rows that it has.
#pragma once

#include "kernels/members.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kMaskedStride = kMemberBlock + kLanes;

inline Index masked_scratch(Index features, Index count) {
  return member_scratch(features, count) +
         (features + 1 + packed_column(features + 1) + 8) * kMaskedStride + features + 3 * kLanes;
}

// sums[e] += the sum over rows of columns[e][r] * values[r], for e < count.
template <Index kCount = 8>
LINREG_INLINE void add_scaled_sums(const double* columns, Index count, const Vec* values,
                                   Index rows, Vec* sums, Vec* carries) {
  Index first = 0;
  for (; first + kCount <= count; first += kCount, columns += kCount * kMaskedStride) {
    Vec own[kCount];
    LINREG_UNROLL
    for (Index e = 0; e < kCount; ++e) own[e] = Vec{};
    for (Index r = 0; r < rows; ++r) {
      LINREG_UNROLL
      for (Index e = 0; e < kCount; ++e) {
        own[e] = multiply_add(splat(columns[e * kMaskedStride + r]), values[r], own[e]);
      }
    }
    LINREG_UNROLL
    for (Index e = 0; e < kCount; ++e) add_compensated(sums[first + e], carries[first + e], own[e]);
  }
  if constexpr (kCount > 1) {
    if (first < count) {
      add_scaled_sums<kCount - 1>(columns, count - first, values, rows, sums + first,
                                  carries + first);
    }
  }
}

// Fills `pairs` with the weighted products of [1, X - shift], in the order of the sums, and
// `features` with those columns times the weights.
inline void pair_features(const Table& x, Range rows, const double* shift, Panel features,
                          Panel pairs) {
  pack_values(x, rows, shift, features);
  pack_weights(x, rows, features);
  for (Index r = 0; r < rows.end - rows.begin; r += kLanes) {
    const Vec weight = load(features.data + r);
    store(pairs.data + r, weight);
    for (Index j = x.features; j > 0; --j) {
      const Vec weighted = weight * load(column_of(features, j) + r);
      double* const own = column_of(pairs, packed_column(j)) + r;
      store(own, weighted);
      for (Index i = 1; i <= j; ++i) {
        store(own + i * kMaskedStride, weighted * load(column_of(features, i) + r));
      }
      store(column_of(features, j) + r, weighted);
    }
  }
}

// Adds a block of a group's y, which it overwrites. `present` is work space.
LINREG_OUTLINE inline void add_masked_block(Index p, Panel features, Panel pairs, Index count,
                                            Vec* __restrict y, Vec* __restrict present,
                                            Vec* state) {
  const MemberSums sums(state, p + 2);
  const double* const weights = features.data;
  Mask is_anchored = Vec{} < sums.rows;
  for (Index r = 0; r < count && !all_lanes(is_anchored); ++r) {
    const Mask found = ~is_anchored & (y[r] == y[r]) & (Vec{} < splat(weights[r]));
    sums.anchors[p] = select(found, y[r], sums.anchors[p]);
    is_anchored = is_anchored | found;
  }
  const Vec anchor = sums.anchors[p];
  Vec rows{}, squares{}, activity{};
  for (Index r = 0; r < count; ++r) {
    const Mask has_value = y[r] == y[r];
    const Vec value = y[r] = select(has_value, y[r] - anchor, Vec{});
    present[r] = select(has_value, splat(1), Vec{});
    squares = multiply_add(value * splat(weights[r]), value, squares);
    if (!(weights[r] > 0)) continue;
    rows = rows + present[r];
    activity = activity + magnitude(value);
  }
  sums.rows = sums.rows + rows;
  sums.activity = sums.activity + activity;
  sums.add(p + 1, p + 1, squares);
  const Index of_x = packed_column(p + 1);
  add_scaled_sums(pairs.data, of_x, present, count, sums.products, sums.carries);
  add_scaled_sums(features.data, p + 1, y, count, sums.products + of_x, sums.carries + of_x);
}

// All are anchored at one row of X. A member whose own rows lie far from it is left pending.
inline void fit_masked_members(const Table& table, const Member* members, Index count,
                               const ManyFits& fits, double* memory) {
  const Index p = table.features, c = p + 2, groups = divide_up(count, kLanes);
  Vec *const block = reinterpret_cast<Vec*>(memory), *const states = member_states(block, c);
  Scratch scratch{states + groups * MemberSums::size(c)};
  double* const shift = scratch.take<double>(p);
  const Panel features{scratch.take<double>((p + 1) * kMaskedStride), kMemberBlock, kMaskedStride};
  const Panel pairs{reinterpret_cast<double*>(scratch.next), kMemberBlock, kMaskedStride};
  const Table x = some_columns(table, 0, p);
  Index anchor = table.rows / 2;
  while (anchor > 0 && !(checked_weight(x, anchor) > 0)) --anchor;
  for (Index i = 0; i < groups * MemberSums::size(c); ++i) states[i] = Vec{};
  for (Index j = 0; j < p; ++j) {
    shift[j] = value_at(x.columns[j], anchor);
    for (Index g = 0; g < groups; ++g) {
      MemberSums(states + g * MemberSums::size(c), c).anchors[j] = splat(shift[j]);
    }
  }
  Table y = table;
  y.columns += p;
  y.features = 0;
  y.weights = nullptr;
  for (Index begin = 0; begin < table.rows; begin += kMemberBlock) {
    if (begin % 1024 == 1024 - kMemberBlock) checkpoint();
    const Range rows{begin, smaller(begin + kMemberBlock, table.rows)};
    pair_features(x, rows, shift, features, pairs);
    for (Index g = 0; g < groups; ++g) {
      gather_block(y, LaneGroup(members + g * kLanes, count - g * kLanes), rows, false, block);
      add_masked_block(p, features, pairs, rows.end - begin, block + kMemberBlock, block,
                       states + g * MemberSums::size(c));
    }
  }
  with_features(p, [&](auto constant) {
    solve_members<decltype(constant)::value>(table, members, count, fits, block);
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
