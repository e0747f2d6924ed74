"""One data argument, whatever held it, as blocks of columns with their names and index."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._records import Array, Block
from .arrays import read_array
from .exact import describe_place, with_low_parts

Names = tuple[Hashable, ...]


def library_of(data: Any) -> str | None:
    """The data-frame library that an object's class, or one of its bases, comes from."""
    return _library_of_class(data.__class__)


@functools.cache
def _library_of_class(cls: type) -> str | None:
    packages = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next(
        (name for name in packages if name in ("pandas", "polars", "pyarrow", "narwhals")), None
    )


def index_of(data: Any) -> Any:
    return getattr(data, "index", None) if library_of(data) == "pandas" else None


class Columns(NamedTuple):
    """Each block has the argument's shape, with a last axis of 1 added to a 1-D argument."""

    argument: str
    blocks: Sequence[Block]
    shape: tuple[int, ...]
    names: Names | None = None
    row_index: Any = None  # of a pandas object
    library: str | None = None

    @property
    def width(self) -> int:
        return 1 if len(self.shape) == 1 else self.shape[-1]

    def joined(self) -> Block:
        """All the columns as one block of the argument's shape. A frame's columns are copied."""
        block = join_blocks(self.blocks)
        return block.viewed(lambda a: a[:, 0]) if len(self.shape) == 1 else block

    def first_where(self, test: Callable[[Array], Array]) -> tuple[int, ...] | None:
        """The index of the first value that passes the test."""
        places, before = [], 0
        for values, _, _ in self.blocks:
            step = max(1, 2**20 * len(values) // max(values.size, 1))
            for start in range(0, len(values), step):
                found = test(values[start : start + step])
                if found.any():
                    place = [int(i) for i in np.unravel_index(found.argmax(), found.shape)]
                    place[0] += start
                    place[-1] += before
                    places.append(tuple(place[: len(self.shape)]))
                    break
            before += values.shape[-1]
        return min(places, default=None)

    def describe(self, place: tuple[int, ...]) -> str:
        named = self.names and len(place) == 2
        return describe_place(place) + (
            f" ({self.names[place[1]]!r})" if self.names and named else ""
        )


def join_blocks(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    values = np.concatenate([block.values.T for block in blocks], dtype=np.float64).T
    epsilon = max(block.epsilon for block in blocks)
    if all(block.low is None for block in blocks):
        return Block(values, None, epsilon)
    low = [np.zeros(block.values.shape) if block.low is None else block.low for block in blocks]
    return with_low_parts(values, np.hstack(low), epsilon)


def _from_block(argument: str, block: Block, *labels: Any) -> Columns:
    shape = block.values.shape
    if not shape:
        raise ValueError(f"{argument} must have at least one axis, but it is a scalar")
    if len(shape) == 1:
        block = Block(
            block.values[:, None], None if block.low is None else block.low[:, None], block.epsilon
        )
    return Columns(argument, (block,), shape, *labels)


def read_columns(data: Any, argument: str, select: Names | None = None) -> Columns:
    """Read an argument. If it is a frame, `select` names the columns to take, in order."""
    library = library_of(data)
    if library is None:
        if data is None:
            raise TypeError(f"{argument} must hold numbers, but it is None")
        return _from_block(argument, read_array(data, argument))

    from . import frames

    arrays = frames.plain_arrays(data, library)
    if arrays and arrays[0].ndim == 1:
        return _from_block(
            argument, read_array(arrays[0], argument), _series_names(data), index_of(data), library
        )
    if arrays:
        names = tuple(data.columns if library == "polars" else data.columns.tolist())
        if select in (None, names) and len(set(names)) == len(names):
            blocks = [read_array(array, argument) for array in arrays]
            return Columns(argument, blocks, data.shape, names, index_of(data), library)
    wrapped = frames.wrap(data, argument)
    labels = index_of(data), str(wrapped.implementation)
    if frames.is_series(wrapped):
        return _from_block(
            argument, frames.read_series(wrapped, argument), _series_names(wrapped), *labels
        )
    names = tuple(wrapped.columns)
    if select is not None:
        if absent := set(select).difference(names):
            raise ValueError(
                f"{argument} lacks the column(s) {[name for name in select if name in absent]}"
            )
        names = select
    blocks = frames.read_columns(wrapped, names, argument)
    return Columns(argument, blocks, (len(wrapped), len(names)), names, *labels)


def _series_names(series: Any) -> Names | None:
    return None if series.name is None or series.name == "" else (series.name,)


def refuse_bad_values(arguments: Sequence[Columns], drop: bool) -> None:
    """Raise for the first missing or infinite value or negative weight, if there is one."""
    tests: dict[str, Callable[[Array], Array]] = {"an infinite value": np.isinf}
    if not drop:
        tests["a missing value"] = np.isnan
    found: list[tuple[int, int, str]] = []
    for columns in arguments:
        negative = {"a negative value": lambda a: a < 0} if columns.argument == "weights" else {}
        for what, test in (tests | negative).items():
            if (place := columns.first_where(test)) is not None:
                found.append(
                    (
                        place[0],
                        len(found),
                        f"{columns.argument} has {what}{columns.describe(place)}",
                    )
                )
    if found:
        message = min(found)[2]
        advice = (
            "; fit with missing='drop' to leave such rows out" if "has a missing" in message else ""
        )
        raise ValueError(message + advice)
