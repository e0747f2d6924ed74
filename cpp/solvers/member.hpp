// One of many fits, or several that share their rows, as a single fit.
#pragma once

#include "runtime/buffer.hpp"
#include "solvers/solution.hpp"

namespace linreg {

inline bool share_rows(const Table& table, const Member& a, const Member& b) {
  return a.x_offset == b.x_offset && a.first == b.first &&
         (!table.weights || a.weight_offset == b.weight_offset);
}

// Whether a value of its y is missing, and dropped.
bool has_gaps(const Table& table, const Member& member);

// The rows of some members that share all but y, with a target for each of `count`, which may be 0.
class MemberTable {
 public:
  MemberTable(const Table& whole, const Member* members, Index count);

  Table table;

 private:
  Buffer<Column, 32> columns_;
};

// False on a value to refuse.
bool fit_together(const Table& table, const Member* members, Index count, const ManyFits& fits);

// Copies one target of a single fit into a slot, whose number of rows must be in place. `errors`
// are that target's. Given `partial`, that of a partly determined fit goes there.
void store_member(const Solution& solution, Index target, const double* errors,
                  const ManyFits& fits, Index slot, double* partial = nullptr);

}  // namespace linreg
