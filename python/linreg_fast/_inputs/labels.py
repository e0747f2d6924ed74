"""Labels of any type, as sorted groups of rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._records import Array
from .arrays import refuse_unreadable
from .columns import index_of, library_of
from .exact import is_null
from .problem import Problem, check_companion


class Groups(NamedTuple):
    """Rows with a missing label form one more group after the others, which has no label."""

    labels: Array  # sorted
    codes: Array  # per row; ranks[code] is its group
    ranks: Array
    name: Any

    def order(self, backend: Backend) -> tuple[Array, Array]:
        return backend.order_rows(self.codes, self.ranks)


def _number_objects(items: Any) -> tuple[Array, Array]:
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


def _number(
    data: Any, name: str, problem: Problem, backend: Backend
) -> tuple[Array, Array, Array | None]:
    """Codes, the label of each code, and a mask of rows whose label is null."""
    refuse_unreadable(data, name)
    nulls = None
    if library_of(data):
        from . import frames

        wrapped = frames.wrap(data, name)
        check_companion(problem, name, (len(wrapped),), index_of(data))
        if not frames.is_series(wrapped):
            return *_number_objects(wrapped.iter_rows()), None
        if frames.holds_objects(wrapped):
            return *frames.number_objects(wrapped), None
        values, nulls = frames.split_nulls(wrapped)
    elif isinstance(data, list | tuple):
        # NumPy would turn 1 beside "1", or a NaN beside text, into the same kind of label.
        kinds = set(map(type, data))
        values = np.asarray(data if len(kinds) == 1 and not isinstance(data[0], tuple) else [])
        if len(values) < len(data) or (kinds == {int} and values.dtype.kind == "f"):
            values = np.fromiter(data, object, len(data))
    else:
        values = np.asarray(data)
        nulls = np.ma.getmaskarray(data) if isinstance(data, np.ma.MaskedArray) else None
    check_companion(problem, name, values.shape, None)
    return *_number_array(values, backend), nulls


def _is_missing(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_missing, label))
    return is_null(label) or bool(label != label)


def read_groups(data: Any, name: str, problem: Problem, backend: Backend) -> Groups:
    codes, labels, nulls = _number(data, name, problem, backend)
    if labels.dtype.kind == "O":
        missing = np.fromiter(map(_is_missing, labels), bool, len(labels))
    else:
        missing = labels != labels
    if nulls is not None or missing.any():
        nulls = missing[codes] if nulls is None else nulls | missing[codes]
    gaps = nulls is not None and bool(nulls.any())
    if nulls is not None and gaps:
        if not problem.drop:
            raise ValueError(f"{name} has a missing label at row {nulls.argmax()}")
        used = np.bincount(codes[~nulls], minlength=len(labels)) > 0
        labels = labels[used]
        codes = np.where(nulls, len(labels), (np.cumsum(used) - 1)[codes])
    try:
        by_label = np.argsort(labels)
    except TypeError as error:
        raise TypeError(f"{name} mixes labels that cannot be sorted together: {error}") from None
    ranks = np.arange(len(labels) + gaps)
    ranks[by_label] = np.arange(len(labels))
    # A frame's own names come first: `frame.name` might be one of its columns.
    title = (
        tuple(data.column_names)
        if hasattr(data, "column_names")
        else tuple(data.columns)
        if hasattr(data, "columns")
        else getattr(data, "name", None)
    )
    return Groups(labels[by_label], codes, ranks, title)
