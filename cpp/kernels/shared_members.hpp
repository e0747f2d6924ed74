// Members that share X and all its rows. X is summed and factored once, and each vector of members
// is one more target.
#pragma once

#include "kernels/members.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// So many rows of members that lie side by side are read as streams, which memory prefetches.
constexpr Index kStreamedRows = 16, kStreamAhead = 768;

inline Index shared_scratch(const Table& table, Index count) {
  const Index p = table.features, c = p + 2;
  return (p + 1) * (round_up(table.rows, kLanes) + kLanes) + p + kLanes +
         kLanes * (2 * c * kMemberBlock + solver_vectors(p) + packed_column(c) + p +
                   count / kLanes * 2 * (c + 1));
}

// Fills the panel with [1, X - anchors], and the products of those.
inline void sum_shared_features(const Table& x, Panel panel, Scratch scratch, Vec* anchors,
                                Vec* products) {
  double* const shift = scratch.take<double>(x.features);
  for (Index j = 0; j < x.features; ++j) anchors[j] = splat(shift[j] = value_at(x.columns[j], 0));
  pack_values(x, {0, x.rows}, shift, panel);
  fill_ones(panel.data, x.rows);
  for (Index j = 0; j <= x.features; ++j) {
    for (Index i = 0; i <= j; ++i) {
      Vec sum{}, carry{};
      for (Index r = 0; r < x.rows; r += kLanes) {
        add_compensated(sum, carry, load(column_of(panel, i) + r) * load(column_of(panel, j) + r));
      }
      products[packed_column(j) + i] = splat(sum_lanes(sum));
    }
  }
}

// The sums of one vector of members.
struct SharedTarget {
  Vec *products, *carries, &anchor, &activity;

  // Adds some rows, which `row` reads.
  template <class Reader>
  LINREG_INLINE void add(const Reader& row, Range rows, Panel x, Index p,
                         Vec* __restrict block) const {
    const Index count = rows.end - rows.begin;
    if (rows.begin == 0) anchor = row(0);
    const Vec shift = anchor;
    const double* const first = column_of(x, 1) + rows.begin;
    Vec sum{}, squares{}, sizes{}, product{};
    LINREG_UNROLL
    for (Index r = 0; r < count; ++r) {
      const Vec value = row(r) - shift;
      if (p > 1) block[r] = value;
      sum = sum + value;
      product = multiply_add(splat(first[r]), value, product);
      squares = multiply_add(value, value, squares);
      sizes = sizes + magnitude(value);
    }
    activity = activity + sizes;
    add_compensated(products[0], carries[0], sum);
    add_compensated(products[1], carries[1], product);
    add_compensated(products[p + 1], carries[p + 1], squares);
    for (Index j = 1; j < p; j += 5) {
      Vec five[5] = {Vec{}, Vec{}, Vec{}, Vec{}, Vec{}};
      for (Index r = 0; r < count; ++r) {
        LINREG_UNROLL
        for (Index e = 0; e < 5; ++e) {
          five[e] =
              multiply_add(splat(first[smaller(j + e, p - 1) * x.stride + r]), block[r], five[e]);
        }
      }
      LINREG_UNROLL
      for (Index e = 0; e < 5; ++e) {
        if (j + e < p) add_compensated(products[1 + j + e], carries[1 + j + e], five[e]);
      }
    }
  }
};

// The g-th vector of evenly spaced members.
struct SpacedMembers {
  SpacedMembers(Member first, Index y_step, Index g) : group(fill(first, y_step, g), kLanes) {}

  const Member* fill(Member first, Index y_step, Index g) {
    for (Index i = 0; i < kLanes; ++i) (members[i] = first).y_offset += (g * kLanes + i) * y_step;
    return members;
  }

  Member members[kLanes];
  const LaneGroup group;
};

struct SpacedResiduals final : ResidualPass {
  SpacedResiduals(const Table& whole, Member member, Index step, Vec* memory)
      : table(whole), first(member), y_step(step), block(memory) {}

  void operator()(const ResidualTerms& terms, BoundedDot* sums) const override {
    const SpacedMembers members(first, y_step, terms.fit.target);
    with_features(table.features, [&](auto features) {
      MemberResiduals<decltype(features)::value>(table, members.group, block)(terms, sums);
    });
  }

