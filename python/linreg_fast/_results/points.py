"""The caller's data as variables to draw, each of which knows how to mark its axis."""

# Matplotlib's dates have no annotations.
# mypy: allow-untyped-calls

from __future__ import annotations

import datetime
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, ticker

from .._core.types import Array, Columns
from .._data.columns import library_of
from .._data.tables import check_table, read_unchecked
from .line import LineFit
from .summary import feature_labels

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_DATES, _DURATIONS = (datetime.date, np.datetime64), (datetime.timedelta, np.timedelta64)


class _DurationLocator(ticker.AutoLocator):
    """Ticks at round numbers of a unit of time, on an axis in seconds."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds

    def tick_values(self, vmin: float, vmax: float) -> Any:
        return np.multiply(
            super().tick_values(vmin / self.seconds, vmax / self.seconds), self.seconds
        )


class Variable(NamedTuple):
    name: str
    values: Array  # times are in seconds, as they were fitted
    example: Any  # one value as the caller gave it, which tells the type and the time zone

    def minus(self, other: Variable, name: str) -> Variable:
        timed = isinstance(self.example, _DATES + _DURATIONS)
        return Variable(name, self.values - other.values, datetime.timedelta() if timed else 0)

    def coordinates(self) -> Array:
        """The values, with dates as Matplotlib counts them."""
        if isinstance(self.example, _DATES):
            return np.asarray(self.values / _SECONDS["d"] + dates.date2num(np.datetime64(0, "s")))
        return self.values

    def set_ticks(self, axis: Any) -> None:
        if isinstance(self.example, _DATES):
            zone = getattr(self.example, "tzinfo", None) or datetime.UTC
            axis.axis_date(zone)
            axis.set_major_locator(locator := dates.AutoDateLocator(zone, minticks=3, maxticks=8))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
        elif isinstance(self.example, _DURATIONS):
            axis.labelpad += 8 * (axis.axes.name == "3d")  # 3-D labels do not make way for ticks
            span = np.ptp(self.values)
            unit = next((unit for unit, seconds in _SECONDS.items() if span >= 3 * seconds), "s")
            axis.set_major_locator(_DurationLocator(_SECONDS[unit]))
            axis.set_major_formatter(lambda value, _: f"{value / _SECONDS[unit]:.12g} {unit}")


def _take(data: Any, rows: Array) -> Any:
    """Some rows, in the caller's own type, so with their units and names."""
    if library_of(data) in ("pandas", "pyarrow"):
        return data.take(rows)
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows]
    return data[rows] if hasattr(data, "__getitem__") else np.asanyarray(data)[rows]


def _variables(data: Any, columns: Columns, rows: Array, default: str) -> list[Variable]:
    first = _take(data, rows[:1])
    if columns.library:
        from .._data import frames

        wrapped = frames.wrap(first, columns.argument)
        series = (
            [wrapped] if frames.is_series(wrapped) else map(wrapped.get_column, columns.names or ())
        )
        examples = [
            (own.to_list() if getattr(own.dtype, "time_zone", None) else own.to_numpy())[0]
            for own in series
        ]
    else:
        examples = list(np.ravel(getattr(first, "magnitude", first)))  # pint warns if stripped
    names = feature_labels(
        columns.names or ([default] if columns.width == 1 else None), columns.width
    )
    values = (column for block in columns.blocks for column in block.values.T)
    return [
        Variable(name, column[rows].astype(np.float64), example)
        for name, column, example in zip(names, values, examples, strict=True)
    ]


def read_points(result: Any, X: Any, y: Any) -> tuple[list[Variable], Variable, Variable]:
    """The features, y and the fitted values, of the complete rows."""
    if not hasattr(result, "predict"):
        raise TypeError(f"result must be one fit, not {type(result).__name__}")
    names = getattr(result, "feature_names", None)
    problem = check_table(read_unchecked(X, y, None, "drop", "X", names), one_target=True)
    rows = np.flatnonzero(problem.row_weights())
    if not rows.size:
        raise ValueError("no rows are left to draw: each has a missing value")
    fitted = np.asarray(result.predict(X if len(rows) == problem.rows else _take(X, rows)))
    if isinstance(result, LineFit) and fitted.shape == (len(rows), 1):
        fitted = fitted[:, 0]
    if fitted.ndim != 1:
        raise ValueError("result must be one fit of one target")
    (observed,) = _variables(y, problem.y, rows, "y")
    return _variables(X, problem.x, rows, "x"), observed, observed._replace(values=fitted)
