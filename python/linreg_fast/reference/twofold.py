"""Double-double arithmetic: a number held as an unevaluated sum hi + lo, good for 32 digits.

The two parts travel as the real and imaginary parts of a complex number, which fits in an array.
Negation is the only complex operation that is right for them.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numba import float64
from numba.extending import intrinsic, overload

from .._records import Array
from .compiler import compiled, inlined, vectorized

Twofold = complex


@inlined
def twofold(hi: float, lo: float = 0.0) -> Twofold:
    return np.complex128(complex(hi, lo))


@inlined
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b, and its rounding error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def multiply_add(a: float, b: float, c: float) -> float:
    """a * b + c, rounded once. Compiled code does this in one instruction."""
    if not (math.isfinite(a * b) and math.isfinite(c)):
        return a * b + c
    return np.float64(Fraction(a) * Fraction(b) + Fraction(c))


@intrinsic  # type: ignore[untyped-decorator]
def _fused(context: Any, a: Any, b: Any, c: Any) -> Any:
    return float64(float64, float64, float64), lambda _, builder, __, values: builder.fma(*values)


overload(multiply_add, strict=False)(lambda a, b, c: lambda a, b, c: _fused(a, b, c))


@inlined
def two_product(a: float, b: float) -> tuple[float, float]:
    """a * b, and its rounding error."""
    product = a * b
    return product, multiply_add(a, b, -product)


@inlined
def add(a: Twofold, b: Twofold) -> Twofold:
    total, error = two_sum(a.real, b.real)
    return twofold(*two_sum(total, error + (a.imag + b.imag)))


@inlined
def multiply(a: Twofold, b: Twofold) -> Twofold:
    product, error = two_product(a.real, b.real)
    return twofold(*two_sum(product, error + (a.real * b.imag + a.imag * b.real)))


@inlined
def add_product(total: Twofold, a: Twofold, b: Twofold) -> Twofold:
    return add(total, multiply(a, b))


@compiled
def divide(a: Twofold, b: Twofold) -> Twofold:
    quotient = a.real / b.real
    return twofold(*two_sum(quotient, add_product(a, b, twofold(-quotient)).real / b.real))


@compiled
def times_power(a: Twofold, exponent: float) -> Twofold:
    """a * 2**exponent."""
    if exponent == 0:
        return twofold(a.real, a.imag)
    return twofold(np.ldexp(a.real, np.int32(exponent)), np.ldexp(a.imag, np.int32(exponent)))


@inlined
def _on_grid(a: float, a_low: float, b: float, b_low: float, bias: float) -> tuple[float, float]:
    """A product, as a multiple of the spacing of floats near `bias`, and the rest."""
    coarse = multiply_add(a, b, bias) - bias
    return coarse, multiply_add(a_low, b, multiply_add(a, b_low, multiply_add(a, b, -coarse)))


@vectorized
def _grid_sums(a: Array, a_low: Array, b: Array, b_low: Array, bias: float) -> tuple[float, float]:
    hi = lo = 0.0
    for r in range(len(a)):
        coarse, rest = _on_grid(a[r], a_low[r], b[r], b_low[r], bias)
        hi += coarse
        lo += rest
    return hi, lo


@inlined
def bounded_dot(a: Array, a_low: Array, b: Array, b_low: Array, bound: float) -> Twofold:
    """A dot product, given a bound on the sum of |terms|. The coarse parts of the terms then lie on
    one grid, so they add up exactly in any order."""
    return twofold(*two_sum(*_grid_sums(a, a_low, b, b_low, 2 * bound)))
