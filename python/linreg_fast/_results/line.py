"""The result of fit_line."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import numpy as np

from .._backends import backend_of_result
from .._core.types import Array, Kinds, Solution
from .._data import options
from .._methods import statistics
from .._methods.prediction import with_scatter
from .base import BACKEND, Result, fixed, lazy, unboxed
from .positions import along_axis, distances_from


class LineFit(Result):
    """The line y = slope * x + intercept.

    Attributes are numbers for one line. For many, they are arrays over the axes not fitted.
    """

    __slots__ = ("_axis", "_drop", "_kinds", "_solution", "_weighted")
    _shown = ("slope", "intercept", "r2", "n_obs", "backend")

    def __init__(
        self,
        solution: Solution,
        backend_name: str,
        kinds: Kinds,
        drop: bool,
        weighted: bool,
        axis: Any,
    ) -> None:
        """`axis` is the one that was fitted, counted from the end; None for one line."""
        self._solution, self._backend, self._kinds = solution, backend_name, kinds
        self._drop, self._weighted, self._axis = drop, weighted, axis
        self._cache = {}

    backend: str = BACKEND
    slope: Any = fixed(attrgetter("_solution.slope"), "The change in y per unit of x.")

    @lazy
    def intercept(self) -> Any:
        """The fitted value at x = 0; 0 with `intercept=False`."""
        return unboxed(self._solution.intercept[..., 0])

    @lazy
    def _errors(self) -> Array:
        solution = self._solution
        errors = statistics.stored_errors(solution)
        if errors is None:
            errors = backend_of_result(self._backend).standard_errors(solution, None)
        return np.asarray(errors[..., 0, :])

    @property
    def _has_known_errors(self) -> bool:
        return statistics.are_errors_known(self._solution)

    @lazy
    def _freedom(self) -> Array:
        freedom = np.asarray(statistics.test_freedom(self._solution))
        return freedom[..., 0] if freedom.ndim else np.broadcast_to(freedom, np.shape(self.slope))

    @lazy
    def slope_stderr(self) -> Any:
        """The standard error of the slope."""
        return unboxed(self._errors[..., 0])

    @lazy
    def intercept_stderr(self) -> Any:
        """The standard error of the intercept; NaN if none was fitted."""
        return unboxed(self._errors[..., 1])

    @lazy
    def tvalue(self) -> Any:
        """`slope / slope_stderr`."""
        return unboxed(statistics.ratio(self.slope, self.slope_stderr))

    @lazy
    def pvalue(self) -> Any:
        """The two-sided p-value of a zero slope."""
        return unboxed(statistics.two_sided_p(self.tvalue, self._freedom))

    @lazy
    def r2(self) -> Any:
        """The share of y's variance explained; uncentred unless the model holds a constant."""
        return unboxed(statistics.r_squared(self._solution)[..., 0])

    @lazy
    def mse(self) -> Any:
        """The weighted mean of the squared residuals."""
        return unboxed(statistics.square(self._solution.residual_rms[..., 0]))

    @lazy
    def sigma(self) -> Any:
        """The residual standard deviation, for a point of weight 1."""
        return unboxed(statistics.sigma(self._solution)[..., 0])

    @lazy
    def n_obs(self) -> Any:
        """The number of points fitted."""
        count = self._solution.n_obs
        return count if self._axis is not None else int(count)

    def conf_int(self, level: float = 0.95) -> Array:
        """The slope's confidence interval, with a last axis of lower and upper ends."""
        return statistics.interval(self.slope, self.slope_stderr, self._freedom, level)

    def _distances(self, x: Any) -> tuple[Array, Any]:
        centre, low = self._solution.centre[..., 0], self._solution.centre_low[..., 0]
        return distances_from(centre, low, x, self._axis, self._kinds, self._drop)

    def predict(self, x: Any) -> Any:
        """Fitted values at x.

        For many lines, a 1-D x runs along the fitted axis, as it does in `fit_line`, and a scalar
        gives one value per line. x must be of the kind, and in the unit, that was fitted.
        """
        values, aligned = self._distances(x)
        values *= aligned(self.slope)
        values += aligned(self._solution.centre_value[..., 0])
        return unboxed(np.asarray(values))

    def predict_interval(
        self, x: Any, level: float = 0.95, *, mean: bool = False, weights: Any = None
    ) -> Array:
        """Intervals for a new observation, shaped like `predict(x)` plus an axis of 2.

        With `mean=True`, the narrower intervals for the fitted value itself. Otherwise a weighted
        fit needs the new observations' `weights`, shaped like x.
        """
        distances, aligned = self._distances(x)
        solution, from_slope = self._solution, distances * aligned(self.slope_stderr)
        if (robust := getattr(solution, "centre_errors", None)) is None:
            at_centre = statistics.error_scale(solution)[..., 0] * solution.has_intercept
        else:
            from_slope, at_centre = from_slope + aligned(robust[..., 0]), robust[..., 1]
        errors = np.hypot(from_slope, aligned(at_centre))
        if not mean:
            given = options.new_weights(weights, self._weighted, np.shape(x))
            given = None if given is None else along_axis(self._axis, given)
            sigma = 1.0 if self._has_known_errors else aligned(self.sigma)
            errors = with_scatter(errors, sigma, given)
        return statistics.interval(self.predict(x), errors, aligned(self._freedom), level)
