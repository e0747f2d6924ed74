// Batches and groups: each vector lane sums the rows of one member.
#pragma once

#include "kernels/gather.hpp"
#include "kernels/lanes.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The state of a group of lanes: its LaneSums, then what adding to their products rounded away.
LINREG_INLINE constexpr Index state_vectors(Index c) { return LaneSums::size(c) + c * c; }
LINREG_INLINE Vec* carries_of(Vec* state, Index c) { return state + LaneSums::size(c); }

inline Index member_scratch(Index features, Index count) {
  const Index c = features + 2;
  return kLanes *
         (2 * c * kMemberBlock + solver_vectors(c) + divide_up(count, kLanes) * state_vectors(c));
}

// Each member is anchored at its first row that counts.
inline void find_anchors(const Vec* block, Index count, Index c, bool weighted, Vec rows_so_far,
                         Vec* anchors) {
  Vec wanted = select(rows_so_far == Vec{}, splat(1), Vec{});
  for (Index r = 0; r < count && sum_lanes(wanted) > 0; ++r) {
    const Mask found = Vec{} < (weighted ? wanted * block[r] : wanted);
    for (Index j = 1; j < c; ++j)
      anchors[j - 1] = select(found, block[j * kMemberBlock + r], anchors[j - 1]);
    wanted = select(found, Vec{}, wanted);
  }
}

// Shifts column i, whose rows `row` reads, and sums its products with itself and the block's
// earlier columns. A known number of features keeps all those sums in registers for one sweep.
template <Index kFeatures, bool kWeighted, class Reader>
LINREG_INLINE void sum_column(Index c, Index i, const Reader& row, Vec* block, Index count,
                              Vec* __restrict state) {
  const LaneSums sums(state, c);
  Vec *const carries = carries_of(state, c), *const column = block + i * kMemberBlock;
  const auto add = [&](Index entry, Vec sum) {
    add_compensated(sums.products[entry], carries[entry], sum);
  };
  const Vec anchor = sums.anchors[i - 1];
  Vec sum{}, squares{}, activity{}, products[kFeatures + 1] = {};
  for (Index r = 0; r < count; ++r) {
    const Vec value = row(r, anchor), left = kWeighted ? block[r] * value : value;
    if (kFeatures == 0 || i < c - 1) column[r] = value;
    sum = sum + left;
    squares = multiply_add(left, value, squares);
    if (i == c - 1) {
      activity = activity + magnitude(kWeighted ? select(Vec{} < block[r], value, Vec{}) : value);
    }
    LINREG_UNROLL
    for (Index j = 1; j <= kFeatures; ++j) {
      if (j < i) products[j] = multiply_add(left, block[j * kMemberBlock + r], products[j]);
    }
  }
  add(i, sum);
  add(i * c + i, squares);
  if (i == c - 1) sums.activity = sums.activity + activity;
  LINREG_UNROLL
  for (Index j = 1; j <= kFeatures; ++j) {
    if (j < i) add(j * c + i, products[j]);
  }
  for (Index j = 1; kFeatures == 0 && j < i; j += 6) {
    Vec six[6] = {};
    for (Index r = 0; r < count; ++r) {
      const Vec left = kWeighted ? block[r] * column[r] : column[r];
      LINREG_UNROLL
      for (Index e = 0; e < 6; ++e) {
        six[e] = multiply_add(left, block[smaller(j + e, i) * kMemberBlock + r], six[e]);
      }
    }
    LINREG_UNROLL
    for (Index e = 0; e < 6; ++e) {
      if (j + e < i) add((j + e) * c + i, six[e]);
    }
  }
}

template <Index kFeatures, bool kWeighted>
void sum_block(const Table& table, const LaneGroup& group, Range range, bool low_parts, Vec* block,
               Vec* state) {
  const Index c = (kFeatures ? kFeatures : table.features) + 2, count = range.end - range.begin;
  Vec weight{}, rows{};
  for (Index r = 0; kWeighted && r < count; ++r) {
    weight = weight + block[r];
    rows = rows + select(Vec{} < block[r], splat(1), Vec{});
  }
  if (!kWeighted) weight = rows = splat(static_cast<double>(count));
  const LaneSums sums(state, c);
  add_compensated(*sums.products, *carries_of(state, c), weight);
  sums.rows = sums.rows + rows;
  LINREG_UNROLL
  for (Index i = 1; i < c; ++i) {
    // Memory would idle while this computes, so it fetches part of the group after the next.
    const Column& column = table.columns[i - 1];
    const auto offset = i < c - 1 ? &Member::x_offset : &Member::y_offset;
    const Index own = group.members[0]->*offset, step = group.members[1]->*offset - own;
    const char* const ahead =
        column.data + own + (2 * kLanes + (i & 1)) * step + range.begin * column.stride;
    const Index stride = column.stride;
    const auto row = [&](Index r, Vec anchor) {
      prefetch(ahead + r * stride);
      const Vec value = block[i * kMemberBlock + r] - anchor;
      return low_parts ? value + block[(c + i) * kMemberBlock + r] : value;
    };
    sum_column<kFeatures, kWeighted>(c, i, row, block, count, state);
  }
}

