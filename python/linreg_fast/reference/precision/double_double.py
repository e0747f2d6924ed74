"""Double-double arithmetic: a number held as the sum of two float64s, good for 32 digits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel, record
from ..plumbing.instructions import accumulate, multiply_add


class DoubleDouble(NamedTuple):
    hi: float  # the nearest float64
    lo: float  # what that misses


# The same as an entry of an array, which `load` reads and `store` writes.
DOUBLE_DOUBLE = record(hi=np.float64, lo=np.float64)


@kernel
def load(entry: Any) -> DoubleDouble:
    return DoubleDouble(entry.hi, entry.lo)


@kernel
def store(entry: Any, value: DoubleDouble) -> None:
    entry.hi, entry.lo = value.hi, value.lo


@kernel
def widen(value: float) -> DoubleDouble:
    return DoubleDouble(value, 0.0)


@kernel
def two_sum(a: float, b: float) -> DoubleDouble:
    """a + b exactly: the rounded sum, and its rounding error."""
    total = a + b
    from_b = total - a
    return DoubleDouble(total, (a - (total - from_b)) + (b - from_b))


@kernel
def add(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    total = two_sum(a.hi, b.hi)
    return two_sum(total.hi, total.lo + (a.lo + b.lo))


@kernel
def subtract(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    return add(a, DoubleDouble(-b.hi, -b.lo))


@kernel
def multiply(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    product = a.hi * b.hi
    error = multiply_add(a.hi, b.hi, -product)
    return two_sum(product, error + (a.hi * b.lo + a.lo * b.hi))


@kernel
def divide(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    quotient = a.hi / b.hi
    return two_sum(quotient, subtract(a, multiply(b, widen(quotient))).hi / b.hi)


@kernel
def add_to(entry: Any, term: DoubleDouble) -> None:
    store(entry, add(load(entry), term))


@kernel
def subtract_product(entry: Any, a: DoubleDouble, b: DoubleDouble) -> None:
    """entry -= a * b."""
    store(entry, subtract(load(entry), multiply(a, b)))


@kernel
def ldexp(value: float, exponent: int) -> float:
    """value * 2**exponent, which is exact."""
    return np.ldexp(value, np.int32(exponent)) if exponent else value


@kernel
def times_power(a: DoubleDouble, exponent: int) -> DoubleDouble:
    return DoubleDouble(ldexp(a.hi, exponent), ldexp(a.lo, exponent))


@kernel
def precise_dot(a: Array, b: Array) -> DoubleDouble:
    """Of two arrays of DOUBLE_DOUBLE."""
    total = widen(0.0)
    for i in range(len(a)):
        total = add(total, multiply(load(a[i]), load(b[i])))
    return total


@kernel
def bounded_dot(a: Array, a_low: Array, b: Array, b_low: Array, bound: float) -> DoubleDouble:
    """(a + a_low) . (b + b_low), given a bound on the sum of the terms' sizes.

    Adding a large number to a term and taking it off again rounds the term to a coarse grid. On
    that grid the terms add up without error, in any order. What is left of them is summed apart.
    """
    large, coarse_sum, fine_sum = 2 * bound, 0.0, 0.0
    for r in range(len(a)):
        coarse = multiply_add(a[r], b[r], large) - large
        fine = multiply_add(a[r], b[r], -coarse)
        fine = multiply_add(a_low[r], b[r], multiply_add(a[r], b_low[r], fine))
        coarse_sum, fine_sum = accumulate(coarse_sum, coarse), accumulate(fine_sum, fine)
    return two_sum(coarse_sum, fine_sum)
