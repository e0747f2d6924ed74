"""Where each of several targets is missing."""

from __future__ import annotations

import numpy as np

from .._core.types import Array, Columns, Table
from .columns import read_columns

_CACHED_VALUES = 2**17


def _gaps_as_bits(values: Array) -> list[bytes]:
    """For each column, where it is missing."""
    step = 8 * (1 + _CACHED_VALUES // values.shape[1])
    bits = np.zeros((-(-len(values) // 8), values.shape[1]), np.uint8)
    for first in range(0, len(values), step):
        if (gaps := np.isnan(values[first : first + step])).any():
            bits[first // 8 : (first + step) // 8] = np.packbits(gaps, axis=0)
    return np.ascontiguousarray(bits.T).view(f"V{len(bits)}")[:, 0].tolist()  # type: ignore[no-any-return]


def _are_alike(y: Columns) -> bool:
    first = np.isnan(y.blocks[0].values[:, 0])
    for values, _, _ in y.blocks:
        if values.strides[0] < values.strides[1]:  # so that memory is read in its own order
            step = 1 + _CACHED_VALUES // len(values)
            pieces = ((values[:, j : j + step], first) for j in range(0, values.shape[1], step))
        else:
            step = 1 + _CACHED_VALUES // values.shape[1]
            pieces = (
                (values[r : r + step], first[r : r + step]) for r in range(0, len(first), step)
            )
        for piece, rows in pieces:
            gaps, wanted = np.isnan(piece), np.count_nonzero(rows) * piece.shape[1]
            if np.count_nonzero(gaps) != wanted or (
                wanted and np.count_nonzero(gaps[rows]) < wanted
            ):
                return False
    return True


def share_rows(table: Table) -> bool:
    """Whether all the targets count in the same rows."""
    return table.targets == 1 or not table.drop or _are_alike(read_columns(table.y, "y"))


def gap_patterns(y: Columns) -> list[list[int]]:
    """Sets of targets that are missing in the same rows."""
    if y.width == 1 or _are_alike(y):
        return [list(range(y.width))]
    patterns: dict[bytes, list[int]] = {}
    gaps = (_gaps_as_bits(block.values) for block in y.blocks)
    for target, mask in enumerate(mask for own in gaps for mask in own):
        patterns.setdefault(mask, []).append(target)
    return list(patterns.values())
