"""Predictions about a fit's centre, so that a large offset costs no digits."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._inputs import options
from .._inputs.columns import Columns, Names, read_columns, refuse_bad_values
from .._inputs.kinds import Kinds
from .._records import Array, Blocks


def read_features(
    X: Any, features: int, names: Names | None, kinds: Kinds | None = None
) -> Columns:
    columns = read_columns(X, "X", names)
    if len(columns.shape) > 2 or columns.width != features:
        hint = (
            "; a 1-D X is one feature, so give a single row as [row]"
            if len(columns.shape) == 1
            else ""
        )
        raise ValueError(
            f"X must have {features} column(s), as in the fit, "
            f"but its shape is {columns.shape}{hint}"
        )
    if names and columns.names not in (None, names):
        raise ValueError(
            f"X is a series named {columns.names[0]!r}, but the fit is of {names[0]!r}"
        )
    columns.check_kinds(kinds)
    return columns


def new_observation_errors(sigma: Any, weights: Any, shape: tuple[int, ...], weighted: bool) -> Any:
    """The scatter of new observations, given one weight for all or for each of a shape."""
    if weights is None:
        if weighted:
            raise ValueError(
                "the fit is weighted, so the interval depends on each new observation's weight; "
                "pass weights=, or mean=True for the fitted value"
            )
        return sigma
    weights = options.finite_array("weights", weights)
    if weights.shape not in ((), shape):
        raise ValueError(f"weights must be one number or of shape {shape}, not {weights.shape}")
    if not (weights > 0).all():
        raise ValueError("weights must be positive")
    return sigma / np.sqrt(weights)


def project(
    backend: Backend,
    blocks: Blocks,
    centre: Array,
    centre_low: Array,
    matrix: Array,
    offsets: Array,
) -> tuple[Array, bool]:
    """matrix @ (row - centre) + offsets, with a column per row, and whether all is finite."""
    return backend.project(blocks, centre, matrix, offsets - np.einsum("ij,j", matrix, centre_low))


def predict(
    backend: Backend,
    x: Columns,
    drop: bool,
    centre: Array,
    centre_low: Array,
    matrix: Array,
    offsets: Array,
) -> Array:
    """Like `project`, but bad values are refused as the fit refused them."""
    values, finite = project(backend, x.blocks, centre, centre_low, matrix, offsets)
    if not finite:
        refuse_bad_values([x], drop)
    return np.asarray(values)
