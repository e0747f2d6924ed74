"""fit_line."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._backends import Backend, choose_backend, native
from ._fit import SOLVED_PREFIX
from ._inputs import options
from ._inputs.columns import Columns, Dimensions
from ._inputs.kinds import PLAIN
from ._inputs.problem import (
    Problem,
    check_stacked_dimensions,
    check_stacked_indexes,
    check_table,
    read_unchecked,
)
from ._many import fit_stack
from ._records import DETAILS, NO_ROWS, REFUSED, Array
from ._results.line import LineFit

_fit_default_line = native.fit_default_line if native else lambda *_: None


def fit_line(
    x: Any,
    y: Any,
    *,
    axis: int = -1,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> LineFit:
    """Fit y = slope * x + intercept, once or along an axis of N-d arrays.

    A constant x is an error for one line. Among many lines, that one is NaN.

    Args:
        x: Positions. If y has more axes, a 1-D x runs along `axis`, as do 1-D weights.
        y: Values. The axes other than `axis` broadcast with those of x.
        axis: The axis to fit along.

    The other arguments are those of `ols`.
    """
    if (
        backend is None
        and weights is None
        and intercept is True
        and axis == -1
        and missing == "raise"
    ):
        line: LineFit | None = _fit_default_line(x, y, LineFit)
        if line is not None:
            return line

    chosen = choose_backend(backend)
    if (
        axis == -1
        and missing in ("raise", "drop")
        and type(intercept) is bool
        and type(x) is type(y) is np.ndarray
        and x.ndim == y.ndim == 1
    ):
        record = chosen.fit_plain(x, y, weights, 0.0, intercept, missing == "drop")
        if record is not None and record.startswith(SOLVED_PREFIX):
            return LineFit(
                record, intercept, chosen.name, missing == "drop", PLAIN, weights is not None
            )

    intercept = options.flag("intercept", intercept)
    problem = read_unchecked(x, y, weights, missing, "x")
    ndim = max(len(columns.shape) for columns in problem.given)
    if options.integer("axis", axis, -ndim) >= ndim:
        raise ValueError(f"axis must be less than {ndim}, the number of axes, not {axis}")
    if ndim > 1:
        return _fit_lines(chosen, problem, int(axis) % ndim - ndim, intercept)

    record = chosen.fit(*check_table(problem).table, np.zeros(1), intercept, False)
    if record.startswith(SOLVED_PREFIX):
        return LineFit(
            record, intercept, chosen.name, problem.drop, problem.x.kinds, weights is not None
        )
    status = memoryview(record).cast("d")[0]
    if status == REFUSED:
        problem.refuse()
    if status == NO_ROWS:
        problem.refuse_empty()
    raise ValueError(
        f"x is constant{'' if intercept else ' at zero'} over the rows fitted, so there is no slope"
    )


def _fit_lines(backend: Backend, problem: Problem, axis: int, intercept: bool) -> LineFit:
    """`axis` counts from the end, as broadcasting does."""

    def fitted_axis_last(array: Array) -> Array:
        if array.ndim == 1:
            return array
        return np.moveaxis(array[(None,) * max(-axis - array.ndim, 0)], axis, -1)

    def fitted_dimension_last(columns: Columns) -> Dimensions:
        moved = list(columns.dimensions)
        if len(moved) >= -axis:
            moved.append(moved.pop(axis))
        return tuple(moved)

    check_stacked_dimensions(problem, fitted_dimension_last)
    blocks = [columns.joined().viewed(fitted_axis_last) for columns in problem.given]
    x, y, *weights = blocks
    stacked = [x.viewed(lambda a: a[..., None])], y, weights[0].values if weights else None
    if intercept and all(block.values.shape[-1] == 1 for block in blocks):
        raise ValueError(
            f"x and y have shapes {problem.x.shape} and {problem.y.shape}, which leaves one point "
            "per line; pass the axis to fit along"
        )
    check_stacked_indexes(problem, ["x", "y", "weights"] if axis == -1 else [])
    slope, value, _, members = fit_stack(backend, problem, *stacked, intercept, 0.0, DETAILS)
    return LineFit(
        (slope[..., 0], value, members, axis),
        intercept,
        backend.name,
        problem.drop,
        problem.x.kinds,
        problem.weights is not None,
    )
