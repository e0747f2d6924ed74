// Members in double-double, one per vector lane: those whose columns are dependent, or nearly so.
#pragma once

#include "kernels/members.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Of the columns [1, X, y] less their anchors, kMemberBlock rows each.
struct PreciseBlock {
  Precise *values, *weighted;  // the same, unless the rows differ in weight
  Vec* norms;
};

// A column whose shift would round lies near 0 as it is, and its products are quicker unshifted.
inline void drop_rounding_anchors(const Vec* block, Index c, Index count, Vec* anchors) {
  for (Index j = 1; j < c; ++j) {
    Vec lows{};
    for (Index r = 0; r < count; ++r) {
      lows = lows + magnitude(difference<Precise>(block[j * kMemberBlock + r], anchors[j - 1]).lo);
    }
    anchors[j - 1] = select(lows == Vec{}, anchors[j - 1], Vec{});
  }
}

// Adds to `tiny` the lanes that have a value whose square might underflow. Returns whether any
// value has a low part.
inline bool shift_block(const Vec* block, Index c, Index count, bool is_weighted, bool low_parts,
                        const Vec* anchors, const PreciseBlock& out, Mask& tiny) {
  Vec lows{};
  for (Index j = 0; j < c; ++j) {
    Vec squares{};
    for (Index r = 0; r < count; ++r) {
      const Index at = j * kMemberBlock + r;
      Precise value = j ? difference<Precise>(block[at], anchors[j - 1]) : Precise{splat(1), Vec{}};
      if (low_parts && j) value = normalised(plus(value, block[c * kMemberBlock + at]));
      const Precise left = is_weighted ? times(value, block[r]) : value;
      out.values[at] = value;
      if (is_weighted) out.weighted[at] = left;
      squares = multiply_add(left.hi, value.hi, squares);
      lows = lows + magnitude(value.lo);
      const Vec size = magnitude(j ? value.hi : left.hi);
      tiny = tiny | ((Vec{} < size) & (size < splat(1e-60)));
    }
    out.norms[j] = square_root(squares);
  }
  return is_weighted || !all_lanes(lows == Vec{});
}

// Adds the products of column j with kCount columns from i on.
template <Index kCount, bool kLows>
LINREG_INLINE void add_precise_products(const PreciseBlock& block, Index count, Index i, Index j,
                                        Precise* sums) {
  BoundedDot dots[kCount];
  LINREG_UNROLL
  for (Index e = 0; e < kCount; ++e) dots[e].start(block.norms[i + e] * block.norms[j]);
  for (Index r = 0; r < count; ++r) {
    const Precise left = block.weighted[j * kMemberBlock + r];
    LINREG_UNROLL
    for (Index e = 0; e < kCount; ++e) {
      const Precise& right = block.values[(i + e) * kMemberBlock + r];
      kLows ? dots[e].add(left, right) : dots[e].add(left.hi, right.hi);
    }
  }
  LINREG_UNROLL
  for (Index e = 0; e < kCount; ++e) {
    Precise& total = sums[packed_column(j) + i + e];
    total = total + dots[e].finish(block.norms[i + e] * block.norms[j]);
  }
}

template <bool kLows>
void add_precise_block(const PreciseBlock& block, Index c, Index count, Precise* sums) {
  for (Index j = 0; j < c; ++j) {
    Index i = 0;
    for (; i + 3 <= j; i += 4) add_precise_products<4, kLows>(block, count, i, j, sums);
    if (i + 2 == j) add_precise_products<3, kLows>(block, count, i, j, sums);
    if (i + 1 == j) add_precise_products<2, kLows>(block, count, i, j, sums);
    if (i == j) add_precise_products<1, kLows>(block, count, i, j, sums);
  }
}

inline void fit_members_precisely(const Table& table, const Member* members, Index count,
                                  const ManyFits& fits, double* memory) {
  const Index c = table.features + 2;
  const bool low_parts = has_low_parts(table);
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  Vec *const block = scratch.take(2 * c * kMemberBlock), *const anchors = scratch.take(c);
  Precise* const sums = scratch.take<Precise>(packed_column(c));
  const PreciseBlock both{scratch.take<Precise>(c * kMemberBlock),
                          scratch.take<Precise>(c * kMemberBlock), scratch.take(c)};
  for (Index first = 0; first < count; first += kLanes) {
    const LaneGroup group(members + first, count - first);
    for (Index e = 0; e < packed_column(c); ++e) sums[e] = Precise{};
    for (Index j = 0; j < c; ++j) anchors[j] = Vec{};
    Vec rows{};
    Mask tiny{};
    for (Index begin = 0; begin < group.longest; begin += kMemberBlock) {
      if (begin % 4096 == 4096 - kMemberBlock) checkpoint();
      const Index length = smaller(kMemberBlock, group.longest - begin);
      const bool is_weighted = read_block(table, group, {begin, begin + length}, low_parts, block);
      find_anchors(block, length, c, is_weighted, rows, anchors);
      if (begin == 0 && !is_weighted) drop_rounding_anchors(block, c, length, anchors);
      rows = rows + count_rows(block, length, is_weighted);
      const PreciseBlock own{both.values, is_weighted ? both.weighted : both.values, both.norms};
      const bool has_lows =
          shift_block(block, c, length, is_weighted, low_parts, anchors, own, tiny);
      (has_lows ? add_precise_block<true> : add_precise_block<false>)(own, c, length, sums);
    }
    Index slots[kLanes];
    const Lanes<Precise> lanes{{sums, anchors, rows, !any_lane(tiny)}, group.slots(slots), true};
    lane_solver<Precise>(table.features)(table, lanes, fits, scratch.next);
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
