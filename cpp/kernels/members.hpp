// Batches and groups: each vector lane sums the rows of one member.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/pack.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Rows summed in registers before they join a member's compensated total.
constexpr Index kMemberBlock = 32;

// Totals, their carries, and anchors.
LINREG_INLINE constexpr Index state_vectors(Index c) { return 2 * c * c + c; }

inline Index member_scratch(Index features, Index count) {
  const Index c = features + 2;
  return kLanes *
         (2 * c * kMemberBlock + solver_vectors(c) + divide_up(count, kLanes) * state_vectors(c));
}

// One member per lane. Lanes without a member repeat the last one.
struct LaneGroup {
  const Member* members[kLanes];
  Index shortest, longest;

  LaneGroup(const Member* first, Index available) : shortest(first->rows), longest(first->rows) {
    for (Index i = 0; i < kLanes; ++i) {
      members[i] = first + smaller(i, available - 1);
      shortest = smaller(shortest, members[i]->rows);
      longest = larger(longest, members[i]->rows);
    }
  }
};

// `sources` lists each lane's rows where the table has an order, and is null otherwise.
template <class Element>
LINREG_INLINE void gather_column(const char* data, Index stride, const LaneGroup& group,
                                 Index Member::* offset, const Index* sources, Range rows,
                                 Vec* out) {
  const Index count = rows.end - rows.begin;
  if (sources) {
    for (Index r = 0; r < count; ++r) {
      out[r] = from_lanes(
          [=](Index i) { return read<Element>(data + sources[r * kLanes + i] * stride); });
    }
    return;
  }
  const char* lane[kLanes];
  bool adjacent = true, shared = true;
  for (Index i = 0; i < kLanes; ++i) {
    lane[i] = data + group.members[i]->*offset + rows.begin * stride;
    adjacent &= lane[i] - lane[0] == i * Index{sizeof(Element)};
    shared &= lane[i] == lane[0];
  }
  if (adjacent) {
    for (Index r = 0; r < count; ++r) {
      prefetch(lane[0] + r * stride + 256);
      out[r] = read_adjacent<Element>(lane[0] + r * stride);
    }
  } else if (shared) {
    for (Index r = 0; r < count; ++r) out[r] = splat(read<Element>(lane[0] + r * stride));
  } else {
    for (Index r = 0; r < count; ++r) {
      out[r] = from_lanes([&](Index i) { return read<Element>(lane[i] + r * stride); });
    }
  }
}

// Fills c columns of kMemberBlock vectors with [weights, X, y], and c more with any low parts.
inline void gather_block(const Table& table, const LaneGroup& group, Range rows, bool low_parts,
                         Vec* block) {
  const Index count = rows.end - rows.begin, c = table.features + 2;
  Index listed[kMemberBlock * kLanes];
  const Index* sources = table.order ? listed : nullptr;
  for (Index i = 0; sources && i < kLanes; ++i) {
    const Member& member = *group.members[i];
    for (Index r = 0; r < count; ++r) {
      listed[r * kLanes + i] = table.order[member.first + smaller(rows.begin + r, member.rows - 1)];
    }
  }
  for (Index j = table.weights ? 0 : 1; j < c; ++j) {
    const Column& column = j == 0 ? *table.weights : table.columns[j - 1];
    const auto offset = j == 0      ? &Member::weight_offset
                        : j < c - 1 ? &Member::x_offset
                                    : &Member::y_offset;
    with_type(column.type, [&](auto element) {
      gather_column<decltype(element)>(column.data, column.stride, group, offset, sources, rows,
                                       block + j * kMemberBlock);
    });
    if (!low_parts) continue;
    Vec* low = block + (c + j) * kMemberBlock;
    for (Index r = 0; r < count; ++r) low[r] = Vec{};
    if (column.low)
      gather_column<double>(column.low, column.stride, group, offset, sources, rows, low);
  }
}

