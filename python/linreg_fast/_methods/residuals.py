"""Residuals that keep their digits even where they are tiny beside y."""

from __future__ import annotations

from operator import itemgetter

import numpy as np

from ._inputs.columns import join_blocks
from ._inputs.problem import Problem
from ._records import Array, SolutionRecord


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what it lost."""
    total = a + b
    added = total - a
    return total, (a - (total - added)) + (b - added)


def _head(values: Array) -> Array:
    """The leading 26 bits, so that the product of two heads is exact."""
    return np.asarray((values.view(np.int64) & -(2**27)).view(np.float64))


def precise_residuals(problem: Problem, record: SolutionRecord, rows: Array) -> Array:
    """(targets, rows), with an error of about 1e-23 of the centred terms."""
    p, coef = problem.x.width, record.coef
    blocks = [block.viewed(itemgetter(rows)) for block in (*problem.x.blocks, *problem.y.blocks)]
    values, low, _ = join_blocks(blocks)
    centred, rest = _two_sum(np.ascontiguousarray(values.T), -record.centre[:, None])
    rest += (0 if low is None else low.T) - record.centre_low[:, None]
    heads, coef_heads = _head(centred[:p]), _head(coef)
    small = rest[p:] - coef @ (centred[:p] - heads + rest[:p]) - (coef - coef_heads) @ heads
    large = centred[p:]
    for slopes, column in zip(coef_heads.T, heads, strict=True):
        large, lost = _two_sum(large, np.outer(-slopes, column))
        small += lost
    return np.asarray(large + small)
