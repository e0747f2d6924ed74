// Copies a block of rows of several fits side by side, one fit to a vector lane.
#pragma once

#include "kernels/lane_slots.hpp"
#include "kernels/pack.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Rows summed in registers before they join a member's compensated total.
constexpr Index kMemberBlock = 32;

// One member per lane. Lanes without a member repeat the last one.
struct LaneGroup {
  const Member* members[kLanes];
  Index used, shortest, longest;

  LaneGroup(const Member* first, Index available)
      : used(smaller(available, kLanes)), shortest(first->rows), longest(first->rows) {
    for (Index i = 0; i < kLanes; ++i) {
      members[i] = first + smaller(i, available - 1);
      shortest = smaller(shortest, members[i]->rows);
      longest = larger(longest, members[i]->rows);
    }
  }

  // Members come in the order of their slots. `list` has room for one per lane.
  LINREG_INLINE Slots slots(Index* list) const {
    if (members[kLanes - 1]->slot - members[0]->slot < used)
      return {nullptr, members[0]->slot, 1, used};
    for (Index i = 0; i < kLanes; ++i) list[i] = members[i]->slot;
    return {list, 0, 1, used};
  }
};

// Calls visit with a function that reads row r of the block from a column. `sources` lists each
// lane's rows where the table has an order, and is null otherwise.
template <class Element, class Visit>
LINREG_INLINE void with_lane_reader(const char* data, Index stride, const LaneGroup& group,
                                    Index Member::* offset, const Index* sources, Index first_row,
                                    Index turn, const Visit& visit) {
  const char* lane[kLanes];
  bool adjacent = true;
  for (Index i = 0; i < kLanes; ++i) {
    lane[i] = data + group.members[i]->*offset + (sources ? 0 : first_row * stride);
    adjacent &= lane[i] - lane[0] == i * Index{sizeof(Element)};
  }
  if (sources) {
    return visit([&](Index r) {
      return from_lanes(
          [&](Index i) { return read<Element>(lane[i] + sources[r * kLanes + i] * stride); });
    });
  }
  if (adjacent) {
    return visit([first = lane[0], stride](Index r) {
      prefetch(first + r * stride + 192);
      return read_adjacent<Element>(first + r * stride);
    });
  }
  // The lanes take turns to fetch the same row of the next group.
  const Index ahead = kLanes * (lane[1] - lane[0]);
  visit([&](Index r) {
    prefetch(lane[(r + turn) & (kLanes - 1)] + r * stride + ahead);
    return from_lanes([&](Index i) { return read<Element>(lane[i] + r * stride); });
  });
}

// Whether these float64 columns fill their rows, so that a member's values lie in one piece.
inline bool fill_their_rows(const Column* columns, Index count) {
  bool filled = true;
  for (Index j = 0; filled && j < count; ++j) {
    filled = columns[j].type == Type::float64 && columns[j].stride == 8 * count &&
             columns[j].data == columns->data + 8 * j;
  }
  return filled;
}

// Copies such columns by whole vectors from each member, which it turns side by side. There must be
// at least a vector of values. Members that are runs of the table's rows give their `first_rows`.
inline void turn_members(const Column& first, Index columns, const LaneGroup& group,
                         Index Member::* offset, Range rows, Vec* out,
                         const Index* first_rows = nullptr) {
  const char* lane[kLanes];
  for (Index i = 0; i < kLanes; ++i) {
    lane[i] = first.data + group.members[i]->*offset +
              (first_rows ? first_rows[i] : rows.begin) * first.stride;
  }
  const Index values = (rows.end - rows.begin) * columns, ahead = kLanes * (lane[1] - lane[0]);
  Index place = 0;  // of the next value in `out`
  for (Index done = 0; done < values; done += kLanes) {
    // The last vector overlaps the one before rather than read past the end.
    const Index from = smaller(done, values - kLanes);
    Vec square[kLanes];
    LINREG_UNROLL
    for (Index i = 0; i < kLanes; ++i) {
      prefetch(lane[i] + 8 * done + ahead);
      square[i] = load(lane[i] + 8 * from);
    }
    transpose(square);
    LINREG_UNROLL
    for (Index e = 0; e < kLanes; ++e) {
      if (from + e < done) continue;
      out[place] = square[e];
      place += kMemberBlock;
      place -= place >= columns * kMemberBlock ? columns * kMemberBlock - 1 : 0;
    }
  }
}