// Sets the weight of rows that are dropped or past a member's end to 0, as pack_weights does.
inline void weigh_block(const Table& table, const LaneGroup& group, Range rows, Vec* block) {
  const Vec lengths =
      from_lanes([&](Index i) { return static_cast<double>(group.members[i]->rows); });
  const Index checked = table.drop_missing ? width(table) : 0;
  Vec position = splat(static_cast<double>(rows.begin));
  for (Index r = 0; r < rows.end - rows.begin; ++r, position = position + splat(1)) {
    Vec weight = select(position < lengths, splat(1), Vec{});
    for (Index j = 1; j <= checked; ++j) {
      Vec& value = block[j * kMemberBlock + r];
      weight = select(value == value, weight, Vec{});
      value = select(value == value, value, Vec{});
    }
    if (table.weights) {
      const Vec given =
          table.drop_missing ? select(block[r] == block[r], block[r], Vec{}) : block[r];
      weight = weight * select(given < Vec{}, splat(NAN), given);
    }
    block[r] = weight;
  }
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

template <Index kFeatures, bool kWeighted>
void sum_block(Index features, Vec* __restrict block, Index count, bool low_parts,
               Vec* __restrict state) {
  const Index c = (kFeatures ? kFeatures : features) + 2;
  Vec *const totals = state, *const carries = state + c * c;
  const Vec* anchors = carries + c * c;
  const auto add = [&](Index entry, Vec sum) {
    add_compensated(totals[entry], carries[entry], sum);
  };
  const auto weighted = [&](Index r, Vec value) { return kWeighted ? block[r] * value : value; };
  Vec weight{}, rows{}, activity{};
  for (Index r = 0; kWeighted && r < count; ++r) {
    weight = weight + block[r];
    rows = rows + select(Vec{} < block[r], splat(1), Vec{});
  }
  if (!kWeighted) weight = rows = splat(static_cast<double>(count));
  add(0, weight);
  totals[rows_entry(c)] = totals[rows_entry(c)] + rows;

  // Working backwards, column i is shifted in the same sweep that multiplies it with later ones.
  LINREG_UNROLL
  for (Index i = c - 1; i > 0; --i) {
    constexpr Index kTogether = kFeatures ? kFeatures : 0;
    Vec* column = block + i * kMemberBlock;
    const Vec anchor = anchors[i - 1];
    Vec sum{}, squares{}, products[kTogether + 1] = {};
    for (Index r = 0; r < count; ++r) {
      Vec value = column[r] - anchor;
      if (low_parts) value = value + column[c * kMemberBlock + r];
      column[r] = value;
      const Vec left = weighted(r, value);
      sum = sum + left;
      squares = multiply_add(left, value, squares);
      if (i == c - 1)
        activity = activity + magnitude(kWeighted ? select(Vec{} < block[r], value, Vec{}) : value);
      LINREG_UNROLL
      for (Index j = 0; j < kTogether; ++j) {
        if (i + 1 + j < c)
          products[j] = multiply_add(left, column[(j + 1) * kMemberBlock + r], products[j]);
      }
    }
    add(i, sum);
    add(i * c + i, squares);
    LINREG_UNROLL
    for (Index j = 0; j < kTogether; ++j) {
      if (i + 1 + j < c) add(i * c + i + 1 + j, products[j]);
    }
    for (Index j = i + 1; kFeatures == 0 && j < c; j += 4) {
      Vec four[4] = {};
      for (Index r = 0; r < count; ++r) {
        const Vec left = weighted(r, column[r]);
        LINREG_UNROLL
        for (Index e = 0; e < 4; ++e) {
          four[e] = multiply_add(left, block[smaller(j + e, c - 1) * kMemberBlock + r], four[e]);
        }
      }
      for (Index e = 0; e < smaller(4, c - j); ++e) add(i * c + j + e, four[e]);
    }
  }
  totals[activity_entry(c)] = totals[activity_entry(c)] + activity;
}

// All members advance a block at a time, so neighbours in memory share their cache lines.
template <Index kFeatures>
void fit_members_sized(const Table& table, const Member* members, Index count, Index first_slot,
                       const ManyFits& fits, Vec* block) {
  const Index c = table.features + 2, groups = divide_up(count, kLanes);
  Vec *const solver_scratch = block + 2 * c * kMemberBlock, *const states =
                                                                solver_scratch + solver_vectors(c);
  for (Index i = 0; i < groups * state_vectors(c); ++i) states[i] = Vec{};
  const bool low_parts = has_low_parts(table);
  Index longest = 0;
  for (Index i = 0; i < count; ++i) longest = larger(longest, members[i].rows);

  for (Index begin = 0; begin < longest; begin += kMemberBlock) {
    if (begin % 4096 == 4096 - kMemberBlock) checkpoint();
    for (Index g = 0; g < groups; ++g) {
      const LaneGroup group(members + g * kLanes, count - g * kLanes);
      if (begin >= group.longest) continue;
      const Range rows{begin, smaller(begin + kMemberBlock, group.longest)};
      const bool weighted = rows_vary_in_weight(table) || rows.end > group.shortest;
      Vec* state = states + g * state_vectors(c);
      gather_block(table, group, rows, low_parts, block);
      if (weighted) weigh_block(table, group, rows, block);
      if (fits.intercept) {
        find_anchors(block, rows.end - begin, c, weighted, state[rows_entry(c)], state + 2 * c * c);
      }
      (weighted ? sum_block<kFeatures, true> : sum_block<kFeatures, false>)(table.features, block,
                                                                            rows.end - begin,
                                                                            low_parts, state);
    }
  }
  for (Index g = 0; g < groups; ++g) {
    Index slots[kLanes];
    for (Index i = 0; i < kLanes; ++i) slots[i] = first_slot + g * kLanes + i;
    const Vec* state = states + g * state_vectors(c);
    solve_lanes<kFeatures>(table, state, state + 2 * c * c, slots,
                           smaller(kLanes, count - g * kLanes), fits, solver_scratch);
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
