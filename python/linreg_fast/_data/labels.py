"""Labels of any type, as sorted groups of rows."""

from __future__ import annotations

import datetime
import fractions
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array
from .alignment import check_companion
from .arrays import refuse_unreadable
from .columns import library_of, plain_series, read_columns
from .exact import as_numpy_time, even_ticks, is_null
from .tables import Problem
from .wrappers import has_wrapper, leaf_types, unwrap

_FEW_ROWS = 1000
_NO_CODES = np.empty(0, np.int64)
_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


class Key(NamedTuple):
    """One column of labels, with an entry for each group."""

    name: Hashable
    values: Array
    zone: str | None = None  # if there is one, `values` are in UTC


class Groups(NamedTuple):
    """Rows with a missing label form one more group after the others, which has no label."""

    labels: Array  # sorted
    codes: Array  # per row; ranks[code] is its group
    ranks: Array
    name: Any  # a tuple for a frame
    keys: tuple[Key, ...] = ()
    source: Any = None  # the labels as they were given


def _unfolded(label: Any) -> Any:
    """Python takes the two passes through an hour that the clocks repeat for the same time."""
    if isinstance(label, tuple):
        return tuple(map(_unfolded, label))
    if (
        type(label) is datetime.datetime
        and label.fold
        and (offset := label.utcoffset()) is not None
    ):
        return label.replace(tzinfo=datetime.timezone(offset))
    return None if label is np.ma.masked else label


def _objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def _number_objects(items: Any) -> tuple[Array, Array]:
    if leaf_types(items) & {datetime.datetime, type(np.ma.masked)}:
        items = map(_unfolded, items)
    numbers: dict[Any, int] = {}
    codes = np.array([numbers.setdefault(item, len(numbers)) for item in items], np.intp)
    return codes, np.fromiter(numbers, object, len(numbers))


def _number_array(values: Array, backend: Backend) -> tuple[Array, Array]:
    """A code for each row, and the label of each code. Missing labels may take several."""
    kind = values.dtype.kind
    if kind in "OT" or (kind == "f" and values.itemsize > 8):
        return _number_objects(values.tolist())
    keys = values
    if kind == "f":
        keys = values.astype(np.float64) + 0.0  # -0.0 and 0.0 are one label
    elif kind in "biu" and values.itemsize < 8:
        keys = values.astype(np.int64)
    elif kind in "US":
        keys = values.astype(
            f"{kind}{-(-values.itemsize // 8) * (2 if kind == 'U' else 8)}", copy=False
        )
    elif kind not in "iumM":
        return _number_objects(values.tolist())
    codes, first_rows = backend.number_labels(
        np.ascontiguousarray(keys).view(np.uint64).reshape(len(values), -1)
    )
    return codes, values[first_rows]


def _is_missing(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_missing, label))
    return is_null(label) or bool(label != label)


def _ranked(
    codes: Array, labels: Array, nulls: Array | None, argsort: Callable[[Array], Array]
) -> Groups:
    """Give the null rows the last code, and sort the labels of the others."""
    gaps = nulls is not None and bool(nulls.any())
    if nulls is not None and gaps:
        used = np.bincount(codes[~nulls], minlength=len(labels)) > 0
        labels = labels[used]
        codes = np.where(nulls, len(labels), (np.cumsum(used) - 1)[codes])
    by_label = argsort(labels)
    ranks = np.arange(len(labels) + gaps)
    ranks[by_label] = np.arange(len(labels))
    return Groups(labels[by_label], codes, ranks, None)


def _group_column(
    codes: Array, labels: Array, nulls: Array | None, name: str, order: list[Any] | None = None
) -> Groups:
    """`order` lists the categories, if they have one."""
    objects = labels.tolist() if labels.dtype.kind == "O" else None
    if objects is None:
        missing = labels != labels
    elif set(map(type, objects)) <= {str}:
        missing = np.zeros(len(labels), bool)
    else:
        missing = np.fromiter(map(_is_missing, objects), bool, len(labels))
    if missing.any():
        nulls = missing[codes] if nulls is None else nulls | missing[codes]

    def argsort(labels: Array) -> Array:
        if order is not None:
            places = {label: place for place, label in enumerate(order)}
            return np.argsort([places[label] for label in _as_python(labels)])
        if objects is None:
            return np.argsort(labels)
        try:  # Python compares its own types twice as fast as NumPy does
            return np.array(sorted(range(len(labels)), key=labels.tolist().__getitem__), np.intp)
        except TypeError as error:
            raise TypeError(
                f"{name} mixes labels that cannot be sorted together: {error}"
            ) from None

    return _ranked(codes, labels, nulls, argsort)


