"""The result of fit_line."""

from __future__ import annotations

import math
import struct
from typing import Any

import numpy as np

from .._inputs.columns import read_columns, refuse_bad_values
from .._records import CENTRE_HI, CENTRE_LO, CENTRE_VALUE, RESIDUAL_RMS, Array
from . import statistics
from .base import Result, lazy, plain
from .members import Members
from .prediction import new_observation_errors
from .solution import Solution

_COEFFICIENTS = struct.Struct("2d")


class LineFit(Result):
    """The line y = slope * x + intercept.

    Attributes are numbers for one line. For many, they are arrays over the axes not fitted.
    """

    # The state: the bytes of a SolutionRecord, or (slope, intercept, Members, fitted axis); whether
    # there is an intercept; backend; whether missing values were dropped; the kinds of x;
    # whether it is weighted.
    _shown = ("slope", "intercept", "r2", "n_obs", "backend")
    __slots__ = {  # noqa: RUF023
        "slope": "The change in y per unit of x.",
        "intercept": "The fitted value at x = 0; 0 with `intercept=False`.",
    }
    slope: Any
    intercept: Any

    def __init__(self, source: Any, *state: Any) -> None:
        # The native fit_default_line does the same for a single line.
        super().__init__(source, *state)
        values = _COEFFICIENTS.unpack_from(source, 32) if type(source) is bytes else source
        if type(source) is not bytes:
            values[0].flags.writeable = values[1].flags.writeable = False
        object.__setattr__(self, "slope", values[0])
        object.__setattr__(self, "intercept", values[1])

    @lazy
    def _members(self) -> Members:
        source, intercept = self._state[:2]
        if type(source) is not bytes:
            return source[2]  # type: ignore[no-any-return]
        solution = Solution.read(source, 1, 1, intercept, np.zeros(1))
        record = solution.record
        spread, centre = float(record.spread[0]), float(record.centre[0])
        details = [
            1 / spread,
            math.hypot(1, centre / spread),
            record.residual_rms[0],
            record.spread[1],
        ]
        details += [solution.root_weight, centre, record.centre_low[0], record.centre[1]]
        return Members(np.array(details), np.array(solution.n_obs), 1, intercept)

    @lazy
    def slope_stderr(self) -> Any:
        """The standard error of the slope."""
        return plain(self._members.stderr()[..., 0])

    @lazy
    def intercept_stderr(self) -> Any:
        """The standard error of the intercept; NaN if none was fitted."""
        return plain(self._members.intercept_stderr())

    @lazy
    def tvalue(self) -> Any:
        """`slope / slope_stderr`."""
        return plain(statistics.ratio(self.slope, self.slope_stderr))

    @lazy
    def pvalue(self) -> Any:
        """The two-sided p-value of a zero slope."""
        return plain(statistics.two_sided_p(self.tvalue, self._members.freedom()))

    @lazy
    def r2(self) -> Any:
        """The share of y's variance explained; uncentred unless the model holds a constant."""
        return plain(self._members.r2())

    @lazy
    def mse(self) -> Any:
        """The weighted mean of the squared residuals."""
        return plain(statistics.square(self._members.detail(RESIDUAL_RMS)))

    @lazy
    def sigma(self) -> Any:
        """The residual standard deviation, for a point of weight 1."""
        return plain(self._members.sigma())

    @lazy
    def n_obs(self) -> Any:
        """The number of points fitted."""
        return plain(self._members.n_obs)

    @property
    def backend(self) -> str:
        """The backend that made the fit: "native" or "numba"."""
        return str(self._state[2])

    def conf_int(self, level: float = 0.95) -> Array:
        """The slope's confidence interval, with a last axis of lower and upper ends."""
        return statistics.interval(self.slope, self.slope_stderr, self._members.freedom(), level)

    def _distances(self, x: Any) -> tuple[Array, Any]:
        """x minus the centre, and a function that lines a per-line array up with that."""
        scalar = not hasattr(x, "__len__") or getattr(x, "ndim", None) == 0
        columns = read_columns([x] if scalar else x, "x")
        columns.check_kinds(self._state[4])
        values, low, _ = columns.joined()
        axis = None if type(self._state[0]) is bytes else self._state[0][3]
        if scalar:
            shape: tuple[int, ...] = ()
        elif axis is not None and values.ndim == 1:
            shape = (-1,) + (1,) * (-1 - axis)
        else:
            shape = values.shape

        def aligned(array: Any) -> Any:
            return array if axis is None or scalar else np.expand_dims(array, axis)

        if not np.isfinite(values).all():
            refuse_bad_values([columns], self._state[3])
        members = self._members
        lines = np.shape(aligned(self.slope))
        if any(1 not in (a, b) and a != b for a, b in zip(shape[::-1], lines[::-1], strict=False)):
            raise ValueError(
                f"x has shape {shape}, which does not broadcast with the lines' {lines}"
            )
        distances = np.subtract(
            values.reshape(shape), aligned(members.detail(CENTRE_HI)), dtype=np.float64
        )
        if low is not None:
            distances += low.reshape(shape)
        distances -= aligned(members.detail(CENTRE_LO))
        return distances, aligned

    def predict(self, x: Any) -> Any:
        """Fitted values at x.

        For many lines, a 1-D x runs along the fitted axis, as it does in `fit_line`, and a scalar
        gives one value per line. x must be of the kind, and in the unit, that was fitted.
        """
        values, aligned = self._distances(x)
        values *= aligned(self.slope)
        values += aligned(self._members.detail(CENTRE_VALUE))
        return plain(np.asarray(values))

    def predict_interval(
        self, x: Any, level: float = 0.95, *, mean: bool = False, weights: Any = None
    ) -> Array:
        """Intervals for a new observation, shaped like `predict(x)` plus an axis of 2.

        With `mean=True`, the narrower intervals for the fitted value itself. Otherwise a weighted
        fit needs the new observations' `weights`, shaped like x.
        """
        distances, aligned = self._distances(x)
        members = self._members
        at_centre = members.error_scale() * members.has_intercept
        errors = np.hypot(distances * aligned(self.slope_stderr), aligned(at_centre))
        if not mean:
            if np.ndim(weights) == 1 and np.ndim(aligned(self.sigma)):  # along the fitted axis
                weights = np.reshape(weights, (-1,) + (1,) * (-1 - self._state[0][3]))
            if np.ndim(weights):
                weights = np.broadcast_to(weights, errors.shape)
            errors = np.hypot(
                errors,
                new_observation_errors(aligned(self.sigma), weights, errors.shape, self._state[5]),
            )
        return statistics.interval(self.predict(x), errors, aligned(members.freedom()), level)
