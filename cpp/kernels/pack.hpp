// Copies a block of rows into a panel: column 0 takes the weights and column 1 + j the table's j.
// This is the only place where the passes meet layouts, element types and missing values.
#pragma once

#include "kernels/kernels.hpp"

namespace linreg {
inline namespace LINREG_ISA {

LINREG_INLINE double* column_of(Panel panel, Index j) { return panel.data + j * panel.stride; }

LINREG_INLINE Panel columns_from(Panel panel, Index j) {
  return {column_of(panel, j), panel.rows, panel.stride};
}

// Cuts some columns off the front of a panel that serves as scratch space.
LINREG_INLINE Panel take_columns(Panel& rest, Index count) {
  const Panel taken = rest;
  rest = columns_from(rest, count);
  return taken;
}

// Kernels run over whole vectors, so the rows after `count` must hold zeros.
LINREG_INLINE void clear_tail(double* column, Index count) {
  if (count % kLanes) store(column + count, Vec{});
}

LINREG_INLINE void fill_ones(double* column, Index count) {
  for (Index r = 0; r < count; r += kLanes) store(column + r, splat(1));
  clear_tail(column, count);
}

#if defined(LINREG_VECTOR_TYPES) && defined(__AVX2__)
// Four values of int64_t, as `read` gives them. AVX2 cannot convert these, but an integer below
// 2^52 fits the fraction bits of 2^52.
LINREG_INLINE __m256d from_whole(__m256d bits) {
  const __m256i whole = _mm256_castpd_si256(bits);
  const __m256i biased = _mm256_add_epi64(whole, _mm256_set1_epi64x(int64_t{1} << 51));
  if (_mm256_testz_si256(biased, _mm256_set1_epi64x(-(int64_t{1} << 52)))) {
    return _mm256_or_pd(_mm256_castsi256_pd(biased), _mm256_set1_pd(0x1p52)) -
           _mm256_set1_pd(0x1.8p52);
  }
  const auto at = [&](int i) {
    return read<int64_t>(reinterpret_cast<const char*>(&whole) + 8 * i);
  };
  return __m256d{at(0), at(1), at(2), at(3)};
}
#endif

template <class Element>
LINREG_INLINE Vec read_adjacent(const char* address) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  if constexpr (sizeof(Element) == 4 && Element(0.5) != 0) {
    return _mm256_cvtps_pd(load<__m128>(address));
  }
#endif
  if constexpr (sizeof(Element) == 8 && Element(0.5) != 0) return load(address);
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
  if constexpr (sizeof(Element) == 8 && Element(0.5) == 0) {
    const __m512i whole = load<__m512i>(address), limit = _mm512_set1_epi64(int64_t{1} << 53);
    const __mmask8 is_exact =
        _mm512_cmple_epu64_mask(_mm512_add_epi64(whole, limit), limit + limit);
    return _mm512_mask_cvtepi64_pd(splat(HUGE_VAL), is_exact, whole);
  }
#elif defined(LINREG_VECTOR_TYPES) && defined(__AVX2__) && LINREG_LANES == 4
  if constexpr (sizeof(Element) == 8 && Element(0.5) == 0) return from_whole(load(address));
#endif
  return from_lanes([=](Index i) { return read<Element>(address + i * Index{sizeof(Element)}); });
}

template <class Element>
void pack_column(const char* data, Index stride, const Index* order, Range rows, double shift,
                 double* out) {
  const Index count = rows.end - rows.begin;
  Index r = 0;
  if (order) {
    for (; r < count; ++r) out[r] = read<Element>(data + order[rows.begin + r] * stride) - shift;
    return;
  }
  data += rows.begin * stride;
  if (stride == sizeof(Element)) {
    for (; r + kLanes <= count; r += kLanes) {
      store(out + r, read_adjacent<Element>(data + r * stride) - splat(shift));
    }
  }
  for (; r + kLanes <= count; r += kLanes) {
    const char* first = data + r * stride;
    store(out + r,
          from_lanes([=](Index i) { return read<Element>(first + i * stride); }) - splat(shift));
  }
  for (; r < count; ++r) out[r] = read<Element>(data + r * stride) - shift;
}

inline void pack_column(const Table& table, const Column& column, Range rows, double shift,
                        double* out) {
  with_type(column.type, [&](auto element) {
    pack_column<decltype(element)>(column.data, column.stride, table.order, rows, shift, out);
  });
}

#if defined(LINREG_VECTOR_TYPES) && defined(__AVX2__)

// Four rows of two neighbouring columns, transposed.
LINREG_INLINE void read_two_columns(double, const char* row, Index stride, __m256d* out) {
  const auto two_rows = [=](Index r) {
    return _mm256_set_m128d(load<__m128d>(row + (r + 2) * stride), load<__m128d>(row + r * stride));
  };
  const __m256d even = two_rows(0), odd = two_rows(1);
  out[0] = _mm256_unpacklo_pd(even, odd);
  out[1] = _mm256_unpackhi_pd(even, odd);
}

LINREG_INLINE void read_two_columns(int64_t, const char* row, Index stride, __m256d* out) {
  read_two_columns(double{}, row, stride, out);
  out[0] = from_whole(out[0]);
  out[1] = from_whole(out[1]);
}

LINREG_INLINE void read_two_columns(float, const char* row, Index stride, __m256d* out) {
  const auto two_rows = [=](Index r) {
    return _mm_castpd_ps(
        __m128d{load<double>(row + r * stride), load<double>(row + (r + 1) * stride)});
  };
  const __m128 upper = two_rows(0), lower = two_rows(2);
  out[0] = _mm256_cvtps_pd(_mm_shuffle_ps(upper, lower, 0x88));
  out[1] = _mm256_cvtps_pd(_mm_shuffle_ps(upper, lower, 0xdd));
}

template <class Element, Index kColumns>
void transpose_columns(const char* row, Index stride, Index count, const double* shift, Panel out) {
  __m256d shifts[kColumns];
  for (Index j = 0; j < kColumns; ++j) shifts[j] = _mm256_set1_pd(shift ? shift[j] : 0.0);
  for (Index r = 0; r < count; r += 4) {
    // The last step overlaps the one before rather than read past the end.
    const Index at = smaller(r, count - 4);
    LINREG_UNROLL
    for (Index j = 0; j < kColumns; j += 2) {
      __m256d pair[2];
      read_two_columns(Element{}, row + at * stride + j * Index{sizeof(Element)}, stride, pair);
      _mm256_storeu_pd(column_of(out, j) + at, pair[0] - shifts[j]);
      _mm256_storeu_pd(column_of(out, j + 1) + at, pair[1] - shifts[j + 1]);
    }
  }
}

// Packs columns from `first` on while they are neighbours in memory. Returns how many it took.
template <class Element>
Index pack_neighbours(const Table& table, Index first, Range rows, const double* shift, Panel out) {
  const Column* columns = table.columns + first;
  const Index most = smaller(8, width(table) - first), count = rows.end - rows.begin;
  Index run = 1;
  while (run < most && columns[run].type == columns->type &&
         columns[run].stride == columns->stride &&
         columns[run].data - columns->data == run * Index{sizeof(Element)}) {
    ++run;
  }
  if (run < 2 || count < 4 || table.order) return 0;
  const auto transpose = run == 8   ? transpose_columns<Element, 8>
                         : run >= 4 ? transpose_columns<Element, 4>
                                    : transpose_columns<Element, 2>;
  transpose(columns->data + rows.begin * columns->stride, columns->stride, count, shift, out);
  return run == 8 ? 8 : run >= 4 ? 4 : 2;
}

#else

template <class Element>
Index pack_neighbours(const Table&, Index, Range, const double*, Panel) {
  return 0;
}

#endif

// Packs values - shift. A null shift packs the values as they are and leaves their low parts to
// pack_low_parts.
inline void pack_values(const Table& table, Range rows, const double* shift, Panel panel) {
  const Index count = rows.end - rows.begin;
  for (Index j = 0, packed = 0; j < width(table); ++j, --packed) {
    const Column& column = table.columns[j];
    const Panel out = columns_from(panel, 1 + j);
    const double* own_shift = shift ? shift + j : nullptr;
    if (packed == 0 && column.type == Type::float64) {
      packed = pack_neighbours<double>(table, j, rows, own_shift, out);
    } else if (packed == 0 && column.type == Type::float32) {
      packed = pack_neighbours<float>(table, j, rows, own_shift, out);
    } else if (packed == 0 && column.type == Type::int64) {
      packed = pack_neighbours<int64_t>(table, j, rows, own_shift, out);
    }
    if (packed == 0) {
      pack_column(table, column, rows, shift ? shift[j] : 0.0, out.data);
      packed = 1;
    }
    for (Index r = 0; shift && column.low && r < count; ++r) {
      out.data[r] += low_at(column, source_row(table, rows.begin + r));
    }
    clear_tail(out.data, count);
  }
}

inline void pack_low_parts(const Table& table, Range rows, Panel panel) {
  const Index count = rows.end - rows.begin;
  for (Index j = 0; j < width(table); ++j) {
    const Column& column = table.columns[j];
    double* out = column_of(panel, 1 + j);
    if (column.low) {
      pack_column<double>(column.low, column.stride, table.order, rows, 0.0, out);
      clear_tail(out, count);
    } else {
      for (Index r = 0; r < count; r += kLanes) store(out + r, Vec{});
    }
  }
}

LINREG_INLINE bool rows_vary_in_weight(const Table& table) {
  return table.weights || table.drop_missing;
}

// Packs the weights, after the values. Dropping a row zeroes its weight and its NaNs, but leaves
// infinities to poison the sums, as negative weights do. Returns the rows of positive weight.
inline Index pack_weights(const Table& table, Range rows, Panel panel) {
  const Index count = rows.end - rows.begin;
  double* weights = panel.data;
  if (table.weights) {
    pack_column(table, *table.weights, rows, 0.0, weights);
    clear_tail(weights, count);
  } else {
    fill_ones(weights, count);
  }
  if (!rows_vary_in_weight(table)) return count;
  const Index checked = table.drop_missing ? width(table) : 0;
  Vec kept{};
  for (Index r = 0; r < count; r += kLanes) {
    Vec weight = load(weights + r);
    if (table.drop_missing) weight = select(weight == weight, weight, Vec{});
    weight = select(weight < Vec{}, splat(NAN), weight);
    Vec poison{};
    for (Index j = 1; j <= checked; ++j) {
      poison = poison + load(column_of(panel, j) + r) * Vec{};
    }
    for (Index j = 1; j <= checked && sum_lanes(poison) != 0; ++j) {
      const Vec value = load(column_of(panel, j) + r);
      store(column_of(panel, j) + r, select(value == value, value, Vec{}));
      weight = weight * select(value == value, splat(1), Vec{});
    }
    store(weights + r, weight);
    kept = kept + select(Vec{} < weight, splat(1), Vec{});
  }
  return static_cast<Index>(sum_lanes(kept));
}

}  // namespace LINREG_ISA
}  // namespace linreg
