// Many separate fits: stacked along leading axes, or grouped by label.
#pragma once

#include <optional>
#include <vector>

#include "kernels/kernels.hpp"

namespace linreg {

// A leading axis of a batch, with the stride of each array along it.
struct Axis {
  Index length, x_stride, y_stride, weight_stride;
};

// Which rows make each member. A stack's table describes its first member. In groups, each target
// is a member too, and all must be laid out alike.
class Members {
 public:
  Members(const Table& table, const std::vector<Axis>& axes);
  // Group g has the rows table.order[bounds[g] .. bounds[g + 1]).
  Members(const Table& table, const Index* bounds, Index groups);

  Member operator[](Index slot) const;

  // As in a (time, lat, lon) cube: members are neighbours in memory, and their rows are far apart.
  bool are_interleaved() const;
  // From each member's y to the next, if that is the same for all, and they share X.
  std::optional<Index> shared_step() const;

  Table table;  // with one target, if it has any
  Index count;

 private:
  std::vector<Axis> axes_;
  const Index* bounds_ = nullptr;
  Index targets_ = 1;
};

// These are false on a value to refuse.
bool fit_batch(const Members& stack, const ManyFits& fits);

// Row r is in the group ranks[codes[r]], which has a slot for each target.
bool fit_groups(const Table& table, const Index* codes, const Index* ranks, Index groups,
                const ManyFits& fits);

}  // namespace linreg
