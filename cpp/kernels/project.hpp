// Shifted rows times a matrix: predictions, and the whitened rows behind leverages.
#pragma once

#include "kernels/pack.hpp"
#include "kernels/prefetch.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// As many as fill the registers, three vectors of rows each.
constexpr Index kMostOutputs = kRegisters == 32 ? 8 : 4;

// kOutputs results for kGroup vectors of rows, of which `count` rows are stored. Returns zeros
// unless a result is not finite.
template <Index kOutputs, Index kGroup>
LINREG_INLINE Vec project_tile(const double* values, Index stride, Index columns,
                               Grid<const double> matrix, const double* offsets, Index count,
                               double* out, Index out_stride) {
  Vec sums[kOutputs][kGroup] = {};
  for (Index j = 0; j < columns; ++j) {
    LINREG_UNROLL
    for (Index t = 0; t < kOutputs; ++t) {
      const Vec factor = splat(matrix.data[t * matrix.stride + j]);
      LINREG_UNROLL
      for (Index g = 0; g < kGroup; ++g) {
        sums[t][g] = multiply_add(load(values + j * stride + g * kLanes), factor, sums[t][g]);
      }
    }
  }
  Vec poison{};
  LINREG_UNROLL
  for (Index t = 0; t < kOutputs; ++t) {
    LINREG_UNROLL
    for (Index g = 0; g < kGroup; ++g) {
      const Vec result = sums[t][g] + splat(offsets[t]);
      // Any output shows a bad input, since even 0 * NaN is NaN.
      if (t == 0) poison = poison + (result - result);
      if (kGroup > 1 || count >= kLanes) {
        store(out + t * out_stride + g * kLanes, result);
      } else {
        for (Index i = 0; i < count; ++i) out[t * out_stride + i] = result[i];
      }
    }
  }
  return poison;
}

template <Index kOutputs, Index kGroup>
Vec project_block(Panel panel, Index count, Index columns, Grid<const double> matrix,
                  const double* offsets, double* out, Index out_stride, Prefetcher& prefetcher) {
  const double* values = column_of(panel, 1);
  Vec poison{};
  Index r = 0;
  for (; r + kGroup * kLanes <= count; r += kGroup * kLanes) {
    prefetcher.step();
    poison = poison + project_tile<kOutputs, kGroup>(values + r, panel.stride, columns, matrix,
                                                     offsets, count - r, out + r, out_stride);
  }
  for (; r < count; r += kLanes) {
    poison = poison + project_tile<kOutputs, 1>(values + r, panel.stride, columns, matrix, offsets,
                                                count - r, out + r, out_stride);
  }
  return poison;
}

// All outputs of a packed block. With a `lower` triangular matrix, its zeros are skipped.
inline Vec project_panel(Panel panel, Index count, Index columns, const double* matrix, bool lower,
                         const double* offsets, Index outputs, Grid<double> out,
                         Prefetcher& prefetcher) {
  Vec poison{};
  for (Index t = 0, taken = 0; t < outputs; t += taken) {
    if (columns > kColumnsWorthChecking && t > 0) checkpoint();
    taken = t + kMostOutputs <= outputs ? kMostOutputs : t + 4 <= outputs ? 4 : 1;
    const auto kernel = taken == 1   ? project_block<1, 8>
                        : taken == 4 ? project_block<4, 3>
                                     : project_block<kMostOutputs, 3>;
    poison = poison + kernel(panel, count, lower ? smaller(columns, t + taken) : columns,
                             {matrix + t * columns, columns}, offsets + t,
                             out.data + t * out.stride, out.stride, prefetcher);
  }
  return poison;
}

