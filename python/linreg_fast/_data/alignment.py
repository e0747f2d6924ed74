"""Arguments with labels must agree on them, because aligning them would be a guess."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .._core.types import Columns, Dimensions
from .columns import dimensions_of, index_of


def _require_same_index(name: str, index: Any, first: str, wanted: Any) -> None:
    if index is not wanted and not index.equals(wanted):
        raise ValueError(
            f"the index of {name} differs from that of {first}; align them first, "
            "or pass arrays to match rows by position"
        )


def _check_pairs(named: Sequence[tuple[str, Dimensions]]) -> None:
    for (first, ours), (second, theirs) in itertools.combinations(named, 2):
        for (name, length, index), (other, other_length, other_index) in zip(
            ours[::-1], theirs[::-1], strict=False
        ):
            if name != other and 1 not in (length, other_length):
                raise ValueError(
                    f"the dimension {other!r} of {second} would be paired with {name!r} of "
                    f"{first}; transpose or rename them, or pass arrays to match by position"
                )
            if name == other and not (
                index is None or other_index is None or index.equals(other_index)
            ):
                raise ValueError(
                    f"the coordinates of the dimension {name!r} differ between {first} and "
                    f"{second}; align them first, or pass arrays to match by position"
                )


def _check_dimensions(named: Sequence[tuple[str, Any, Dimensions]]) -> None:
    """xarray arguments must agree on the axes that will be paired, which count from the last.

    Each argument has its name, the pandas index along that last axis, and its dimensions.
    """
    labelled = [(name, dimensions) for name, _, dimensions in named if dimensions]
    if not labelled:
        return
    dimension, length, coordinate = labelled[0][1][-1]
    # An index stands for that dimension if it has its name, or labels of the same sort.
    labelled += [
        (name, ((dimension, length, index),))
        for name, index, _ in named
        if index is not None
        and coordinate is not None
        and type(index).__name__ != "RangeIndex"
        and (index.name == dimension or index.inferred_type == coordinate.inferred_type)
    ]
    _check_pairs(labelled)


def check_row_labels(given: Sequence[Columns], indexes: bool = True) -> None:
    first = None
    for own in given:
        if own.dimensions:
            _check_dimensions([(c.argument, c.row_index, c.dimensions[:1]) for c in given])
        elif indexes and own.row_index is not None:
            if first:
                _require_same_index(own.argument, own.row_index, first.argument, first.row_index)
            first = first or own


def check_companion(given: Sequence[Columns], name: str, shape: tuple[int, ...], data: Any) -> None:
    """Require labels or times to have one entry for each of the rows."""
    if shape != (rows := given[0].shape[:1]):
        raise ValueError(
            f"{name} must be 1-D with the length of X, {rows[0]}, but its shape is {shape}"
        )
    own = Columns(name, (), shape, row_index=index_of(data), dimensions=dimensions_of(data))
    check_row_labels([*given, own])


def check_stacked_labels(
    given: Sequence[Columns], along_columns: Sequence[str], arrange: Callable[[Columns], Dimensions]
) -> None:
    """For many fits. Frames among the named arguments have a fit in each row, and `arrange` lists
    an argument's dimensions with the fitted one last."""
    if all(own.row_index is None and not own.dimensions for own in given):
        return
    _check_dimensions(
        [(c.argument, c.row_index if len(c.shape) == 1 else None, arrange(c)) for c in given]
    )
    observations, fits = [], []
    for columns in given:
        labels = [columns.row_index, None]
        if columns.row_index is not None and len(columns.shape) == 2:
            labels[1] = sys.modules["pandas"].Index(columns.names)
            labels = labels[::-1] if columns.argument in along_columns else labels
        observations.append((columns.argument, labels[0]))
        fits.append((columns.argument, None if columns.argument == "X" else labels[1]))
    for named in observations, fits:
        # Unequal lengths either broadcast, or get the error that gives the shapes.
        indexed = [(name, index) for name, index in named if index is not None]
        if len({len(index) for _, index in indexed}) == 1:
            for name, index in indexed[1:]:
                _require_same_index(name, index, *indexed[0])
