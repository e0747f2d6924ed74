"""One data argument, whatever held it, as blocks of columns with their names and index."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from .._core.types import Array, Block, Columns, Dimensions, Kinds, Names, join_blocks
from .arrays import read_array
from .exact import Reading, describe_place, read_integers
from .kinds import UNITLESS, condensed, per_column
from .wrappers import is_xarray

_EPSILONS = {np.dtype(np.float64): 2.0**-52, np.dtype(np.float32): 2.0**-23}
# By the names that Polars and Arrow give their types.
_SERIES_KINDS = {"Float64": "f", "Float32": "f", "Int64": "i", "Int32": "i"}
_SERIES_KINDS |= {"double": "f", "float": "f", "int64": "i", "int32": "i"}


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


def joined(columns: Columns) -> Block:
    """All the columns as one block of the argument's shape. A frame's columns are copied."""
    block = join_blocks(columns.blocks)
    return block.viewed(lambda a: a[:, 0]) if len(columns.shape) == 1 else block


def _over_rows(array: Array) -> Array:
    """The largest entry of each column."""
    return np.asarray(array.max(axis=tuple(range(array.ndim - 1)), initial=0))


def _kind_of(kinds: Array, name: str) -> str:
    found = sorted(set(kinds))
    if len(found) > 1:
        raise TypeError(f"{name} mixes {' and '.join(found)} in one column")
    return found[0] if found else UNITLESS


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


def _as_block(array: Array) -> Block | None:
    """For the usual types, which have one precision and no kind."""
    dtype = array.dtype
    if epsilon := _EPSILONS.get(dtype):
        return Block(array, None, epsilon)
    return read_integers(array) if dtype.kind in "biu" and dtype.isnative else None


def _from_array(
    argument: str, data: Any, names: Names | None = None, index: Any = None, library: Any = None
) -> Columns:
    if type(data) is np.ndarray and data.ndim:
        block = _as_block(data if data.ndim > 1 else data[:, None])
        if block:
            return Columns(argument, [block], data.shape, names, index, library)
    reading = _read_values(data, argument)
    if not reading.values.shape:
        raise ValueError(f"{argument} must have at least one axis, but it is a scalar")
    blocks, kinds = _split(reading, argument)
    return Columns(argument, blocks, reading.values.shape, names, index, library, kinds)


def _read_values(data: Any, name: str) -> Reading:
    if not library_of(data):
        return read_array(data, name)
    from . import frames

    return frames.read_series(frames.wrap(data, name), name)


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
    columns = _from_array(argument, data, names)
    return columns._replace(dimensions=dimensions_of(data))


def _pandas_names(columns: Any) -> list[Any]:
    # Arrow lists its text several times as fast as pandas does.
    in_arrow = getattr(columns.dtype, "storage", None) == "pyarrow"
    return columns.array.__arrow_array__().to_pylist() if in_arrow else columns.tolist()  # type: ignore[no-any-return]


def _pandas_blocks(frame: Any) -> list[Block] | None:
    """Each run of neighbouring columns that pandas stores together, if all are of usual types."""
    blocks: dict[int, Block] = {}
    for stored in frame._mgr.blocks:
        values, places = stored.values, stored.mgr_locs.indexer
        if type(values) is not np.ndarray or not (block := _as_block(values.T)):
            return None
        if type(places) is slice and places.step == 1:
            blocks[places.start] = block
        else:
            for j, place in enumerate(stored.mgr_locs):
                blocks[place] = block.viewed(itemgetter(np.s_[:, j : j + 1]))
    return [blocks[place] for place in sorted(blocks)] if len(blocks) > 1 else [*blocks.values()]


def plain_series(data: Any) -> tuple[Array, Any] | None:
    """The values and the name of a series of plain numbers. narwhals takes as long to wrap one as a
    small fit takes."""
    if (library := library_of(data)) == "pandas":
        values = data._values if hasattr(type(data), "iloc") and data.ndim == 1 else None
    else:
        stored = getattr(data, "type" if library == "pyarrow" else "dtype", None)
        kind = _SERIES_KINDS.get(str(stored)) if library in ("polars", "pyarrow") else None
        values = np.asarray(data) if kind else None
        if values is not None and values.dtype.kind != kind:
            return None  # nulls have turned integers into floats
    if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind not in "biuf":
        return None
    name = getattr(data, "name", None)
    return values, None if isinstance(name, str) and not name else name


def _read_frame(data: Any, argument: str, library: str, select: Names | None) -> Columns:
    """pandas hands over the arrays that it stores, because its public ways to a column each take
    longer than a small fit. narwhals speaks for the other libraries."""
    is_pandas = library == "pandas" and hasattr(type(data), "iloc")
    index = data.index if is_pandas else None
    if not is_pandas and (series := plain_series(data)):
        return _from_array(argument, series[0], series[1] and (series[1],), None, library)
    if not is_pandas:
        from . import frames

        data = frames.wrap(data, argument)
        library = str(data.implementation)
    if (data.ndim if is_pandas else len(data.shape)) == 1:
        names = None if (name := data.name) is None or name == "" else (name,)
        return _from_array(argument, data._values if is_pandas else data, names, index, library)

    names = tuple(_pandas_names(data.columns) if is_pandas else data.columns)
    if len(set(names)) < len(names):
        repeated = [name for name, count in collections.Counter(names).items() if count > 1]
        raise ValueError(f"{argument} must have unique column names, but repeats {repeated}")
    if is_pandas and select in (None, names) and (blocks := _pandas_blocks(data)):
        return Columns(argument, blocks, (len(blocks[0].values), len(names)), names, index, library)
    if not is_pandas and select in (None, names) and (matrix := frames.as_matrix(data)) is not None:
        return _from_array(argument, matrix, names, index, library)
    if select is not None:
        _require_columns(argument, select, names)
    columns = data._iter_column_arrays() if is_pandas else data.iter_columns()
    by_name = dict(zip(names, columns, strict=True))
    blocks, kinds = [], list[str]()
    for name in select or names:
        values = by_name[name]
        if not is_pandas and (series := plain_series(values.to_native())):
            values = series[0]
        column = _from_array(f"{argument} column {name!r}", values)
        blocks += column.blocks
        kinds += column.kinds
    shape = len(data), len(blocks)
    return Columns(argument, blocks, shape, select or names, index, library, condensed(kinds))


def read_columns(data: Any, argument: str, select: Names | None = None) -> Columns:
    """Read an argument. If it is a frame, `select` names the columns to take, in order."""
    if type(data) is not np.ndarray:
        if type(data) is Columns:
            return data
        if data is None:
            raise TypeError(f"{argument} must hold numbers, but it is None")
        if library := _library_of_class(data.__class__):
            return _read_frame(data, argument, library, select)
        if is_xarray(data):
            return _read_xarray(data, argument, select)
    return _from_array(argument, data)


def check_kinds(columns: Columns, fitted: Kinds | None) -> None:
    """Require the kinds and units that were fitted, if those are on record."""
    if fitted is None or fitted == columns.kinds:
        return
    found = per_column(columns.kinds, columns.width)
    present = np.concatenate([_over_rows(~np.isnan(block.values)) for block in columns.blocks])
    for j in np.flatnonzero(present):  # a column without values is of any kind
        for wanted in [fitted[j]] if len(fitted) == columns.width else fitted:
            if found[j] != wanted:
                label = repr(columns.names[j]) if columns.names else j
                where = f" column {label}" if len(columns.shape) > 1 else ""
                raise TypeError(
                    f"{columns.argument}{where} holds {found[j]}, but the fit is of {wanted}; "
                    "convert it first"
                )


def first_where(columns: Columns, test: Callable[[Array], Array]) -> tuple[int, ...] | None:
    """The index of the first value that passes the test."""
    places, before = [], 0
    for values in (block.values for block in columns.blocks):
        step = max(1, 2**20 * len(values) // max(values.size, 1))
        for start in range(0, len(values), step):
            found = test(values[start : start + step])
            if found.any():
                place = [int(i) for i in np.unravel_index(found.argmax(), found.shape)]
                place[0] += start
                place[-1] += before
                places.append(tuple(place[: len(columns.shape)]))
                break
        before += values.shape[-1]
    return min(places, default=None)


def refuse_bad_values(arguments: Sequence[Columns], drop: bool) -> None:
    """Raise for the first missing or infinite value or negative weight, if there is one."""
    tests: dict[str, Callable[[Array], Array]] = {"an infinite value": np.isinf}
    if not drop:
        tests["a missing value"] = np.isnan
    found: list[tuple[int, int, str]] = []
    for columns in arguments:
        negative = {"a negative value": lambda a: a < 0} if columns.argument == "weights" else {}
        for what, test in (tests | negative).items():
            if (place := first_where(columns, test)) is not None:
                name = (
                    f" ({columns.names[place[1]]!r})" if columns.names and len(place) == 2 else ""
                )
                message = f"{columns.argument} has {what}{describe_place(place)}{name}"
                advice = "; fit with missing='drop' to leave such rows out" * (test is np.isnan)
                found.append((place[0], len(found), message + advice))
    if found:
        raise ValueError(min(found)[2])
