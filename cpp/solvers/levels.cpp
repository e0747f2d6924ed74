#include "solvers/levels.hpp"

#include <functional>
#include <numeric>

#include "linalg/chunked_summary.hpp"
#include "solvers/least_squares.hpp"

namespace linreg {
namespace {

constexpr Index kValuesPerTask = 32768;

// Where levels come in runs, one sum would wait for the last. Several columns fill that time.
template <Index kColumns>
void add_columns(Grid<const double> values, Index rows, const double* factors, const Index* codes,
                 Grid<double> sums) {
  for (Index r = 0; r < rows; ++r) {
    const double factor = factors ? factors[r] : 1;
    if (factor == 0) continue;
    double* const own = sums.data + codes[r];
    for (Index j = 0; j < kColumns; ++j) {
      own[j * sums.stride] += factor * values.data[j * values.stride + r];
    }
  }
}

struct AbsorbedTable : FormedTable {
  AbsorbedTable(const Table& whole, Range rows, const std::vector<LevelValues>& effects, bool lows)
      : FormedTable(whole, rows, width(whole), width(whole), lows) {
    const auto count = static_cast<Index>(effects.size());
    Buffer<double, 4096> scratch(kernels().effect_scratch(whole, count));
    kernels().subtract_effects(whole, rows, effects.data(), count, {high, stride}, low,
                               scratch.data());
  }
};

constexpr Index kSummedRows = 256;

// `sums` starts at the level `first`. It fetches the rows of `whole` from `next` on meanwhile.
void sum_block(const AbsorbedTable& block, const Table& whole, Index next, const double* coef,
               const Index* codes, Index first, double* sums) {
  const Table& table = block.table;
  const Index rows = table.rows, stride = block.stride;
  const Index columns = coef ? table.features : width(table);
  const double* const values = block.high;
  double factors[kSummedRows];
  std::fill_n(factors, rows, 1.0);
  if (coef) {
    std::copy_n(values + columns * stride, rows, factors);
    kernels().subtract_rows(factors, rows, coef, values, stride, columns);
  }
  for (Index r = 0; table.weights && r < rows; ++r) {
    const double weight = value_at(*table.weights, r);
    factors[r] = weight > 0 ? factors[r] * weight : 0;
  }
  with_features(columns, [&](auto known) {
    const Index count = known.value ? known.value : columns;
    for (Index r = 0; r < rows; ++r) {
      if (r % 8 == 0) prefetch_rows(whole, next + r, width(whole));
      if (factors[r] == 0) continue;
      double* __restrict const own = sums + (codes[r] - first) * count;
      for (Index j = 0; j < count; ++j) own[j] += factors[r] * values[j * stride + r];
    }
  });
}

}  // namespace

bool summarize_absorbed(const Table& table, const std::vector<LevelValues>& effects, bool with_lows,
                        Summary& out) {
  const Index chunk_rows = larger(kValuesPerTask / width(table), 16 * table.features + 256);
  return summarize_chunks(table.rows, chunk_rows, out, [&](Summary& chunk, Range rows) {
    return summarize(AbsorbedTable(table, rows, effects, with_lows).table, false, chunk);
  });
}

// Each part of the rows has sums of its own for the range of levels that it meets. Where levels are
// sorted, those ranges are short.
void sum_absorbed(const Table& table, const std::vector<LevelValues>& effects, const double* coef,
                  const Index* codes, double* sums) {
  const Index columns = coef ? table.features : width(table);
  Parts parts(table.rows, kValuesPerTask / 4);
  int64_t least[Parts::kMost], most[Parts::kMost];
  const auto find_ranges = [&] {
    parts.all([&](Index i) {
      kernels().find_extremes(reinterpret_cast<const int64_t*>(codes), parts[i], least[i], most[i]);
      return true;
    });
    return std::transform_reduce(most, most + parts.count, least, int64_t{0}, std::plus(),
                                 std::minus());
  };
  if (find_ranges() > table.rows / 3 && parts.count > 2) {
    parts.count = 2;
    find_ranges();
  }
  std::vector<std::vector<double>> partial(static_cast<std::size_t>(parts.count));
  parts.all([&](Index i) {
    std::vector<double>& own = partial.data()[i];
    own.resize(i ? static_cast<std::size_t>((most[i] - least[i] + 1) * columns) : 0);
    for (Index first = parts[i].begin; first < parts[i].end; first += kSummedRows) {
      if ((first - parts[i].begin) % (64 * kSummedRows) == 0) checkpoint();
      const Range rows{first, smaller(first + kSummedRows, parts[i].end)};
      sum_block({table, rows, effects, false}, table, rows.end, coef, codes + first,
                i ? least[i] : 0, i ? own.data() : sums);
    }
    return true;
  });
  for (Index i = 1; i < parts.count; ++i) {
    double* const to = sums + least[i] * columns;
    std::transform(partial.data()[i].begin(), partial.data()[i].end(), to, to, std::plus());
  }
}

void subtract_effects_pass(const Table& table, const std::vector<LevelValues>& effects,
                           Grid<double> high, double* low) {
  const auto count = static_cast<Index>(effects.size());
  const Index step = round_up(divide_up(kValuesPerTask, width(table)), 32);
  parallel_ranges(table.rows, step, [&](Range some) {
    Buffer<double, 4096> scratch(kernels().effect_scratch(table, count));
    kernels().subtract_effects(table, some, effects.data(), count,
                               {high.data + some.begin, high.stride},
                               low ? low + some.begin : nullptr, scratch.data());
  });
}

void add_by_level(Grid<const double> values, Index columns, Index rows, const double* factors,
                  const Index* codes, Grid<double> sums) {
  const Index together = smaller(divide_up(columns, available_threads()), 3);
  const auto add_some = [&](Range some) {
    for (Index j = some.begin; j < some.end; j += together) {
      const Index count = smaller(together, some.end - j);
      const auto add = count == 3 ? add_columns<3> : count == 2 ? add_columns<2> : add_columns<1>;
      add({values.data + j * values.stride, values.stride}, rows, factors, codes,
          {sums.data + j * sums.stride, sums.stride});
    }
  };
  parallel_ranges(columns, together * divide_up(kValuesPerTask / 4, larger(rows, 1)), add_some);
}

}  // namespace linreg
