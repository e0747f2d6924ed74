// The terms that a row adds to its fit's sums. They are formed for a vector of rows at a time, and
// then turned, so that each row has its terms side by side and can go to a sum of its own.
#pragma once

#include "kernels/lane_factor.hpp"
#include "kernels/row_cache.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// The terms are LaneSums::products, the number of rows, and any of Lanes::squared_decay.
struct TermLayout {
  Index features, targets;
  bool has_squared_decay;

  constexpr Index tally() const { return packed_column(features + 1) + targets * (features + 2); }
  constexpr Index terms() const {
    return tally() + 1 + (has_squared_decay ? packed_column(features + 1) + 2 : 0);
  }
  constexpr Index vectors() const { return divide_up(terms(), kLanes); }

  // Each term is the product of two factors. They are [1, X, y] less the anchors, the same with
  // weights, then 1 for a row that counts, its decay, the square of that, and [1, X] with weights
  // and decay once more. These give the places of all but the first.
  constexpr Index weighted() const { return 1 + features + targets; }
  constexpr Index counted() const { return 2 * weighted(); }
  constexpr Index decayed() const { return counted() + 3; }
  constexpr Index factors() const { return decayed() + 1 + features; }

  struct Term {
    int left, right;
  };

  template <class Visit>
  constexpr void list_terms(const Visit& visit) const {
    const auto list = [&](Index left, Index right) { visit(Term{int(left), int(right)}); };
    for (Index j = 0; j < weighted(); ++j) {
      for (Index i = 0; i <= smaller(j - 1, features); ++i) list(weighted() + j, i);
      list(weighted() + j, j);
    }
    list(counted(), 0);
    for (Index j = 0; has_squared_decay && j <= features; ++j) {
      for (Index i = 0; i <= j; ++i) list(decayed() + j, i);
    }
    for (Index i = 1; has_squared_decay && i < 3; ++i) list(counted() + i, 0);
    for (Index e = terms(); e % kLanes; ++e) list(0, 0);
  }

  // Of scratch space, for RowTerms of either precision.
  constexpr Index scratch() const { return 2 * factors() + vectors(); }
};

constexpr TermLayout kLineLayout{1, 1, false};

// With kLine, the layout is kLineLayout, and everything stays in registers.
template <class Number, bool kLine>
class RowTerms {
 public:
  LINREG_INLINE RowTerms(TermLayout layout, bool is_weighted, Scratch scratch)
      : layout_(layout),
        is_weighted_(is_weighted),
        factors_(scratch.take<Number>(layout.factors())),
        terms_(scratch.take<TermLayout::Term>(layout.vectors() * kLanes)) {
    if (kLine) return;
    factors_[0] = factors_[layout.counted()] = exactly<Number>(splat(1));
    TermLayout::Term* next = terms_;
    layout.list_terms([&](TermLayout::Term term) {
      const bool is_same =
          !is_weighted && term.left >= layout.weighted() && term.left < layout.counted();
      constexpr int kSize = sizeof(Number);
      *next++ = {kSize * (term.left - (is_same ? int(layout.weighted()) : 0)), kSize * term.right};
    });
  }

  // The factors of a line are not state, and copying them would take long.
  LINREG_INLINE RowTerms(const RowTerms& other)
      : layout_(other.layout_),
        is_weighted_(other.is_weighted_),
        factors_(other.factors_),
        terms_(other.terms_) {}

  LINREG_INLINE const TermLayout& layout() const { return kLine ? kLineLayout : layout_; }
  LINREG_INLINE Index vectors() const { return layout().vectors(); }

  // Takes the rows from `row` on. anchor(j) is that of column j, and `decay` may be null.
  template <class Anchor>
  LINREG_INLINE void read(const RowCache& cache, Index row, const Anchor& anchor,
                          const Vec* decay) {
    const TermLayout& own = layout();
    Number* const factors = kLine ? line_ : factors_;
    const double *const values = cache.values_at(row), *const lows = cache.lows_at(row);
    if (kLine) factors[0] = exactly<Number>(splat(1));
    LINREG_UNROLL
    for (Index j = 1, end = own.weighted(); j < end; ++j) {
      factors[j] = difference<Number>(load(values + j * cache.stride), anchor(j - 1));
      if (lows) factors[j] = normalised(plus(factors[j], load(lows + j * cache.stride)));
    }
    if (!is_weighted_) {
      if constexpr (kLine) {
        constexpr Index kCount = kLineLayout.weighted();
        LINREG_UNROLL
        for (Index j = 0; j <= kCount; ++j) factors[kCount + j] = factors[j % kCount];
      }
      return;
    }
    const Mask counts = Vec{} < load(values);
    const Vec weight = select(counts, decay ? load(values) * *decay : load(values), Vec{});
    factors[own.weighted()] = exactly<Number>(weight);
    factors[own.counted()] = exactly<Number>(select(counts, splat(1), Vec{}));
    LINREG_UNROLL
    for (Index j = 1, end = own.weighted(); j < end; ++j) {
      factors[j] = select(counts, factors[j], Number{});
      factors[own.weighted() + j] = times(factors[j], weight);
    }
    if (!own.has_squared_decay || !decay) return;
    const Vec once = select(counts, *decay, Vec{});
    factors[own.counted() + 1] = exactly<Number>(once);
    factors[own.counted() + 2] = exactly<Number>(once * once);
    for (Index j = 0; j <= own.features; ++j) {
      factors[own.decayed() + j] = times(factors[own.weighted() + j], once);
    }
  }

  // out[i] becomes one vector of row i's terms.
  LINREG_INLINE void turn(Index vector, Number* out) const {
    LINREG_UNROLL
    for (Index e = 0; e < kLanes; ++e) {
      const auto [left, right] = (kLine ? kLineTerms.terms : terms_)[vector * kLanes + e];
      if constexpr (kLine) {
        out[e] = right == 0 ? line_[left] : times(line_[left], line_[right]);
      } else {
        const auto at = [&](int bytes) {
          return *reinterpret_cast<const Number*>(reinterpret_cast<const char*>(factors_) + bytes);
        };
        out[e] = times(at(left), at(right));
      }
    }
    transpose(out);
  }

 private:
  struct LineTerms {
    TermLayout::Term terms[kMostLanes];
  };
  static constexpr LineTerms kLineTerms = [] {
    LineTerms all{};
    Index count = 0;
    kLineLayout.list_terms([&](TermLayout::Term term) { all.terms[count++] = term; });
    return all;
  }();

  const TermLayout layout_;
  const bool is_weighted_;
  Number* const factors_;
  TermLayout::Term* const terms_;  // with places in bytes
  Number line_[kLine ? kLineLayout.counted() + 1 : 1];
};

}  // namespace LINREG_ISA
}  // namespace linreg
