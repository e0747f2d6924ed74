"""Rows that each belong to a level, of a fixed effect or of a clustering."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel
from ..plumbing.data import Data, part_of
from ..precision.double_double import two_sum

_CHUNK_VALUES = 2**17


def typed(array: Array, dtype: type = np.float64) -> Array:
    """The one type that these kernels have for such an argument."""
    return np.require(array, dtype, ("C", "W"))


@kernel
def _subtract(codes: Array, values: Array, high: Array, low: Array) -> None:
    for r in range(len(codes)):
        for j in range(len(high)):
            step = two_sum(high[j, r], -values[codes[r], j])
            high[j, r], low[j, r] = two_sum(step.hi, step.lo + low[j, r])


def subtract_effects(data: Data, effects: Sequence[tuple[Array, Array]]) -> Array:
    """The columns of [X, y] less their levels' values, and the low parts of that."""
    p, k = data.x.shape[1], data.y.shape[1]
    left = np.zeros((2, p + k, len(data.x)))
    for own, values in zip(
        (left[0, :p], left[0, p:], left[1, :p], left[1, p:]),
        (data.x, data.y, data.x_low, data.y_low),
        strict=True,
    ):
        if values.size:
            own[:] = values.T
    for codes, values in effects:
        _subtract(typed(codes, np.int64), typed(values), *left)
    return left


def absorbed_chunks(
    data: Data, effects: Sequence[tuple[Array, Array]]
) -> Iterator[tuple[slice, Data, Array]]:
    """Some rows at a time: which they are, their data, and what the effects leave of it."""
    p, width = data.x.shape[1], data.x.shape[1] + data.y.shape[1]
    step = max(_CHUNK_VALUES // width, 16 * p)
    for rows in (slice(first, first + step) for first in range(0, len(data.x), step)):
        part = part_of(data, rows, slice(None), slice(None))
        yield rows, part, subtract_effects(part, [(codes[rows], own) for codes, own in effects])


@kernel
def add_by_level(values: Array, factors: Array, codes: Array, sums: Array) -> None:
    for j in range(len(values)):
        for r in range(len(codes)):
            if factors[r]:
                sums[j, codes[r]] += factors[r] * values[j, r]
