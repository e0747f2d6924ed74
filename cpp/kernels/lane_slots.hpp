// Where the lanes' results go in the arrays of ManyFits.
#pragma once

#include "kernels/many.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// Lane i < used has the slot first + (list ? list[i] : i) * step.
struct Slots {
  const Index* list;
  Index first, step, used;

  LINREG_INLINE Index operator[](Index i) const { return first + (list ? list[i] : i) * step; }
  LINREG_INLINE bool fill_a_run() const { return !list && step == 1; }
  LINREG_INLINE Slots moved(Index by) const { return {list, first + by, step, used}; }

  LINREG_INLINE Vec get_whole(const int64_t* array) const {
    if (fill_a_run() && used == kLanes) {
      return from_lanes([own = array + first](Index i) { return static_cast<double>(own[i]); });
    }
    return from_lanes(
        [&](Index i) { return static_cast<double>(array[(*this)[smaller(i, used - 1)]]); });
  }

  // array[slot * width + j] = entry(j), for j < width.
  template <class Entry>
  LINREG_INLINE void put(double* array, Index width, const Entry& entry) const {
    if (width == 1 && fill_a_run()) return store_first(array + first, entry(0), used);
    LINREG_UNROLL
    for (Index j = 0; j < width; ++j) put_apart(array + j, width, entry(j));
  }

  LINREG_INLINE void put(double* array, Vec values) const {
    put(array, 1, [=](Index) { return values; });
  }

  LINREG_INLINE void put_apart(double* array, Index width, Vec values) const {
    double lanes[kLanes];
    store(lanes, values);
    if (list) {
      for (Index i = 0; i < used; ++i) array[(first + list[i] * step) * width] = lanes[i];
    } else if (used == kLanes) {
      LINREG_UNROLL
      for (Index i = 0; i < kLanes; ++i) array[(first + i * step) * width] = lanes[i];
    } else {
      for (Index i = 0; i < used; ++i) array[(first + i * step) * width] = lanes[i];
    }
  }

  // For whole numbers. T is int64_t, Step or bool.
  template <class T>
  LINREG_INLINE void put_whole(T* array, Vec values) const {
    if (fill_a_run() && sizeof(T) > 1) return store_first_whole(array + first, values, used);
    int64_t lanes[kLanes];
    store_first_whole(lanes, values, kLanes);
    for (Index i = 0; i < used; ++i) array[(*this)[i]] = static_cast<T>(lanes[i]);
  }

  LINREG_INLINE void put_all(Step* array, Step value) const {
    if (fill_a_run() && used == kLanes) return void(memset(array + first, int(value), kLanes));
    for (Index i = 0; i < used; ++i) array[(*this)[i]] = value;
  }

 private:
  static LINREG_INLINE void store_first(double* out, Vec values, Index count) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
    _mm512_mask_storeu_pd(out, static_cast<__mmask8>((1u << count) - 1), values);
#else
    if (count == kLanes) return store(out, values);
    for (Index i = 0; i < count % kLanes; ++i) out[i] = values[i];
#endif
  }

  static LINREG_INLINE void store_first_whole(void* out, Vec values, Index count) {
#if defined(LINREG_VECTOR_TYPES) && defined(__AVX512F__) && LINREG_LANES == 8
    _mm512_mask_storeu_epi64(out, static_cast<__mmask8>((1u << count) - 1),
                             _mm512_cvttpd_epi64(values));
#else
    for (Index i = 0; i < smaller(count, kLanes); ++i) {
      static_cast<int64_t*>(out)[i] = static_cast<int64_t>(values[i]);
    }
#endif
  }
};

// Of a vector of consecutive slots. A store that misses the cache holds up all those behind it.
LINREG_INLINE void prefetch_results(const ManyFits& fits, Index p, Index slot) {
  for (Index j = 0; j < p * kLanes; j += 8) prefetch(fits.coef + slot * p + j);
  prefetch(fits.intercept + slot);
  if (fits.rows) prefetch(fits.rows + slot);
  if (fits.centre_value) prefetch(fits.centre_value + slot);
  if (!fits.residual_rms) return;
  prefetch(fits.residual_rms + slot);
  prefetch(fits.target_spread + slot);
}

}  // namespace LINREG_ISA
}  // namespace linreg
