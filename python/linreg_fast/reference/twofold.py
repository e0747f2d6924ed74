"""Double-double arithmetic: a number held as an unevaluated sum hi + lo, good for 32 digits.

The two parts travel as the real and imaginary parts of a complex number, which fits in an array.
Negation is the only complex operation that is right for them.
"""

from __future__ import annotations

import numpy as np

from .compiler import compiled

Twofold = complex


@compiled
def twofold(hi: float, lo: float = 0.0) -> Twofold:
    return np.complex128(complex(hi, lo))


@compiled
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b, and its rounding error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@compiled
def split(a: float) -> tuple[float, float]:
    """Two halves of 26 bits, whose products are exact."""
    spread = a * 134217729.0
    hi = spread - (spread - a)
    return hi, a - hi


@compiled
def two_product(a: float, b: float) -> tuple[float, float]:
    """a * b, and its rounding error."""
    product = a * b
    (a1, a2), (b1, b2) = split(a), split(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


@compiled
def add(a: Twofold, b: Twofold) -> Twofold:
    total, error = two_sum(a.real, b.real)
    return twofold(*two_sum(total, error + (a.imag + b.imag)))


@compiled
def multiply(a: Twofold, b: Twofold) -> Twofold:
    product, error = two_product(a.real, b.real)
    return twofold(*two_sum(product, error + (a.real * b.imag + a.imag * b.real)))


@compiled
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
