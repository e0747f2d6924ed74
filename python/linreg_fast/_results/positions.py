"""New values of x, lined up with one or many fits along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.types import Array, Block, Kinds
from .._data.columns import check_kinds, joined, read_columns, refuse_bad_values


def along_axis(axis: int | None, array: Array) -> Array:
    """For many fits, a 1-D array runs along the fitted axis."""
    if axis is None or array.ndim != 1:
        return array
    return array.reshape((-1,) + (1,) * (-1 - axis))


def read_positions(x: Any, kinds: Kinds | None, drop: bool) -> Block:
    """In the shape of x, which may be a scalar."""
    scalar = not hasattr(x, "__len__") or getattr(x, "ndim", None) == 0
    columns = read_columns([x] if scalar else x, "x")
    check_kinds(columns, kinds)
    block = joined(columns)
    if not np.isfinite(block.values).all():
        refuse_bad_values([columns], drop)
    return block.viewed(np.squeeze) if scalar else block


def distances_from(
    centre: Array, centre_low: Array, x: Any, axis: int | None, kinds: Kinds | None, drop: bool
) -> tuple[Array, Any]:
    """x minus each fit's centre, and a function that lines a per-fit array up with that."""
    values, low, _ = read_positions(x, kinds, drop).viewed(lambda a: along_axis(axis, a))
    scalar = not values.ndim

    def aligned(array: Any) -> Any:
        return array if axis is None or scalar else np.expand_dims(array, axis)

    shape, fits = values.shape, np.shape(aligned(centre))
    if any(1 not in (a, b) and a != b for a, b in zip(shape[::-1], fits[::-1], strict=False)):
        raise ValueError(f"x has shape {shape}, which does not broadcast with the fits' {fits}")
    distances = np.subtract(values, aligned(centre), dtype=np.float64)
    if low is not None:
        distances += low
    distances -= aligned(centre_low)
    return distances, aligned