// Fills c columns of kMemberBlock vectors with [weights, X, y], and c more with any low parts.
inline void gather_block(const Table& table, const LaneGroup& group, Range rows, bool low_parts,
                         Vec* block) {
  const Index count = rows.end - rows.begin, c = table.features + 2;
  Index listed[kMemberBlock * kLanes], rows_listed = 0;
  const Index* const sources = table.order ? listed : nullptr;
  const auto list_rows = [&](Index wanted) {
    for (Index i = 0; sources && i < kLanes; ++i) {
      const Member& member = *group.members[i];
      for (Index r = rows_listed; r < wanted; ++r) {
        listed[r * kLanes + i] =
            table.order[member.first + smaller(rows.begin + r, member.rows - 1)];
      }
    }
    rows_listed = wanted;
  };
  list_rows(1);
  bool are_runs = !sources || rows.end <= group.shortest;
  for (Index i = 0; sources && are_runs && i < kLanes; ++i) {
    are_runs = table.order[group.members[i]->first + rows.end - 1] == listed[i] + count - 1;
  }
  for (Index j = table.weights ? 0 : 1; j < c; ++j) {
    const Column& column = j == 0 ? *table.weights : table.columns[j - 1];
    const auto offset = j == 0      ? &Member::weight_offset
                        : j < c - 1 ? &Member::x_offset
                                    : &Member::y_offset;
    const Index together = j == 1 ? table.features : 1;
    bool is_shared = !sources;
    for (Index i = 1; is_shared && i < kLanes; ++i) {
      is_shared = group.members[0]->*offset == group.members[i]->*offset;
    }
    if (are_runs && !is_shared && !low_parts && count * together >= kLanes &&
        fill_their_rows(&column, together)) {
      turn_members(column, together, group, offset, rows, block + j * kMemberBlock, sources);
      j += together - 1;
      continue;
    }
    list_rows(count);
    // Columns side by side in memory then prefetch rows some way apart, and so different lines.
    const Index turn = 3 * j;
    const auto copy = [&](auto element, const char* data, Vec* out) {
      if (is_shared) {
        data += group.members[0]->*offset + rows.begin * column.stride;
        for (Index r = 0; r < count; ++r) {
          out[r] = splat(read<decltype(element)>(data + r * column.stride));
        }
        return;
      }
      with_lane_reader<decltype(element)>(data, column.stride, group, offset, sources, rows.begin,
                                          turn, [=](const auto& row) {
                                            for (Index r = 0; r < count; ++r) out[r] = row(r);
                                          });
    };
    with_type(column.type,
              [&](auto element) { copy(element, column.data, block + j * kMemberBlock); });
    Vec* low = block + (c + j) * kMemberBlock;
    for (Index r = 0; low_parts && r < count; ++r) low[r] = Vec{};
    if (column.low) copy(double{}, column.low, low);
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

// Gathers and weighs a block. False if all its rows count alike, and it has no weights.
LINREG_INLINE bool read_block(const Table& table, const LaneGroup& group, Range rows,
                              bool low_parts, Vec* block) {
  const bool is_weighted = rows_vary_in_weight(table) || rows.end > group.shortest;
  gather_block(table, group, rows, low_parts, block);
  if (is_weighted) weigh_block(table, group, rows, block);
  return is_weighted;
}

LINREG_INLINE Vec count_rows(const Vec* block, Index count, bool is_weighted) {
  if (!is_weighted) return splat(static_cast<double>(count));
  Vec rows{};
  for (Index r = 0; r < count; ++r) rows = rows + select(Vec{} < block[r], splat(1), Vec{});
  return rows;
}

}  // namespace LINREG_ISA
}  // namespace linreg
