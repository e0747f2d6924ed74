"""The `window`, `halflife` and `times` of a rolling fit."""

from __future__ import annotations

import datetime
import decimal
import fractions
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


def _as_floats(times: Block) -> Array:
    values = np.ascontiguousarray(times.values, np.float64)
    return values if times.low is None else (values - values.min()) + times.low


def _longest_gaps(times: Block, floats: Array, window: float) -> Array:
    """That which each row's window holds. A gap within rounding of the window equals it, and so
    lies outside."""
    rounding = np.spacing(np.abs(times.values, dtype=np.float64)) * (times.epsilon / EPSILON)
    rounding = np.maximum(rounding, np.spacing(np.abs(floats)))
    # Times near 0 may be differences of the largest, as in linspace(-5, 5), and carry their error.
    inherited = min(2 * rounding.max(), window * math.sqrt(max(times.epsilon, EPSILON)))
    return np.asarray(window - np.maximum(rounding, inherited))


def _duration(name: str, given: Any) -> Any:
    if isinstance(given, str):
        match = re.fullmatch(rf"(\d+) ?({'|'.join(_UNITS)})", given)
        if not match:
            raise ValueError(
                f"{name} must be a positive whole number and one of {', '.join(_UNITS)}, "
                f"not {given!r}"
            )
        return np.timedelta64(int(match[1]), _UNITS[match[2]])
    if type(given) is datetime.timedelta:
        given = min(given, datetime.timedelta(days=10**8))  # NumPy's would overflow
    return as_numpy_time(given)


def _length(name: str, given: Any, per_second: int | None) -> fractions.Fraction:
    """In ticks of which there are so many to a second, or in the unit of times that are numbers."""
    duration = _duration(name, given)
    if per_second is None:
        if isinstance(duration, np.timedelta64):
            raise TypeError(
                f"{name} is a duration, but times are plain numbers; give both in one unit"
            )
        rounded = options.positive(name, float(given) if type(given) is decimal.Decimal else given)
        # As it was written: 0.1 is a tenth, in float32 too.
        written = isinstance(given, int | np.number | decimal.Decimal)
        return fractions.Fraction(str(given if written else rounded))
    if not isinstance(duration, np.timedelta64):
        raise TypeError(
            f"times are datetimes or durations, so {name} must be a duration, such as '30D' or a "
            f"timedelta, not {given!r}; to count rows, leave times out"
        )
    ticks, own_rate = even_ticks(np.array(duration), name)
    if ticks <= 0:
        raise ValueError(f"{name} must be a positive duration, not {duration}")
    return fractions.Fraction(int(ticks) * per_second, own_rate)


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
    window: Any, halflife: Any, times: Any, groups: Any, problem: Problem, backend: Backend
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
    unlimited = Rows(bounds=bounds, order=order, window=rows)
    if times is None:
        return _by_rows(unlimited, window, halflife), unlabelled
    return _by_times(unlimited, window, halflife, times, problem), unlabelled


def _with_decay(rows: Rows, halflife: Any) -> Rows:
    """Beyond these bounds no weight changes, and the arithmetic would overflow."""
    return rows._replace(halflife=min(max(float(halflife), 1e-280), 1e280))


def _by_rows(rows: Rows, window: Any, halflife: Any) -> Rows:
    for name, given in ("window", window), ("halflife", halflife):
        if isinstance(as_numpy_time(given), str | np.timedelta64):
            raise TypeError(f"{name} must count rows, not be {given!r}; a duration needs times")
    if window is not None:
        rows = rows._replace(window=options.integer("window", window, 1))
    return rows if halflife is None else _with_decay(rows, options.positive("halflife", halflife))


def _by_times(rows: Rows, window: Any, halflife: Any, times: Any, problem: Problem) -> Rows:
    order, bounds = rows.order, rows.bounds
    times = _read_times(times, problem)
    if isinstance(times, Block):
        values, low, _ = times
        # Complex numbers compare by their real parts first.
        _check_sorted(values if low is None else values + 1j * low, order, bounds)
    else:
        _check_sorted(times, order, bounds)
    if window is None and halflife is None:
        return rows
    ticks, per_second = _as_ticks(times) if isinstance(times, Block) else times, None
    if ticks is not None and ticks.dtype.kind in "mM":
        ticks, per_second = even_ticks(ticks, "times")
    if halflife is not None:
        rows = _with_decay(rows, _length("halflife", halflife, per_second))
    span = 0 if window is None else _length("window", window, per_second)
    if ticks is None:
        floats = _as_floats(times)
        gaps = _longest_gaps(times, floats, float(span)) if span else None
        return rows._replace(times=floats, time_spans=gaps)
    return rows._replace(
        ticks=np.ascontiguousarray(ticks).astype(np.int64, copy=False),
        tick_span=min(math.ceil(span), 2**64 - 1),
    )