// Where all members share X, the first group leaves it shifted in the block, and the others need
// only their y, straight from memory.
template <Index kFeatures>
void sum_target(const Table& table, const LaneGroup& group, Range rows, Vec* block, Vec* state) {
  const Index c = (kFeatures ? kFeatures : table.features) + 2;
  const Column& y = table.columns[c - 2];
  const auto sum = [&](const auto& row) {
    if (rows.begin == 0) LaneSums(state, c).anchors[c - 2] = row(0);
    sum_column<kFeatures, false>(
        c, c - 1, [&](Index r, Vec anchor) { return row(r) - anchor; }, block,
        rows.end - rows.begin, state);
  };
  with_type(y.type, [&](auto element) {
    with_lane_reader<decltype(element)>(y.data, y.stride, group, &Member::y_offset, nullptr,
                                        rows.begin, 0, sum);
  });
}

inline void copy_feature_sums(Index c, LaneSums from, LaneSums to) {
  to.rows = from.rows;
  for (Index i = 0; i < c - 1; ++i) {
    for (Index j = i; j < c - 1; ++j) to.products[i * c + j] = from.products[i * c + j];
    if (i < c - 2) to.anchors[i] = from.anchors[i];
  }
}

// The pass of refine_lanes over a group's rows.
template <Index kFeatures>
struct ResidualPass {
  static constexpr bool kExists = true;
  const Table& table;
  const LaneGroup& group;
  Vec* block;

  LINREG_OUTLINE void operator()(const Vec* coef, Pair<Vec> intercept, Pair<Vec>* sums) const {
    const Index p = kFeatures ? kFeatures : table.features;
    for (Index begin = 0; begin < group.longest; begin += kMemberBlock) {
      if (begin % 4096 == 4096 - kMemberBlock) checkpoint();
      const Range rows{begin, smaller(begin + kMemberBlock, group.longest)};
      const bool weighted = rows_vary_in_weight(table) || rows.end > group.shortest;
      gather_block(table, group, rows, false, block);
      if (weighted) weigh_block(table, group, rows, block);
      for (Index r = 0; r < rows.end - begin; ++r) {
        const auto value = [&](Index j) { return block[(1 + j) * kMemberBlock + r]; };
        add_residual(p, residual_of(p, coef, intercept, value), value, weighted ? block[r] : Vec{},
                     weighted, sums);
      }
      // The low parts must stay small, or their own rounding would show.
      for (Index j = 1; j < p + 2; ++j) sums[j] = two_sum(sums[j].hi, sums[j].lo);
    }
  }
};

template <Index kFeatures>
void fit_members_sized(const Table& table, const Member* members, Index count, Index first_slot,
                       const ManyFits& fits, Vec* block) {
  const Index c = (kFeatures ? kFeatures : table.features) + 2, groups = divide_up(count, kLanes);
  Vec* const solver_scratch = block + 2 * c * kMemberBlock;
  Vec* const states = solver_scratch + solver_vectors(c);
  for (Index i = 0; i < groups * state_vectors(c); ++i) states[i] = Vec{};
  const bool low_parts = has_low_parts(table);
  bool shared_x = !table.order && !rows_vary_in_weight(table) && !table.columns[c - 2].low;
  Index longest = 0;
  for (Index i = 0; i < count; ++i) {
    longest = larger(longest, members[i].rows);
    shared_x &= members[i].x_offset == members->x_offset;
  }

  const auto add_block = [&](Index g, Index begin) {
    if (begin % 4096 == 4096 - kMemberBlock) checkpoint();
    const LaneGroup group(members + g * kLanes, count - g * kLanes);
    if (begin >= group.longest) return;
    const Range rows{begin, smaller(begin + kMemberBlock, group.longest)};
    Vec* state = states + g * state_vectors(c);
    if (shared_x && g > 0) return sum_target<kFeatures>(table, group, rows, block, state);
    const bool weighted = rows_vary_in_weight(table) || rows.end > group.shortest;
    gather_block(table, group, rows, low_parts, block);
    if (weighted) weigh_block(table, group, rows, block);
    const LaneSums sums(state, c);
    find_anchors(block, rows.end - begin, c, weighted, sums.rows, sums.anchors);
    const auto sum = weighted ? sum_block<kFeatures, true> : sum_block<kFeatures, false>;
    sum(table, group, rows, low_parts, block, state);
  };
  // Memory is read in its own order. Members that share X, or cache lines, advance together.
  const Index y_step = count > 1 ? members[1].y_offset - members->y_offset : 0;
  const Index together = shared_x || y_step < table.columns[c - 2].stride ? groups : 1;
  for (Index first = 0; first < groups; first += together) {
    for (Index begin = 0; begin < longest; begin += kMemberBlock) {
      for (Index g = first; g < first + together; ++g) add_block(g, begin);
    }
  }
  for (Index g = 0; g < groups; ++g) {
    Index slots[kLanes];
    for (Index i = 0; i < kLanes; ++i) slots[i] = first_slot + g * kLanes + i;
    const LaneSums sums(states + g * state_vectors(c), c);
    if (shared_x) copy_feature_sums(c, {states, c}, sums);
    const Index used = smaller(kLanes, count - g * kLanes);
    const LaneGroup group(members + g * kLanes, used);
    if (low_parts) {
      solve_lanes<kFeatures>(table, sums, slots, used, fits, solver_scratch);
    } else {
      solve_lanes<kFeatures>(table, sums, slots, used, fits, solver_scratch,
                             ResidualPass<kFeatures>{table, group, block});
    }
  }
}

inline void fit_members(const Table& table, const Member* members, Index count, Index first_slot,
                        const ManyFits& fits, double* scratch) {
  with_features(table.features, [&](auto features) {
    fit_members_sized<decltype(features)::value>(table, members, count, first_slot, fits,
                                                 reinterpret_cast<Vec*>(scratch));
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
