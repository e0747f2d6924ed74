"""pandas, Polars and Arrow, through narwhals. Imported only once such an object appears."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._records import Array, Block
from .arrays import read_array, read_masked

# Below this many values, copying a uniform frame is faster than visiting its columns.
_WORTH_COPYING = 40_000
_PLAIN_POLARS = {"Float32", "Float64", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt32"}


def wrap(data: Any, name: str) -> Any:
    """A narwhals DataFrame or Series."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if arrow and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    elif arrow and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    elif pandas and isinstance(data, pandas.MultiIndex):
        data = data.to_frame(index=False)
    elif pandas and isinstance(data, pandas.Index | pandas.api.extensions.ExtensionArray):
        data = pandas.Series(data)
    try:
        return nw.from_native(data, eager_only=True, allow_series=True)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} cannot be read as a data frame or series: {error}") from None


def is_series(wrapped: Any) -> bool:
    return isinstance(wrapped, nw.Series)


def split_nulls(series: Any) -> tuple[Array, Array | None]:
    """The values and, where those cannot show it, which are null."""
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):
        return np.array(series.to_list(), object), None
    # Converting first would turn nullable integers into floats.
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        filler = False if dtype == nw.Boolean else 0
        return series.fill_null(filler).to_numpy(), series.is_null().to_numpy()
    return series.to_numpy(), None


def read_series(series: Any, name: str) -> Block:
    if len(series) == 0:
        return read_array(np.empty(0), name)
    if series.dtype in (nw.Categorical, nw.Enum):
        raise TypeError(f"{name} is categorical or text; encode it as numeric columns first")
    if series.dtype.is_nested():
        raise TypeError(f"{name} holds lists or structs; it must hold one number per row")
    values, nulls = split_nulls(series)
    return read_array(values, name) if nulls is None else read_masked(values, nulls, name)


def read_columns(frame: Any, names: Sequence[Hashable], name: str) -> list[Block]:
    return [
        read_series(frame.get_column(label), f"{name} column {label!r}").viewed(
            lambda a: a[:, None]
        )
        for label in names
    ]


def _is_one_block(frame: Any) -> bool:
    """Whether a pandas frame's to_numpy() is a view of numbers: quicker to ask than dtypes."""
    head = frame if frame.size <= _WORTH_COPYING else frame.iloc[:1]
    values = head.to_numpy()
    return values.dtype.kind in "fiub" and bool(np.may_share_memory(values, head.to_numpy()))


def plain_arrays(data: Any, library: str) -> list[Array] | None:
    """A pandas or Polars object of plain numbers, as one array or one per column.

    This usual case skips narwhals, whose cost per column exceeds that of a small fit.
    """
    if library == "pandas" and hasattr(data, "iloc"):
        if data.ndim == 2 and _is_one_block(data):
            return [data.to_numpy()]
        kinds = set(data.dtypes.tolist()) if data.ndim == 2 else {data.dtype}
        plain = all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds)
    elif library == "polars" and hasattr(data, "get_columns"):
        kinds = set(data.dtypes)
        floats = all(kind.is_float() for kind in kinds)
        plain = floats or (
            all(str(kind) in _PLAIN_POLARS for kind in kinds) and not any(data.null_count().row(0))
        )
    else:
        return None
    if not (plain and kinds):
        return None
    if len(data.shape) == 1:
        return [data.to_numpy()]
    if len(kinds) == 1 and data.shape[0] * data.shape[1] <= _WORTH_COPYING:
        return [data.to_numpy()]
    columns = data.get_columns() if library == "polars" else (column for _, column in data.items())
    return [column.to_numpy()[:, None] for column in columns]


def number_objects(series: Any) -> tuple[Array, Array]:
    """Codes for labels that NumPy could only hold as objects, and the label of each code."""
    if series.implementation.is_pandas_like():
        codes, labels = series.to_native().factorize(use_na_sentinel=False)
        return codes, np.asarray(labels, object)
    if series.implementation.is_pyarrow() and series.dtype == nw.Categorical:
        native = series.to_native()
        series = nw.from_native(native.cast(native.type.value_type), series_only=True)
    elif series.dtype in (nw.Categorical, nw.Enum):
        series = series.cast(nw.String)
    labels = series.drop_nulls().unique()
    numbers = list(range(len(labels)))
    codes = series.replace_strict(labels.to_list(), numbers, return_dtype=nw.Int64)
    if not series.null_count():
        return codes.to_numpy(), np.array(labels.to_list(), object)
    return codes.fill_null(len(labels)).to_numpy(), np.array([*labels.to_list(), None], object)


def holds_objects(series: Any) -> bool:
    zoned = getattr(series.dtype, "time_zone", None) is not None
    return zoned or series.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Object)


def label_columns(labels: Array, name: Any) -> dict[Hashable, Any]:
    """Group labels as Polars and Arrow can hold them: a column for each part of a tuple."""
    if labels.dtype.kind in "mM" and np.datetime_data(labels.dtype)[0] not in ("ms", "us", "ns"):
        days = labels.dtype.kind == "M" and np.datetime_data(labels.dtype)[0] in (
            "Y",
            "M",
            "W",
            "D",
        )
        labels = labels.astype("M8[D]" if days else f"{labels.dtype.kind}8[ms]")
    if labels.dtype.kind != "O":
        return {str(name): labels}
    if not (len(labels) and isinstance(labels[0], tuple)):
        return {str(name): labels.tolist()}
    parts = list(zip(*labels, strict=True))
    names = name if isinstance(name, tuple) else [f"{name}_{i}" for i in range(len(parts))]
    return {str(own): list(part) for own, part in zip(names, parts, strict=True)}


def build_frame(columns: dict[Any, Any], library: str) -> Any:
    return nw.from_dict(columns, backend=library).to_native()  # type: ignore[arg-type]
