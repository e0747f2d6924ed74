#include "solvers/members.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "linalg/chunks.hpp"
#include "runtime/pool.hpp"
#include "solvers/labels.hpp"
#include "solvers/member.hpp"
#include "solvers/scatter.hpp"

namespace linreg {
namespace {

// Past these sizes a member fills the vectors by itself, and is faster as a single fit.
constexpr Index kMostLaneFeatures = 24;
constexpr Index kMostLaneRows = 512;
// Multiply-adds per task, and the size of a member worth all the threads.
constexpr Index kTaskWork = 400000;
constexpr Index kHugeMemberWork = 20000000;
// A single fit of several targets repays its setting up from this many values on.
constexpr Index kFewestValuesTogether = 2000;

Index work_of(const Table& table, Index rows) {
  const Index columns = table.features + 2;
  return (rows + 2 * columns) * columns * (columns + 8) / 2;
}

// Some members in the order of their slots. Each step fits those that it can, and keeps the rest.
class Strip {
 public:
  Strip(const Table& table, Member* members, Index count, const ManyFits& fits)
      : table_(table), fits_(fits), members_(members), count_(count) {}

  bool fit(bool in_lanes) {
    // In a stack that drops rows, looking for members without gaps would cost as much as the lanes.
    if (!in_lanes || table_.order || !table_.drop_missing)
      fit_runs(in_lanes ? kFewestValuesTogether : 0);
    if (in_lanes && differ_in_gaps_alone()) {
      Buffer<double> scratch(lane_kernels().masked_scratch(table_.features, count_));
      lane_kernels().fit_masked_members(table_, members_, count_, fits_, scratch.data());
      keep_pending();
    }
    if (in_lanes && count_ > 0) {
      Buffer<double> scratch(lane_kernels().member_scratch(table_.features, count_));
      fit_in_float64(scratch.data());
      if (count_ > 0)
        lane_kernels().fit_members_precisely(table_, members_, count_, fits_, scratch.data());
      keep_pending();
    }
    for (Index i = 0; i < count_ && acceptable_; ++i) {
      acceptable_ = fit_together(table_, members_ + i, 1, fits_);
    }
    return acceptable_;
  }

 private:
  bool is_pending(const Member& member) const { return fits_.step[member.slot] == Step::pending; }

  bool differ_in_gaps_alone() const {
    return count_ > 1 && table_.drop_missing && !table_.order && !has_low_parts(table_) &&
           std::all_of(members_, members_ + count_, [&](const Member& own) {
             return own.x_offset == 0 && (!table_.weights || own.weight_offset == 0);
           });
  }

  void keep_pending() {
    count_ = std::remove_if(members_, members_ + count_,
                            [&](const Member& own) { return !is_pending(own); }) -
             members_;
  }

  // If nearly all of the first few need double-double, so will the others.
  void fit_in_float64(double* scratch) {
    const Index tried = count_ > 2 * kMostLanes ? kMostLanes : count_;
    lane_kernels().fit_members(table_, members_, tried, fits_, scratch);
    if (std::count_if(members_, members_ + tried,
                      [&](const Member& own) { return is_pending(own); }) < kMostLanes - 1) {
      if (tried < count_)
        lane_kernels().fit_members(table_, members_ + tried, count_ - tried, fits_, scratch);
    } else {
      for (Index i = tried; i < count_; ++i) fits_.step[members_[i].slot] = Step::pending;
    }
    keep_pending();
  }

  // Neighbours that share their rows are one fit, so X is factored once.
  void fit_runs(Index fewest_values) {
    Index kept = 0;
    for (Index first = 0, end; first < count_; first = end) {
      for (end = first + 1; end < count_ && share_rows(table_, members_[first], members_[end]);)
        ++end;
      Member *const run = members_ + first, *gapless = run;
      const auto is_worth = [&](Index count) {
        return count > (fewest_values ? 3 : 1) && count * run->rows >= fewest_values;
      };
      if (is_worth(end - first)) {
        gapless = std::stable_partition(run, members_ + end,
                                        [&](const Member& own) { return has_gaps(table_, own); });
        if (is_worth(members_ + end - gapless)) {
          acceptable_ =
              acceptable_ && fit_together(table_, gapless, members_ + end - gapless, fits_);
          for (const Member* own = run; own != gapless; ++own) members_[kept++] = *own;
          continue;
        }
        std::inplace_merge(run, gapless, members_ + end,
                           [](const Member& a, const Member& b) { return a.slot < b.slot; });
      }
      for (Index i = first; i < end; ++i) members_[kept++] = members_[i];
    }
    count_ = kept;
  }

