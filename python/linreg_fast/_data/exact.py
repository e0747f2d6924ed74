"""Integers, times and Python objects as float64 values plus what those round away."""

from __future__ import annotations

import datetime
import decimal
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from .._core.types import EPSILON, Array, Block, with_low_parts
from .kinds import DATETIMES, DURATIONS, UNITLESS

WHOLE_LIMIT = 2**53
TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}


class Reading(NamedTuple):
    """Like a Block, but epsilon and kind are arrays like `values` if they may vary within it."""

    values: Array
    low: Array | None
    epsilon: Any
    kind: Any = UNITLESS


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what it lost."""
    total = a + b
    added = total - a
    return total, (a - (total - added)) + (b - added)


def _split_integers(array: Array) -> tuple[Array, Array]:
    small = array & 2047  # the rest has at most 53 bits
    return two_sum((array - small).astype(np.float64), small.astype(np.float64))


def read_integers(array: Array) -> Block:
    if array.itemsize < 4:
        return Block(array.astype(np.float32), None, 0.0)
    if array.itemsize == 8 and array.size:
        if array.flags.c_contiguous:  # several times as fast on a short array, but copies others
            least, most = array.item(array.argmin()), array.item(array.argmax())
        else:
            least, most = int(array.min()), int(array.max())
        if max(most, -least) > WHOLE_LIMIT:
            return with_low_parts(*_split_integers(array))
    return Block(array if array.dtype.kind == "i" else array.astype(np.float64), None, 0.0)


def read_long_floats(array: Array) -> Reading:
    with np.errstate(over="ignore", invalid="ignore"):
        values = array.astype(np.float64)
        low = np.where(np.isfinite(values), array - values, 0).astype(np.float64)
        whole = (array == np.rint(array)) & (np.abs(values) <= 2.0**64)
    # Fractions that float64 holds were most likely rounded to it.
    epsilon = float(np.finfo(array.dtype).eps) if low[~whole].any() else EPSILON
    epsilons = np.where(whole | np.isnan(values), 0.0, epsilon)
    return Reading(*with_low_parts(values, low)[:2], epsilons)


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


def read_times(array: Array, name: str) -> Reading:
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
        high, low = two_sum(seconds, ((high - product) - error + low) / per_second)
    kind = DATETIMES if array.dtype.kind == "M" else DURATIONS
    return Reading(*with_low_parts(np.where(missing, np.nan, high), low), kind)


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


def zone_name(time: Any) -> str | None:
    """The name of a datetime's zone, from zoneinfo or pytz."""
    zone = getattr(time, "tzinfo", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def _split_ratio(top: int, bottom: int) -> tuple[float, float]:
    try:
        value = top / bottom
    except OverflowError:
        return math.inf, 0.0
    rounded_top, rounded_bottom = value.as_integer_ratio()
    return value, (top * rounded_bottom - rounded_top * bottom) / (bottom * rounded_bottom)


def _read_object(item: Any, name: str, place: tuple[int, ...]) -> tuple[float, float, float, str]:
    """The value, its low part, its epsilon and its kind."""
    if is_null(item):
        return math.nan, 0.0, 0.0, UNITLESS
    item = as_numpy_time(item)
    if isinstance(item, np.datetime64 | np.timedelta64 | np.longdouble):
        array = np.array([item])
        values, low, epsilon, kind = (
            read_long_floats(array) if array.dtype.kind == "f" else read_times(array, name)
        )
        return values[0], 0.0 if low is None else low[0], np.max(epsilon), kind
    item = bool(item) if isinstance(item, np.bool_) else item
    if isinstance(item, numbers.Rational):
        return *_split_ratio(int(item.numerator), int(item.denominator)), 0.0, UNITLESS
    if isinstance(item, numbers.Real | decimal.Decimal):
        value = float(item)
        if not math.isfinite(value):
            return value, 0.0, 0.0, UNITLESS
        if isinstance(item, decimal.Decimal):
            return *_split_ratio(*item.as_integer_ratio()), 0.0, UNITLESS
        own_type = type(item) if isinstance(item, np.floating) else float
        return value, 0.0, float(np.finfo(own_type).eps), UNITLESS
    kinds = {str: "text", bytes: "text", complex: "a complex number"}
    what = next(
        (word for cls, word in kinds.items() if isinstance(item, cls)), "a non-numeric value"
    )
    raise TypeError(
        f"{name} holds {what}, {item!r:.40}{describe_place(place)}; it must be real and numeric"
    )


def describe_place(place: tuple[int, ...]) -> str:
    if len(place) > 2:
        return f" at index {place}"
    words = ", ".join(f"{word} {i}" for word, i in zip(("row", "column"), place, strict=False))
    return f" at {words}" if words else ""


def read_objects(array: Array, name: str) -> Reading:
    if set(map(type, array.flat)) <= {float, int, bool, type(None)}:
        try:
            values = array.astype(np.float64)
        except OverflowError:
            values = np.array(np.inf)
        if not (np.abs(values) >= WHOLE_LIMIT).any():
            return Reading(values, None, EPSILON)
    parts = [_read_object(item, name, place) for place, item in np.ndenumerate(array)]
    values, low, epsilons, kinds = (
        np.array(part, dtype).reshape(array.shape)
        for part, dtype in zip(zip(*parts, strict=True), (float, float, float, object), strict=True)
    )
    return Reading(*with_low_parts(values, low)[:2], epsilons, kinds)
