"""N-d arguments as a stack of fits: blocks of shape (..., rows, columns) that all broadcast."""

from __future__ import annotations

import contextlib
from operator import itemgetter

import numpy as np

from .._core.types import Array, Block, Columns, Dimensions, join_blocks
from .alignment import check_stacked_labels
from .columns import joined
from .tables import Problem

_LAST_AXIS = itemgetter((..., None))


def _common_shape(problem: Problem, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    if len({shape[-1] for shape in shapes}) > 1:
        cause = "the lengths to fit along differ, " + " and ".join(str(own[-1]) for own in shapes)
    elif shapes[0][-1] == 0:
        cause = "there are no rows to fit"
    else:
        with contextlib.suppress(ValueError):
            return np.broadcast_shapes(*shapes)
        cause = "the other axes do not broadcast"
    given = " and ".join(f"{own.argument} has shape {own.shape}" for own in problem.given)
    raise ValueError(f"{cause}: {given}")


def _as_column(name: str, block: Block) -> Columns:
    return Columns(name, [block.viewed(_LAST_AXIS)], block.values.shape[-1:])


def _broadcast(problem: Problem, x: Columns, y: Block, weights: Block | None = None) -> Problem:
    """y and the weights have the shape (..., rows)."""
    shape = x.blocks[0].values.shape[:-1]
    if y.values.shape != shape or weights or not shape[-1]:
        shape = _common_shape(problem, [shape, *(own.values.shape for own in (y, weights) if own)])
        blocks = [b.viewed(lambda a: np.broadcast_to(a, (*shape, a.shape[-1]))) for b in x.blocks]
        x, y = (
            Columns("X", blocks, (*shape, x.width)),
            y.viewed(lambda a: np.broadcast_to(a, shape)),
        )
        weights = weights and weights.viewed(lambda a: np.broadcast_to(a, shape))
    return Problem(x, _as_column("y", y), weights and _as_column("weights", weights), problem.drop)


def stack_batch(problem: Problem) -> Problem:
    x, y, weights = problem.x, problem.y, problem.weights
    if x.width == 0:
        raise ValueError(f"X has no columns: its shape is {x.shape}")
    check_stacked_labels(
        problem.given,
        ("y", "weights"),
        lambda own: (own is x and own.dimensions[:-1]) or own.dimensions,
    )
    return _broadcast(problem, x, joined(y), weights and joined(weights))


def stack_targets(problem: Problem) -> Problem:
    """A fit for each target."""
    y = join_blocks(problem.y.blocks).viewed(np.transpose)
    return _broadcast(problem, problem.x, y, problem.weights and joined(problem.weights))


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
    x = x.viewed(_LAST_AXIS)
    return _broadcast(problem, Columns("x", [x], x.values.shape), *others)
