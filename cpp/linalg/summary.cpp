#include "linalg/summary.hpp"

#include <algorithm>

#include "linalg/passes.hpp"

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
    precision[j] = precision_of(column, size >= 0x1p52 || (size + 0x1p52) - 0x1p52 == size, size);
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
  for (Index j = 0; j < width; ++j) offset[j] = totals[j] / weight;
  for (Index i = 0; i < features; ++i) {
    std::copy_n(sums + (i + 1) * stride + i + 1, width - i, products(i) + i);
    kernels().subtract_precise_rows(products(i) + i, width - i, totals + i, &offset[i], 0, 1);
  }
  bool close = true;
  for (Index j = 0; j < width; ++j) {
    const Twofold raw = sums[(smaller(j, features) + 1) * stride + j + 1];
    square(j) = raw - totals[j] * offset[j];
    close &= raw.hi <= kMostCancellation * square(j).hi;
    if (square(j).hi > 1e-29 * raw.hi) continue;
    // Nothing but rounding is left: a constant that no float64 anchor equals.
    square(j) = {};
    for (Index i = 0; i < smaller(j, features); ++i) products(i)[j] = {};
    if (j < features) std::fill(products(j) + j, products(j) + width, Twofold{});
  }
  return close;
}

bool Summary::assign_precisely(const Table& table) {
  Buffer<Extent> extents(width + 1);
  if (!scan_pass(table, extents.data())) return false;
  clear();
  if (extents[0].largest == 0) return true;

  Buffer<double> scale(width + 1);
  weight_exponent = exponent_for(extents[0].largest);
  scale[0] = times_power(1.0, -weight_exponent);
  // Over many rows, rounding errors average out by more than a rougher shift costs.
  sample_shift(table, table.rows > 8192, anchor.data());
  for (Index j = 0; j < width; ++j) {
    const Extent extent = extents[j + 1];
    exponent[j] = exponent_for(extent.largest);
    precision[j] = precision_of(table.columns[j], extent.fractional == 0, extent.largest);
    scale[j + 1] = times_power(1.0, -exponent[j]);
    anchor[j] *= scale[j + 1];
  }
  Buffer<Twofold, 256> sums((features + 2) * (width + 1));
  for (int attempt = 0;; ++attempt) {
    rows = precise_gram_pass(table, anchor.data(), scale.data(), sums.data());
    if (centre(sums.data()) || attempt == 1) return true;
    for (Index j = 0; j < width; ++j) anchor[j] = mean(j).hi;
  }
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