  const Table& table_;
  const ManyFits& fits_;
  Member* const members_;
  Index count_;
  bool acceptable_ = true;
};

// Leaves out those that `is_wanted` does not.
template <class Wanted>
bool fit_slots(const Members& all, Range slots, bool in_lanes, const ManyFits& fits,
               const Wanted& is_wanted) {
  Buffer<Member> members(slots.end - slots.begin);
  Index count = 0;
  for (Index slot = slots.begin; slot < slots.end; ++slot) {
    if (is_wanted(slot)) members[count++] = all[slot];
  }
  return Strip(all.table, members.data(), count, fits).fit(in_lanes);
}

// Tries the first of some slots in float64, if they share X, and returns the end of those.
Index fit_shared(const Members& stack, Range slots, const ManyFits& fits) {
  const Table& table = stack.table;
  const Index count = (slots.end - slots.begin) / kMostLanes * kMostLanes;
  const std::optional<Index> y_step = stack.shared_step();
  if (!y_step || count == 0 || table.weights || table.drop_missing || table.rows < fits.min_rows ||
      table.columns[table.features].low) {
    return slots.begin;
  }
  Buffer<double> scratch(lane_kernels().shared_scratch(table, count));
  lane_kernels().fit_shared_members(table, stack[slots.begin], *y_step, count, fits,
                                    scratch.data());
  return slots.begin + count;
}

bool fit_sorted(const Members& all, Index targets, bool only_pending, const ManyFits& fits) {
  const Table& table = all.table;
  const auto in_lanes = [&](Index slot) {
    return table.features <= kMostLaneFeatures &&
           (targets >= kMostLanes || all[slot].rows <= kMostLaneRows);
  };
  std::atomic<bool> acceptable{true};
  const auto fit_strip = [&](Range slots) {
    const auto is_wanted = [&](Index slot) {
      return !only_pending || fits.step[slot] == Step::pending;
    };
    if (acceptable && !fit_slots(all, slots, in_lanes(slots.begin), fits, is_wanted))
      acceptable = false;
  };
  const auto work_at = [&](Index slot) {
    return work_of(table, all[slot].rows) + (targets - 1) * all[slot].rows * table.features;
  };
  std::vector<Range> strips;
  for (Index slot = 0; slot < all.count;) {
    const Index first = std::exchange(slot, slot + targets);
    Index work = work_at(first);
    if (work > kHugeMemberWork && !table.drop_missing) {
      fit_strip({first, slot});
      continue;
    }
    for (; slot < all.count && slot - first < 128 && in_lanes(slot) == in_lanes(first);
         slot += targets) {
      work += work_at(slot);
      if (work > kTaskWork && !in_lanes(slot)) break;
    }
    strips.push_back({first, slot});
  }
  parallel_for(static_cast<Index>(strips.size()),
               [&](Index task) { fit_strip(strips[static_cast<std::size_t>(task)]); });
  return acceptable;
}

}  // namespace

Members::Members(const Table& whole, const std::vector<Axis>& axes) : table(whole), count(1) {
  for (const Axis& axis : axes) {
    count *= axis.length;
    if (axis.length == 1) continue;
    const Axis* const outer = axes_.empty() ? nullptr : &axes_.back();
    if (outer && outer->x_stride == axis.length * axis.x_stride &&
        outer->y_stride == axis.length * axis.y_stride &&
        outer->weight_stride == axis.length * axis.weight_stride) {
      axes_.back() = {outer->length * axis.length, axis.x_stride, axis.y_stride,
                      axis.weight_stride};
    } else {
      axes_.push_back(axis);
    }
  }
}

Members::Members(const Table& whole, const Index* bounds, Index groups)
    : table(whole), count(groups * whole.targets), bounds_(bounds), targets_(whole.targets) {
  table.targets = 1;
}

Member Members::operator[](Index slot) const {
  if (bounds_) {
    const Index group = targets_ > 1 ? slot / targets_ : slot;
    const Column* const y = table.columns + table.features;
    const Index offset = y[slot - group * targets_].data - y->data;
    return {0, offset, 0, bounds_[group], bounds_[group + 1] - bounds_[group], slot};
  }
  Member member{0, 0, 0, 0, table.rows, slot};
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const Index index = slot < axis->length ? slot : slot % axis->length;
    slot = slot < axis->length ? 0 : slot / axis->length;
    member.x_offset += index * axis->x_stride;
    member.y_offset += index * axis->y_stride;
    member.weight_offset += index * axis->weight_stride;
  }
  return member;
}

