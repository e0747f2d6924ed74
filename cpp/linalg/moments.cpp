#include "linalg/moments.hpp"

#include <vector>

#include "kernels/accuracy.hpp"
#include "linalg/passes.hpp"
#include "linalg/summary.hpp"

namespace linreg {

Moments::Moments(bool intercept, Index features, Index stride)
    : intercept_(intercept),
      features_(features),
      stride_(stride),
      shifts_(stride - 1),
      offsets_(stride - 1),
      sums_((features + 2) * stride) {}

Moments::Moments(const Table& table, bool intercept)
    : Moments(intercept, table.features, width(table) + 1) {
  sample_shift(table, 0, shifts_.data());
  const bool targets_wait = is_wide(table) && 2 * table.targets >= table.features;
  sum_columns(table, targets_wait ? leading_columns(table) : stride_);
}

Moments::Moments(const Summary& summary, bool intercept)
    : Moments(intercept, summary.features, summary.width + 1) {
  rows_ = summary.rows;
  summed_ = stride_;
  std::fill_n(sums_.data(), stride_, 0.0);
  sound_ = in_range(sums_[0] = summary.weight.hi) && summary.weight_exponent == 0;
  for (Index i = 0; i <= features_; ++i) {
    for (Index j = i; j < summary.width; ++j)
      sums_[(i + 1) * stride_ + j + 1] = summary.products(i)[j].hi;
  }
  for (Index j = 0; j < summary.width; ++j) {
    shifts_[j] = summary.mean(j).hi;
    offsets_[j] = summary.mean(j).lo;
    const bool is_blank = shifted_square(j) == 0 && (intercept || shifts_[j] == 0);
    sound_ &= summary.exponent[j] == 0 && (in_range(raw_square(j)) || is_blank);
  }
}

Moments::Moments(const Moments& other, const Index* order, Index features)
    : Moments(other.intercept_, features, other.stride_) {
  rows_ = other.rows_;
  summed_ = stride_;
  sums_[0] = other.weight();
  for (Index j = 0; j + 1 < stride_; ++j) {
    shifts_[j] = other.shifts_[order[j]];
    offsets_[j] = other.offsets_[order[j]];
    sums_[j + 1] = other.sums_[order[j] + 1];
    sums_[(smaller(j, features) + 1) * stride_ + j + 1] = other.shifted_square(order[j]);
    for (Index i = 0; i < smaller(j, features); ++i) {
      const Index first = smaller(order[i], order[j]), second = larger(order[i], order[j]);
      sums_[(i + 1) * stride_ + j + 1] = other.sums_[(first + 1) * stride_ + second + 1];
    }
  }
}

void Moments::add_targets(const Table& table) {
  if (sound_ && !has_targets()) sum_columns(table, stride_);
}

void Moments::sum_columns(const Table& table, Index end) {
  const Range columns{summed_, end}, given{larger(summed_, 1) - 1, end - 1};
  summed_ = end;
  for (int attempt = 0; attempt < 2; ++attempt) {
    rows_ = gram_pass(table, shifts_.data(), columns, sums_.data());
    sound_ = in_range(weight());
    bool cancelled = false, blank = false;
    for (Index j = given.begin; j < given.end; ++j) {
      offsets_[j] = sums_[j + 1] / weight();
      cancelled |= shifted_square(j) > kMostCancellation * centred_square(j);
      blank |= raw_square(j) == 0;
      sound_ &= (in_range(raw_square(j)) || raw_square(j) == 0) && centred_square(j) >= 0;
    }
    if (!cancelled || attempt == 1 || !sound_) {
      sound_ = sound_ && (!blank || are_constant(table, given));
      return;
    }
    for (Index j = given.begin; j < given.end; ++j) shifts_[j] = mean(j);
  }
}

// Whether the columns whose squares are 0 are constant, and have not underflowed.
bool Moments::are_constant(const Table& table, Range columns) const {
  std::vector<Column> blank;
  for (Index j = columns.begin; j < columns.end; ++j) {
    if (raw_square(j) == 0) blank.push_back(table.columns[j]);
  }
  Table own = table;
  own.columns = blank.data();
  own.features = 0;
  own.targets = static_cast<Index>(blank.size());
  Summary summary(0, own.targets);
  if (!summary.assign_precisely(own)) return false;
  for (Index j = 0; j < own.targets; ++j) {
    if (summary.square(j).hi != 0 || (!intercept_ && summary.mean(j).hi != 0)) return false;
  }
  return true;
}

}  // namespace linreg
