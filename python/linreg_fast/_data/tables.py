"""The one way from the caller's X, y and weights to a backend's Table.

A backend views what it can as it stands. Whatever it declines is read here, or refused with a
message. It then refuses bad values as it meets them, so good data is never scanned.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError
from .._core.types import Array, Block, Columns, Kinds, Names, Schema, Table
from .alignment import check_row_labels
from .columns import check_kinds, joined, read_columns, refuse_bad_values
from .gaps import gap_patterns
from .options import drops_missing


class Problem(NamedTuple):
    """The arguments as Columns, for work that needs their values in Python."""

    x: Columns
    y: Columns
    weights: Columns | None
    drop: bool

    @property
    def rows(self) -> int:
        return self.x.shape[0]

    @property
    def weight_values(self) -> Array | None:
        return None if self.weights is None else joined(self.weights).values

    @property
    def given(self) -> list[Columns]:
        return [self.x, self.y] if self.weights is None else [self.x, self.y, self.weights]

    def view(self, backend: Backend) -> Table:
        missing = "drop" if self.drop else "raise"
        return backend.view(self.x, self.y, self.weights, missing)  # type: ignore[return-value]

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
        for block in [*self.x.blocks, *self.y.blocks] if self.drop else []:
            step = max(1, 2**20 // block.values.shape[1])
            for rows in (slice(start, start + step) for start in range(0, self.rows, step)):
                weights[rows][np.isnan(block.values[rows]).any(axis=1)] = 0
        return weights

    def with_rows(self, index: Any) -> Problem:
        """Some rows, or one member of a stack."""

        def taken(columns: Columns) -> Columns:
            blocks = [block.viewed(itemgetter(index)) for block in columns.blocks]
            width = (columns.width,) if len(columns.shape) > 1 else ()
            return columns._replace(blocks=blocks, shape=(len(blocks[0].values), *width))

        weights = None if self.weights is None else taken(self.weights)
        return Problem(taken(self.x), taken(self.y), weights, self.drop)

    def pieces(self) -> Iterable[tuple[int, Problem]]:
        """Runs of rows that can be viewed without a large copy, each with its first row."""
        return ((0, self),)

    def with_targets(self, targets: Sequence[int] | Array) -> Problem:
        return self._replace(y=_some_columns(self.y, targets))

    def with_features(self, features: Sequence[int] | Array) -> Problem:
        return self._replace(x=_some_columns(self.x, features))

    def split_by_missing(self) -> list[tuple[list[int], Problem]]:
        """Sets of targets that count in the same rows, each with its own problem."""
        patterns = gap_patterns(self.y) if self.drop else [list(range(self.y.width))]
        if len(patterns) == 1:
            return [(patterns[0], self)]
        refuse_bad_values([self.y], drop=True)  # here, while the columns have their own numbers
        return [(targets, self.with_targets(targets)) for targets in patterns]


def _some_columns(columns: Columns, chosen: Sequence[int] | Array) -> Columns:
    if type(chosen) is range and len(columns.blocks) == 1:
        block = columns.blocks[0].viewed(
            itemgetter(np.s_[:, chosen.start : chosen.stop : chosen.step])
        )
        return Columns(columns.argument, [block], block.values.shape)
    blocks, numbers = columns.blocks, np.asarray(chosen)
    starts = np.array([0, *itertools.accumulate(block.values.shape[1] for block in blocks)])
    owners = starts.searchsorted(numbers, "right") - 1
    places = numbers - starts[owners]
    # Neighbours in one block stay together, so that a backend reads them as fast.
    breaks = np.flatnonzero((owners[1:] != owners[:-1]) | (places[1:] != places[:-1] + 1)) + 1
    views = [
        blocks[owners[first]].viewed(itemgetter(np.s_[:, places[first] : places[end - 1] + 1]))
        for first, end in itertools.pairwise([0, *breaks.tolist(), len(numbers)])
    ]
    return Columns(columns.argument, views, (columns.shape[0], len(numbers)))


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


def check_table(problem: Problem, one_target: bool = False, allow_empty: bool = False) -> Problem:
    """Require one matrix of features, with as many rows of targets and weights."""
    given = problem.given
    x = given[0]
    for columns in given:
        name, shape = columns.argument, columns.shape
        vector = name == "weights" or (name == "y" and one_target)
        if len(shape) > (1 if vector else 2):
            wanted = "1-D" if vector else "1-D or 2-D"
            raise ValueError(f"{name} must be {wanted}, but its shape is {shape}")
        if shape[0] != x.shape[0]:
            check_row_labels(given, indexes=False)  # swapped dimensions would explain it
            raise ValueError(
                f"{x.argument} and {name} differ in length: {x.shape[0]} and {shape[0]} rows, "
                f"with shapes {x.shape} and {shape}"
            )
        if len(shape) == 2 and not shape[1]:
            raise ValueError(f"{name} has no columns: its shape is {shape}")
    if x.shape[0] == 0 and not allow_empty:
        raise ValueError(f"{x.argument} is empty: it has no rows")
    check_row_labels(given)
    return problem


def read_problem(X: Any, y: Any, weights: Any, missing: Any, one_target: bool = False) -> Problem:
    return check_table(read_unchecked(X, y, weights, missing), one_target)


def read_table(
    backend: Backend,
    X: Any,
    y: Any,
    weights: Any,
    missing: Any,
    one_target: bool = False,
    allow_empty: bool = False,
) -> Table:
    table = backend.view(X, y, weights, missing)
    if table is None or y is None or table.leading_shape or (one_target and table.target_shape):
        problem = read_unchecked(X, y, weights, missing)
        return check_table(problem, one_target, allow_empty).view(backend)
    return table


def problem_of(table: Table, x_name: str = "X") -> Problem:
    return read_unchecked(
        table.x, table.y, table.weights, "drop" if table.drop else "raise", x_name
    )


def retry(
    backend: Backend, primitive: str, table: Table, *arguments: Any, x_name: str = "X"
) -> Any:
    """After a backend has refused a value. If none is bad, it was an integer too large to read in
    place, and Columns hold it exactly."""
    problem = problem_of(table, x_name)
    problem.check_values()
    return getattr(backend, primitive)(problem.view(backend), *arguments) or problem.refuse()


def view_blocks(backend: Backend, blocks: Sequence[Block]) -> Table:
    """A table of features alone."""
    x = Columns("X", blocks, (len(blocks[0].values), sum(b.values.shape[1] for b in blocks)))
    return backend.view(x, None, None, "raise")  # type: ignore[return-value]


def read_features(backend: Backend, X: Any, schema: Schema) -> Table:
    """New rows for a fit, with its columns in its order."""
    table, names = backend.view(X, None, None, "raise"), schema.names
    if (
        table is not None
        and table.features == schema.features
        and table.kinds == schema.kinds
        and (names is None or table.names in (None, names))
    ):
        return table
    x = read_new_rows(X, schema.features, names, schema.kinds)
    return backend.view(x, None, None, "raise")  # type: ignore[return-value]


def read_new_rows(
    X: Any, features: int, names: Names | None, kinds: Kinds | None, may_stack: bool = False
) -> Columns:
    x = read_columns(X, "X", names)
    if (len(x.shape) > 2 and not may_stack) or x.width != features:
        hint = "; a 1-D X is one feature, so give a single row as [row]" * (len(x.shape) == 1)
        raise ValueError(
            f"X must have {features} column(s), as in the fit, but its shape is {x.shape}{hint}"
        )
    if names and x.names and x.names != names:
        raise ValueError(f"X is a series named {x.names[0]!r}, but the fit is of {names[0]!r}")
    check_kinds(x, kinds)
    return x
