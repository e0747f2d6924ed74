"""One data argument, whatever held it, as blocks of columns with their names and index."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._records import Array, Block
from .arrays import read_array
from .exact import Reading, describe_place, with_low_parts
from .kinds import NUMBERS, PLAIN, Kinds, condensed, per_column
from .wrappers import is_xarray

Names = tuple[Hashable, ...]
# For each axis of an xarray object: its name, its length, and its coordinate as a pandas index.
Dimensions = tuple[tuple[Hashable, int, Any], ...]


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


def dimensions_of(data: Any) -> Dimensions:
    if not is_xarray(data):
        return ()
    indexes = getattr(data, "indexes", {})
    return tuple((name, length, indexes.get(name)) for name, length in data.sizes.items())


class Columns(NamedTuple):
    """Each block has the argument's shape, with a last axis of 1 added to a 1-D argument."""

    argument: str
    blocks: Sequence[Block]
    shape: tuple[int, ...]
    names: Names | None = None
    row_index: Any = None  # of a pandas object
    library: str | None = None
    kinds: Kinds = PLAIN
    dimensions: Dimensions = ()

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

    def check_kinds(self, fitted: Kinds | None) -> None:
        """Require the kinds and units that were fitted, if those are on record."""
        if fitted is None or fitted == self.kinds:
            return
        found = per_column(self.kinds, self.width)
        present = np.concatenate([_over_rows(~np.isnan(block.values)) for block in self.blocks])
        for j in np.flatnonzero(present):  # a column without values is of any kind
            for wanted in [fitted[j]] if len(fitted) == self.width else fitted:
                if found[j] != wanted:
                    label = repr(self.names[j]) if self.names else j
                    where = f" column {label}" if len(self.shape) > 1 else ""
                    raise TypeError(
                        f"{self.argument}{where} holds {found[j]}, but the fit is of {wanted}; "
                        "convert it first"
                    )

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
    return with_low_parts(values, np.concatenate(low, axis=-1), epsilon)


def _over_rows(array: Array) -> Array:
    """The largest entry of each column."""
    return np.asarray(array.max(axis=tuple(range(array.ndim - 1)), initial=0))


def _kind_of(kinds: Array, name: str) -> str:
    found = sorted(set(kinds))
    if len(found) > 1:
        raise TypeError(f"{name} mixes {' and '.join(found)} in one column")
    return found[0] if found else NUMBERS


def _split(reading: Reading, name: str) -> tuple[list[Block], Kinds]:
    """One block, or one for each column if they differ in precision; and the columns' kinds."""
    values, low, epsilon, kind = reading
    if values.ndim == 1:
        values, low = values[:, None], None if low is None else low[:, None]
    if type(epsilon) is float and type(kind) is str:
        return [Block(values, low, epsilon)], (kind,)
    present = ~np.isnan(values)
    epsilons = _over_rows(present * np.reshape(epsilon, values.shape if np.ndim(epsilon) else ()))
    blocks = [Block(values, low, float(epsilons.max(initial=0)))]
    if len(set(epsilons)) > 1:
        blocks = [
            Block(values, low, float(own)).viewed(itemgetter(np.s_[..., j : j + 1]))
            for j, own in enumerate(epsilons)
        ]
    if type(kind) is str:
        return blocks, (kind,)
    kind = kind.reshape(values.shape)
    columns = range(values.shape[-1])
    return blocks, condensed([_kind_of(kind[..., j][present[..., j]], name) for j in columns])


def _from_reading(
    argument: str,
    reading: Reading,
    names: Names | None = None,
    index: Any = None,
    library: str | None = None,
) -> Columns:
    shape = reading.values.shape
    if not shape:
        raise ValueError(f"{argument} must have at least one axis, but it is a scalar")
    blocks, kinds = _split(reading, argument)
    return Columns(argument, blocks, shape, names, index, library, kinds)


def _require_columns(argument: str, select: Names, names: Names) -> None:
    if absent := set(select).difference(names):
        raise ValueError(
            f"{argument} lacks the column(s) {[name for name in select if name in absent]}"
        )


def _read_xarray(data: Any, argument: str, select: Names | None) -> Columns:
    """The coordinate of the last of several dimensions names the columns."""
    labels = dimensions_of(data)[-1][2] if data.ndim > 1 else None
    names = tuple(labels.tolist()) if labels is not None and labels.is_unique else None
    if names and select not in (None, names):
        assert select is not None
        _require_columns(f"the dimension {data.dims[-1]!r} of {argument}", select, names)
        data, names = data[..., [names.index(name) for name in select]], select
    columns = _from_reading(argument, read_array(data, argument), names)
    return columns._replace(dimensions=dimensions_of(data))


def read_columns(data: Any, argument: str, select: Names | None = None) -> Columns:
    """Read an argument. If it is a frame, `select` names the columns to take, in order."""
    library = library_of(data)
    if library is None:
        if type(data) is Columns:  # already read, with its kinds
            return data
        if data is None:
            raise TypeError(f"{argument} must hold numbers, but it is None")
        if type(data) is not np.ndarray and is_xarray(data):
            return _read_xarray(data, argument, select)
        return _from_reading(argument, read_array(data, argument))

    from . import frames

    arrays = frames.plain_arrays(data, library)
    if arrays and arrays[0].ndim == 1:
        return _from_reading(
            argument, read_array(arrays[0], argument), _series_names(data), index_of(data), library
        )
    if arrays:
        names = tuple(data.columns if library == "polars" else data.columns.tolist())
        if select in (None, names) and len(set(names)) == len(names):
            blocks = [
                b for array in arrays for b in _split(read_array(array, argument), argument)[0]
            ]
            return Columns(argument, blocks, data.shape, names, index_of(data), library)
    wrapped = frames.wrap(data, argument)
    labels = index_of(data), str(wrapped.implementation)
    if frames.is_series(wrapped):
        return _from_reading(
            argument, frames.read_series(wrapped, argument), _series_names(wrapped), *labels
        )
    names = tuple(wrapped.columns)
    if select is not None:
        _require_columns(argument, select, names)
        names = select
    blocks, kinds = [], []
    for name in names:
        title = f"{argument} column {name!r}"
        (block,), (kind,) = _split(frames.read_series(wrapped.get_column(name), title), title)
        blocks.append(block)
        kinds.append(kind)
    return Columns(argument, blocks, (len(wrapped), len(names)), names, *labels, condensed(kinds))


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
