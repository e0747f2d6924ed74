"""The caller's arrays, and the only code that reads them: a row or a block of rows at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import types

from ..._core.types import Array
from .compiler import any_layout, kernel

# A block of this many rows stays in the processor's cache while it is worked on.
BLOCK_ROWS = 256
NO_MATRIX, NO_VECTOR, NO_ORDER = np.empty((0, 0)), np.empty(0), np.empty(0, np.int64)


class Data(NamedTuple):
    """Columns are numbered through X and then y. An array that is not needed is empty."""

    x: Array  # (rows, features), float64 or float32
    y: Array  # (rows, targets), likewise
    x_low: Array  # what float64 rounded off each value, as with integers past 2**53
    y_low: Array
    weights: Array
    order: Array  # the row at each position, so that a group is a range of positions
    drop: bool  # whether rows with a missing value are left out

    def numba_type(self) -> Any:
        """The same for all layouts, so that one compilation serves them."""
        arrays = self.x, self.y, self.x_low, self.y_low, self.weights
        fields = [any_layout(array.dtype, array.ndim) for array in arrays]
        return types.NamedTuple([*fields, types.int64[::1], types.boolean], Data)


@kernel
def row_at(order: Array, position: int) -> int:
    return order[position] if order.size else position


@kernel
def read_row(data: Data, position: int, values: Array, lows: Array) -> float:
    """Copy a row, and give its weight: 0 if it is dropped, NaN if it holds a value to refuse."""
    row, features = row_at(data.order, position), data.x.shape[1]
    weight = data.weights[row] if data.weights.size else 1.0
    missing, refused = weight != weight, weight < 0 or weight == np.inf
    for j in range(features + data.y.shape[1]):
        if j < features:
            values[j] = data.x[row, j]
            lows[j] = data.x_low[row, j] if data.x_low.size else 0.0
        else:
            values[j] = data.y[row, j - features]
            lows[j] = data.y_low[row, j - features] if data.y_low.size else 0.0
        missing |= values[j] != values[j]
        refused |= abs(values[j]) == np.inf
    if refused or (missing and not data.drop):
        return np.nan
    return 0.0 if missing else weight


@kernel
def _copy_columns(
    matrix: Array, order: Array, begin: int, count: int, shift: Array, columns: Array
) -> None:
    block = matrix[begin : begin + count]
    for j in range(matrix.shape[1]):
        column_shift = shift[j]
        if order.size:
            for r in range(count):
                columns[j, r] = matrix[order[begin + r], j] - column_shift
        else:
            for r in range(count):
                columns[j, r] = block[r, j] - column_shift


@kernel
def _add_low_parts(low: Array, order: Array, begin: int, count: int, columns: Array) -> None:
    for r in range(count):
        for j in range(low.shape[1]):
            columns[j, r] += low[row_at(order, begin + r), j]


@kernel
def _read_weights(
    weights: Array, order: Array, drop: bool, begin: int, count: int, panel: Array
) -> int:
    """A dropped row gets zeros for its weight and its NaNs. Infinities stay and negative weights
    become NaN, so that the sums show that there was a value to refuse."""
    kept = 0
    for r in range(count):
        weight = weights[row_at(order, begin + r)] if weights.size else 1.0
        if weight < 0:
            weight = np.nan
        elif drop and weight != weight:
            weight = 0.0
        if drop:
            for j in range(1, len(panel)):
                if panel[j, r] != panel[j, r]:
                    panel[j, r] = 0.0
                    weight *= 0.0
        panel[0, r] = weight
        kept += weight > 0
    return kept


@kernel
def read_block(data: Data, begin: int, end: int, shift: Array, panel: Array, lows: Array) -> int:
    """Copy as many rows from `begin` on as the panel holds, and give the number that count.

    panel[0] takes the weights and panel[1 + j] column j less shift[j], with zeros from `end` on.
    Low parts are added to `lows`, which may be the panel itself.
    """
    features, size = data.x.shape[1], panel.shape[1]
    count = size if size < end - begin else end - begin
    for j in range(len(panel)):
        padding = panel[j, count:]
        for r in range(len(padding)):
            padding[r] = 0.0
    _copy_columns(data.x, data.order, begin, count, shift, panel[1:])
    _copy_columns(data.y, data.order, begin, count, shift[features:], panel[1 + features :])
    if data.x_low.size:
        _add_low_parts(data.x_low, data.order, begin, count, lows[1:])
    if data.y_low.size:
        _add_low_parts(data.y_low, data.order, begin, count, lows[1 + features :])
    if data.weights.size or data.drop:
        return _read_weights(data.weights, data.order, data.drop, begin, count, panel)
    for r in range(count):
        panel[0, r] = 1.0
    return count


@kernel
def weigh_rows(data: Data, values: Array, lows: Array, weights: Array) -> None:
    """What read_row gives for each. `values` and `lows` are work space for it."""
    for position in range(len(weights)):
        weights[position] = read_row(data, position, values, lows)


def part_of(data: Data, rows: slice, features: Any, targets: Any) -> Data:
    """Some rows and columns of data without an order."""

    def taken(array: Array, columns: Any) -> Array:
        return array[rows, columns] if array.size else array

    x, x_low, y, y_low = map(
        taken, (data.x, data.x_low, data.y, data.y_low), [features] * 2 + [targets] * 2
    )
    return Data(x, y, x_low, y_low, data.weights[rows], NO_ORDER, data.drop)


def read_columns(data: Data, rows: slice, columns: slice, shift: Array) -> Array:
    """Some features or some targets less their shift, a row for each, with any NaNs in place."""
    p, none = data.x.shape[1], slice(0)
    chosen = (
        (columns, none) if columns.start < p else (none, slice(columns.start - p, columns.stop - p))
    )
    part = part_of(data, rows, *chosen)._replace(weights=NO_VECTOR, drop=False)
    panel = np.empty((1 + len(shift), len(part.x)))
    read_block(part, 0, len(part.x), np.array(shift, np.float64), panel, panel)
    return panel[1:]
