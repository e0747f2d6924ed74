"""Integers, times and Python objects as float64 values plus what those round away."""

from __future__ import annotations

import datetime
import decimal
import math
import numbers
from typing import Any

import numpy as np

from .._records import Array, Block

WHOLE_LIMIT = 2**53
EPSILON = 2.0**-52
TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}


def with_low_parts(values: Array, low: Array, epsilon: float = 0.0) -> Block:
    if not low.any():
        return Block(values, None, epsilon)
    return Block(np.asarray(values, order="C"), np.asarray(low, order="C"), epsilon)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    return total, b - (total - a)  # exact, as every caller has |a| >= |b| or a = 0


def _split_integers(array: Array) -> tuple[Array, Array]:
    small = array & 2047  # the rest has at most 53 bits
    return _two_sum((array - small).astype(np.float64), small.astype(np.float64))


def read_integers(array: Array) -> Block:
    if array.itemsize < 4:
        return Block(array.astype(np.float32), None, 0.0)
    if (
        array.itemsize == 8
        and array.size
        and max(int(array.max()), -int(array.min())) > WHOLE_LIMIT
    ):
        return with_low_parts(*_split_integers(array))
    return Block(array if array.dtype.kind == "i" else array.astype(np.float64), None, 0.0)


def _halves(value: Any) -> tuple[Any, Any]:
    spread = value * 134217729.0
    high = spread - (spread - value)
    return high, value - high


def even_ticks(array: Array, name: str) -> tuple[Array, int]:
    """Times as int64 ticks, and the ticks in a second. NaT becomes the least int64."""
    unit = np.datetime_data(array.dtype)[0]
    if array.dtype.kind == "m" and unit in ("Y", "M"):
        raise TypeError(f"{name} is in months or years, which have no fixed length in seconds")
    unit = unit if unit in TICKS_PER_SECOND else "s"
    ticks = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    return ticks, TICKS_PER_SECOND.get(unit, 1)


def read_times(array: Array, name: str) -> Block:
    """Seconds from the Unix epoch."""
    missing = np.isnat(array)
    ticks, per_second = even_ticks(array, name)
    high, low = _split_integers(np.where(missing, 0, ticks))
    if per_second > 1:
        # Long division: the remainder of the rounded quotient, by Dekker's exact product.
        seconds = high / per_second
        (a, b), (c, d) = _halves(seconds), _halves(float(per_second))
        product = seconds * per_second
        error = ((a * c - product) + a * d + b * c) + b * d
        high, low = _two_sum(seconds, ((high - product) - error + low) / per_second)
    return with_low_parts(np.where(missing, np.nan, high), low)


def is_null(item: Any) -> bool:
    return item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType")


def as_numpy_time(item: Any) -> Any:
    """A date, datetime or timedelta, from Python or pandas, as NumPy's. Anything else as it is."""
    if hasattr(item, "asm8"):
        return item.asm8
    if isinstance(item, datetime.datetime) and item.tzinfo:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.date):
        return np.datetime64(item)
    return np.timedelta64(item) if isinstance(item, datetime.timedelta) else item


def _read_object(item: Any, name: str, place: tuple[int, ...]) -> tuple[float, float, float]:
    """The value, its low part and its epsilon."""
    if is_null(item) or (isinstance(item, float) and math.isnan(item)):
        return math.nan, 0.0, 0.0
    item = as_numpy_time(item)
    if isinstance(item, np.datetime64 | np.timedelta64):
        block = read_times(np.array([item]), name)
        return block.values[0], 0.0 if block.low is None else block.low[0], 0.0
    if isinstance(item, numbers.Integral | np.bool_):
        whole = int(item)
        if whole.bit_length() > 1023:
            return math.inf, 0.0, 0.0
        return float(whole), float(whole - int(float(whole))), 0.0
    if isinstance(item, np.float16 | np.float32):
        return float(item), 0.0, float(np.finfo(type(item)).eps)
    if isinstance(item, numbers.Real | decimal.Decimal):
        return float(item), 0.0, EPSILON
    kinds = {str: "text", bytes: "text", complex: "a complex number"}
    kind = next(
        (word for cls, word in kinds.items() if isinstance(item, cls)), "a non-numeric value"
    )
    raise TypeError(
        f"{name} holds {kind}, {item!r:.40}{describe_place(place)}; it must be real and numeric"
    )


def describe_place(place: tuple[int, ...]) -> str:
    if len(place) > 2:
        return f" at index {place}"
    words = ", ".join(f"{word} {i}" for word, i in zip(("row", "column"), place, strict=False))
    return f" at {words}" if words else ""


def read_objects(array: Array, name: str) -> Block:
    if set(map(type, array.flat)) <= {float, int, bool, type(None)}:
        try:
            values = array.astype(np.float64)
        except OverflowError:
            values = np.array(np.inf)
        if not (np.abs(values) >= WHOLE_LIMIT).any():
            return Block(values, None, EPSILON)
    parts = np.array([_read_object(item, name, place) for place, item in np.ndenumerate(array)])
    values, low = (parts[:, i].reshape(array.shape).copy() for i in range(2))
    return with_low_parts(values, low, float(parts[:, 2].max()))
