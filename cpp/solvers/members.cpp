#include "solvers/members.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"
#include "solvers/least_squares.hpp"

namespace linreg {
namespace {

// Past these sizes a member fills the vectors by itself, and is faster as a single fit.
constexpr Index kMostLaneFeatures = 16;
constexpr Index kMostLaneRows = 512;
// Multiply-adds per task, and the size of a member worth all the threads.
constexpr Index kTaskWork = 400000;
constexpr Index kHugeMemberWork = 20000000;

Index work_of(const Table& table, Index rows) {
  const Index columns = table.features + 2;
  return (rows + 2 * columns) * columns * (columns + 8) / 2;
}

bool fit_alone(const Table& table, const Member& member, const ManyFits& fits, Index slot) {
  Buffer<Column, 32> columns(width(table) + 1);
  const auto moved = [](Column column, Index offset) {
    column.data += offset;
    if (column.low) column.low += offset;
    return column;
  };
  for (Index j = 0; j < width(table); ++j) {
    columns[j] = moved(table.columns[j], j < table.features ? member.x_offset : member.y_offset);
  }
  Table own = table;
  own.columns = columns.data();
  own.rows = member.rows;
  if (table.order) own.order += member.first;
  if (table.weights)
    own.weights = &(columns[width(table)] = moved(*table.weights, member.weight_offset));

  Solution solution(table.features, 1);
  if (!fit(own, Model{fits.has_intercept, false, &fits.alpha}, solution)) return false;
  store_member(solution, fits, slot);
  return true;
}

// Fits slots.begin .. slots.end: in lanes where that pays, and alone where lanes did not suffice.
bool fit_strip(const Table& table, const Member* members, Range slots, bool in_lanes,
               const ManyFits& fits) {
  const Index count = slots.end - slots.begin;
  if (in_lanes) {
    Buffer<double> scratch(kernels().member_scratch(table.features, count));
    kernels().fit_members(table, members, count, slots.begin, fits, scratch.data());
  }
  for (Index i = 0; i < count; ++i) {
    if (in_lanes && fits.step[slots.begin + i] != Step::pending) continue;
    if (!fit_alone(table, members[i], fits, slots.begin + i)) return false;
  }
  return true;
}

}  // namespace

bool fit_batch(const Table& table, const std::vector<Axis>& axes, const ManyFits& fits) {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.length;
  if (count == 0) return true;
  // As in a (time, lat, lon) cube: members are neighbours in memory, and their rows are far apart.
  const bool interleaved =
      !axes.empty() && count >= kMostLanes &&
      std::abs(axes.back().y_stride) < std::abs(table.columns[table.features].stride);
  const bool in_lanes =
      table.features <= kMostLaneFeatures && (interleaved || table.rows <= kMostLaneRows);
  const Index work = work_of(table, table.rows);
  Index strip = std::clamp<Index>(kTaskWork / work, 1, 128);
  if (in_lanes) strip = interleaved ? smaller(512, divide_up(count, 4)) : strip;
  if (in_lanes) strip = round_up(strip, kMostLanes);

  std::atomic<bool> acceptable{true};
  const auto fit_slots = [&](Index task) {
    const Range slots{task * strip, smaller((task + 1) * strip, count)};
    Buffer<Member> members(slots.end - slots.begin);
    for (Index slot = slots.begin; slot < slots.end; ++slot) {
      Member member{0, 0, 0, 0, table.rows};
      Index rest = slot;
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const Index index = rest < axis->length ? rest : rest % axis->length;
        rest = rest < axis->length ? 0 : rest / axis->length;
        member.x_offset += index * axis->x_stride;
        member.y_offset += index * axis->y_stride;
        member.weight_offset += index * axis->weight_stride;
      }
      members[slot - slots.begin] = member;
    }
    if (acceptable && !fit_strip(table, members.data(), slots, in_lanes, fits)) acceptable = false;
  };
  if (count * work < kTaskWork || (!in_lanes && work > kHugeMemberWork)) {
    for (Index task = 0; task < divide_up(count, strip); ++task) fit_slots(task);
  } else {
    parallel_for(divide_up(count, strip), fit_slots);
  }
  return acceptable;
}

bool fit_groups(const Table& table, const Index* bounds, Index groups, const ManyFits& fits) {
  const auto rows_of = [&](Index g) { return bounds[g + 1] - bounds[g]; };
  const auto in_lanes = [&](Index g) {
    return table.features <= kMostLaneFeatures && rows_of(g) <= kMostLaneRows;
  };
  std::atomic<bool> acceptable{true};
  const auto fit_slots = [&](Range slots) {
    Buffer<Member> members(slots.end - slots.begin);
    for (Index g = slots.begin; g < slots.end; ++g) {
      members[g - slots.begin] = {0, 0, 0, bounds[g], rows_of(g)};
    }
    if (acceptable && !fit_strip(table, members.data(), slots, in_lanes(slots.begin), fits)) {
      acceptable = false;
    }
  };
  std::vector<Range> strips;
  for (Index g = 0; g < groups;) {
    const Index first = g++;
    Index work = work_of(table, rows_of(first));
    if (work > kHugeMemberWork) {
      fit_slots({first, g});
      continue;
    }
    for (; g < groups && g - first < 128 && in_lanes(g) == in_lanes(first); ++g) {
      work += work_of(table, rows_of(g));
      if (work > kTaskWork && !in_lanes(g)) break;
    }
    strips.push_back({first, g});
  }
  parallel_for(static_cast<Index>(strips.size()),
               [&](Index task) { fit_slots(strips[static_cast<std::size_t>(task)]); });
  return acceptable;
}

void store_member(const Solution& solution, const ManyFits& fits, Index slot) {
  const Index p = solution.features;
  fits.rows[slot] = solution.rows;
  if (solution.rows < larger(fits.min_rows, 1) || solution.rank < p) {
    return mark_undetermined(fits, p, slot);
  }
  fits.step[slot] = solution.step;
  fits.intercept[slot] = *solution.intercept;
  std::copy_n(solution.coefs, p, fits.coef + slot * p);
  if (!fits.errors) return;
  standard_errors(solution.error_terms(), fits.errors + slot * (p + 1));
  fits.residual_rms[slot] = *solution.residual_rms;
  fits.target_spread[slot] = solution.spread[p];
  fits.root_weight[slot] = solution.root_weight;
  if (!fits.centre) return;
  std::copy_n(solution.centre_high, p, fits.centre + slot * p);
  std::copy_n(solution.centre_low, p, fits.centre_low + slot * p);
  fits.centre_value[slot] = solution.centre_high[p];
  if (!fits.factor) return;
  std::copy_n(solution.factor, p * p, fits.factor + slot * p * p);
  std::copy_n(solution.order, p, fits.order + slot * p);
  fits.own_constant[slot] = solution.own_constant;
}

}  // namespace linreg
