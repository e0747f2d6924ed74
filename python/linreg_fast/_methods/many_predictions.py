"""What batches and groups predict for new rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Columns, Rows, Solution
from .._data.columns import refuse_bad_values
from .._data.labels import ranks_among, read_groups
from .._data.stacks import stack_new_rows
from .._data.tables import Problem
from .many import evaluate_groups, evaluate_stack


def _checked(values: Array, x: Columns, drop: bool) -> Array:
    if not np.isfinite(values).all():
        refuse_bad_values([x], drop)
    return values


def predict_stack(backend: Backend, fits: Solution, x: Columns, axis: int, drop: bool) -> Array:
    shape = fits.step.shape
    table: Any = backend.view(stack_new_rows(x, shape), None, None, "raise")
    slots = np.broadcast_to(np.arange(fits.step.size).reshape(shape), table.leading_shape)
    return _checked(evaluate_stack(backend, table, fits, axis, slots.reshape(-1)), x, drop)


def predict_groups(
    backend: Backend, fits: Solution, x: Columns, labels: Any, fitted: Array, drop: bool
) -> Array:
    if not x.shape[0] and not len(labels):
        return np.empty((0, *fits.step.shape[1:]))
    groups = read_groups(labels, "groups", Problem(x, x, None, drop), backend)
    table: Any = backend.view(x, None, None, "raise")
    rows = Rows(groups.codes, ranks_among(groups, fitted))
    return _checked(evaluate_groups(backend, table, rows, fits), x, drop)
