"""Residuals that keep their digits even where they are tiny beside y."""

from __future__ import annotations

from operator import itemgetter

import numpy as np

from .._core.types import Array, Solution, join_blocks
from .._data.exact import two_sum
from .._data.tables import Problem


def _head(values: Array) -> Array:
    """The leading 26 bits, so that the product of two heads is exact."""
    return np.asarray((values.view(np.int64) & -(2**27)).view(np.float64))


def precise_residuals(problem: Problem, solution: Solution, rows: Array) -> Array:
    """(targets, rows), with an error of about 1e-23 of the centred terms."""
    p, coef = problem.x.width, solution.coef
    centre = np.concatenate([solution.centre, solution.centre_value])
    centre_low = np.concatenate([solution.centre_low, solution.centre_value_low])
    blocks = [block.viewed(itemgetter(rows)) for block in (*problem.x.blocks, *problem.y.blocks)]
    values, low, _ = join_blocks(blocks)
    centred, rest = two_sum(np.ascontiguousarray(values.T), -centre[:, None])
    rest += (0 if low is None else low.T) - centre_low[:, None]
    heads, coef_heads = _head(centred[:p]), _head(coef)
    small = rest[p:] - coef @ (centred[:p] - heads + rest[:p]) - (coef - coef_heads) @ heads
    large = centred[p:]
    for slopes, column in zip(coef_heads.T, heads, strict=True):
        large, lost = two_sum(large, np.outer(-slopes, column))
        small += lost
    return np.asarray(large + small)
