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

// The same for whole numbers that lie close together, by their size and without hashing. It gives
// any row of each, or none if they do not. If the keys `are_codes` as they stand, nothing is
// written.
std::vector<Index> number_close_labels(const int64_t* keys, Index rows, Index* codes,
                                       bool& are_codes);

// Some rows of text, as Arrow lays them out. All nulls are one label.
struct TextChunk {
  enum class Layout { offsets32, offsets64, views };

  Layout layout;
  Index rows, offset;  // into the buffers
  const void* const* buffers;
  bool has_nulls;
};

std::vector<Index> number_labels(const std::vector<TextChunk>& chunks, Index* codes);

// Whether the rows are in the order of ranks[code] already. Then group g has bounds[g] ..
// bounds[g + 1].
bool find_runs(const Index* codes, Index rows, const Index* ranks, Index groups, Index* bounds);

// Lists the rows in `order` by ranks[code], keeping the order of those in a group. Group g gets
// bounds[g] .. bounds[g + 1]. Given a flag for each code, the groups not `wanted` are left empty.
void order_rows(const Index* codes, Index rows, const Index* ranks, Index groups, Index* order,
                Index* bounds, const bool* wanted = nullptr);

}  // namespace linreg
