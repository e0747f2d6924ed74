#include "solvers/after_fits.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/chunks.hpp"
#include "solvers/member.hpp"

namespace linreg {
namespace {

constexpr Index kValuesPerTask = 65536;

// Members whose values lie side by side, and share their X, are taken together.
constexpr Index kMostTogether = 32;

void write_predictor(const ManyFits& fits, Index slot, Predictor layout, double* out) {
  std::fill_n(out, layout.size(), slot < 0 ? NAN : 0.0);
  if (slot < 0) return;
  const Index p = layout.features;
  const bool is_partial = fits.step[slot] == Step::partial;
  const double* const slopes = is_partial ? fits.partial + 2 * slot * p : fits.coef + slot * p;
  out[Predictor::kValue] = fits.centre_value[slot];
  if (fits.centre_value_low) out[Predictor::kValueLow] = fits.centre_value_low[slot];
  for (Index j = 0; j < p; ++j) {
    const double low = fits.centre_low[slot * p + j];
    out[layout.centre(j)] = fits.centre[slot * p + j];
    out[Predictor::kValueLow] -= low * (out[layout.slope(j)] = slopes[j]);
    if (is_partial)
      out[layout.null_vector(p)] -= low * (out[layout.null_vector(j)] = slopes[p + j]);
  }
}

// Those of some fits, whose slots slot_of(i) gives.
class Predictors {
 public:
  template <class SlotOf>
  Predictors(const ManyFits& fits, Index features, Index count, const SlotOf& slot_of)
      : layout{features, any_is_partial(fits, count, slot_of)}, entries(count * layout.size()) {
    for (Index i = 0; i < count; ++i) {
      write_predictor(fits, slot_of(i), layout, &entries[i * layout.size()]);
    }
  }

  const Predictor layout;
  Buffer<double> entries;

 private:
  template <class SlotOf>
  static bool any_is_partial(const ManyFits& fits, Index count, const SlotOf& slot_of) {
    for (Index i = 0; i < count; ++i) {
      if (slot_of(i) >= 0 && fits.step[slot_of(i)] == Step::partial) return true;
    }
    return false;
  }
};

}  // namespace

double evaluate_row(const Table& table, Index row, const ManyFits& fit, double* scratch) {
  const Predictors one(fit, table.features, 1, [](Index) { return Index{0}; });
  double value;
  lane_kernels().evaluate_rows(table, {row, row + 1},
                               {one.layout, one.entries.data(), 1, &value, 0, 0}, scratch);
  return value;
}

void evaluate_stack(const Members& stack, const Index* slots, const ManyFits& fits, double* out,
                    Index member_step, Index row_step) {
  const Table& table = stack.table;
  const Index per_task =
      round_up(divide_up(kValuesPerTask, table.rows * width(table)), kMostTogether);
  parallel_ranges(stack.count, table.rows < kValuesPerTask ? per_task : 1, [&](Range some) {
    Buffer<double> scratch(lane_kernels().evaluation_scratch(width(table) + kMostTogether));
    Member members[kMostTogether];
    for (Index first = some.begin, count; first < some.end; first += count) {
      members[0] = stack[first];
      for (count = 1; count < smaller(kMostTogether, some.end - first); ++count) {
        members[count] = stack[first + count];
        if (!share_rows(table, *members, members[count])) break;
      }
      const Predictors own(fits, table.features, count,
                           [=](Index i) { return slots ? slots[first + i] : first + i; });
      const Evaluation wanted{own.layout, own.entries.data(), count, out + first * member_step,
                              row_step,   member_step};
      lane_kernels().evaluate_rows(MemberTable(table, members, table.targets * count).table,
                                   {0, table.rows}, wanted, scratch.data());
    }
  });
}

void evaluate_groups(const Table& table, const Index* codes, const Index* ranks, Index groups,
                     Index targets, const ManyFits& fits, double* out) {
  const Predictors all(fits, table.features, groups * targets, [=](Index i) {
    return ranks[i / targets] < 0 ? -1 : ranks[i / targets] * targets + i % targets;
  });
  const Evaluation wanted{all.layout, all.entries.data(), targets, out, targets, 1, codes};
  const Index step = round_up(divide_up(kValuesPerTask, table.features * targets), kMostLanes);
  parallel_ranges(table.rows, step, [&](Range some) {
    Buffer<double> scratch(lane_kernels().evaluation_scratch(width(table)));
    lane_kernels().evaluate_rows(table, some, wanted, scratch.data());
  });
}

void find_robust_errors(const Members& members, Robust robust, const ManyFits& fits,
                        bool* needs_care) {
  const Index p = members.table.features;
  const Index per_task = members.count ? divide_up(kValuesPerTask, members[0].rows * (p + 1)) : 1;
  parallel_ranges(members.count, smaller(per_task, 256), [&](Range some) {
    Table longest = members.table;
    longest.rows = 0;
    for (Index slot = some.begin; slot < some.end; ++slot) {
      longest.rows = larger(longest.rows, members[slot].rows);
    }
    Buffer<double> scratch(lane_kernels().robust_scratch(longest, robust));
    for (Index slot = some.begin; slot < some.end; ++slot) {
      const Member member = members[slot];
      // Without degrees of freedom the errors stay NaN, and those of a perfect fit stay 0.
      needs_care[slot] = fits.freedom[slot] > 0 && fits.residual_rms[slot] > 0 &&
                         !lane_kernels().robust_errors(MemberTable(members.table, &member, 1).table,
                                                       robust, fits, slot, scratch.data());
    }
  });
}

}  // namespace linreg
