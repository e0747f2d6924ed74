// The coefficient vectors that change no fitted value. Removing them leaves the minimum norm.
#pragma once

#include "runtime/buffer.hpp"

namespace linreg {

// A Householder QR of the vectors. Their entries may differ by any factor, because features come in
// any units, so it pivots on rows as well as columns. That keeps each entry accurate for its size.
class NullSpace {
 public:
  NullSpace(Index size, Index count)
      : size_(size), count_(count), entries_(size * count), swaps_(count), scales_(count) {}

  // Before factor(), entry i of every vector.
  double* row(Index i) { return entries_.data() + i * count_; }

  void factor();

  // Overwrites a vector with its part that is orthogonal to the space.
  void remove_from(double* vector) const;

 private:
  void reflect(Index k, double* vector) const;

  Index size_, count_;
  Buffer<double> entries_;  // column k becomes reflector k, from row k on
  Buffer<Index> swaps_;     // step k exchanged the rows k and swaps_[k]
  Buffer<double> scales_;   // reflector u maps v to v - scale * u * (u . v)
};

}  // namespace linreg
