#include "solvers/labels.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "linalg/chunks.hpp"
#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace linreg {
namespace {

constexpr Index kRowsPerCheck = 1 << 16;

// A label's bytes. Short ones are told apart by their hash alone, and have no data.
struct Label {
  uint64_t hash;
  const char* data;
  Index size;

  bool operator==(const Label& other) const {
    return hash == other.hash && size == other.size &&
           (!data || std::memcmp(data, other.data, static_cast<std::size_t>(size)) == 0);
  }
};

// A bijection.
uint64_t mixed(uint64_t word) { return (word ^ word >> 32) * 0x9e3779b97f4a7c15; }

LINREG_INLINE Label label_of(const char* data, Index size) {
  if (size > 8) {
    uint64_t hash = 0;
    for (Index at = 0; at < size - 8; at += 8) hash = mixed(hash ^ load<uint64_t>(data + at));
    return {mixed(hash ^ load<uint64_t>(data + size - 8)), data, size};
  }
  // Pieces that overlap hold every byte, with no loop and no read past the end.
  const auto piece = [=](auto type, Index at) { return uint64_t{load<decltype(type)>(data + at)}; };
  const uint64_t word = size >= 4 ? piece(uint32_t{}, 0) | piece(uint32_t{}, size - 4) << 32
                        : size    ? piece(uint8_t{}, 0) | piece(uint8_t{}, size / 2) << 8 |
                                        piece(uint8_t{}, size - 1) << 16
                                  : 0;
  return {mixed(word), nullptr, size};
}

LINREG_INLINE Label label_of(const TextChunk& chunk, Index row) {
  const auto buffer = [&](Index i) { return static_cast<const char*>(chunk.buffers[i]); };
  row += chunk.offset;
  if (chunk.has_nulls && !(buffer(0)[row / 8] >> (row % 8) & 1)) return {0, nullptr, -1};
  if (chunk.layout == TextChunk::Layout::views) {
    const char* const view = buffer(1) + 16 * row;
    const Index size = load<int32_t>(view);
    // Short text stands in its view, padded with zeros.
    if (size <= 8) return {mixed(load<uint64_t>(view + 4)), nullptr, size};
    return label_of(
        size <= 12 ? view + 4 : buffer(2 + load<int32_t>(view + 8)) + load<int32_t>(view + 12),
        size);
  }
  const auto start = [&](Index i) -> Index {
    return chunk.layout == TextChunk::Layout::offsets32 ? load<int32_t>(buffer(1) + 4 * i)
                                                        : load<int64_t>(buffer(1) + 8 * i);
  };
  return label_of(buffer(2) + start(row), start(row + 1) - start(row));
}

// Open addressing. With kOneWord, all labels have 8 bytes, so equal hashes are equal labels.
template <bool kOneWord>
class LabelTable {
 public:
  LINREG_INLINE void expect(const Label& label) const { prefetch(&slots_[label.hash >> shift_]); }

  LINREG_INLINE Index code_of(const Label& label, Index row) {
    for (std::size_t at = label.hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      const Slot slot = slots_[at];
      if (slot.code < 0) return insert(at, label, row);
      if (slot.hash == label.hash && (kOneWord || labels.data()[slot.code] == label))
        return slot.code;
    }
  }

  Index size() const { return static_cast<Index>(labels.size()); }

  std::vector<Label> labels;
  std::vector<Index> first_rows;

 private:
  struct Slot {
    uint64_t hash = 0;
    Index code = -1;
  };