def _in_microseconds(times: Array) -> Array | None:
    """The times in a unit that Python's can hold, unless that would merge or change some."""
    if np.datetime_data(times.dtype)[0] not in ("ns", "ps", "fs", "as"):
        return times
    coarse = times.astype(f"{times.dtype.kind}8[us]")
    return coarse if (coarse == times).all() else None


def _as_python(labels: Array) -> list[Any]:
    held = _in_microseconds(labels) if labels.dtype.kind in "mM" else labels
    return list(labels) if held is None else held.tolist()


def _group_series(series: Any, name: str, backend: Backend) -> Groups:
    """Where the stored values can be numbered as they are, only one row of each is decoded."""
    from . import frames

    stored = frames.stored_labels(series) if len(series) > _FEW_ROWS else None
    if isinstance(stored, np.ndarray):
        numbered = backend.number_labels(
            stored.astype(np.int64, copy=False).view(np.uint64)[:, None]
        )
    elif stored is None or not (numbered := backend.number_text(stored)):  # type: ignore[assignment]
        return _group_decoded(series, name, backend)
    codes, first_rows = numbered
    groups = _group_decoded(series[first_rows], name, backend)
    if len(groups.labels) == len(first_rows):
        return groups._replace(codes=codes, ranks=groups.ranks[groups.codes])
    return groups._replace(codes=groups.codes[codes])


def _group_decoded(series: Any, name: str, backend: Backend) -> Groups:
    from . import frames

    title = None if series.name == "" else series.name
    series, order = frames.decoded(series)
    zone = nulls = None
    numbered = frames.number_objects(series)
    if numbered is None:
        values, nulls = frames.split_nulls(series)
        numbered, zone = _number_array(values, backend), frames.zone_of(series)
    groups = _group_column(*numbered, nulls, name, None if zone else order)
    groups = groups._replace(name=title, keys=(Key(title, groups.labels, zone),))
    if zone and (coarse := _in_microseconds(groups.labels)) is not None:
        local = frames.build_series(coarse, series.implementation, zone).to_list()
        return groups._replace(labels=_objects(list(map(_unfolded, local))))
    return groups


def _combine(unread: Iterator[Groups], backend: Backend) -> Groups:
    """The groups of several columns together, whose labels are tuples. Few arrays of codes live at
    a time, because fresh memory takes longer to clear than they take to fill."""
    first = next(unread)
    codes, found, columns = first.codes, first.ranks[:, None], [first._replace(codes=_NO_CODES)]
    del first
    for column in unread:
        pairs, count = column.codes, len(found)
        pairs = np.multiply(pairs, count, pairs if pairs.flags.owndata else None, dtype=np.int64)
        pairs += codes
        del codes
        column = column._replace(codes=_NO_CODES)
        columns.append(column)
        codes, first_rows = backend.number_labels(pairs.view(np.uint64)[:, None])
        own, earlier = np.divmod(pairs[first_rows], count)
        found = np.column_stack([found[earlier], column.ranks[own]])
    missing = (found == [len(column.labels) for column in columns]).any(axis=1)
    nulls = missing[codes] if missing.any() else None
    groups = _ranked(codes, found, nulls, lambda rows: np.lexsort(rows.T[::-1]))
    parts, keys = [], []
    for column, own in zip(columns, groups.labels.T, strict=True):
        parts.append(_objects(_as_python(column.labels))[own])
        keys.append(column.keys[0]._replace(values=column.keys[0].values[own]))
    return groups._replace(
        labels=_objects(list(zip(*parts, strict=True))),
        name=tuple(key.name for key in keys),
        keys=tuple(keys),
    )


def _list_as_array(items: Sequence[Any]) -> Array:
    # NumPy would turn 1 beside "1", or a NaN beside text, into the same kind of label.
    types = set(map(type, items))
    if len(types) == 1 and not isinstance(items[0], tuple) and not has_wrapper(types):
        values = np.asarray(items)
        if types != {int} or values.dtype.kind != "f":
            return values
    return _objects(items)


