#include "linalg/moments.hpp"

#include "kernels/accuracy.hpp"
#include "linalg/passes.hpp"

namespace linreg {

Moments::Moments(const Table& table, bool intercept)
    : intercept_(intercept),
      features_(table.features),
      stride_(width(table) + 1),
      shifts_(width(table)),
      offsets_(width(table)),
      sums_((features_ + 2) * stride_) {
  sample_shift(table, false, shifts_.data());
  for (int attempt = 0;; ++attempt) {
    rows_ = gram_pass(table, shifts_.data(), sums_.data());
    bool cancelled = false;
    for (Index j = 0; j < width(table); ++j) {
      offsets_[j] = sums_[j + 1] / weight();
      cancelled |= shifted_square(j) > kMostCancellation * centred_square(j);
    }
    if (!cancelled || attempt == 1 || !sound()) return;
    for (Index j = 0; j < width(table); ++j) shifts_[j] = mean(j);
  }
}

bool Moments::sound() const {
  bool sound = in_range(weight());
  for (Index j = 0; j + 1 < stride_; ++j)
    sound &= in_range(raw_square(j)) && centred_square(j) >= 0;
  return sound;
}

}  // namespace linreg