// One output needs each value once, so packing would cost more than the arithmetic. These two read
// the caller's memory instead, and leave the rows that do not fill their steps.
template <class Element>
Index project_columns(const Table& table, Range rows, const double* shift, const double* factors,
                      double* out) {
  constexpr Index kTogether = 8;
  const Index end = rows.end - (rows.end - rows.begin) % kLanes;
  for (Index first = 0; first < width(table); first += kTogether) {
    const char* data[kTogether];
    Vec shifts[kTogether], multiples[kTogether];
    for (Index e = 0; e < kTogether; ++e) {
      const Index j = smaller(first + e, width(table) - 1);
      data[e] = table.columns[j].data;
      shifts[e] = splat(shift[j]);
      multiples[e] = splat(j == first + e ? factors[j] : 0.0);
    }
    for (Index r = rows.begin; r < end; r += kLanes) {
      Vec sum = first ? load(out + r) : Vec{};
      LINREG_UNROLL
      for (Index e = 0; e < kTogether; ++e) {
        sum = multiply_add(read_adjacent<Element>(data[e] + r * Index{sizeof(Element)}) - shifts[e],
                           multiples[e], sum);
      }
      store(out + r, sum);
    }
  }
  return end;
}

template <class Element>
Index project_rows(const Table& table, Range rows, const double* shift, const double* factors,
                   double* out) {
  const Index columns = width(table), stride = table.columns->stride;
  const Index end = rows.end - (rows.end - rows.begin) % 4, last = columns - kLanes;
  // The last vector overlaps the one before it, and counts only the columns that are new.
  const Vec last_factors = from_lanes([&](Index i) {
    return last + i < (columns - 1) / kLanes * kLanes ? 0.0 : factors[last + i];
  });
  for (Index r = rows.begin; r < end; r += 4) {
    const char* row = table.columns->data + r * stride;
    Vec sums[4] = {};
    const auto add = [&](Index j, Vec multiples) {
      LINREG_UNROLL
      for (Index i = 0; i < 4; ++i) {
        const char* address = row + i * stride + j * Index{sizeof(Element)};
        prefetch(address + 16 * stride);
        sums[i] =
            multiply_add(read_adjacent<Element>(address) - load(shift + j), multiples, sums[i]);
      }
    };
    for (Index j = 0; j + kLanes < columns; j += kLanes) add(j, load(factors + j));
    add(last, last_factors);
    for (Index i = 0; i < 4; ++i) out[r + i] = 0;
    add_four_sums(sums, out + r);
  }
  return end;
}

// Returns the first row that it left, as it does all of them unless the layout is plain.
inline Index project_directly(const Table& table, Range rows, const double* shift,
                              const double* factors, double* out) {
  const Column& first = *table.columns;
  return with_type(first.type, [&](auto element) {
    using Element = decltype(element);
    bool by_column = true, by_row = width(table) >= kLanes;
    for (Index j = 0; j < width(table); ++j) {
      const Column& column = table.columns[j];
      if (column.type != first.type || column.low || column.stride != first.stride)
        return rows.begin;
      by_column &= column.stride == sizeof(Element);
      by_row &= column.data - first.data == j * Index{sizeof(Element)};
    }
    if (by_row) return project_rows<Element>(table, rows, shift, factors, out);
    return by_column && width(table) > 4
               ? project_columns<Element>(table, rows, shift, factors, out)
               : rows.begin;
  });
}

inline bool project(const Table& table, Range rows, const double* shift, const double* matrix,
                    const double* offsets, Index outputs, Panel panel, double* out) {
  const Index columns = width(table);
  const Index steps = panel.rows / (8 * kLanes) * outputs;
  Vec poison{};
  if (outputs == 1) {
    const Index first = rows.begin;
    rows.begin = project_directly(table, rows, shift, matrix, out);
    bool finite = true;
    for (Index r = first; r < rows.begin; ++r) finite &= fabs(out[r] += *offsets) < HUGE_VAL;
    if (!finite) poison = splat(1);
  }
  for_each_block(table, rows, panel, steps, [&](Range block, Prefetcher& prefetcher) {
    pack_values(table, block, shift, panel);
    poison = poison + project_panel(panel, block.end - block.begin, columns, matrix, false, offsets,
                                    outputs, {out + block.begin, table.rows}, prefetcher);
  });
  return sum_lanes(poison) == 0;
}

}  // namespace LINREG_ISA
}  // namespace linreg
