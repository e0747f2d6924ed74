"""N-d arguments as a stack of fits: blocks of shape (..., rows, columns) that all broadcast."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from .._core.types import Array, Block, Columns, Dimensions
from .alignment import check_stacked_labels
from .columns import joined
from .tables import Problem


def _broadcast(problem: Problem, x: Columns, others: list[Block]) -> Problem:
    """`others` are y and any weights, of shape (..., rows)."""

    def refuse(cause: str) -> NoReturn:
        given = " and ".join(f"{own.argument} has shape {own.shape}" for own in problem.given)
        raise ValueError(f"{cause}: {given}") from None

    shape = x.blocks[0].values.shape[:-1]
    shapes = [shape, *(block.values.shape for block in others)]
    if len(set(shapes)) > 1:
        if len({own[-1] for own in shapes}) > 1:
            lengths = " and ".join(str(own[-1]) for own in shapes)
            refuse(f"the lengths to fit along differ, {lengths}")
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            refuse("the other axes do not broadcast")
        blocks = [b.viewed(lambda a: np.broadcast_to(a, (*shape, a.shape[-1]))) for b in x.blocks]
        x = Columns("X", blocks, (*shape, x.width))
        others = [block.viewed(lambda a: np.broadcast_to(a, shape)) for block in others]
    if shape[-1] == 0:
        refuse("there are no rows to fit")
    y, *weights = [Columns("y", [b.viewed(lambda a: a[..., None])], shape[-1:]) for b in others]
    return Problem(x, y, weights[0] if weights else None, problem.drop)


def stack_batch(problem: Problem) -> Problem:
    x, given = problem.x, problem.given
    if x.width == 0:
        raise ValueError(f"X has no columns: its shape is {x.shape}")
    check_stacked_labels(
        given, ("y", "weights"), lambda own: (own is x and own.dimensions[:-1]) or own.dimensions
    )
    return _broadcast(problem, x, list(map(joined, given[1:])))


def stack_lines(problem: Problem, axis: int, intercept: bool) -> Problem:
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

    x, *others = [joined(columns).viewed(fitted_axis_last) for columns in problem.given]
    if intercept and all(block.values.shape[-1] == 1 for block in (x, *others)):
        raise ValueError(
            f"x and y have shapes {problem.x.shape} and {problem.y.shape}, which leaves one point "
            "per line; pass the axis to fit along"
        )
    along_columns = ("x", "y", "weights") if axis == -1 else ()
    check_stacked_labels(problem.given, along_columns, fitted_dimension_last)
    x = x.viewed(lambda a: a[..., None])
    return _broadcast(problem, Columns("x", [x], x.values.shape), others)
