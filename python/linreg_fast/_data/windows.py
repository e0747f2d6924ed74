"""The `window` and `times` of a rolling fit."""

from __future__ import annotations

import datetime
import decimal
import math
import re
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import EPSILON, Array, Block, Rows
from . import options
from .alignment import check_companion
from .arrays import refuse_unreadable
from .columns import first_where, joined, library_of, read_columns, refuse_bad_values
from .exact import as_numpy_time, even_ticks
from .kinds import TIMES
from .labels import read_groups
from .tables import Problem
from .wrappers import unwrap

# Those of a window's text, and NumPy's names for them.
_UNITS: dict[str, Any] = {"ns": "ns", "us": "us", "ms": "ms", "s": "s", "min": "m", "h": "h"}
_UNITS |= {"d": "D", "D": "D", "w": "W", "W": "W"}


def _read_times(data: Any, problem: Problem) -> Array | Block:
    """Datetimes, timedeltas or integers as an array, other numbers as a block. None is missing."""
    refuse_unreadable(data, "times")
    times, nulls = data, None
    if library_of(data):
        from . import frames

        wrapped = frames.wrap(data, "times")
        if frames.is_series(wrapped):
            times, nulls = frames.split_nulls(wrapped)
    elif not isinstance(data, list | tuple):
        times, nulls, _ = unwrap(data)
    if isinstance(times, np.ndarray):
        check_companion(problem.given, "times", times.shape, data)
        kind = times.dtype.kind
        if nulls is None and (kind in "iu" or (kind in "mM" and not np.isnat(times).any())):
            return times
    columns = read_columns(times if nulls is None else np.ma.array(times, mask=nulls), "times")
    check_companion(problem.given, "times", columns.shape, data)
    if (place := first_where(columns, np.isnan)) is not None:
        raise ValueError(f"times has a missing value at row {place[0]}")
    refuse_bad_values([columns], drop=True)
    if columns.kinds[0] in TIMES:
        return np.array([as_numpy_time(item) for item in times])
    return joined(columns)


def _as_ticks(times: Block) -> Array | None:
    """Exact whole numbers modulo 2**64, which keeps their differences; None for other times."""
    values = times.values.astype(np.float64, copy=False)
    low = np.zeros(1) if times.low is None else times.low
    largest = np.abs(values).max()
    if (
        largest * times.epsilon > 2
        or largest >= 2.0**90
        or np.ptp(values) >= 2.0**64
        or any((part != np.floor(part)).any() for part in (values, low))
    ):
        return None
    high, rest = np.divmod(values, 2.0**32)
    return np.asarray((high.astype(np.int64) << 32) + (rest + low).astype(np.int64))


def _longest_gaps(times: Block, window: float) -> tuple[Array, Array]:
    """The times as float64, and the longest gap that each row's window holds.

    A gap within rounding of the window equals it, and so lies outside.
    """
    values = np.ascontiguousarray(times.values, np.float64)
    rounding = np.spacing(np.abs(values)) * (times.epsilon / EPSILON)
    if times.low is not None:
        values = (values - values.min()) + times.low
    rounding = np.maximum(rounding, np.spacing(np.abs(values)))
    # Times near 0 may be differences of the largest, as in linspace(-5, 5), and carry their error.
    inherited = min(2 * rounding.max(), window * math.sqrt(max(times.epsilon, EPSILON)))
    return values, window - np.maximum(rounding, inherited)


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


def _span_in_ticks(window: np.timedelta64, per_second: int) -> int:
    """The least whole number of ticks that is no shorter than the window."""
    ticks, own_rate = even_ticks(np.array(window), "window")
    if ticks <= 0:
        raise ValueError(f"window must be a positive duration, not {window}")
    return -(-int(ticks) * per_second // own_rate)


def _length(window: Any) -> decimal.Decimal:
    """A window that is a number, as it was written: 0.1 is a tenth, in float32 too."""
    if isinstance(window, np.timedelta64):
        raise TypeError("window is a duration, but times are plain numbers; give both in one unit")
    given = float(window) if isinstance(window, decimal.Decimal) else window
    rounded = options.positive("window", given)
    written = isinstance(window, int | np.number | decimal.Decimal)
    return decimal.Decimal(str(window if written else rounded))


def _check_sorted(times: Array, order: Array | None, bounds: Any) -> None:
    listed = times if order is None else times[order]
    backwards = listed[1:] < listed[:-1]
    backwards[bounds[1:-1] - 1] = False
    if backwards.any():
        before, row = (i if order is None else order[i] for i in backwards.argmax() + np.arange(2))
        within = "" if order is None else " within each group"
        raise ValueError(
            f"times must be sorted{within}, but row {row} is earlier than row {before}"
        )


def read_windows(
    window: Any, times: Any, groups: Any, problem: Problem, backend: Backend
) -> tuple[Rows, Array | None]:
    """The windows, and the rows that lack a label."""
    rows, order, unlabelled = problem.rows, None, None
    bounds = np.array([0, rows], np.intp)
    if groups is not None:
        grouping = read_groups(groups, "groups", problem, backend)
        order, bounds = backend.order_rows(grouping.codes, grouping.ranks)
        bounds = bounds[: len(grouping.labels) + 1]
        unlabelled = order[bounds[-1] :]
        # Each such row stands alone, so that it is checked but asks nothing of `times`.
        bounds = np.concatenate([bounds[:-1], np.arange(bounds[-1], rows + 1)])
    return _limited(Rows(bounds, order, rows), window, times, problem), unlabelled


def _limited(unlimited: Rows, window: Any, times: Any, problem: Problem) -> Rows:
    order, bounds = unlimited.order, unlimited.bounds
    if times is None:
        if window is None:
            return unlimited
        if isinstance(as_numpy_time(window), str | np.timedelta64):
            raise TypeError(f"window must count rows, not be {window!r}; a duration needs times")
        return unlimited._replace(window=options.integer("window", window, 1))

    times = _read_times(times, problem)
    if isinstance(times, Block):
        values, low, _ = times
        # Complex numbers compare by their real parts first.
        _check_sorted(values if low is None else values + 1j * low, order, bounds)
    else:
        _check_sorted(times, order, bounds)
    if window is None:
        return unlimited
    duration = _duration(window)
    if isinstance(times, Block):
        ticks = _as_ticks(times)
        if ticks is None:
            values, gaps = _longest_gaps(times, float(_length(duration)))
            return unlimited._replace(times=values, time_spans=gaps)
        times = ticks
    if times.dtype.kind in "iu":
        span = math.ceil(_length(duration))
    elif isinstance(duration, np.timedelta64):
        times, per_second = even_ticks(times, "times")
        span = _span_in_ticks(duration, per_second)
    else:
        raise TypeError(
            f"times are datetimes or durations, so window must be a duration, such as '30D' or a "
            f"timedelta, not {window!r}; to count rows, leave times out"
        )
    return unlimited._replace(
        ticks=np.ascontiguousarray(times).astype(np.int64, copy=False),
        tick_span=min(span, 2**64 - 1),
    )
