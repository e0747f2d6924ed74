"""Matrix products with more digits than float64 has, at the speed of BLAS (Ozaki's scheme).

Each row of both factors is cut into slices of a few bits. The products of such slices add up
without rounding, in any order. Only the last slices' products round, and those are tiny. So two
slices gain about 7 digits for three products, and three slices 14 digits for six.
"""

from __future__ import annotations

import math

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel


@kernel
def _cut(values: Array, lows: Array, largest: Array, bits: int, slices: Array) -> None:
    """Adding a large number and taking it off again rounds a value to a coarse grid."""
    rows, count, depth = slices.shape
    for i in range(rows):
        large, rest = math.ldexp(1.5, math.frexp(largest[i])[1] + 52 - bits), slices[i, count - 1]
        for j in range(depth):
            rest[j] = values[i, j]
        for level in range(count - 1):
            coarse = slices[i, level]
            for j in range(depth):
                coarse[j] = (rest[j] + large) - large
                rest[j] -= coarse[j]
            large = math.ldexp(large, -bits)
        for j in range(depth):
            rest[j] += lows[i, j]


def slices_of(values: Array, lows: Array, count: int) -> Array:
    """(rows, count, depth), which add up to values + lows."""
    (rows, depth), largest = values.shape, np.maximum(values.max(axis=1), -values.min(axis=1))
    slices, bits = np.empty((rows, count, depth)), (53 - (2 * depth).bit_length()) // 2
    _cut(np.ascontiguousarray(values), np.ascontiguousarray(lows), largest, bits, slices)
    return slices


def partners_of(slices: Array) -> list[Array]:
    """For each part of a product, what the other factor's slices are multiplied by."""
    rows, count, _ = slices.shape
    tails = slices[:, ::-1].copy()
    for level in range(1, count):
        tails[:, level] += tails[:, level - 1]
    exact = [slices[:, level::-1] for level in range(count - 1)]
    return [own.reshape(rows, -1).T for own in [*exact, tails]]


def multiply_slices(slices: Array, partners: list[Array]) -> Array:
    """left @ right.T, as parts that add up to it. The largest comes first."""
    left = slices.reshape(len(slices), -1)
    parts = np.empty((len(partners), len(left), partners[0].shape[1]))
    for part, partner in zip(parts, partners, strict=True):
        np.matmul(left[:, : len(partner)], partner, out=part)
    return parts
