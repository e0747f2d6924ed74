"""N-d arguments as a stack of fits: blocks of shape (..., rows, columns) that all broadcast."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Block, Columns, Dimensions, Names, Table, join_blocks
from .alignment import check_stacked_labels
from .columns import joined, read_columns
from .tables import Problem

_LAST_AXIS = itemgetter((..., None))


def view_shared_stack(
    backend: Backend, x: Any, y: Any, weights: Any, missing: Any, axis: Any, x_ndim: int
) -> tuple[Table, int] | None:
    """Plain arrays whose members share x, with the axis counted from the end. Reading them as
    Columns would take longer than a few fits."""
    if not (type(x) is type(y) is np.ndarray and x.ndim == x_ndim and len(x) > 1 and y.ndim > 1):
        return None
    is_plain = type(axis) is int and (weights is None or type(weights) is np.ndarray)
    if not (is_plain and y.size and -y.ndim <= axis < y.ndim):
        return None
    table = backend.view_shared(x, y, weights, missing, axis := axis % y.ndim - y.ndim)
    return None if table is None else (table, axis)


def _common_shape(problem: Problem, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    if len({shape[-1] for shape in shapes}) > 1:
        cause = "the lengths to fit along differ, " + " and ".join(str(own[-1]) for own in shapes)
    elif shapes[0][-1] == 0:
        cause = "there are no rows to fit"
    elif len(stacked := {shape for shape in shapes if len(shape) > 1}) == 1:
        return stacked.pop()
    else:
        with contextlib.suppress(ValueError):
            return np.broadcast_shapes(*shapes)
        cause = "the other axes do not broadcast"
    given = " and ".join(f"{own.argument} has shape {own.shape}" for own in problem.given)
    raise ValueError(f"{cause}: {given}")


def _as_column(name: str, block: Block) -> Columns:
    return Columns(name, [block.viewed(_LAST_AXIS)], block.values.shape[-1:])


def _stretched(block: Block, shape: tuple[int, ...]) -> Block:
    """As np.broadcast_to, which takes as long as a small stack of fits."""

    def stretch(array: Array) -> Array:
        added = len(shape) - array.ndim
        if array.shape != shape[added:] or not (array.flags.forc and array.size):
            return np.broadcast_to(array, shape)
        memory = array if array.flags.c_contiguous else array.T
        return np.ndarray(shape, array.dtype, memory, 0, (0,) * added + array.strides)

    return block if block.values.shape == shape else block.viewed(stretch)


def _broadcast_columns(x: Columns, shape: tuple[int, ...]) -> Columns:
    blocks = [_stretched(block, (*shape, block.values.shape[-1])) for block in x.blocks]
    return Columns("X", blocks, (*shape, x.width))


def _broadcast(problem: Problem, x: Columns, y: Block, weights: Block | None = None) -> Problem:
    """y and the weights have the shape (..., rows)."""
    shape = x.blocks[0].values.shape[:-1]
    if y.values.shape != shape or weights or not shape[-1]:
        shapes = [shape, y.values.shape, *([weights.values.shape] if weights else [])]
        shape = _common_shape(problem, shapes)
        x, y = _broadcast_columns(x, shape), _stretched(y, shape)
        weights = weights and _stretched(weights, shape)
    return Problem(x, _as_column("y", y), weights and _as_column("weights", weights), problem.drop)


def _axis_last(axis: int, array: Array) -> Array:
    """`axis` counts from the end, as broadcasting does. A 1-D array runs along it."""
    if array.ndim == 1 or axis == -1:
        return array
    array = array[(None,) * max(-axis - array.ndim, 0)]
    return array.transpose(*range(-array.ndim, axis), *range(axis + 1, 0), axis)


def _dimension_last(axis: int, columns: Columns) -> Dimensions:
    moved = list(columns.dimensions)
    if len(moved) >= -axis:
        moved.append(moved.pop(axis))
    return tuple(moved)


def stack_batch(problem: Problem, axis: int = -1) -> Problem:
    """`axis` is that of y and the weights along which the rows of X run."""
    x, *others = problem.given
    if x.width == 0:
        raise ValueError(f"X has no columns: its shape is {x.shape}")
    check_stacked_labels(
        problem.given,
        ("y", "weights") if axis == -1 else (),
        lambda own: (
            own.dimensions[:-1] or own.dimensions if own is x else _dimension_last(axis, own)
        ),
    )
    return _broadcast(
        problem, x, *(joined(own).viewed(partial(_axis_last, axis)) for own in others)
    )


def join_features(features: Sequence[Any], names: Names) -> Columns:
    """From an array of shape (..., rows) for each, which broadcast. Each keeps its precision."""
    read = [
        read_columns(own[..., None], f"X[{name!r}]")
        for own, name in zip(features, names, strict=True)
    ]
    shape = np.broadcast_shapes(*(own.shape for own in read))
    whole = join_blocks([_broadcast_columns(own, shape[:-1]).blocks[0] for own in read])
    blocks = [
        whole.viewed(itemgetter(np.s_[..., j : j + 1]))._replace(epsilon=own.blocks[0].epsilon)
        for j, own in enumerate(read)
    ]
    return Columns("X", blocks, (*shape[:-1], len(read)), names)


def stack_new_rows(x: Columns, fits: tuple[int, ...]) -> Columns:
    """Features, broadcast with the shape of some fits."""
    *leading, rows, _ = x.blocks[0].values.shape
    try:
        shape = (*np.broadcast_shapes(leading, fits), rows)
    except ValueError:
        raise ValueError(
            f"X has shape {x.shape}, whose leading axes do not broadcast with the fits' {fits}"
        ) from None
    return _broadcast_columns(x, shape)


def stack_targets(problem: Problem) -> Problem:
    """A fit for each target."""
    y = join_blocks(problem.y.blocks).viewed(np.transpose)
    return _broadcast(problem, problem.x, y, problem.weights and joined(problem.weights))


def stack_lines(problem: Problem, axis: int, intercept: bool) -> Problem:
    x, *others = [joined(own).viewed(partial(_axis_last, axis)) for own in problem.given]
    if intercept and all(block.values.shape[-1] == 1 for block in (x, *others)):
        raise ValueError(
            f"x and y have shapes {problem.x.shape} and {problem.y.shape}, which leaves one point "
            "per line; pass the axis to fit along"
        )
    along_columns = ("x", "y", "weights") if axis == -1 else ()
    check_stacked_labels(problem.given, along_columns, partial(_dimension_last, axis))
    x = x.viewed(_LAST_AXIS)
    return _broadcast(problem, Columns("x", [x], x.values.shape), *others)
