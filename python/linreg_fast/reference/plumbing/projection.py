"""Multiplying the rows of X by a matrix, as predictions do."""

from __future__ import annotations

from ..._core.types import Array
from .compiler import kernel
from .data import Data, read_block


@kernel
def project(
    data: Data,
    centre: Array,
    centre_low: Array,
    matrix: Array,
    offsets: Array,
    panel: Array,
    out: Array,
    stop: Array,
) -> bool:
    """out = matrix @ (X - centre - centre_low).T + offsets. Gives whether all of it is finite."""
    rows, features = data.x.shape
    finite = True
    for begin in range(0, rows, panel.shape[1]):
        if stop[0]:
            break
        read_block(data, begin, rows, centre, panel, panel)
        for t in range(len(matrix)):
            results, offset = out[t, begin : begin + panel.shape[1]], offsets[t]
            for r in range(len(results)):
                results[r] = 0.0
            for j in range(features):
                multiple, column = matrix[t, j], panel[1 + j]
                offset -= multiple * centre_low[j]
                for r in range(len(results)):
                    results[r] += multiple * column[r]
            for r in range(len(results)):
                results[r] += offset
                finite &= results[r] * 0.0 == 0.0  # false for NaN and infinity
    return finite
