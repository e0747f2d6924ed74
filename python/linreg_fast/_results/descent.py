"""The result of gradient_descent."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .._backends import backend_of_result
from .._records import Array
from . import prediction
from .base import Result, lazy


class LineLoss(NamedTuple):
    """The objective of a descent on one feature and an intercept, weights and penalty included."""

    x_mean: float
    x_size: float  # the root of x's variance plus the penalty
    pull: float  # x's covariance with y, over its size
    y_mean: float
    y_spread: float

    def minimum(self) -> Array:
        slope = self.pull / (self.x_size or 1.0)
        return np.array([slope, self.y_mean - slope * self.x_mean])

    def at(self, slope: Any, intercept: Any) -> Any:
        least = max(self.y_spread**2 - self.pull**2, 0)
        miss = slope * self.x_mean + intercept - self.y_mean
        return least + (slope * self.x_size - self.pull) ** 2 + miss**2


class History(Result):
    """The course of a descent: n_iter + 1 rows, the start first."""

    # The state: the attributes below, then a LineLoss or None.
    _shown = ("loss", "params")

    @lazy
    def loss(self) -> Array:
        """The objective at each step: the mean squared error, plus the penalty if `alpha` > 0."""
        return np.asarray(self._state[0])

    @lazy
    def params(self) -> Array:
        """The slopes and, last, the intercept if there is one."""
        return np.asarray(self._state[1])


class DescentFit(Result):
    """Where a descent stopped, and how it got there."""

    # The state: a dict of the attributes below; the centre of X, its low parts and the fitted value
    # there; whether missing values were dropped.
    _shown = ("coef", "intercept", "mse", "n_iter", "converged", "backend")

    @lazy
    def coef(self) -> Array:
        """The slopes, of shape (p,)."""
        return np.asarray(self._state[0]["coef"])

    @property
    def intercept(self) -> float:
        """The fitted value at the origin; 0 with `intercept=False`."""
        return float(self._state[0]["intercept"])

    @property
    def mse(self) -> float:
        """The weighted mean of the squared residuals, without any penalty."""
        return float(self._state[0]["mse"])

    @property
    def n_iter(self) -> int:
        """The number of steps taken."""
        return int(self._state[0]["n_iter"])

    @property
    def converged(self) -> bool:
        """Whether the stopping test passed."""
        return bool(self._state[0]["converged"])

    @property
    def grad_norm(self) -> float:
        """The norm of the objective's gradient at the end, in the caller's units."""
        return float(self._state[0]["grad_norm"])

    @property
    def history(self) -> History | None:
        """Every step, if `history=True` was passed."""
        return self._state[0]["history"]  # type: ignore[no-any-return]

    @property
    def backend(self) -> str:
        """The backend that made the fit: "native" or "numba"."""
        return str(self._state[0]["backend"])

    @property
    def feature_names(self) -> tuple[Hashable, ...] | None:
        """The names of X's columns, if it had any."""
        return self._state[0]["feature_names"]  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Array:
        """Fitted values for new rows, as in `Fit.predict`."""
        _, centre, centre_low, value, drop = self._state
        x = prediction.read_features(X, len(self.coef), self.feature_names, self._state[0]["kinds"])
        backend = backend_of_result(self.backend)
        values = prediction.predict(
            backend, x, drop, centre, centre_low, self.coef[None], np.array([value])
        )
        return np.asarray(values[0])
