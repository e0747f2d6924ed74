#include "linalg/residuals.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "linalg/chunks.hpp"
#include "linalg/passes.hpp"

namespace linreg {
namespace {

constexpr Index kBlock = 128;

// The negated slopes of some targets, as Fitted holds them.
class PackedSlopes {
 public:
  template <class Slope>
  PackedSlopes(Index features, Index targets, const Slope& slope)
      : entries_(features * round_up(targets, kMostLanes)) {
    const Index strips = divide_up(targets, kMostLanes);
    parallel_ranges(strips, divide_up(4096, features), [&](Range some) {
      double* entry = entries_.data() + some.begin * kMostLanes * features;
      for (Index first = some.begin * kMostLanes; first < some.end * kMostLanes;
           first += kMostLanes) {
        for (Index j = 0; j < features; ++j) {
          for (Index t = first; t < first + kMostLanes; ++t)
            *entry++ = t < targets ? -slope(t, j) : 0;
        }
      }
    });
  }

  const double* data() const { return entries_.data(); }

 private:
  Buffer<double> entries_;
};

// What the low parts of the centre add to a target's fitted values.
double offset_of(const Residuals& residuals, Index features, Index target) {
  const double* const coef = residuals.coef + target * features;
  return residuals.centre_value_low[target] -
         std::transform_reduce(coef, coef + features, residuals.centre_low, 0.0);
}

// `count` sums for each target, by kernel(rows, targets, panel, sums).
template <class Kernel>
void sum_for_targets(const Table& table, Index count, Index panel_columns, Index column_work,
                     const Kernel& kernel, double* out) {
  const Index k = table.targets;
  const auto sum_group = [&](Range targets, const Chunks& chunks) {
    double* const total = out + targets.begin;
    chunks.reduce<double>(
        count, targets.end - targets.begin, {total, k},
        [&](Range rows, Panel panel, Grid<double> own) { kernel(rows, targets, panel, own); },
        [&](Index i, Index j, double term) { total[i * k + j] += term; });
  };
  for_each_group(table.rows, {0, k}, rows_per_block(column_work), panel_columns, column_work,
                 sum_group);
}

bool any_need(const Table& table, const unsigned char* needs, Need wanted) {
  return std::any_of(needs, needs + table.targets, [=](int need) { return need & wanted; });
}

}  // namespace

void subtract_values_at(const Twofold* point, const Twofold* params, Index features, Index count,
                        Twofold* intercepts) {
  // The kernel's vectors run across the targets.
  const Index step = smaller(count, 4 * kMostLanes);
  Buffer<Twofold, 256> slopes(features * step);
  for (Index first = 0; first < count; first += step) {
    const Index used = smaller(step, count - first);
    for (Index t = 0; t < used; ++t) {
      const Twofold* const own = params + (first + t) * (features + 1) + 1;
      for (Index j = 0; j < features; ++j) slopes[j * step + t] = own[j];
    }
    kernels().subtract_precise_rows(intercepts + first, used, point, slopes.data(), step, features);
  }
}

ResidualSums::ResidualSums(const Table& table, bool gradient)
    : gradient_(gradient),
      in_strips_(table.targets >= kManyResiduals),
      terms_(gradient || !in_strips_ ? table.features + 2 : 1),
      by_target_(in_strips_ ? 1 : terms_),
      by_term_(in_strips_ ? table.targets + 1 : 1),
      last_(table.targets * by_target_),
      sums_(terms_ * (table.targets + 1)) {}

ResidualSums::ResidualSums(const Table& table, const Twofold* params, const unsigned char* needs,
                           const double* anchors, const Twofold* centre)
    : ResidualSums(table, any_need(table, needs, kGradient)) {
  if (in_strips_) {
    sum_in_strips(table, params, needs, anchors, centre);
    return;
  }
  sum_each(table, params, std::accumulate(needs, needs + table.targets, 0, std::bit_or()), anchors);
  for (Index t = 0; t < table.targets; ++t) {
    Twofold* const own = &sums_[t * by_target_];
    kernels().subtract_precise_rows(own + 2, table.features, own + 1, centre, 0, 1);
  }
}

ResidualSums::ResidualSums(const Table& table, const Twofold* params, bool gradient)
    : ResidualSums(table, gradient) {
  int need = kSquares | kExactResiduals | (gradient ? kGradient : 0);
  // About anchors, a gradient in float64 errs by less than the rounding of the slopes changes it.
  const bool is_long = table.rows > 128 && table.features > kMostSweptFeatures;
  Buffer<double> anchors(gradient && !in_strips_ && is_long ? width(table) : 0);
  if (anchors.size()) {
    sample_shift(table, 0, anchors.data());
  } else if (gradient) {
    need |= kExactGradient;
  }
  if (!in_strips_) {
    sum_each(table, params, need, anchors.data());
    return;
  }
  const Buffer<unsigned char> needs(table.targets, static_cast<unsigned char>(need));
  sum_in_strips(table, params, needs.data(), Buffer<double>(table.features, 0.0).data(),
                Buffer<Twofold>(table.features, Twofold{}).data());
}

void ResidualSums::sum_each(const Table& table, const Twofold* params, int need,
                            const double* anchors) {
  const Index columns = (has_low_parts(table) ? 2 : 1) * (width(table) + 1) + 2;
  // Long blocks amortise the sums over the lanes, for as long as they fit the L1 cache.
  const Chunks chunks = columns <= 10
                            ? Chunks(table.rows, 512, columns, kLeastTaskWork / (12 * last_))
                            : Chunks::for_panel(table, columns, 12 * last_);
  chunks.reduce<Twofold>(
      1, last_ + 1, {sums_.data(), last_ + 1},
      [&](Range rows, Panel panel, Grid<Twofold> out) {
        kernels().residuals(table, rows, params, static_cast<unsigned char>(need), anchors, panel,
                            out.data);
      },
      [&](Index, Index j, Twofold term) { sums_[j] = sums_[j] + term; });
}

void ResidualSums::sum_in_strips(const Table& table, const Twofold* params,
                                 const unsigned char* needs, const double* anchors,
                                 const Twofold* centre) {
  const Index p = table.features, k = table.targets;
  const auto slope = [=](Index t, Index j) { return params[t * (p + 1) + 1 + j]; };
  bool has_lows = false;
  for (Index t = 0; t < k && !has_lows; ++t) {
    for (Index j = 0; (needs[t] & kExactResiduals) && j < p; ++j) has_lows |= slope(t, j).lo != 0;
  }
  const PackedSlopes slopes(p, k, [=](Index t, Index j) { return slope(t, j).hi; });
  const PackedSlopes lows(p, has_lows ? k : 0, [=](Index t, Index j) { return slope(t, j).lo; });
  Buffer<Twofold> intercepts(k), negated_anchors(p);
  for (Index j = 0; j < p; ++j) negated_anchors[j] = twofold(-anchors[j]);
  const bool has_anchors = std::any_of(anchors, anchors + p, [](double own) { return own != 0; });
  const Fitted fitted{anchors, slopes.data(), has_lows ? lows.data() : nullptr, intercepts.data(),
                      needs};
  const auto sum_group = [&](Range targets, const Chunks& chunks) {
    const Index end = smaller(targets.end, k);
    for (Index t = targets.begin; t < end; ++t) intercepts[t] = params[t * (p + 1)];
    if (has_anchors) {
      subtract_values_at(negated_anchors.data(), params + targets.begin * (p + 1), p,
                         end - targets.begin, intercepts.data() + targets.begin);
    }
    Twofold* const total = &sums_[targets.begin];
    chunks.reduce<Twofold>(
        terms_, targets.end - targets.begin, {total, by_term_},
        [&](Range rows, Panel panel, Grid<Twofold> out) {
          kernels().residual_strips(table, rows, targets, fitted, panel, out);
        },
        [&](Index i, Index j, Twofold term) {
          total[i * by_term_ + j] = total[i * by_term_ + j] + term;
        });
    // The kernel's products are about the anchors.
    for (Index j = 0; gradient_ && j < p; ++j) {
      const Twofold step = centre[j] + negated_anchors[j];
      if (step.hi == 0) continue;
      kernels().subtract_precise_rows(total + (2 + j) * by_term_, end - targets.begin, &step,
                                      total + by_term_, 0, 1);
    }
  };
  for_each_group(table.rows, {0, k + 1}, kBlock, 3 * strip_columns(table), 2 * p, sum_group);
}

void residual_pass(const Table& table, const Residuals& residuals, double* out) {
  const Index p = table.features, k = table.targets;
  const PackedSlopes packed(p, k, [&](Index t, Index j) { return residuals.coef[t * p + j]; });
  Buffer<Twofold> intercepts(k);
  for (Index t = 0; t < k; ++t) {
    intercepts[t] = two_sum(residuals.centre_value[t], offset_of(residuals, p, t));
  }
  const Fitted fitted{residuals.centre, packed.data(), nullptr, intercepts.data(), nullptr};
  const auto write_group = [&](Range targets, const Chunks& chunks) {
    parallel_for(chunks.count(), [&](Index chunk) {
      chunks.run(chunk, [&](Range rows, Panel panel) {
        kernels().write_residuals(table, rows, targets, fitted, residuals.scales, panel, out);
      });
    });
  };
  for_each_group(table.rows, {0, k}, kBlock, 3 * strip_columns(table), 3 * p + 16, write_group);
}

void weigh_squares_pass(const Table& table, const Residuals& residuals, const double* weights,
                        Index count, double* out) {
  const Index p = table.features, k = table.targets;
  const PackedSlopes packed(p, k, [&](Index t, Index j) { return residuals.coef[t * p + j]; });
  // Here the targets have anchors too.
  Buffer<double> anchors(p + k);
  std::copy_n(residuals.centre_value, k, std::copy_n(residuals.centre, p, anchors.data()));
  Buffer<Twofold> intercepts(k);
  for (Index t = 0; t < k; ++t) intercepts[t] = twofold(offset_of(residuals, p, t));
  const Fitted fitted{anchors.data(), packed.data(), nullptr, intercepts.data(), nullptr};
  const auto kernel = [&](Range rows, Range targets, Panel panel, Grid<double> sums) {
    kernels().weigh_squares(table, rows, targets, fitted, residuals.scales,
                            transposed(weights, table.rows), count, panel, sums);
  };
  sum_for_targets(table, count, strip_columns(table), p + count, kernel, out);
}

void path_squares_pass(const Table& table, const double* slopes, const Path& path, double* out) {
  const Index p = table.features;
  const PackedSlopes packed(p, table.targets, [=](Index t, Index j) { return slopes[t * p + j]; });
  const auto kernel = [&](Range rows, Range targets, Panel panel, Grid<double> sums) {
    kernels().path_squares(table, rows, targets, packed.data(), path, panel, sums);
  };
  const Index columns = strip_columns(table) + (path.rank + p / 16 + 1) * kPathTargets + path.count;
  sum_for_targets(table, path.count, columns, path.rank * (p + path.count), kernel, out);
}

}  // namespace linreg
