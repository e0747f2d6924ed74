#include "linalg/summary.hpp"

#include <algorithm>
#include <atomic>

#include "linalg/chunks.hpp"

namespace linreg {
namespace {

// Exponents move in wide steps, so that ordinary data has 0 throughout and merges without
// rescaling.
int exponent_for(double size) {
  constexpr int kStep = 128, kMost = 896;
  if (size > 0x1p-64 && size < 0x1p64) return 0;
  if (size == 0) return -kMost;
  return std::clamp((std::ilogb(size) + 1024 + kStep + kStep / 2) / kStep * kStep - 1024 - kStep,
                    -kMost, kMost);
}

// Whole numbers that the type holds exactly carry no rounding error.
double precision_of(const Column& column, bool whole, double largest) {
  return whole && largest * column.epsilon <= 2 ? 0 : column.epsilon;
}

}  // namespace

double precision_of(const Column& column, double value) {
  const double size = std::fabs(value);
  return precision_of(column, size >= 0x1p52 || (size + 0x1p52) - 0x1p52 == size, size);
}

Summary::Summary(Index p, Index k)
    : features(p),
      targets(k),
      width(p + k),
      exponent(width),
      precision(width),
      anchor(width),
      offset(width),
      all_products((p + 1) * width) {}

void Summary::clear() {
  const auto zero = [](auto& vector) {
    std::fill(vector.begin(), vector.end(), std::decay_t<decltype(vector[0])>{});
  };
  rows = weight_exponent = 0;
  error = kDoubleDoubleError;
  weight = {};
  zero(exponent);
  zero(precision);
  zero(anchor);
  zero(offset);
  zero(all_products);
}

// The precisions stay 0: float64 sums are used only once they have proved the rank to be full.
void Summary::assign(const Moments& moments) {
  clear();
  rows = moments.rows();
  error = kFloat64Error;
  weight = twofold(moments.weight());
  for (Index j = 0; j < width; ++j) {
    anchor[j] = moments.shift(j);
    offset[j] = twofold(moments.offset(j));
    square(j) = twofold(moments.centred_square(j));
  }
  for (Index i = 0; i < features; ++i) {
    for (Index j = i + 1; j < width; ++j) products(i)[j] = twofold(moments.centred_product(i, j));
  }
}

void Summary::assign_row(const Table& table, Index row, double row_weight) {
  clear();
  rows = 1;
  weight_exponent = exponent_for(row_weight);
  weight = twofold(times_power(row_weight, -weight_exponent));
  for (Index j = 0; j < width; ++j) {
    const Column& column = table.columns[j];
    const double value = value_at(column, row), size = std::fabs(value);
    exponent[j] = exponent_for(size);
    precision[j] = precision_of(column, value);
    anchor[j] = times_power(value, -exponent[j]);
    offset[j] = twofold(times_power(low_at(column, row), -exponent[j]));
  }
}

void Summary::move_to_origin() {
  Buffer<Twofold> means(width);
  for (Index j = 0; j < width; ++j) {
    means[j] = mean(j);
    anchor[j] = 0;
    offset[j] = {};
  }
  add_outer_product(weight, means.data());
}

void Summary::add_outer_product(Twofold factor, const Twofold* vector) {
  for (Index i = 0; i < features; ++i) {
    const Twofold multiple = -(factor * vector[i]);
    kernels().subtract_precise_rows(products(i) + i, width - i, &multiple, vector + i, 0, 1);
  }
  for (Index j = features; j < width; ++j) square(j) = square(j) + factor * vector[j] * vector[j];
}

// Turns sums about the anchors into centred ones. False if the anchors were too far from the means.
bool Summary::centre(const Twofold* sums) {
  const Index stride = width + 1;
  const Twofold* totals = sums + 1;
  weight = sums[0];
  Buffer<unsigned char> constant(width);
  std::atomic<bool> close{true};
  parallel_ranges(width, 2048, [&](Range some) {
    for (Index j = some.begin; j < some.end; ++j) {
      const Twofold raw = sums[(smaller(j, features) + 1) * stride + j + 1];
      offset[j] = totals[j] / weight;
      square(j) = raw - totals[j] * offset[j];
      if (!(raw.hi <= kMostCancellation * square(j).hi)) close = false;
      // Nothing but rounding is left: a constant, which no float64 anchor need equal.
      constant[j] = !(square(j).hi > 1e-29 * raw.hi);
      if (constant[j]) square(j) = {};
    }
  });
  parallel_ranges(features, divide_up(16384, width), [&](Range some) {
    for (Index i = some.begin; i < some.end; ++i) {
      Twofold* const row = products(i);
      std::copy(totals + (i + 1) * stride + i + 1, totals + (i + 1) * stride + width, row + i + 1);
      kernels().subtract_precise_rows(row + i + 1, width - i - 1, totals + i, offset.data() + i + 1,
                                      0, 1);
      for (Index j = i + 1; j < width; ++j) {
        if (constant[i] || constant[j]) row[j] = {};
      }
    }
  });
  return close;
}

// Takes the exponents and precisions from the extents of a pass, and scales the anchors to them.
// Returns whether that pass, which had no scales, must be repeated.
bool Summary::choose_scales(const Table& table, const Twofold* extents, double* scale) {
  weight_exponent = exponent_for(extents[0].hi);
  scale[0] = times_power(1.0, -weight_exponent);
  bool changed = weight_exponent != 0;
  for (Index j = 0; j < width; ++j) {
    const auto [largest, fractional] = extents[j + 1];
    exponent[j] = exponent_for(largest);
    precision[j] = precision_of(table.columns[j], fractional == 0, largest);
    scale[j + 1] = times_power(1.0, -exponent[j]);
    anchor[j] *= scale[j + 1];
    changed |= exponent[j] != 0 && largest != 0;
  }
  return changed;
}

bool Summary::assign_precisely(const Table& table, Digits digits) {
  clear();
  sample_shift(table, digits == Digits::most ? 3 : 0.5, anchor.data());
  Buffer<double> scale(width + 1, 1.0);
  Buffer<Twofold, 256> sums((features + 3) * (width + 1));
  const auto pass = [&] {
    rows = precise_gram_pass(table, anchor.data(), scale.data(), digits, sums.data());
  };
  pass();
  const Twofold* const extents = &sums[(features + 2) * (width + 1)];
  if (std::any_of(extents, extents + width + 1, [](Twofold own) { return std::isnan(own.lo); })) {
    return false;
  }
  if (rows == 0) {
    clear();
    return true;
  }
  if (choose_scales(table, extents, scale.data())) pass();
  if (centre(sums.data())) return true;
  for (Index j = 0; j < width; ++j) anchor[j] = mean(j).hi;
  pass();
  centre(sums.data());
  return true;
}

bool Summary::has_exponents_of(const Summary& other) const {
  return weight_exponent == other.weight_exponent && exponent == other.exponent;
}

void Summary::raise_exponents(const Summary& other) {
  const auto drop = [&](Index j) { return std::min(exponent[j] - other.exponent[j], 0); };
  const int weight_drop = std::min(weight_exponent - other.weight_exponent, 0);
  for (Index i = 0; i < width; ++i) {
    square(i) = times_power(square(i), weight_drop + 2 * drop(i));
    for (Index j = i + 1; i < features && j < width; ++j) {
      products(i)[j] = times_power(products(i)[j], weight_drop + drop(i) + drop(j));
    }
    anchor[i] = times_power(anchor[i], drop(i));
    offset[i] = times_power(offset[i], drop(i));
    exponent[i] -= drop(i);
  }
  weight = times_power(weight, weight_drop);
  weight_exponent -= weight_drop;
}

void Summary::merge(const Summary& other) {
  if (other.rows == 0) return;
  if (rows == 0) return void(*this = other);
  if (!has_exponents_of(other)) {
    Summary rescaled = other;
    raise_exponents(other);
    rescaled.raise_exponents(*this);
    return merge(rescaled);
  }
  const Twofold total = weight + other.weight;
  // The heavier side keeps its anchors, so that the mean stays a small step from them.
  const bool heavier = weight.hi >= other.weight.hi;
  const Summary &heavy = heavier ? *this : other, &light = heavier ? other : *this;
  const Twofold share = light.weight / total;
  Buffer<Twofold> gap(width);
  for (Index j = 0; j < width; ++j) {
    const Twofold step =
        two_sum(light.anchor[j], -heavy.anchor[j]) + (light.offset[j] - heavy.offset[j]);
    gap[j] = two_sum(step.hi, step.lo);
    offset[j] = heavy.offset[j] + gap[j] * share;
    anchor[j] = heavy.anchor[j];
    precision[j] = std::max(precision[j], other.precision[j]);
  }
  for (Index i = 0; i < features; ++i) {
    for (Index j = i; j < width; ++j) products(i)[j] = products(i)[j] + other.products(i)[j];
  }
  for (Index j = features; j < width; ++j) square(j) = square(j) + other.square(j);
  add_outer_product(heavy.weight * share, gap.data());
  error = std::max(error, other.error);
  rows += other.rows;
  weight = total;
}

}  // namespace linreg
