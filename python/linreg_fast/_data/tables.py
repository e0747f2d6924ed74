"""X, y and weights, read and checked against each other."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._errors import NoRowsError
from .._records import Array, Blocks
from .columns import (
    Columns,
    Dimensions,
    Names,
    dimensions_of,
    index_of,
    read_columns,
    refuse_bad_values,
)
from .options import drops_missing


class Problem(NamedTuple):
    x: Columns
    y: Columns
    weights: Columns | None
    drop: bool

    @property
    def rows(self) -> int:
        return self.x.shape[0]

    @property
    def weight_values(self) -> Array | None:
        return None if self.weights is None else self.weights.joined().values

    @property
    def table(self) -> tuple[Blocks, Blocks, Array | None, bool]:
        """The leading arguments of a backend's functions."""
        return self.x.blocks, self.y.blocks, self.weight_values, self.drop

    @property
    def given(self) -> list[Columns]:
        return [self.x, self.y] if self.weights is None else [self.x, self.y, self.weights]

    @property
    def row_labels(self) -> list[tuple[str, Any, Dimensions]]:
        return [
            (columns.argument, columns.row_index, columns.dimensions[:1]) for columns in self.given
        ]

    def check_values(self) -> None:
        refuse_bad_values(self.given, self.drop)

    def refuse(self) -> NoReturn:
        """Name the value that made a backend refuse."""
        self.check_values()
        raise ValueError("the data changed while it was being fitted")

    def refuse_empty(self) -> NoReturn:
        weights = self.weight_values
        if weights is not None and not weights.any():
            raise ValueError("weights are all zero, so no rows are left to fit")
        raise NoRowsError("no rows are left to fit: each has a missing value or zero weight")

    def row_weights(self) -> Array:
        """Each row's weight, with 0 for those that are dropped."""
        given = self.weight_values
        weights = np.ones(self.rows) if given is None else np.nan_to_num(given.astype(np.float64))
        for values, _, _ in [*self.x.blocks, *self.y.blocks] if self.drop else []:
            step = max(1, 2**20 // values.shape[1])
            for start in range(0, self.rows, step):
                weights[start : start + step][
                    np.isnan(values[start : start + step]).any(axis=1)
                ] = 0
        return weights

    def with_targets(self, targets: Sequence[int]) -> Problem:
        blocks = self.y.blocks  # an array's one block, or a block for each column
        if len(blocks) > 1:
            chosen = [blocks[t] for t in targets]
        else:
            chosen = [blocks[0].viewed(itemgetter(np.s_[:, t : t + 1])) for t in targets]
        y = Columns("y", chosen, (self.rows, len(targets)))
        return self._replace(y=y)

    def split_by_missing(self) -> list[tuple[list[int], Problem]]:
        """Sets of targets that are missing in the same rows, each with its own problem."""
        patterns: dict[bytes, list[int]] = {}
        if self.drop and self.y.width > 1:
            masks = (
                mask for block in self.y.blocks for mask in np.packbits(np.isnan(block.values), 0).T
            )
            for target, mask in enumerate(masks):
                patterns.setdefault(mask.tobytes(), []).append(target)
        if len(patterns) <= 1:
            return [(list(range(self.y.width)), self)]
        refuse_bad_values([self.y], drop=True)  # here, while the columns have their own numbers
        return [(targets, self.with_targets(targets)) for targets in patterns.values()]


def check_indexes(named: Sequence[tuple[str, Any]]) -> None:
    """pandas arguments must list their rows alike; aligning them would be a guess."""
    indexed = [(name, index) for name, index in named if index is not None]
    for name, index in indexed[1:]:
        if index is not indexed[0][1] and not index.equals(indexed[0][1]):
            raise ValueError(
                f"the index of {name} differs from that of {indexed[0][0]}; align them first, "
                "or pass arrays to match rows by position"
            )


def _check_dimensions(named: Sequence[tuple[str, Dimensions]]) -> None:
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


def check_dimensions(named: Sequence[tuple[str, Any, Dimensions]]) -> None:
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
    _check_dimensions(labelled)


def check_stacked_dimensions(problem: Problem, arrange: Callable[[Columns], Dimensions]) -> None:
    """For many fits. `arrange` lists an argument's dimensions with the fitted one last."""
    check_dimensions(
        [
            (
                columns.argument,
                columns.row_index if len(columns.shape) == 1 else None,
                arrange(columns),
            )
            for columns in problem.given
        ]
    )


def check_stacked_indexes(problem: Problem, along_columns: Sequence[str]) -> None:
    """For many fits. Frames among the named arguments have a fit in each row."""
    observations, fits = [], []
    for columns in problem.given:
        labels = [columns.row_index, None]
        if columns.row_index is not None and len(columns.shape) == 2:
            labels[1] = sys.modules["pandas"].Index(columns.names)
            labels = labels[::-1] if columns.argument in along_columns else labels
        observations.append((columns.argument, labels[0]))
        fits.append((columns.argument, None if columns.argument == "X" else labels[1]))
    for named in observations, fits:
        # Unequal lengths either broadcast, or get the error that gives the shapes.
        if len({len(index) for _, index in named if index is not None}) == 1:
            check_indexes(named)


def read_unchecked(
    X: Any, y: Any, weights: Any, missing: Any, x_name: str = "X", select: Names | None = None
) -> Problem:
    drop = drops_missing(missing)
    return Problem(
        read_columns(X, x_name, select),
        read_columns(y, "y"),
        None if weights is None else read_columns(weights, "weights"),
        drop,
    )


def check_table(
    problem: Problem, *, allow_empty: bool = False, one_target: bool = False
) -> Problem:
    """Require one matrix of features, with as many rows of targets and weights."""
    x, given = problem.x, problem.given
    if x.dimensions or problem.y.dimensions:  # first, as it explains lengths that differ
        check_dimensions(problem.row_labels)
    for columns in given:
        name, shape = columns.argument, columns.shape
        vector = name == "weights" or (name == "y" and one_target)
        if len(shape) > (1 if vector else 2):
            raise ValueError(
                f"{name} must be {'1-D' if vector else '1-D or 2-D'}, but its shape is {shape}"
            )
        if shape[0] != x.shape[0]:
            raise ValueError(
                f"{x.argument} and {name} differ in length: {x.shape[0]} and {shape[0]} rows, "
                f"with shapes {x.shape} and {shape}"
            )
        if columns.width == 0:
            raise ValueError(f"{name} has no columns: its shape is {shape}")
    if problem.rows == 0 and not allow_empty:
        raise ValueError(f"{x.argument} is empty: it has no rows")
    if x.row_index is not None or problem.y.row_index is not None:
        check_indexes([(columns.argument, columns.row_index) for columns in given])
    return problem


def read_problem(
    X: Any, y: Any, weights: Any, missing: Any, *, one_target: bool = False
) -> Problem:
    return check_table(read_unchecked(X, y, weights, missing), one_target=one_target)


def check_companion(problem: Problem, name: str, shape: tuple[int, ...], data: Any) -> None:
    """Require labels or times to have one entry for each of the problem's rows."""
    if len(shape) != 1 or shape[0] != problem.rows:
        raise ValueError(
            f"{name} must be 1-D with the length of X, {problem.rows}, but its shape is {shape}"
        )
    named = [*problem.row_labels, (name, index_of(data), dimensions_of(data))]
    check_indexes([(own, index) for own, index, _ in named])
    check_dimensions(named)
