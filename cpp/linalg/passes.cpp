#include "linalg/passes.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace linreg {
namespace {

// Bounds on the doubles held by one thread's panel, and by the results of chunks not yet added.
constexpr Index kPanelDoubles = 1 << 19;
constexpr Index kPendingDoubles = 1 << 18;
// A chunk should outweigh the cost of handing it to a thread; in multiply-adds.
constexpr Index kLeastChunkWork = 200000;
// Plain sums of more blocks than this would lose digits.
constexpr Index kMostBlocksPerChunk = 64;
constexpr Index kMostChunkedFeatures = 600;

class Chunks {
 public:
  // `row_work` estimates the multiply-adds per row.
  Chunks(const Table& table, Index panel_columns, Index row_work)
      : rows_(table.rows), panel_columns_(panel_columns) {
    // Short blocks keep a narrow panel in the L1 cache; long ones amortise each tile's final sums.
    block_ = panel_columns > 4 && panel_columns <= 30 ? 128 : 256;
    while (block_ > 32 && block_ * panel_columns > kPanelDoubles) block_ /= 2;
    if (rows_ <= block_) {
      chunk_ = block_ = round_up(larger(rows_, 1), kMostLanes);
      return;
    }
    const Index least = kLeastChunkWork / (row_work + 4 * panel_columns);
    const Index target = smaller(larger(rows_ / 16, least), kMostBlocksPerChunk * block_);
    count_ = divide_up(rows_, larger(target, block_));
    if (count_ > 1) count_ = round_up(count_, 2);
    chunk_ = round_up(divide_up(rows_, count_), kMostLanes);
    count_ = divide_up(rows_, chunk_);
  }

  Index count() const { return count_; }

  template <class Kernel>
  void run(Index chunk, const Kernel& kernel) const {
    // The padding keeps columns out of each other's cache sets, and takes stores past the end.
    const Index stride = block_ + kMostLanes;
    Buffer<double, 2048> panel(stride * panel_columns_);
    kernel(Range{chunk * chunk_, smaller((chunk + 1) * chunk_, rows_)},
           Panel{panel.data(), block_, stride});
  }

  // total = the `size` results of kernel(rows, panel, results), joined by add(i, result).
  template <class T, class Kernel, class Add>
  void reduce(Index size, T* total, const Kernel& kernel, const Add& add) const {
    std::fill_n(total, size, T{});
    if (count_ == 1) return run(0, [&](Range rows, Panel panel) { kernel(rows, panel, total); });
    const Index slot = round_up(size, 16);  // threads write to separate cache lines
    const Index wave = smaller(count_, larger(available_threads(), kPendingDoubles / slot));
    Buffer<T> results(wave * slot);
    for (Index first = 0; first < count_; first += wave) {
      const Index running = smaller(wave, count_ - first);
      parallel_for(running, [&](Index i) {
        T* own = results.data() + i * slot;
        std::fill_n(own, size, T{});
        run(first + i, [&](Range rows, Panel panel) { kernel(rows, panel, own); });
      });
      constexpr Index kPiece = 8192;
      parallel_for(divide_up(size, kPiece), [&](Index piece) {
        const Index begin = piece * kPiece, end = smaller(begin + kPiece, size);
        for (Index i = 0; i < running; ++i) {
          for (Index e = begin; e < end; ++e) add(e, results[i * slot + e]);
        }
      });
    }
  }

