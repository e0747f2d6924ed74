"""The caller's data as variables to draw, each of which knows how to mark its axis."""

# Matplotlib's dates have no annotations.
# mypy: allow-untyped-calls

from __future__ import annotations

import datetime
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, ticker

from .._core.types import Array, Block, Columns, join_blocks
from .._data.kinds import DATETIMES, DURATIONS, TIMES, condensed, per_column
from .._data.tables import check_table, read_unchecked
from .effects import EffectsFit
from .line import LineFit
from .many import Fits
from .polynomial import PolynomialFit
from .summary import feature_labels

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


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
    kind: str
    zone: Any = None

    def minus(self, other: Variable, name: str) -> Variable:
        return Variable(
            name, self.values - other.values, DURATIONS if self.kind in TIMES else self.kind
        )

    def coordinates(self) -> Array:
        """The values, with dates as Matplotlib counts them."""
        if self.kind == DATETIMES:
            return np.asarray(self.values / _SECONDS["d"] + dates.date2num(np.datetime64(0, "s")))
        return self.values

    def set_ticks(self, axis: Any) -> None:
        if self.kind == DATETIMES:
            zone = self.zone or datetime.UTC
            axis.axis_date(zone)
            axis.set_major_locator(locator := dates.AutoDateLocator(zone, minticks=3, maxticks=8))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
        elif self.kind == DURATIONS:
            axis.labelpad += 8 * (axis.axes.name == "3d")  # 3-D labels do not make way for ticks
            span = np.ptp(self.values)
            unit = next((unit for unit, seconds in _SECONDS.items() if span >= 3 * seconds), "s")
            axis.set_major_locator(_DurationLocator(_SECONDS[unit]))
            axis.set_major_formatter(lambda value, _: f"{value / _SECONDS[unit]:.12g} {unit}")


def _zones(data: Any, columns: Columns, row: int) -> list[Any]:
    """Each column's time zone, if it has one, from a complete row."""
    if DATETIMES not in columns.kinds:
        return [None] * columns.width
    if not columns.library:
        return [getattr(time, "tzinfo", None) for time in np.ravel(np.asarray(data)[row])]
    from .._data import frames

    wrapped = frames.wrap(data, columns.argument)
    series = (
        [wrapped] if frames.is_series(wrapped) else map(wrapped.get_column, columns.names or ())
    )
    return [frames.zone_of(own) and own[row : row + 1].to_list()[0].tzinfo for own in series]


def _variables(data: Any, columns: Columns, row: int, default: str) -> list[Variable]:
    width = columns.width
    names = feature_labels(columns.names or ([default] if width == 1 else None), width)
    values = join_blocks(columns.blocks).values.T.astype(np.float64)
    described = names, values, per_column(columns.kinds, width), _zones(data, columns, row)
    return list(map(Variable, *described))


class Points(NamedTuple):
    """The rows that count."""

    features: list[Variable]
    observed: Variable
    fitted: Variable
    weights: Array | None


def as_features(features: list[Variable]) -> Columns:
    """In a form that a fit's `predict` takes."""
    values = np.column_stack([own.values.ravel() for own in features])
    shape = values.shape if len(features) > 1 else values.shape[:1]
    kinds = condensed([own.kind for own in features])
    return Columns("X", [Block(values, None, 0.0)], shape, kinds=kinds)


def read_points(result: Any, X: Any, y: Any, weights: Any = None) -> Points:
    if not hasattr(result, "predict") or isinstance(result, Fits):
        raise TypeError(f"result must be one fit, not {type(result).__name__}")
    if isinstance(result, EffectsFit):
        raise TypeError("a fit with absorbed effects has no one line to draw; plot its residuals")
    is_curve = isinstance(result, LineFit | PolynomialFit)
    names = None if is_curve else result.feature_names
    problem = check_table(read_unchecked(X, y, weights, "drop", "X", names), one_target=True)
    if weights is not None:
        problem.check_values()
    rows = np.flatnonzero(problem.row_weights())
    if not rows.size:
        raise ValueError("no rows are left to draw: each has a missing value or zero weight")
    complete = problem.with_rows(rows)
    fitted = np.asarray(result.predict(complete.x))
    if is_curve and fitted.shape == (len(rows), 1):
        fitted = fitted[:, 0]
    if fitted.ndim != 1:
        raise ValueError("result must be one fit of one target")
    (observed,) = _variables(y, complete.y, int(rows[0]), "y")
    features = _variables(X, complete.x, int(rows[0]), "x")
    return Points(features, observed, observed._replace(values=fitted), complete.weight_values)