def _group(data: Any, name: str, problem: Problem, backend: Backend) -> Groups:
    refuse_unreadable(data, name)
    series = plain_series(data) if library_of(data) else None
    if library_of(data) and not series:
        from . import frames

        wrapped = frames.wrap(data, name)
        check_companion(problem.given, name, (len(wrapped),), data)
        if frames.is_series(wrapped):
            return _group_series(wrapped, name, backend)
        if not wrapped.columns:
            raise ValueError(f"{name} has no columns")
        columns = (wrapped.get_column(label) for label in wrapped.columns)
        return _combine((_group_series(column, name, backend) for column in columns), backend)
    held = _list_as_array(data) if isinstance(data, list | tuple) else data
    values, nulls, _ = unwrap(series[0] if series else held)
    check_companion(problem.given, name, values.shape, data)
    groups = _group_column(*_number_array(values, backend), nulls, name)
    title = series[1] if series else getattr(data, "name", None)
    return groups._replace(name=title, keys=(Key(title, groups.labels),))


def read_groups(data: Any, name: str, problem: Problem, backend: Backend) -> Groups:
    groups = _group(data, name, problem, backend)
    if len(groups.ranks) > len(groups.labels) and not problem.drop:
        row = (groups.codes == len(groups.labels)).argmax()
        raise ValueError(f"{name} has a missing label at row {row}")
    return groups._replace(source=data)


def are_groups_of(groups: Groups, labels: Any) -> bool:
    """Comparing two series is quicker than grouping one."""
    source = groups.source
    is_series = type(source) is type(labels) and library_of(labels) and hasattr(labels, "equals")
    return source is labels or bool(is_series and labels.equals(source))


def label_columns(labels: Any, name: str) -> list[Any]:
    """The columns of a frame or a 2-D array, or else the labels as they are."""
    refuse_unreadable(labels, name)
    if library_of(labels):
        from . import frames

        if hasattr(type(labels), "get_level_values"):  # a pandas index, which matches by position
            return [labels.get_level_values(level) for level in range(labels.nlevels)]
        if hasattr(type(labels), "iloc"):
            return [labels] if labels.ndim == 1 else [column for _, column in labels.items()]
        wrapped = frames.wrap(labels, name)
        if not frames.is_series(wrapped):
            return [column.to_native() for column in wrapped.iter_columns()]
    elif isinstance(labels, list | tuple) and labels and isinstance(labels[0], list | np.ndarray):
        return label_columns(np.array(labels, object), name)
    elif getattr(labels, "ndim", 1) == 2:
        return [labels[:, j] for j in range(labels.shape[1])]
    return [labels]


def without_unlabelled(problem: Problem, groups: Groups) -> Problem:
    """A row without a label gets a missing weight."""
    if len(groups.ranks) == len(groups.labels):
        return problem
    problem.check_values()
    given: Any = 1.0 if problem.weights is None else problem.weight_values
    weights = np.where(groups.codes < len(groups.labels), given, np.nan)
    return problem._replace(weights=read_columns(weights, "weights"))


def _comparable(label: Any) -> Any:
    """The same for one time in any type or unit."""
    if isinstance(label, tuple):
        return tuple(map(_comparable, label))
    if not isinstance(label, _TIMES):
        return label
    time = as_numpy_time(label)
    ticks, per_second = even_ticks(np.asarray(time), "groups")
    is_zoned = getattr(label, "tzinfo", None) is not None
    return time.dtype.kind, is_zoned, fractions.Fraction(int(ticks), per_second)


def ranks_among(groups: Groups, fitted: Array) -> Array:
    """As groups.ranks, but the places of its labels among the fitted ones, or -1."""
    places = np.full(len(groups.ranks), -1)
    if groups.labels.dtype.kind == fitted.dtype.kind != "O" and len(fitted):
        by_label = np.argsort(fitted, kind="stable")
        found = by_label[np.searchsorted(fitted[by_label], groups.labels) % len(fitted)]
        places[: len(found)] = np.where(fitted[found] == groups.labels, found, -1)
        return np.asarray(places[groups.ranks])

    def listed(labels: Array) -> Iterator[Any]:
        return map(_comparable, labels if labels.dtype.kind in "mM" else labels.tolist())

    known = {label: place for place, label in enumerate(listed(fitted))}
    places[: len(groups.labels)] = [known.get(label, -1) for label in listed(groups.labels)]
    return np.asarray(places[groups.ranks])
