"""The `window` and `times` of a rolling fit."""

from __future__ import annotations

import datetime
import math
import re
from typing import Any

import numpy as np

from .._records import Array, Windows
from . import options
from .arrays import refuse_unreadable
from .columns import index_of, library_of, read_columns, refuse_bad_values
from .exact import as_numpy_time, even_ticks
from .problem import Problem, check_companion

_NO_TICKS, _NO_TIMES = np.empty(0, np.int64), np.empty(0)
_UNITS: dict[str, Any] = {
    "ns": "ns",
    "us": "us",
    "ms": "ms",
    "s": "s",
    "min": "m",
    "h": "h",
    "d": "D",
    "D": "D",
    "w": "W",
    "W": "W",
}


def _read_times(data: Any, problem: Problem) -> Array:
    """Datetimes, timedeltas, integers or floats, with none missing."""
    refuse_unreadable(data, "times")
    index = index_of(data)
    if library_of(data):
        from . import frames

        wrapped = frames.wrap(data, "times")
        values, nulls = (
            frames.split_nulls(wrapped) if frames.is_series(wrapped) else (wrapped.to_numpy(), None)
        )
        data = values if nulls is None else np.ma.array(values, mask=nulls)
    times = np.asarray(data)
    check_companion(problem, "times", times.shape, index)
    if times.dtype.kind == "O" and not isinstance(data, np.ma.MaskedArray):
        data = times = np.array([as_numpy_time(item) for item in times])
    plain = times.dtype.kind in "iu" or (times.dtype.kind in "mM" and not np.isnat(times).any())
    if not plain or np.ma.is_masked(data):
        columns = read_columns(data, "times")
        if (place := columns.first_where(np.isnan)) is not None:
            raise ValueError(f"times has a missing value at row {place[0]}")
        refuse_bad_values([columns], drop=True)
    return times


def _duration(window: Any) -> Any:
    if isinstance(window, str):
        match = re.fullmatch(rf"(\d+) ?({'|'.join(_UNITS)})", window)
        if not match:
            raise ValueError(
                f"window must be a whole number and one of {', '.join(_UNITS)}, not {window!r}"
            )
        return np.timedelta64(int(match[1]), _UNITS[match[2]])
    if type(window) is datetime.timedelta:
        window = min(window, datetime.timedelta(days=10**8))  # NumPy's would overflow
    return as_numpy_time(window)


def _span_in_ticks(window: Any, per_second: int) -> int:
    """The least whole number of ticks that is no shorter than the window."""
    if isinstance(window, np.timedelta64):
        ticks, own_rate = even_ticks(np.array(window), "window")
        if ticks <= 0:
            raise ValueError(f"window must be a positive duration, not {window}")
        return -(-int(ticks) * per_second // own_rate)
    seconds = options.number("window", window, positive=True)
    if isinstance(window, int | np.integer):
        return int(window) * per_second
    from fractions import Fraction

    return math.ceil(Fraction(repr(seconds)) * per_second)  # 0.1 means a tenth


def _check_sorted(times: Array, order: Array, bounds: Array) -> None:
    listed = times[order] if order.size else times
    backwards = listed[1:] < listed[:-1]
    backwards[bounds[1:-1] - 1] = False
    if backwards.any():
        before, row = (order[i] if order.size else i for i in backwards.argmax() + np.arange(2))
        within = " within each group" if order.size else ""
        raise ValueError(
            f"times must be sorted{within}, but row {row} is earlier than row {before}"
        )


def read_windows(window: Any, times: Any, problem: Problem, order: Array, bounds: Array) -> Windows:
    unlimited = Windows(problem.rows, _NO_TICKS, _NO_TIMES, 0, 0.0)
    if times is None:
        if window is None:
            return unlimited
        if isinstance(as_numpy_time(window), str | np.timedelta64):
            raise TypeError(f"window must count rows, not be {window!r}; a duration needs times")
        return unlimited._replace(rows=options.integer("window", window, 1))

    times = _read_times(times, problem)
    _check_sorted(times, order, bounds)
    if window is None:
        return unlimited
    window, per_second = _duration(window), 1
    if times.dtype.kind in "mM":
        times, per_second = even_ticks(times, "times")
    elif isinstance(window, np.timedelta64):
        raise TypeError("window is a duration, but times are plain numbers; give both in one unit")
    if times.dtype.kind in "iu":
        span = min(_span_in_ticks(window, per_second), 2**64 - 1)
        return unlimited._replace(
            ticks=np.ascontiguousarray(times).astype(np.int64, copy=False), tick_span=span
        )
    span_of_floats = options.number("window", window, positive=True)
    return unlimited._replace(
        times=np.ascontiguousarray(times, np.float64), time_span=span_of_floats
    )
