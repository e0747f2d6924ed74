#pragma once

#include "kernels/kernels.hpp"

namespace linreg {

// Some of a table's targets, by their numbers.
struct Targets {
  const Index* numbers;
  Index count;

  Index operator[](Index i) const { return numbers[i]; }
  Targets part(Range some) const { return {numbers + some.begin, some.end - some.begin}; }
};

}  // namespace linreg
