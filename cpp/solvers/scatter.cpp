#include "solvers/scatter.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "linalg/chunks.hpp"

namespace linreg {
namespace {

constexpr Index kMostFeatures = 10;
// Each part of the rows has sums for all groups, and must have this many rows for each.
constexpr Index kFewestRowsPerGroup = 12, kFewestRowsPerPart = 8192, kMostParts = 8;
// Fewer pending groups than this share are quicker to pick out than all are to sum again.
constexpr double kMostPendingShare = 0.125;

// Each group's first row that counts, so that all parts agree.
void find_anchors(const Table& table, const Index* codes, Index groups, double* anchors) {
  const bool all_count = !table.weights && !table.drop_missing;
  Buffer<bool> found(groups, false);
  for (Index row = 0, left = groups; row < table.rows && left > 0; ++row) {
    if (found[codes[row]] || !(all_count || checked_weight(table, row) > 0)) continue;
    found[codes[row]] = true;
    --left;
    for (Index j = 0; j < width(table); ++j) {
      anchors[codes[row] * width(table) + j] = value_at(table.columns[j], row);
    }
  }
}

}  // namespace

bool is_worth_scattering(const Table& table, Index groups) {
  return table.targets == 1 && table.features <= kMostFeatures &&
         table.rows >= 2 * kFewestRowsPerGroup * groups;
}

bool fit_scattered(const Table& table, const Index* codes, const Index* ranks, Index groups,
                   const ManyFits& fits) {
  Index parts = 1;
  while (parts < kMostParts &&
         table.rows >=
             2 * parts *
                 larger(kFewestRowsPerPart, (parts > 1 ? 8 : 1) * kFewestRowsPerGroup * groups)) {
    parts *= 2;
  }
  const Index size = ScatteredPart::size(table.features, groups);
  Buffer<double> anchors((groups + 1) * width(table), 0.0), sums(parts * size);
  find_anchors(table, codes, groups, anchors.data());
  double* part_sums[kMostParts];
  for (Index part = 0; part < parts; ++part) part_sums[part] = &sums[part * size];

  // Fits the first rows, and returns the share of groups left pending, or NaN on a value to refuse.
  const auto fit_first = [&](Index rows, Index used_parts, bool is_precise) -> double {
    const Scatter scatter{codes, ranks, groups, anchors.data(), is_precise};
    std::atomic<bool> acceptable{true};
    parallel_for(used_parts, [&](Index part) {
      Buffer<double> scratch(lane_kernels().scatter_scratch(table));
      const Range own{rows * part / used_parts, rows * (part + 1) / used_parts};
      if (!lane_kernels().scatter_rows(table, scatter, own, part_sums[part], scratch.data()))
        acceptable = false;
    });
    if (!acceptable) return NAN;
    parallel_ranges(groups, 2048, [&](Range some) {
      Buffer<double> scratch(lane_kernels().scatter_scratch(table));
      lane_kernels().solve_scattered(table, scatter, some, part_sums, used_parts, fits,
                                     scratch.data());
    });
    return static_cast<double>(std::count(fits.step, fits.step + groups, Step::pending)) /
           static_cast<double>(groups);
  };
  // Where it is cheap, a few rows of each group show whether float64 would be wasted.
  const Index sample = 4 * (table.features + 4) * groups;
  const bool looks_hard = 24 * sample <= table.rows && fit_first(sample, 1, false) > 0.75;
  double pending = looks_hard ? 1 : fit_first(table.rows, parts, false);
  if (pending > kMostPendingShare) pending = fit_first(table.rows, parts, true);
  return !std::isnan(pending);
}

}  // namespace linreg
