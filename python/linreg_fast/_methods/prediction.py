"""Predictions about a fit's centre, so that a large offset costs no digits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array, Table
from .._data.columns import read_columns, refuse_bad_values


class Projection(NamedTuple):
    """The arguments of Backend.project, in its order."""

    centre: Array
    centre_low: Array
    matrix: Array
    offsets: Array


def predict(backend: Backend, table: Table, projection: Projection, drop: bool) -> Array:
    """Bad values are refused as the fit refused them."""
    centre, centre_low, matrix, offsets = projection
    values, finite = backend.project(table, centre, centre_low, matrix, offsets)
    if not finite:
        x = read_columns(table.x, "X")
        refuse_bad_values([x], drop)
        if x is not table.x and not all(block.epsilon for block in x.blocks):
            # As in `retry`: the integers may have been too large to read in place.
            exact: Any = backend.view(x, None, None, "raise")
            return backend.project(exact, *projection)[0]
    return values


def with_scatter(errors: Array, sigma: Any, weights: Array | None) -> Array:
    """The errors of new observations, from those of the fitted values."""
    return np.asarray(np.hypot(errors, sigma if weights is None else sigma / np.sqrt(weights)))