  LINREG_OUTLINE Index insert(std::size_t at, Label label, Index row) {
    slots_[at] = {label.hash, size()};
    labels.push_back(label);
    first_rows.push_back(row);
    // A collision is a mispredicted branch, so a table that fits the cache is kept emptier.
    if ((slots_.size() < 32768 ? 10 : 3) * labels.size() > slots_.size()) grow();
    return size() - 1;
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

  std::vector<Slot> slots_{64};
  int shift_ = 58;
};

// Each part needs tables as long as the list of groups, so few large parts serve best.
Index parts_for(Index rows) {
  return std::clamp<Index>(rows / 32768, 1, smaller(available_threads(), 8));
}

// read(rows, visit) calls visit(rows, label_at) for pieces that make up those rows.
template <bool kOneWord, class Read>
std::vector<Index> number_all(Index rows, Index* codes, const Read& read) {
  using Numbering = LabelTable<kOneWord>;
  const auto number = [&](Numbering& table, Range range) {
    for (Index first = range.begin; first < range.end; first += kRowsPerCheck) {
      checkpoint();
      const bool is_large = table.size() > 16384;
      read(Range{first, smaller(first + kRowsPerCheck, range.end)}, [&](Range own, auto label_at) {
        for (Index row = own.begin; row < own.end; ++row) {
          if (is_large && row + 16 < own.end) table.expect(label_at(row + 16));
          codes[row] = table.code_of(label_at(row), row);
        }
      });
    }
  };
  // The first rows often have all the labels. The parts then agree on their codes.
  const Index parts = parts_for(rows), lead = parts > 1 ? rows / 32 : 0;
  const auto range_of = [&](Index part) {
    return Range{lead + (rows - lead) * part / parts, lead + (rows - lead) * (part + 1) / parts};
  };
  std::vector<Numbering> tables(1);
  number(tables[0], {0, lead});
  const Index shared = tables[0].size();
  tables.resize(static_cast<std::size_t>(parts), Numbering(tables[0]));
  parallel_for(parts, [&](Index part) { number(tables.data()[part], range_of(part)); });
  // The first part's table learns the other parts' labels, and their codes are translated.
  for (Index part = 1; part < parts; ++part) {
    Numbering& own = tables.data()[part];
    if (own.size() == shared) continue;
    Index* const translation = own.first_rows.data();
    for (Index code = 0; code < own.size(); ++code) {
      if (code + 16 < own.size()) tables[0].expect(own.labels.data()[code + 16]);
      translation[code] = tables[0].code_of(own.labels.data()[code], translation[code]);
    }
    Index* const first = codes + range_of(part).begin;
    parallel_ranges(range_of(part).end - range_of(part).begin, kRowsPerCheck, [&](Range some) {
      for (Index i = some.begin; i < some.end; ++i) first[i] = translation[first[i]];
    });
  }
  return std::move(tables[0].first_rows);
}

}  // namespace

std::vector<Index> number_labels(const uint64_t* keys, Index rows, Index words, Index* codes) {
  if (words == 1) {
    return number_all<true>(rows, codes, [=](Range own, const auto& visit) {
      visit(own, [=](Index row) { return Label{mixed(keys[row]), nullptr, 8}; });
    });
  }
  return number_all<false>(rows, codes, [=](Range own, const auto& visit) {
    visit(own, [=](Index row) {
      return label_of(reinterpret_cast<const char*>(keys + row * words), 8 * words);
    });
  });
}

std::vector<Index> number_close_labels(const int64_t* keys, Index rows, Index* codes,
                                       bool& are_codes) {
  const auto span_of = [](int64_t least, int64_t most) {
    return static_cast<uint64_t>(most) - static_cast<uint64_t>(least);
  };
  const auto limit = static_cast<uint64_t>(rows / 2);
  if (rows < 2 ||
      span_of(std::min(*keys, keys[rows / 2]), std::max(*keys, keys[rows / 2])) >= limit)
    return {};
  Buffer<int64_t> lows(divide_up(rows, kRowsPerCheck)), highs(lows.size());
  parallel_ranges(rows, kRowsPerCheck, [&](Range some) {
    const Index place = some.begin / kRowsPerCheck;
    kernels().find_extremes(keys, some, lows[place], highs[place]);
  });
  const int64_t least = *std::min_element(lows.data(), lows.data() + lows.size());
  const uint64_t span =
      span_of(least, *std::max_element(highs.data(), highs.data() + highs.size()));
  if (span >= limit) return {};

  // The first rows often have all the labels. Otherwise any row of each will do.
  const auto size = static_cast<Index>(span) + 1;
  Buffer<std::atomic<Index>> found(size);
  for (Index i = 0; i < size; ++i) found[i].store(-1, std::memory_order_relaxed);
  const auto row_of = [&](Index i) { return found[i].load(std::memory_order_relaxed); };
  const auto note = [=, all = found.data()](Index row) {
    // Writing each time would send the table's cache lines to and fro between the threads.
    std::atomic<Index>& own = all[keys[row] - least];
    if (own.load(std::memory_order_relaxed) < 0) own.store(row, std::memory_order_relaxed);
  };
  Index unseen = size;
  for (Index row = 0; 32 * size < rows && row < 16 * size && unseen > 0; ++row) {
    unseen -= row_of(keys[row] - least) < 0;
    note(row);
  }
  parallel_ranges(unseen > 0 ? rows : 0, kRowsPerCheck, [=](Range some) {
    for (Index row = some.begin; row < some.end; ++row) note(row);
  });
  std::vector<Index> first_rows;
  first_rows.reserve(static_cast<std::size_t>(size));
  Buffer<Index> places(size);
  for (Index i = 0; i < size; ++i) {
    places[i] = static_cast<Index>(first_rows.size());
    if (row_of(i) >= 0) first_rows.push_back(row_of(i));
  }
  unseen = size - static_cast<Index>(first_rows.size());
  if ((are_codes = least == 0 && unseen == 0)) return first_rows;
  parallel_ranges(rows, kRowsPerCheck, [&, least, table = places.data()](Range some) {
    for (Index row = some.begin; row < some.end; ++row) codes[row] = table[keys[row] - least];
  });
  return first_rows;
}

std::vector<Index> number_labels(const std::vector<TextChunk>& chunks, Index* codes) {
  std::vector<Index> firsts{0};
  for (const TextChunk& chunk : chunks) firsts.push_back(firsts.back() + chunk.rows);
  return number_all<false>(firsts.back(), codes, [&](Range rows, const auto& visit) {
    auto first = std::upper_bound(firsts.begin(), firsts.end(), rows.begin) - 1;
    for (; *first < rows.end; ++first) {
      visit(Range{larger(*first, rows.begin), smaller(first[1], rows.end)},
            [chunk = chunks.data()[first - firsts.begin()], base = *first](Index row) {
              return label_of(chunk, row - base);
            });
    }
  });
}

bool find_runs(const Index* codes, Index rows, const Index* ranks, Index groups, Index* bounds) {
  Index row = 0;
  for (Index g = 0; g < groups; ++g) {
    if (row == rows || ranks[codes[row]] != g) return false;
    bounds[g] = row;
    for (const Index code = codes[row]; row < rows && codes[row] == code;) ++row;
  }
  bounds[groups] = row;
  return row == rows;
}

void order_rows(const Index* codes, Index rows, const Index* ranks, Index groups, Index* order,
                Index* bounds, const bool* wanted) {
  const Index parts = parts_for(rows);
  const auto for_each_row = [&](const auto& visit) {
    parallel_for(parts, [&](Index part) {
      for (Index row = rows * part / parts, end = rows * (part + 1) / parts; row < end; ++row) {
        if (row % kRowsPerCheck == 0) checkpoint();
        if (!wanted || wanted[codes[row]]) visit(part * groups, row, smaller(row + 16, end - 1));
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
