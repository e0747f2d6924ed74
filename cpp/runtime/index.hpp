#pragma once

#include <cstddef>

namespace linreg {

using Index = std::ptrdiff_t;

// Internal linkage, because kernels compiled for different instruction sets share this header.
static constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }
static constexpr Index larger(Index a, Index b) { return a > b ? a : b; }
static constexpr Index divide_up(Index a, Index step) { return (a + step - 1) / step; }
static constexpr Index round_up(Index a, Index step) { return divide_up(a, step) * step; }

}  // namespace linreg
