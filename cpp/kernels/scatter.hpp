// Groups of few features without a sort: each row is added to the sums of its group.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/row_terms.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kScatterRows = 256;
// Larger sums than this are fetched some rows before they are needed.
constexpr Index kCachedBytes = 500000, kScatterAhead = 48;

inline Index scatter_scratch(const Table& table) {
  const TermLayout layout{table.features, 1, false};
  return kLanes * (RowCache::vectors(table, kScatterRows) + layout.scratch() + width(table) +
                   solver_vectors(table.features) + 2 * layout.vectors() * kLanes);
}

// So many rows are summed plainly before they join a group's compensated totals.
constexpr double kLatestRows = 64;

LINREG_OUTLINE inline void move_to_totals(const ScatteredPart& part, Index code, Index vectors) {
  Precise* const totals = reinterpret_cast<Precise*>(part.totals + 2 * code * part.stride);
  Vec* const latest = reinterpret_cast<Vec*>(part.latest + code * part.stride);
  for (Index v = 0; v < vectors; ++v) {
    if (!part.has_totals[code]) totals[v] = Precise{};
    add_compensated(totals[v].hi, totals[v].lo, latest[v]);
    latest[v] = Vec{};
  }
  part.has_totals[code] = true;
}

template <class Number, bool kLine>
bool scatter_rows_as(const Table& table, const Scatter given, Range rows, double* memory,
                     Scratch scratch) {
  RowCache cache(table, kScatterRows, scratch);
  RowTerms<Number, kLine> terms({table.features, 1, false}, rows_vary_in_weight(table), scratch);
  const Index vectors = terms.layout().vectors(), columns = kLine ? 2 : width(table);
  const ScatteredPart part(memory, columns - 1, given.groups);
  double* const sums = kIsPrecise<Number> ? part.totals : part.latest;
  const Index size = (1 + kIsPrecise<Number>)*(kLine ? 8 : part.stride), spare = given.groups;
  const bool is_large = 8 * size * given.groups > kCachedBytes;
  for (Index e = 0; e < (spare + 1) * size; e += kLanes) store(sums + e, Vec{});
  for (Index code = 0; code <= spare; ++code) part.has_totals[code] = false;
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    if (row >= cache.held.end && !cache.fill(row, smaller(row + kScatterRows, rows.end)))
      return false;
    const Index* codes = given.codes + row;
    Index last_codes[kLanes];
    if (row + kLanes > rows.end) {
      for (Index i = 0; i < kLanes; ++i) last_codes[i] = row + i < rows.end ? codes[i] : spare;
      codes = last_codes;
    }
    cache.prefetch_after(row, columns);
    prefetch(given.codes + row + kScatterRows);
    if (is_large && row + kScatterAhead + kLanes <= rows.end) {
      const auto fetch = [later = codes + kScatterAhead](const double* first, Index step) {
        LINREG_UNROLL
        for (Index i = 0; i < kLanes; ++i) prefetch(first + later[i] * step);
      };
      fetch(given.anchors, columns);
      for (Index e = 0; e < size; e += 8) fetch(sums + e, size);
    }
    const auto anchor = [&](Index j) {
      return from_lanes([&](Index i) { return given.anchors[codes[i] * columns + j]; });
    };
    terms.read(cache, row, anchor, nullptr);
    for (Index v = 0; v < vectors; ++v) {
      Number turned[kLanes];
      terms.turn(v, turned);
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) {
        Number& total = reinterpret_cast<Number*>(sums + codes[i] * size)[v];
        total = total + turned[i];
      }
    }
    for (Index i = 0; !kIsPrecise<Number> && i < kLanes; ++i) {
      if (sums[codes[i] * size + terms.layout().tally()] >= kLatestRows)
        move_to_totals(part, codes[i], vectors);
    }
  }
  part.zeros_are_exact = cache.zeros_are_exact;
  return true;
}

inline bool scatter_rows(const Table& table, const Scatter& given, Range rows, double* sums,
                         double* scratch) {
  const bool is_line = table.features == 1;
  const auto scatter =
      given.is_precise
          ? (is_line ? scatter_rows_as<Precise, true> : scatter_rows_as<Precise, false>)
          : (is_line ? scatter_rows_as<Vec, true> : scatter_rows_as<Vec, false>);
  return scatter(table, given, rows, sums, {reinterpret_cast<Vec*>(scratch)});
}

template <class Number>
void solve_scattered_as(const Table& table, const Scatter& given, Range codes, double* const* parts,
                        Index count, const ManyFits& fits, Scratch scratch) {
  const TermLayout layout{table.features, 1, false};
  const auto part_at = [&](Index i) {
    return ScatteredPart(parts[i], table.features, given.groups);
  };
  Number* const sums = scratch.take<Number>(layout.vectors() * kLanes);
  Vec* const anchors = scratch.take(width(table));
  bool zeros_are_exact = true;
  for (Index part = 0; part < count; ++part) zeros_are_exact &= part_at(part).zeros_are_exact != 0;
  for (Index first = codes.begin; first < codes.end; first += kLanes) {
    const auto code = [=](Index i) { return smaller(first + i, codes.end - 1); };
    for (Index v = 0; v < layout.vectors(); ++v) {
      for (Index i = 0; i < kLanes; ++i) {
        Precise total{};
        for (Index part = 0; part < count; ++part) {
          const ScatteredPart own = part_at(part);
          if (kIsPrecise<Number> || own.has_totals[code(i)]) {
            total =
                total + reinterpret_cast<const Precise*>(own.totals + 2 * code(i) * own.stride)[v];
          }
          if (!kIsPrecise<Number>)
            total = plus(total, load(own.latest + code(i) * own.stride + v * kLanes));
        }
        if constexpr (kIsPrecise<Number>) {
          sums[v * kLanes + i] = total;
        } else {
          sums[v * kLanes + i] = rounded(total);
        }
      }
      transpose(sums + v * kLanes);
    }
    for (Index j = 0; j < width(table); ++j) {
      anchors[j] = from_lanes([&](Index i) { return given.anchors[code(i) * width(table) + j]; });
    }
    const Lanes<Number> lanes{{sums, anchors, leading(sums[layout.tally()]), zeros_are_exact},
                              {given.ranks + first, 0, 1, smaller(kLanes, codes.end - first)},
                              true};
    lane_solver<Number>(table.features)(table, lanes, fits, scratch.next);
  }
}

inline void solve_scattered(const Table& table, const Scatter& given, Range codes,
                            double* const* parts, Index count, const ManyFits& fits,
                            double* scratch) {
  const auto solve = given.is_precise ? solve_scattered_as<Precise> : solve_scattered_as<Vec>;
  solve(table, given, codes, parts, count, fits, {reinterpret_cast<Vec*>(scratch)});
}

}  // namespace LINREG_ISA
}  // namespace linreg