  const Table& table;
  const Member first;
  const Index y_step;
  Vec* const block;
};

// The members fill whole vectors and consecutive slots, and their y is evenly spaced.
inline void fit_shared_members(const Table& table, Member first, Index y_step, Index count,
                               const ManyFits& fits, double* memory) {
  const Index p = table.features, c = p + 2, groups = count / kLanes;
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  const Index stride = round_up(table.rows, kLanes) + kLanes;
  const Panel panel{scratch.take<double>((p + 1) * stride), table.rows, stride};
  Vec *const products = scratch.take(packed_column(p + 1) + groups * c), *const anchors =
                                                                             scratch.take(p +
                                                                                          groups);
  Vec *const carries = scratch.take(groups * c), *const activities = scratch.take(groups);
  Vec* const block = scratch.take(2 * c * kMemberBlock);
  sum_shared_features(some_columns(table, 0, p), panel, scratch, anchors, products);

  const auto target = [&](Index g) {
    return SharedTarget{products + packed_column(p + 1) + g * c, carries + g * c, anchors[p + g],
                        activities[g]};
  };
  for (Index e = 0; e < groups * c; ++e) target(0).products[e] = carries[e] = Vec{};
  for (Index g = 0; g < groups; ++g) activities[g] = Vec{};

  const Column& y = table.columns[p];
  const char* const data = y.data + first.y_offset;
  with_type(y.type, [&](auto element) {
    using Element = decltype(element);
    // Memory is read in its own order.
    for (Index begin = 0; y_step == sizeof(Element) && begin < table.rows; begin += kStreamedRows) {
      if (begin % 4096 == 4096 - kStreamedRows) checkpoint();
      const Range rows{begin, smaller(begin + kStreamedRows, table.rows)};
      // Near the end of these members, the next rows' first ones are fetched.
      const Index length = count * y_step, wrap = kStreamedRows * y.stride - length;
      for (Index g = 0; g < groups; ++g) {
        if (rows.end == table.rows) prefetch_results(fits, p, first.slot + g * kLanes);
        const Index ahead = kStreamAhead + (g * kLanes * y_step + kStreamAhead < length ? 0 : wrap);
        const auto row = [own = data + g * kLanes * y_step + begin * y.stride, ahead,
                          step = y.stride](Index r) {
          prefetch_near(own + r * step + ahead);
          return read_adjacent<Element>(own + r * step);
        };
        target(g).add(row, rows, panel, p, block);
      }
    }
    for (Index g = 0; y_step != sizeof(Element) && g < groups; ++g) {
      if (table.rows > 4096) checkpoint();
      const SpacedMembers members(first, y_step, g);
      prefetch_results(fits, p, first.slot + g * kLanes);
      for (Index begin = 0; begin < table.rows; begin += kMemberBlock) {
        const Range rows{begin, smaller(begin + kMemberBlock, table.rows)};
        const auto add = [&](const auto& row) { target(g).add(row, rows, panel, p, block); };
        if (rows.end - begin >= kLanes && fill_their_rows(&y, 1)) {
          turn_members(y, 1, members.group, &Member::y_offset, rows, block + kMemberBlock);
          add([=](Index r) { return block[kMemberBlock + r]; });
        } else {
          with_lane_reader<Element>(y.data, y.stride, members.group, &Member::y_offset, nullptr,
                                    begin, 0, add);
        }
      }
    }
  });
  for (Index g = 0; g < groups; ++g) mark_underflow(target(g).products[p + 1], activities[g]);

  const SpacedResiduals pass(table, first, y_step, block);
  Lanes<Vec> lanes({products, anchors, splat(static_cast<double>(table.rows)), true},
                   {nullptr, first.slot, 1, kLanes}, true, has_low_parts(table) ? nullptr : &pass);
  lanes.target_step = kLanes;
  Table vectors = table;
  vectors.targets = groups;
  lane_solver<Vec>(p)(vectors, lanes, fits, scratch.next);
}

}  // namespace LINREG_ISA
}  // namespace linreg
