#include "linalg/moments.hpp"

#include "kernels/accuracy.hpp"
#include "linalg/passes.hpp"

namespace linreg {

Moments::Moments(const Table& table, bool intercept)
    : features_(table.features),
      stride_(width(table) + 1),
      shifts_(width(table), 0.0),
      offsets_(width(table), 0.0),
      sums_((features_ + 2) * stride_) {
  if (intercept) sample_shift(table, false, shifts_.data());
  for (int attempt = 0;; ++attempt) {
    rows_ = gram_pass(table, shifts_.data(), sums_.data());
    if (!intercept) return;
    bool cancelled = false;
    for (Index j = 0; j < width(table); ++j) {
      offsets_[j] = sums_[j + 1] / weight();
      cancelled |= raw_square(j) > kMostCancellation * square(j);
    }
    if (!cancelled || attempt == 1 || !sound()) return;
    for (Index j = 0; j < width(table); ++j) shifts_[j] = mean(j);
  }
}

bool Moments::sound() const {
  bool sound = in_range(weight());
  for (Index j = 0; j + 1 < stride_; ++j) sound &= in_range(raw_square(j));
  return sound;
}

}  // namespace linreg
