"""The coefficient vectors that change no fitted value. Removing them leaves the minimum norm.

This is a Householder QR of the vectors. Their entries may differ by any factor, because features
come in any units, so it pivots on rows as well as columns.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver, kernel

# A row that has shrunk this much is rounding, which must not outweigh real rows in smaller units.
_EXHAUSTED = 1e-14


@kernel
def _place_of_largest(values: Array, first: int) -> int:
    place = first
    for i in range(first, len(values)):
        if abs(values[i]) > abs(values[place]):
            place = i
    return place


@driver
def factor_null_space(vectors: Array, stop: Array) -> Array:
    """Turn column k into reflector k, of squared norm 2. Gives the row that step k put on top."""
    size, count = vectors.shape
    swaps = np.zeros(count, np.int64)
    _householder(vectors, swaps, np.zeros(size), np.zeros(size), np.zeros(count), stop)
    return swaps


@kernel
def _householder(
    vectors: Array, swaps: Array, largest: Array, at_start: Array, products: Array, stop: Array
) -> None:
    """`largest` and `at_start` follow the largest entry of each row, now and before any step."""
    size, count = vectors.shape
    for i in range(size):
        for j in range(count):
            largest[i] = at_start[i] = max(largest[i], abs(vectors[i, j]))
    for k in range(count):
        if stop[0]:
            break
        top = swaps[k] = _place_of_largest(largest, k)
        largest[top], at_start[top] = largest[k], at_start[k]
        for j in range(k, count):
            vectors[k, j], vectors[top, j] = vectors[top, j], vectors[k, j]
        column = _place_of_largest(vectors[k], k)
        pivot, squares = vectors[k, column], 0.0
        for i in range(k, size):
            vectors[i, column], vectors[i, k] = vectors[i, k], vectors[i, column] / pivot
            squares += vectors[i, k] ** 2
        vectors[k, k] += np.sqrt(squares)
        scale = 1 / np.sqrt(vectors[k, k] * np.sqrt(squares))
        for j in range(count):
            products[j] = 0.0
        for i in range(k, size):
            vectors[i, k] *= scale
            for j in range(k + 1, count if vectors[i, k] else 0):
                products[j] += vectors[i, k] * vectors[i, j]
        for i in range(k + 1, size):
            if vectors[i, k] == 0:  # most rows have no part in a given dependence
                continue
            largest[i] = 0.0
            for j in range(k + 1, count):
                vectors[i, j] -= vectors[i, k] * products[j]
                largest[i] = max(largest[i], abs(vectors[i, j]))
            if largest[i] <= _EXHAUSTED * at_start[i]:
                largest[i] = 0.0
                for j in range(k + 1, count):
                    vectors[i, j] = 0.0


@kernel
def _reflect(reflectors: Array, k: int, vector: Array) -> None:
    product = 0.0
    for i in range(k, len(vector)):
        product += reflectors[i, k] * vector[i]
    for i in range(k, len(vector)):
        vector[i] -= product * reflectors[i, k]


@kernel
def remove_null_space(reflectors: Array, swaps: Array, vector: Array) -> None:
    """Overwrite a vector with its part that is orthogonal to the space."""
    for k in range(len(swaps)):
        vector[k], vector[swaps[k]] = vector[swaps[k]], vector[k]
        _reflect(reflectors, k, vector)
        vector[k] = 0.0
    for k in range(len(swaps) - 1, -1, -1):
        _reflect(reflectors, k, vector)
        vector[k], vector[swaps[k]] = vector[swaps[k]], vector[k]
