"""The reference's Table: from the caller's arrays or Columns to the Data that kernels read."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.types import NUMBERS, Array, Block, Columns, Kinds, Names, join_blocks
from .data import NO_MATRIX, NO_ORDER, NO_VECTOR, Data

_EPSILON_OF = {np.dtype(kind): float(np.finfo(kind).eps) for kind in (np.float64, np.float32)}


class Table:
    """As _core.types.Table."""

    x: Any
    y: Any
    weights: Any
    drop: bool
    rows: int
    features: int
    targets: int
    leading_shape: tuple[int, ...] = ()
    is_line: bool = False
    target_shape: tuple[int, ...] = ()
    names: Names | None = None
    target_names: Names | None = None
    kinds: Kinds = NUMBERS
    target_kinds: Kinds = NUMBERS
    weight_kinds: Kinds | None = None
    epsilon: Array  # the precision of each column of [X, y], as it was given
    data: Data


class _TableOfColumns(Table):
    def __init__(self, x: Columns, y: Columns | None, weights: Columns | None, drop: bool) -> None:
        self.x, self.y, self.weights, self.drop = x, y, weights, drop
        self._blocks = [[] if given is None else given.blocks for given in (x, y, weights)]
        x_blocks, y_blocks, _ = self._blocks
        shape = (x_blocks or y_blocks)[0].values.shape
        self.leading_shape, self.rows = shape[:-2], shape[-2]
        self.features = sum(block.values.shape[-1] for block in x_blocks)
        self.targets = sum(block.values.shape[-1] for block in y_blocks)
        self.is_line = y is not None and len(x.shape) == len(y.shape) == 1
        self.target_shape = (self.targets,) if y is not None and len(y.shape) > 1 else ()
        self.names, self.kinds = x.names, x.kinds
        if y is not None:
            self.target_names, self.target_kinds = y.names, y.kinds
        if weights is not None:
            self.weight_kinds = weights.kinds
        blocks = *x_blocks, *y_blocks
        self.epsilon = _epsilons(*((block.epsilon, block.values.shape[-1]) for block in blocks))

    @functools.cached_property
    def data(self) -> Data:  # type: ignore[override]
        """On first use, because it may be a copy, and a stack is read in parts instead."""
        x, y, weights = self._blocks
        return data_of(x, y, weights, self.drop)


@functools.lru_cache(maxsize=64)
def _epsilons(*runs: tuple[float, int]) -> Array:
    return np.array([epsilon for epsilon, count in runs for _ in range(count)], np.float64)


def _floats(blocks: Sequence[Block]) -> tuple[Array, Array]:
    """The values and their low parts."""
    if not blocks:
        return NO_MATRIX, NO_MATRIX
    values, low, _ = join_blocks(blocks)
    values = values if values.dtype in _EPSILON_OF else values.astype(np.float64)
    return values, NO_MATRIX if low is None else low


def data_of(x: Sequence[Block], y: Sequence[Block], weights: Sequence[Block], drop: bool) -> Data:
    """A block of floats is used as it is. Integers, and the columns of a frame, are copied."""
    (x_values, x_low), (y_values, y_low) = _floats(x), _floats(y)
    vector = weights[0].values[:, 0].astype(np.float64, copy=False) if weights else NO_VECTOR
    return Data(x_values, y_values, x_low, y_low, vector, NO_ORDER, drop)


def _as_matrix(given: Any) -> Array | None:
    """A float array of one or two axes, with two."""
    if type(given) is not np.ndarray or given.dtype not in _EPSILON_OF or not given.size:
        return None
    return given if given.ndim == 2 else given[:, None] if given.ndim == 1 else None


def view(X: Any, y: Any, weights: Any, missing: Any, /) -> Table | None:
    """As Backend.view. Of the caller's own objects, it accepts float64 and float32 arrays."""
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        return None
    drop, x_values = missing == "drop", _as_matrix(X)
    if x_values is None:
        trusted = type(X) is Columns and {type(y), type(weights)} <= {Columns, type(None)}
        return _TableOfColumns(X, y, weights, drop) if trusted else None

    table, (rows, features) = Table(), x_values.shape
    y_values, vector = NO_MATRIX if y is None else _as_matrix(y), NO_VECTOR
    if y_values is None or (y is not None and len(y) != rows):
        return None
    if weights is not None:
        if _as_matrix(weights) is None or weights.shape != (rows,):
            return None
        vector, table.weight_kinds = weights.astype(np.float64, copy=False), NUMBERS
    targets = y_values.shape[1]
    if y_values is y:
        table.target_shape = (targets,)
    elif x_values is not X and y is not None:
        table.is_line = True
    table.x, table.y, table.weights, table.drop = X, y, weights, drop
    table.rows, table.features, table.targets = rows, features, targets
    x_epsilon, y_epsilon = _EPSILON_OF[X.dtype], _EPSILON_OF[y_values.dtype]
    table.epsilon = _epsilons((x_epsilon, features), (y_epsilon, targets))
    table.data = Data(x_values, y_values, NO_MATRIX, NO_MATRIX, vector, NO_ORDER, drop)
    return table
