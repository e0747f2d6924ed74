// Groups rows by label in linear time: a hash table numbers the labels, a counting sort orders
// rows.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/index.hpp"

namespace linreg {

// Row i's label is keys[i * words .. (i + 1) * words). Numbers the labels in order of appearance,
// into `codes`, and returns the first row of each.
std::vector<Index> number_labels(const uint64_t* keys, Index rows, Index words, Index* codes);

// Lists the rows in `order` by ranks[code], keeping the order of those in a group. Group g gets
// bounds[g] .. bounds[g + 1].
void order_rows(const Index* codes, Index rows, const Index* ranks, Index groups, Index* order,
                Index* bounds);

}  // namespace linreg
