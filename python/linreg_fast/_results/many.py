"""The result of batches, groups and rolling windows."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import NoStatisticError
from .._core.types import Array, Names, Solution
from .._methods import statistics
from .base import BACKEND, Result, lazy, stored
from .frames import Labelling, to_frame


class Fits(Result):
    """Many regressions. Each attribute has one entry per fit, and NaN where `ok` is False."""

    __slots__ = ("_alpha", "_labelling", "_solution")
    _shown = ("coef", "intercept", "ok", "backend")

    def __init__(
        self, solution: Solution, alpha: float, backend_name: str, labelling: Labelling
    ) -> None:
        self._solution, self._alpha, self._labelling = solution, alpha, labelling
        self._backend, self._cache = backend_name, {}

    backend: str = BACKEND
    feature_names: Names | None = stored("_labelling.names", "The names of X's columns, if any.")
    groups: Array | None = stored("_labelling.groups", "The sorted labels, from `ols_grouped`.")
    n_obs: Array = stored("_solution.n_obs", "The number of rows in each fit.")

    @lazy
    def coef(self) -> Array:
        """The slopes, with a last axis over the features."""
        return self._solution.coef[..., 0, :]

    @lazy
    def intercept(self) -> Array:
        """The intercepts; 0 with `intercept=False`."""
        return self._solution.intercept[..., 0]

    @lazy
    def ok(self) -> Array:
        """Whether the data determine each fit."""
        return np.asarray(self._solution.step, bool)

    def _with_statistics(self) -> Solution:
        if self._solution.stderr is None:
            raise NoStatisticError("statistics were not computed; fit with stats=True")
        return self._solution

    @lazy
    def _errors(self) -> Array:
        statistics.refuse_if_penalized(self._alpha)
        return np.asarray(self._with_statistics().stderr[..., 0, :])

    @lazy
    def stderr(self) -> Array:
        """Standard errors of `coef`. This and the statistics below need `stats=True`."""
        return self._errors[..., :-1]

    @lazy
    def intercept_stderr(self) -> Array:
        """Standard errors of the intercepts."""
        return self._errors[..., -1]

    @lazy
    def tvalues(self) -> Array:
        """`coef / stderr`."""
        return statistics.ratio(self.coef, self.stderr)

    @lazy
    def pvalues(self) -> Array:
        """Two-sided p-values of `tvalues`."""
        return statistics.two_sided_p(self.tvalues, statistics.freedom(self._solution))

    @lazy
    def r2(self) -> Array:
        """The share of y's variance explained."""
        return statistics.r_squared(self._with_statistics())[..., 0]

    @lazy
    def sigma(self) -> Array:
        """The residual standard deviations."""
        return statistics.sigma(self._with_statistics())[..., 0]

    def to_frame(self) -> Any:
        """One row per fit, in the data-frame library that X came from, or else pandas.

        pandas rows are indexed by group, by the input's index, or by position in the batch. Polars
        and Arrow have no index, so they get the groups as a first column, and null for NaN.
        """
        return to_frame(self, self._labelling)
