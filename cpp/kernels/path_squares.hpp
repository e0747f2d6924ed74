// The squared residuals of many targets for many penalties, as Backend.path_squares defines them.
// Each penalty's fit is a mix of a few, so those take the matrix products.
#pragma once

#include "kernels/residual_strips.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// For kRows rows of a vector of targets. Their fits lie `step` apart, and sums has a vector for
// each penalty.
template <Index kRows>
void mix_rows(const Path& path, const double* weights, Index weights_step, const double* targets,
              const double* fits, Index step, Vec* __restrict sums) {
  for (Index i = 0; i < path.count; ++i) {
    Vec residuals[kRows];
    LINREG_UNROLL
    for (Index e = 0; e < kRows; ++e) residuals[e] = load(targets + e * kMostLanes);
    for (Index m = 0; m < path.rank; ++m) {
      const Vec share = splat(path.mixing[i * path.rank + m]);
      LINREG_UNROLL
      for (Index e = 0; e < kRows; ++e) {
        residuals[e] = multiply_add(share, load(fits + m * step + e * kMostLanes), residuals[e]);
      }
    }
    Vec sum{};
    LINREG_UNROLL
    for (Index e = 0; e < kRows; ++e) {
      sum = multiply_add(residuals[e] * splat(weights[i * weights_step + e]), residuals[e], sum);
    }
    sums[i] = sums[i] + sum;
  }
}

inline void path_squares(const Table& table, Range rows, Range targets, const double* slopes,
                         const Path& path, Panel panel, Grid<double> sums) {
  const Index p = table.features;
  const Panel given = take_columns(panel, kSweep),
              fits = take_columns(panel, path.rank * kPathTargets);
  double* const shrunk = take_columns(panel, divide_up(p * kPathTargets, panel.stride)).data;
  Vec* const own_sums = reinterpret_cast<Vec*>(take_columns(panel, path.count).data);
  const auto add = [&](Range block, Range sweep, const auto& between) {
    const Index count = block.end - block.begin;
    pack_strips(table, block, columns_of_targets(table, sweep), nullptr, given);
    for (Index first = sweep.begin; first < sweep.end; first += kPathTargets) {
      const Index used = smaller(kPathTargets, sweep.end - first);
      for (Index m = 0; m < path.rank; ++m) {
        const Panel own = columns_from(fits, m * kPathTargets);
        for (Index t = 0; t < used; t += kMostLanes) {
          clear_strip(column_of(own, t), count);
          for (Index e = 0; e < p * kMostLanes; e += kLanes) {
            store(shrunk + t * p + e,
                  load(slopes + (first + t) * p + e) * splat(path.basis[m * p + e / kMostLanes]));
          }
        }
        add_to_strips(
            {by_rows(column_of(panel, 1), panel.stride), packed(shrunk, p), p, count, used}, own,
            between);
      }
      for (Index t = 0; t < used; t += kLanes) {
        for (Index i = 0; i < path.count; ++i) own_sums[i] = Vec{};
        for (Index r = 0; r < count;) {
          const auto mix = r + 8 <= count ? mix_rows<8> : mix_rows<1>;
          mix(path, path.weights + block.begin + r, table.rows,
              entry_of(given, r, first - sweep.begin + t), entry_of(fits, r, t),
              kPathTargets * fits.stride, own_sums);
          r += r + 8 <= count ? 8 : 1;
        }
        for (Index i = 0; i < path.count; ++i) {
          add_lanes(sums.data + i * sums.stride + first - targets.begin + t, own_sums[i], used - t);
        }
      }
    }
  };
  const Table features = some_columns(table, 0, p);
  walk_targets(
      table, rows, targets, panel,
      [&](Range block) { pack_values(features, block, nullptr, panel); }, add);
}

}  // namespace LINREG_ISA
}  // namespace linreg
