#include "solvers/labels.hpp"

#include <algorithm>
#include <atomic>
#include <memory>

#include "kernels/vector.hpp"
#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace linreg {
namespace {

constexpr Index kRowsPerCheck = 1 << 16;

// Open addressing. The hash of a one-word key is a bijection, so equal hashes are equal keys.
class LabelTable {
 public:
  LabelTable(const uint64_t* keys, Index words) : keys_(keys), words_(words), slots_(64) {}

  uint64_t hash(Index row) const {
    uint64_t hash = 0;
    for (Index w = 0; w < words_; ++w) {
      hash ^= keys_[row * words_ + w];
      hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    }
    return hash;
  }

  void expect(Index row) const { prefetch(&slots_[hash(row) >> shift_]); }

  Index code_of(Index row) {
    const uint64_t own = hash(row);
    for (std::size_t at = own >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      const Slot slot = slots_[at];
      if (slot.code < 0) return insert(at, own, row);
      if (slot.hash == own &&
          (words_ == 1 || same(row, first_rows[static_cast<std::size_t>(slot.code)]))) {
        return slot.code;
      }
    }
  }

  std::vector<Index> first_rows;

 private:
  struct Slot {
    uint64_t hash = 0;
    Index code = -1;
  };

  bool same(Index a, Index b) const {
    return std::equal(keys_ + a * words_, keys_ + (a + 1) * words_, keys_ + b * words_);
  }

  Index insert(std::size_t at, uint64_t own, Index row) {
    const auto code = static_cast<Index>(first_rows.size());
    slots_[at] = {own, code};
    first_rows.push_back(row);
    if (3 * first_rows.size() > slots_.size()) grow();
    return code;
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    --shift_;
    for (const Slot& slot : old) {
      if (slot.code < 0) continue;
      std::size_t at = slot.hash >> shift_;
      while (slots_[at].code >= 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  const uint64_t* keys_;
  Index words_;
  std::vector<Slot> slots_;
  int shift_ = 58;
};

// Each part needs tables as long as the list of groups, so few large parts serve best.
Index parts_for(Index rows) {
  return std::clamp<Index>(rows / 32768, 1, smaller(available_threads(), 8));
}

}  // namespace

std::vector<Index> number_labels(const uint64_t* keys, Index rows, Index words, Index* codes) {
  const Index parts = parts_for(rows);
  const auto begin = [&](Index part) { return rows * part / parts; };
  std::vector<LabelTable> tables(static_cast<std::size_t>(parts), LabelTable(keys, words));
  parallel_for(parts, [&](Index part) {
    LabelTable& table = tables[static_cast<std::size_t>(part)];
    for (Index row = begin(part), end = begin(part + 1); row < end; ++row) {
      if (row % kRowsPerCheck == 0) checkpoint();
      if (row + 16 < end) table.expect(row + 16);
      codes[row] = table.code_of(row);
    }
  });
  // The first part's table learns the other parts' labels, and their codes are translated.
  for (Index part = 1; part < parts; ++part) {
    std::vector<Index>& translation = tables[static_cast<std::size_t>(part)].first_rows;
    for (Index& entry : translation) entry = tables[0].code_of(entry);
    for (Index row = begin(part), end = begin(part + 1); row < end; ++row) {
      codes[row] = translation[static_cast<std::size_t>(codes[row])];
    }
    checkpoint();
  }
  return std::move(tables[0].first_rows);
}

void order_rows(const Index* codes, Index rows, const Index* ranks, Index groups, Index* order,
                Index* bounds) {
  const Index parts = parts_for(rows);
  const auto for_each_row = [&](const auto& visit) {
    parallel_for(parts, [&](Index part) {
      for (Index row = rows * part / parts, end = rows * (part + 1) / parts; row < end; ++row) {
        if (row % kRowsPerCheck == 0) checkpoint();
        visit(part * groups, row, smaller(row + 16, end - 1));
      }
    });
  };
  Buffer<Index> places(parts * groups, 0), code_at(groups);
  for_each_row([&](Index base, Index row, Index) { ++places[base + codes[row]]; });
  for (Index code = 0; code < groups; ++code) code_at[ranks[code]] = code;
  Index next = 0;
  for (Index g = 0; g < groups; ++g) {
    bounds[g] = next;
    for (Index part = 0; part < parts; ++part) {
      std::swap(next, places[part * groups + code_at[g]]);
      next += places[part * groups + code_at[g]];
    }
  }
  bounds[groups] = next;
  for_each_row([&](Index base, Index row, Index ahead) {
    prefetch(order + places[base + codes[ahead]]);
    order[places[base + codes[row]]++] = row;
  });
}

}  // namespace linreg
