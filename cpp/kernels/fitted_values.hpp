// The value that one of many fits gives a row, about its centre so that offsets cost no digits.
#pragma once

#include "kernels/lane_slots.hpp"
#include "kernels/row_cache.hpp"

namespace linreg {
inline namespace LINREG_ISA {

constexpr Index kEvaluatedRows = 256;

inline Index evaluation_scratch(Index columns) {
  return 2 * (columns + 1) * RowCache::stride_of(kEvaluatedRows) +
         kLanes * Predictor{columns, true}.size();
}

// Of a vector of rows: the residuals of a target, or with -1 the fitted values. entry(e) has that
// entry of each row's predictor.
template <class Entry>
LINREG_INLINE Vec evaluate_vector(const RowCache& cache, Index row, Index target, Predictor layout,
                                  const Entry& entry) {
  const Index p = layout.features;
  const auto feature = [&](Index j) {
    return cache.centred(row, j, entry(layout.centre(j)), Vec{});
  };
  Vec fitted{}, total{}, sizes{};
  for (Index j = 0; j < p; ++j) fitted = multiply_add(entry(layout.slope(j)), feature(j), fitted);
  if (layout.has_null_vector) {
    total = entry(layout.null_vector(p));
    for (Index j = 0; j < p; ++j) {
      const Vec term = feature(j) * entry(layout.null_vector(j));
      total = total + term;
      sizes = sizes + magnitude(term);
    }
  }
  const Mask is_known = keeps_dependence(total, sizes);
  const Vec value = entry(Predictor::kValue), low = entry(Predictor::kValueLow);
  if (target < 0) return select(is_known, value + (low + fitted), splat(NAN));
  // A row of the fit keeps its dependence by definition.
  const Vec weight = load(cache.values_at(row));
  const Vec residual = cache.centred(row, p + target, value, low) - fitted;
  return select((Vec{} < weight) | (is_known & (weight == weight)), residual, splat(NAN));
}

inline void evaluate_rows(const Table& table, Range rows, const Evaluation& wanted,
                          double* memory) {
  Scratch scratch{reinterpret_cast<Vec*>(memory)};
  const Predictor layout = wanted.layout;
  const Index size = layout.size();
  Vec* const entries = scratch.take(size);
  RowCache cache(table, kEvaluatedRows, scratch);
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    if (row >= cache.held.end) cache.copy(row, smaller(row + kEvaluatedRows, rows.end));
    const Index used = smaller(kLanes, rows.end - row);
    Index starts[kLanes] = {};
    if (wanted.codes) {
      prefetch(wanted.codes + row + kEvaluatedRows);
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) {
        starts[i] = wanted.codes[row + smaller(i, used - 1)] * wanted.targets * size;
      }
    }
    cache.prefetch_after(row, width(table));
    for (Index t = 0; t < wanted.targets; ++t) {
      const double* const own = wanted.predictors + t * size;
      for (Index e = 0; wanted.codes && e < size; e += kLanes) {
        LINREG_UNROLL
        for (Index i = 0; i < kLanes; ++i) entries[e + i] = load(own + starts[i] + e);
        transpose(entries + e);
      }
      const auto evaluate = [&](const auto& entry) {
        return evaluate_vector(cache, row, table.targets ? t : -1, layout, entry);
      };
      const Vec values = wanted.codes ? evaluate([=](Index e) { return entries[e]; })
                                      : evaluate([=](Index e) { return splat(own[e]); });
      double* const out = wanted.out + row * wanted.row_step + t * wanted.target_step;
      Slots{nullptr, 0, wanted.row_step, used}.put(out, values);
    }
  }
}

}  // namespace LINREG_ISA
}  // namespace linreg
