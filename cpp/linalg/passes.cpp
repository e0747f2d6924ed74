#include "linalg/passes.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "linalg/chunks.hpp"

namespace linreg {
namespace {

// Up to here, vectors along the rows waste less than tiles across the columns.
constexpr Index kMostNarrowColumns = 96;
// A block's rounding errors grow with the rows that each lane sums.
constexpr Index kCarefulLaneRows = 16;

// Sums some columns by kernel(rows, panel, sums), which returns how many rows count.
template <class Kernel>
Index sum_columns(const Table& table, const Chunks& chunks, Range columns, double* sums,
                  const Kernel& kernel) {
  const Index height = table.features + 2, length = columns.end - columns.begin;
  const Grid<double> total{sums + columns.begin, width(table) + 1};
  // Sums of few chunks need no compensation, which saves a second matrix on wide data.
  const bool compensated = chunks.count() > 16;
  Buffer<double> carries(compensated ? height * length : 0, 0.0);
  std::atomic<Index> kept{0};
  chunks.reduce(
      height, length, total,
      [&](Range rows, Panel panel, Grid<double> out) { kept += kernel(rows, panel, out); },
      [&](Index i, Index j, double term) {
        double& sum = total.data[i * total.stride + j];
        if (compensated) return add_compensated(sum, carries[i * length + j], term);
        sum += term;
      });
  return kept;
}

template <class Kernel>
Index sum_columns(const Table& table, const Chunks& chunks, Range columns, Twofold* sums,
                  const Kernel& kernel) {
  const Index extents = table.features + 2;
  const Grid<Twofold> total{sums + columns.begin, width(table) + 1};
  std::atomic<Index> kept{0};
  chunks.reduce(
      extents + 1, columns.end - columns.begin, total,
      [&](Range rows, Panel panel, Grid<Twofold> out) { kept += kernel(rows, panel, out); },
      [&](Index i, Index j, Twofold term) {
        Twofold& sum = total.data[i * total.stride + j];
        if (i == extents) return widen_extent(sum, term);
        if (term.hi != 0) sum = sum + term;
      });
  return kept;
}

double median(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

}  // namespace

bool is_wide(const Table& table) { return width(table) + 1 > kMostNarrowColumns; }

Index gram_pass(const Table& table, const double* shift, Range columns, double* sums) {
  if (!is_wide(table)) {
    const Chunks chunks =
        Chunks::for_panel(table, columns.end, (table.features + 2) * columns.end / 2);
    return sum_columns(table, chunks, columns, sums,
                       [&](Range rows, Panel panel, Grid<double> out) {
                         return kernels().gram(table, rows, shift, panel, out.data);
                       });
  }
  std::atomic<Index> kept{0};
  const auto sum_group = [&](Range group, const Chunks& chunks) {
    kept = sum_columns(table, chunks, group, sums, [&](Range rows, Panel panel, Grid<double> out) {
      return kernels().gram_strips(table, rows, group, shift, panel, out);
    });
  };
  for_each_group(table.rows, columns, rows_per_block(table.features), strip_columns(table),
                 table.features, sum_group);
  return kept;
}

Index precise_gram_pass(const Table& table, const double* shift, const double* scale, Digits digits,
                        Twofold* sums) {
  const Range all{0, width(table) + 1};
  if (!is_wide(table)) {
    const Index work = 3 * (table.features + 2) * all.end;
    const Index block = digits == Digits::all ? kCarefulLaneRows * kMostLanes : 256;
    const Chunks chunks(table.rows, block, 4 * all.end + 2, kLeastTaskWork / (work + 16 * all.end));
    return sum_columns(table, chunks, all, sums, [&](Range rows, Panel panel, Grid<Twofold> out) {
      Buffer<ColumnFacts, 16> facts(all.end);
      return kernels().precise_gram(table, rows, shift, scale, panel, facts.data(), out.data);
    });
  }
  std::atomic<Index> kept{0};
  const auto sum_group = [&](Range group, const Chunks& chunks) {
    kept = sum_columns(table, chunks, group, sums, [&](Range rows, Panel panel, Grid<Twofold> out) {
      return kernels().precise_gram_strips(table, rows, group, shift, scale, panel, out);
    });
  };
  const Index block = digits == Digits::all ? kCarefulLaneRows : rows_per_block(3 * table.features);
  for_each_group(table.rows, all, block, 5 * strip_columns(table), 3 * table.features, sum_group);
  return kept;
}

bool project_pass(const Table& table, const double* shift, const double* matrix,
                  const double* offsets, Index count, double* out) {
  if (table.rows == 1 && count == 1) {  // a lone prediction, which packing would only delay
    double sum = 0;
    for (Index j = 0; j < width(table); ++j) {
      const Column& column = table.columns[j];
      sum += matrix[j] * ((value_at(column, 0) - shift[j]) + low_at(column, 0));
    }
    return std::isfinite(*out = sum + *offsets);
  }
  const Chunks chunks = Chunks::for_panel(table, width(table) + 1, width(table) * count);
  std::atomic<bool> finite{true};
  parallel_for(chunks.count(), [&](Index chunk) {
    chunks.run(chunk, [&](Range rows, Panel panel) {
      if (!kernels().project(table, rows, shift, matrix, offsets, count, panel, out))
        finite = false;
    });
  });
  return finite;
}

double log_weights_pass(const Table& table) {
  constexpr Index kRows = 32768;
  Buffer<double> totals(divide_up(table.rows, kRows));
  parallel_ranges(table.rows, kRows, [&](Range some) {
    Buffer<double, 1024> scratch(kernels().log_scratch(table));
    totals[some.begin / kRows] = kernels().log_weights(table, some, scratch.data());
  });
  return std::accumulate(totals.data(), totals.data() + totals.size(), 0.0);
}

void sample_shift(const Table& table, double reach, double* shift) {
  // Uneven steps, so that periodic data does not show the same phase nine times. Each three in a
  // row span the data.
  static constexpr double kPlaces[9] = {0.05, 0.41, 0.73, 0.17, 0.5, 0.83, 0.29, 0.61, 0.97};
  const bool all_count = !table.weights && !table.drop_missing;
  Index rows[9], found = 0;
  const auto consider = [&](Index position) {
    const Index row = source_row(table, position);
    if (all_count || checked_weight(table, row) > 0) rows[found++] = row;
  };
  for (Index i = 0; i < 9 && table.rows > 0; ++i) {
    consider(static_cast<Index>(kPlaces[i] * static_cast<double>(table.rows)));
  }
  for (Index position = 0; found == 0 && position < table.rows; ++position) {
    if (position % 4096 == 0) checkpoint();
    consider(position);
  }
  if (found == 0) return void(std::fill_n(shift, width(table), 0.0));
  for (Index i = found; i < 9; ++i) rows[i] = rows[i - found];
  const auto middle_of = [&](const Column& column) {
    return with_type(column.type, [&](auto element) {
      const auto at = [&](int i) {
        return read<decltype(element)>(column.data + rows[i] * column.stride);
      };
      const auto three = [&](int i) { return median(at(i), at(i + 1), at(i + 2)); };
      const double middle = median(three(0), three(3), three(6));
      if (reach == 0) return middle;
      int far = 0;
      for (int i = 0; i < 9; ++i) far += reach * std::fabs(at(i) - middle) > std::fabs(middle);
      return far >= 3 ? 0.0 : middle;
    });
  };
  parallel_ranges(width(table), 4096, [&](Range some) {
    for (Index j = some.begin; j < some.end; ++j) shift[j] = middle_of(table.columns[j]);
  });
}

}  // namespace linreg
