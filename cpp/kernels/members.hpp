// Batches and groups: each vector lane sums the rows of one member.
#pragma once

#include "kernels/gather.hpp"
#include "kernels/lanes.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// What a group of lanes has summed, for c = features + 2.
struct MemberSums {
  static LINREG_INLINE constexpr Index size(Index c) { return 2 * packed_column(c) + c + 1; }

  LINREG_INLINE MemberSums(Vec* data, Index c)
      : products(data),
        carries(data + packed_column(c)),
        anchors(carries + packed_column(c)),
        rows(anchors[c - 1]),
        activity(anchors[c]) {}

  LINREG_INLINE void add(Index i, Index j, Vec sum) const {
    add_compensated(products[packed_column(j) + i], carries[packed_column(j) + i], sum);
  }

  Vec *products, *carries;  // the second are what adding to the first rounded away
  Vec* anchors;
  Vec& rows;
  Vec& activity;  // the sum of |y - anchor|, which tells a constant y from one that underflows
};

// Enough for fit_members_precisely too.
inline Index member_scratch(Index features, Index count) {
  const Index c = features + 2;
  return kLanes * (6 * c * kMemberBlock + solver_vectors(features) +
                   (divide_up(count, kLanes) + 1) * MemberSums::size(c));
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
  const MemberSums sums(state, c);
  Vec* const column = block + i * kMemberBlock;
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
  sums.add(0, i, sum);
  sums.add(i, i, squares);
  if (i == c - 1) sums.activity = sums.activity + activity;
  LINREG_UNROLL
  for (Index j = 1; j <= kFeatures; ++j) {
    if (j < i) sums.add(j, i, products[j]);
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
      if (j + e < i) sums.add(j + e, i, six[e]);
    }
  }
}

template <Index kFeatures, bool kWeighted>
void sum_block(const Table& table, const LaneGroup& group, Range range, bool low_parts, Vec* block,
               Vec* state) {
  const Index c = (kFeatures ? kFeatures : table.features) + 2, count = range.end - range.begin;
  const Vec rows = count_rows(block, count, kWeighted);
  Vec weight = kWeighted ? Vec{} : rows;
  for (Index r = 0; kWeighted && r < count; ++r) weight = weight + block[r];
  const MemberSums sums(state, c);
  sums.add(0, 0, weight);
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

// A y that varies must not pass for a constant.
LINREG_INLINE void mark_underflow(Vec& square, Vec activity) {
  square = select((square == Vec{}) & (Vec{} < activity), splat(1e-300), square);
}

template <Index kFeatures>
struct MemberResiduals final : ResidualPass {
  MemberResiduals(const Table& whole, const LaneGroup& lanes, Vec* memory)
      : table(whole), group(lanes), block(memory) {}

  const Table& table;
  const LaneGroup& group;
  Vec* block;

  LINREG_OUTLINE void operator()(const ResidualTerms& terms, BoundedDot* sums) const override {
    const Index p = kFeatures ? kFeatures : table.features;
    for (Index begin = 0; begin < group.longest; begin += kMemberBlock) {
      if (begin % 4096 == 4096 - kMemberBlock) checkpoint();
      const Range rows{begin, smaller(begin + kMemberBlock, group.longest)};
      const bool weighted = read_block(table, group, rows, false, block);
      for (Index r = 0; r < rows.end - begin; ++r) {
        const auto value = [&](Index j) { return block[(1 + j) * kMemberBlock + r]; };
        terms.add(p, value, weighted ? block[r] : Vec{}, weighted, sums);
      }
      for (Index j = 1; j < p + 2; ++j) sums[j].carry();
    }
  }
};

// The scratch space holds a block, the solver's memory, and from here on each group's sums.
LINREG_INLINE Vec* member_states(Vec* block, Index c) {
  return block + 2 * c * kMemberBlock + solver_vectors(c - 2);
}

template <Index kFeatures>
LINREG_OUTLINE void solve_members(const Table& table, const Member* members, Index count,
                                  const ManyFits& fits, Vec* block) {
  const Index c = table.features + 2, groups = divide_up(count, kLanes);
  Vec *const solver_scratch = block + 2 * c * kMemberBlock, *const states = member_states(block, c);
  const bool low_parts = has_low_parts(table);
  for (Index g = 0; g < groups; ++g) {
    const MemberSums sums(states + g * MemberSums::size(c), c);
    mark_underflow(sums.products[packed_column(c) - 1], sums.activity);
    const LaneGroup group(members + g * kLanes, count - g * kLanes);
    const MemberResiduals<kFeatures> pass(table, group, block);
    Index slots[kLanes];
    const Lanes<Vec> lanes{{sums.products, sums.anchors, sums.rows, true},
                           group.slots(slots),
                           true,
                           low_parts ? nullptr : &pass};
    solve_lanes_sized<Vec, kFeatures>(table, lanes, fits, solver_scratch);
  }
}

template <Index kFeatures>
void fit_members_sized(const Table& table, const Member* members, Index count, const ManyFits& fits,
                       Vec* block) {
  const Index c = (kFeatures ? kFeatures : table.features) + 2, groups = divide_up(count, kLanes);
  Vec* const states = member_states(block, c);
  for (Index i = 0; i < groups * MemberSums::size(c); ++i) states[i] = Vec{};
  const bool low_parts = has_low_parts(table);
  Index longest = 0;
  for (Index i = 0; i < count; ++i) longest = larger(longest, members[i].rows);

  const auto add_block = [&](Index g, Index begin) {
    if (begin % 4096 == 4096 - kMemberBlock) checkpoint();
    const LaneGroup group(members + g * kLanes, count - g * kLanes);
    if (begin >= group.longest) return;
    const Range rows{begin, smaller(begin + kMemberBlock, group.longest)};
    Vec* state = states + g * MemberSums::size(c);
    const bool weighted = read_block(table, group, rows, low_parts, block);
    const MemberSums sums(state, c);
    find_anchors(block, rows.end - begin, c, weighted, sums.rows, sums.anchors);
    const auto sum = weighted ? sum_block<kFeatures, true> : sum_block<kFeatures, false>;
    sum(table, group, rows, low_parts, block, state);
  };
  // Memory is read in its own order. Members that share cache lines advance together.
  const Index y_step = count > 1 ? members[1].y_offset - members->y_offset : 0;
  const Index together = y_step < table.columns[c - 2].stride ? groups : 1;
  for (Index first = 0; first < groups; first += together) {
    for (Index begin = 0; begin < longest; begin += kMemberBlock) {
      for (Index g = first; g < first + together; ++g) add_block(g, begin);
    }
  }
  solve_members<kFeatures>(table, members, count, fits, block);
}

inline void fit_members(const Table& table, const Member* members, Index count,
                        const ManyFits& fits, double* scratch) {
  with_features(table.features, [&](auto features) {
    fit_members_sized<decltype(features)::value>(table, members, count, fits,
                                                 reinterpret_cast<Vec*>(scratch));
  });
}

}  // namespace LINREG_ISA
}  // namespace linreg
