"""The result of batches, groups and rolling windows."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import backend_of_result
from .._core.errors import NoStatisticError
from .._core.types import Array, Names, Solution
from .._data.tables import read_new_rows
from .._methods import statistics
from .._methods.many import are_determined
from .._methods.many_predictions import predict_groups, predict_stack
from .base import BACKEND, Result, lazy, stored
from .frames import Labelling, to_frame


class Fits(Result):
    """Many regressions. Each attribute has one entry per fit, and NaN for what its data leave open.

    Several targets of groups or windows add an axis after the first.
    """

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
        """Whether the data determine all of each fit's coefficients."""
        return are_determined(self._solution)

    @lazy
    def residuals(self) -> Array:
        """Each row under its own fit, shaped like y; NaN if it was dropped."""
        if self._solution.residuals is None:
            raise NoStatisticError("residuals were not computed; fit with residuals=True")
        return np.asarray(self._solution.residuals)

    @lazy
    def forecasts(self) -> Array:
        """Each row as the window at the previous row of its group predicts it."""
        if self._solution.forecasts is None:
            raise NoStatisticError("forecasts come from ols_rolling with residuals=True")
        return np.asarray(self._solution.forecasts)

    def _with_statistics(self) -> Solution:
        if self._solution.residual_rms is None:
            raise NoStatisticError("statistics were not computed; fit with stats=True")
        return self._solution

    @property
    def _freedom(self) -> Array:
        return np.atleast_1d(statistics.test_freedom(self._solution))

    @lazy
    def _errors(self) -> Array:
        statistics.refuse_if_penalized(self._alpha)
        return np.asarray(statistics.stored_errors(self._with_statistics())[..., 0, :])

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
        return statistics.two_sided_p(self.tvalues, self._freedom)

    @lazy
    def intercept_tvalue(self) -> Array:
        """`intercept / intercept_stderr`."""
        return statistics.ratio(self.intercept, self.intercept_stderr)

    @lazy
    def intercept_pvalue(self) -> Array:
        """Two-sided p-values of `intercept_tvalue`."""
        freedom = self._freedom[..., 0]
        return statistics.two_sided_p(self.intercept_tvalue, freedom)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals, shaped like `coef` plus a last axis of lower and upper ends."""
        return statistics.interval(self.coef, self.stderr, self._freedom, level)

    @lazy
    def r2(self) -> Array:
        """The share of y's variance explained."""
        return statistics.r_squared(self._with_statistics())[..., 0]

    @lazy
    def sigma(self) -> Array:
        """The residual standard deviations."""
        return statistics.sigma(self._with_statistics())[..., 0]

    def predict(self, X: Any, groups: Any = None) -> Array:
        """Fitted values for new rows, or NaN where the data of a fit do not determine them.

        For groups, each row takes the fit of its label in `groups`, and NaN if that is unseen. For
        a batch, X broadcasts as in the fit, and the result is laid out as y was. A missing value is
        an error, unless the fit was made with `missing="drop"`.
        """
        fits, own, backend = self._solution, self._labelling, backend_of_result(self._backend)
        if fits.centre is None:
            raise TypeError("windows predict through `forecasts`; fit with residuals=True")
        if (groups is None) != (own.groups is None):
            raise TypeError(
                "these fits are by group, so predict needs each row's label in groups"
                if groups is None
                else "these fits are a batch, so predict takes no groups"
            )
        x = read_new_rows(X, fits.rank, own.names, own.kinds, may_stack=groups is None)
        if own.groups is None:
            return predict_stack(backend, fits, x, own.axis, own.drop)
        return predict_groups(backend, fits, x, groups, own.groups, own.drop)

    def to_frame(self) -> Any:
        """One row per fit, in the data-frame library that X came from, or else pandas.

        pandas rows are indexed by group, by the input's index, or by position in the batch. Polars
        and Arrow have no index, so they get the groups as a first column, and null for NaN.
        Several targets have a row each, with one more level or column.
        """
        return to_frame(self, self._labelling)