std::optional<Index> Members::shared_step() const {
  if (axes_.size() != 1 || axes_[0].x_stride != 0) return {};
  return axes_[0].y_stride;
}

bool Members::are_interleaved() const {
  return !axes_.empty() && count >= kMostLanes && table.targets > 0 &&
         std::abs(axes_.back().y_stride) < std::abs(table.columns[table.features].stride);
}

bool fit_batch(const Members& stack, const ManyFits& fits) {
  const Table& table = stack.table;
  const Index count = stack.count;
  if (count == 0) return true;
  const bool interleaved = stack.are_interleaved();
  const bool has_masks = table.drop_missing && count > 2 && stack.shared_step();
  const bool in_lanes = table.features <= kMostLaneFeatures &&
                        (interleaved || has_masks || table.rows <= kMostLaneRows);
  const Index work = work_of(table, table.rows);
  const bool is_shared = stack.shared_step() && !table.weights && !table.drop_missing;
  Index strip = std::clamp<Index>(kTaskWork / work, 1, 128);
  if (interleaved || (count > 1 && share_rows(table, stack[0], stack[1]))) {
    strip = smaller(interleaved && is_shared ? 2048 : 512, divide_up(count, in_lanes ? 4 : 2));
  }
  // A strip's first members are a trial, which may be wasted.
  if (in_lanes) strip = round_up(larger(strip, smaller(count / 8, 64)), kMostLanes);

  std::atomic<bool> acceptable{true};
  const auto fit_strip = [&](Index task) {
    const Range slots{task * strip, smaller((task + 1) * strip, count)};
    const Index tried = in_lanes ? fit_shared(stack, slots, fits) : slots.begin;
    const auto is_wanted = [&](Index slot) {
      return slot >= tried || fits.step[slot] == Step::pending;
    };
    const bool is_done =
        tried == slots.end && !std::memchr(fits.step + slots.begin, int(Step::pending),
                                           static_cast<std::size_t>(tried - slots.begin));
    if (acceptable && !is_done && !fit_slots(stack, slots, in_lanes, fits, is_wanted))
      acceptable = false;
  };
  if (count * work < kTaskWork || (!in_lanes && work > kHugeMemberWork)) {
    for (Index task = 0; task < divide_up(count, strip); ++task) fit_strip(task);
  } else {
    parallel_for(divide_up(count, strip), fit_strip);
  }
  return acceptable;
}

bool fit_groups(const Table& table, const Index* codes, const Index* ranks, Index groups,
                const ManyFits& fits) {
  Buffer<Index> bounds(groups + 1);
  const bool are_sorted = find_runs(codes, table.rows, ranks, groups, bounds.data());
  const bool scatters = !are_sorted && is_worth_scattering(table, groups);
  Buffer<bool> wanted(scatters ? groups : 0);
  if (scatters) {
    if (!fit_scattered(table, codes, ranks, groups, fits)) return false;
    if (std::count(fits.step, fits.step + groups, Step::pending) == 0) return true;
    for (Index code = 0; code < groups; ++code)
      wanted[code] = fits.step[ranks[code]] == Step::pending;
  }
  Buffer<Index> order(table.rows);
  if (are_sorted) {
    parallel_ranges(table.rows, 65536, [&](Range some) {
      std::iota(&order[some.begin], order.data() + some.end, some.begin);
    });
  } else {
    order_rows(codes, table.rows, ranks, groups, order.data(), bounds.data(),
               scatters ? wanted.data() : nullptr);
  }
  Table sorted = table;
  sorted.order = order.data();
  return fit_sorted({sorted, bounds.data(), groups}, table.targets, scatters, fits);
}

}  // namespace linreg