 private:
  Index rows_, panel_columns_, block_, chunk_, count_ = 1;
};

Index sums_size(const Table& table) { return (table.features + 2) * (width(table) + 1); }

// With many features, a matrix per chunk would cost more than it saves. The threads then share each
// block of rows instead: they pack a part of it each, and take different rows of the result.
Index shared_gram_pass(const Table& table, const double* shift, double* sums) {
  constexpr Index kBlock = 256, kPackRows = 32, kStripe = 48;
  const Index columns = width(table) + 1, first_target = table.features + 1,
              size = sums_size(table);
  const Index stride = kBlock + kMostLanes, long_run = 2 * kMostBlocksPerChunk * kBlock;
  Buffer<double> panel(stride * columns);
  Buffer<Twofold> totals(table.rows > long_run ? size : 0, Twofold{});
  std::fill_n(sums, size, 0.0);
  std::atomic<Index> kept{0};
  for (Index begin = 0; begin < table.rows; begin += kBlock) {
    const Index count = smaller(kBlock, table.rows - begin);
    parallel_for(divide_up(count, kPackRows), [&](Index part) {
      const Index first = part * kPackRows;
      kept +=
          kernels().pack_block(table, {begin + first, begin + smaller(first + kPackRows, count)},
                               shift, {panel.data() + first, kPackRows, stride});
    });
    parallel_for(divide_up(first_target, kStripe), [&](Index task) {
      const Range rows{task * kStripe, smaller((task + 1) * kStripe, first_target)};
      kernels().add_products({panel.data(), count, stride}, rows, columns, 1.0, sums, columns);
    });
    for (Index j = first_target; j < columns; ++j) {
      kernels().add_products({&panel[j * stride], count, stride}, {0, 1}, 1, 1.0,
                             sums + first_target * columns + j, 0);
    }
    const bool last = begin + count == table.rows;
    for (Index e = 0; (last || (begin + count) % long_run == 0) && e < totals.size(); ++e) {
      totals[e] = totals[e] + twofold(sums[e]);
      sums[e] = last ? totals[e].hi : 0;
    }
  }
  return kept;
}

double median(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

}  // namespace

Index gram_pass(const Table& table, const double* shift, double* sums) {
  if (table.features > kMostChunkedFeatures) return shared_gram_pass(table, shift, sums);
  const Index size = sums_size(table);
  const Chunks chunks(table, width(table) + 1, size / 2);
  // Sums of few chunks need no compensation, which saves a second matrix on wide data.
  const bool compensated = chunks.count() > 16;
  Buffer<double> carries(compensated ? size : 0, 0.0);
  std::atomic<Index> kept{0};
  chunks.reduce(
      size, sums,
      [&](Range rows, Panel panel, double* out) {
        kept += kernels().gram(table, rows, shift, panel, out);
      },
      [&](Index e, double term) {
        if (compensated) return add_compensated(sums[e], carries[e], term);
        sums[e] += term;
      });
  return kept;
}

Index precise_gram_pass(const Table& table, const double* shift, const double* scale,
                        Twofold* sums) {
  const Index size = sums_size(table);
  std::atomic<Index> kept{0};
  Chunks(table, 4 * width(table) + 6, 3 * size)
      .reduce(
          size, sums,
          [&](Range rows, Panel panel, Twofold* out) {
            Buffer<ColumnFacts, 16> facts(width(table) + 1);
            kept += kernels().precise_gram(table, rows, shift, scale, panel, facts.data(), out);
          },
          [&](Index e, Twofold term) { sums[e] = sums[e] + term; });
  return kept;
}

bool scan_pass(const Table& table, Extent* extents) {
  const Index columns = width(table) + 1;
  std::atomic<bool> acceptable{true};
  Chunks(table, columns, 6 * columns)
      .reduce(
          columns, extents,
          [&](Range rows, Panel panel, Extent* out) {
            if (acceptable && !kernels().scan(table, rows, panel, out)) acceptable = false;
          },
          [&](Index j, Extent part) {
            extents[j] = {std::max(extents[j].largest, part.largest),
                          extents[j].fractional + part.fractional};
          });
  return acceptable;
}

void residual_pass(const Table& table, const Twofold* params, bool gradient, Twofold* sums) {
  const Index size = residual_sums_size(table);
  Chunks(table, (has_low_parts(table) ? 2 : 1) * (width(table) + 1) + 2, 12 * size)
      .reduce(
          size, sums,
          [&](Range rows, Panel panel, Twofold* out) {
            kernels().residuals(table, rows, params, gradient, panel, out);
          },
          [&](Index e, Twofold term) { sums[e] = sums[e] + term; });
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
  const Chunks chunks(table, width(table) + 1, width(table) * count);
  std::atomic<bool> finite{true};
  parallel_for(chunks.count(), [&](Index chunk) {
    chunks.run(chunk, [&](Range rows, Panel panel) {
      if (!kernels().project(table, rows, shift, matrix, offsets, count, panel, out))
        finite = false;
    });
  });
  return finite;
}

void sample_shift(const Table& table, bool prefer_zero, double* shift) {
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
  for (Index j = 0; j < width(table); ++j) {
    const Column& column = table.columns[j];
    shift[j] = with_type(column.type, [&](auto element) {
      const auto at = [&](int i) {
        return read<decltype(element)>(column.data + rows[i] * column.stride);
      };
      const auto three = [&](int i) { return median(at(i), at(i + 1), at(i + 2)); };
      const double middle = median(three(0), three(3), three(6));
      if (!prefer_zero) return middle;
      int far = 0;
      for (int i = 0; i < 9; ++i) far += std::fabs(at(i) - middle) > std::fabs(middle) / 3;
      return far >= 3 ? 0.0 : middle;
    });
  }
}

}  // namespace linreg
