"""pandas, Polars and Arrow, through narwhals. Imported only once such an object appears."""

from __future__ import annotations

import math
import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._core.types import Array
from .arrays import read_array, read_masked
from .exact import Reading, zone_name

_MOST_COPIED_VALUES = 2**20
_PLAIN_KINDS: dict[type, str] = {nw.Float64: "f", nw.Float32: "f", nw.Int64: "i", nw.Int32: "i"}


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


def as_matrix(frame: Any) -> Array | None:
    """A copy of a small frame of one usual type, which is quicker than visiting each column."""
    dtypes = set(map(type, frame.schema.values()))
    if len(dtypes) != 1 or not 0 < math.prod(frame.shape) <= _MOST_COPIED_VALUES:
        return None
    kind = _PLAIN_KINDS.get(dtypes.pop())  # nulls would turn integers to floats
    return values if kind and (values := frame.to_numpy()).dtype.kind == kind else None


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


def read_series(series: Any, name: str) -> Reading:
    if len(series) == 0:
        return read_array(np.empty(0), name)
    dtype = series.dtype
    if dtype.is_float():
        return read_array(series.to_numpy(), name)
    if dtype in (nw.Categorical, nw.Enum):
        raise TypeError(f"{name} is categorical or text; encode it as numeric columns first")
    if dtype.is_nested():
        raise TypeError(f"{name} holds lists or structs; it must hold one number per row")
    return read_masked(*split_nulls(series), name)


def time_units(wrapped: Any) -> list[str]:
    """The resolution of each column, for those that hold times."""
    dtypes = [wrapped.dtype] if is_series(wrapped) else wrapped.schema.dtypes()
    return [getattr(dtype, "time_unit", "D") for dtype in dtypes]


def _decoded_arrow(column: Any) -> tuple[Any, list[Any] | None]:
    import pyarrow as pa

    stored, order = column.type, None
    coded = pa.types.is_dictionary(stored)
    held = stored.value_type if coded else stored
    # Few of Arrow's functions take views.
    held = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(
        held, held
    )
    if coded:
        column = column.cast(pa.dictionary(stored.index_type, held, stored.ordered))
        if stored.ordered:
            order = column.unify_dictionaries().chunk(0).dictionary.to_pylist()
    column = column.cast(held)
    if held == pa.time64("ns") and (column.cast("int64").drop_null().to_numpy() % 1000).any():
        column = column.cast("int64").cast(pa.duration("ns"))  # as for Polars, below
    return nw.from_native(column, series_only=True), order


def decoded(series: Any) -> tuple[Any, list[Any] | None]:
    """Labels in a type that can be numbered; and their categories, if those are ordered."""
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return _decoded_arrow(native)
    if series.implementation.is_pandas_like():
        stored = getattr(native.dtype, "pyarrow_dtype", None)
        if stored is not None:
            return _decoded_arrow(native.array.__arrow_array__())
        return series, native.cat.categories.tolist() if series.dtype == nw.Enum else None
    if series.dtype in (nw.Categorical, nw.Enum):
        order = list(series.dtype.categories) if series.dtype == nw.Enum else None
        return series.cast(nw.String), order
    if series.dtype == nw.Time and (series.dt.nanosecond() % 1000 > 0).any():
        return series.cast(nw.Duration("ns")), None  # Python's time of day stops at microseconds
    return series, None


def stored_labels(series: Any) -> Any:
    """What tells a series' labels apart without decoding them, if that is quicker: an array of
    integers, a Polars or Arrow series of text, or None."""
    native, dtype = series.to_native(), series.dtype
    is_coded = dtype in (nw.Categorical, nw.Enum)
    if series.implementation.is_polars():
        is_stored = (is_coded or dtype == nw.Date) and not series.null_count()
        return (
            native.to_physical().to_numpy() if is_stored else native if dtype == nw.String else None
        )
    if series.implementation.is_pandas_like():
        if hasattr(native.dtype, "categories"):
            return native.cat.codes.to_numpy()
        if getattr(native.dtype, "storage", None) != "pyarrow":
            return native.array.asi8 if zone_of(series) else None
        native = native.array.__arrow_array__()
    if is_coded and not native.null_count:
        return np.concatenate(
            [own.indices.to_numpy() for own in native.unify_dictionaries().chunks]
        )
    if native.type == "date32" and not native.null_count:
        return native.cast("int32").to_numpy()
    return native if dtype == nw.String and native.type != "string_view" else None


def zone_of(series: Any) -> str | None:
    return getattr(series.dtype, "time_zone", None)


def number_objects(series: Any) -> tuple[Array, Array] | None:
    """Codes, and the label of each, where the library finds them faster or keeps more of them."""
    if series.implementation.is_pandas_like():
        if not (zone_of(series) or series.dtype in (nw.String, nw.Categorical, nw.Enum)):
            return None
        codes, labels = series.to_native().factorize(use_na_sentinel=False)
        return codes, np.asarray(labels, object)
    if series.dtype != nw.String:
        return None
    labels = series.drop_nulls().unique()
    numbers = list(range(len(labels)))
    codes = series.replace_strict(labels.to_list(), numbers, return_dtype=nw.Int64)
    if not series.null_count():
        return codes.to_numpy(), np.array(labels.to_list(), object)
    return codes.fill_null(len(labels)).to_numpy(), np.array([*labels.to_list(), None], object)


def build_series(values: Array, library: Any, zone: str | None = None) -> Any:
    """A narwhals series for Polars or Arrow, with null for NaN. With a zone, `values` are UTC."""
    if len(values) and hasattr(values[0], "asm8") and getattr(values[0], "tzinfo", None):
        # As objects, pandas' timestamps would lose their nanoseconds.
        values, zone = np.array([time.asm8 for time in values]), zone_name(values[0]) or "UTC"
    kind = values.dtype.kind
    if kind in "mM" and (unit := np.datetime_data(values.dtype)[0]) not in ("ms", "us", "ns"):
        values = values.astype("M8[D]" if kind == "M" and unit in "YMWD" else f"{kind}8[ms]")
    series = nw.new_series("", values.tolist() if kind == "O" else values, backend=library)
    if zone:
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return series.fill_nan(None) if kind == "f" else series


def build_frame(columns: dict[str, Any]) -> Any:
    return nw.from_dict(columns).to_native()
