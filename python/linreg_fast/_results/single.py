"""The result of one regression, with one target or several."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend, backend_of_result
from .._core.errors import NoStatisticError
from .._core.types import Array, Columns, Names, Schema, Solution, Table, as_tuple
from .._data import options
from .._data.tables import read_features
from .._methods import statistics
from .._methods.estimate import Estimate
from .._methods.gaps import Batch
from .._methods.likelihood import whitened_likelihood
from .._methods.prediction import Projection, predict, with_scatter
from .._methods.sandwich import Sandwich
from .._methods.targets import Part
from .._methods.wald import read_restrictions, wald_statistic
from .base import BACKEND, Result, lazy, stored, stores, unboxed
from .frames import parameter_frame

stores(Batch, Estimate, Sandwich)
_COEF = attrgetter("coef")


class WaldTest(NamedTuple):
    """An F test. For several targets, each number that may differ among them is an array."""

    statistic: Any
    pvalue: Any
    df: tuple[int, Any]  # of the numerator and the denominator


class Fit(Result):
    """The result of `ols`, `ridge` or `Accumulator.fit`.

    With `y` of shape (n, k), attributes gain a leading axis of k. `n_obs`, `rank` and `condition`
    do so only if `missing="drop"` left the targets with different rows. The last two also do if the
    targets differ in rank, and `condition` if each has its own alpha.
    """

    __slots__ = ("_estimates", "_log_weights", "_module", "_residuals", "_schema")
    _shown: tuple[str, ...] = ("coef", "intercept", "r2", "n_obs", "backend")

    def __init__(
        self,
        estimates: Sequence[Part],
        schema: Schema,
        backend_name: str,
        log_weights: Any = 0.0,
        X: Any = None,
        residuals: Array | None = None,
    ) -> None:
        """Of X, it keeps only the name of its class's module."""
        self._estimates, self._schema, self._backend = estimates, schema, backend_name
        self._log_weights, self._residuals = log_weights, residuals
        self._module = X.library if type(X) is Columns else type(X).__module__
        self._cache = {}

    backend: str = BACKEND
    feature_names: Names | None = stored("_schema.names", "The names of X's columns, if any.")
    target_names: Names | None = stored("_schema.target_names", "The same of y.")

    def _per_target(self, compute: Callable[[Any], Any], parts: Sequence[Part] = ()) -> Any:
        """Gather arrays with a leading axis of targets, and drop that axis for a 1-D y."""
        shape, parts = self._schema.target_shape, parts or self._estimates
        values = compute(parts[0])
        if len(parts) == 1:
            return values if shape else values[0] if values.ndim > 1 else values.item()
        gathered = np.empty(shape + np.shape(values)[1:], np.result_type(values))
        for number, part in enumerate(parts):
            gathered[part.targets] = compute(part) if number else values
        return gathered

    def _shared(self, compute: Callable[[Any], Any], parts: Sequence[Part] = ()) -> Any:
        parts = parts or self._estimates
        return compute(parts[0]) if len(parts) == 1 else self._per_target(compute, parts)

    def _measured(self, statistic: Callable[[Solution], Array]) -> Any:
        return self._per_target(lambda part: part.measure(statistic))

    @lazy
    def _separate(self) -> list[Estimate]:
        """For what a Batch cannot compute of all its targets at once."""
        return [own for part in self._estimates for own in part.separate()]

    @lazy
    def coef(self) -> Array:
        """The slopes: shape (p,), or (k, p) for k targets."""
        return self._per_target(_COEF)  # type: ignore[no-any-return]

    @lazy
    def intercept(self) -> Any:
        """The fitted value at the origin; 0 with `intercept=False`."""
        return self._measured(attrgetter("intercept"))

    @lazy
    def r2(self) -> Any:
        """The share of y's variance explained; uncentred unless the model holds a constant."""
        return self._measured(statistics.r_squared)

    @lazy
    def adjusted_r2(self) -> Any:
        """R² corrected for the number of parameters."""
        return self._measured(statistics.adjusted_r_squared)

    @lazy
    def mse(self) -> Any:
        """The weighted mean of the squared residuals."""
        return self._measured(lambda solution: statistics.square(solution.residual_rms))

    @lazy
    def sigma(self) -> Any:
        """The residual standard deviation, for a row of weight 1."""
        return self._measured(statistics.sigma)

    @lazy
    def rss(self) -> Any:
        """The weighted sum of the squared residuals. With known errors, this is χ²."""
        return self._measured(lambda solution: statistics.square(statistics.root_squares(solution)))

    @lazy
    def residuals(self) -> Array:
        """y less the fitted values, shaped like y; NaN in a row with a missing value."""
        if self._residuals is None:
            raise NoStatisticError("residuals were not computed; fit by ols with residuals=True")
        return self._residuals

    @lazy
    def loglik(self) -> Any:
        """The Gaussian log-likelihood, at the variance that makes it greatest."""
        return self._measured(whitened_likelihood) + self._log_weights / 2

    @property
    def _is_penalized(self) -> bool:
        return any(np.any(part.alphas) for part in self._estimates)

    @property
    def _shown_parameters(self) -> int:
        return self._schema.features + self._estimates[0].solution.has_intercept

    @property
    def _constants(self) -> Any:
        """The number of parameters beside the slopes."""
        return self._shared(lambda p: p.solution.has_intercept + statistics.absorbed(p.solution))

    @property
    def _parameter_count(self) -> Any:
        if self._is_penalized:
            raise NoStatisticError("aic and bic count parameters, which ridge shrinks; use ols")
        return self.rank + self._constants

    @lazy
    def aic(self) -> Any:
        """Akaike's information criterion. As in statsmodels, the variance is not a parameter."""
        return 2 * self._parameter_count - 2 * self.loglik

    @lazy
    def bic(self) -> Any:
        """Schwarz's criterion, likewise."""
        rows = np.maximum(self.n_obs, 1)
        return unboxed(np.asarray(np.log(rows) * self._parameter_count - 2 * self.loglik))

    @lazy
    def df_resid(self) -> Any:
        """The residual degrees of freedom: rows less the parameters that they determine."""
        left = self.n_obs - self.rank - self._constants
        return unboxed(np.asarray(np.maximum(left, 0)))

    @lazy
    def n_obs(self) -> Any:
        """The number of rows fitted: those not dropped and of positive weight."""
        first, *others = self._estimates
        same_rows = all(isinstance(part, Estimate) and part.apart for part in others)
        return first.n_obs if same_rows else self._per_target(lambda part: part.n_obs)

    @lazy
    def rank(self) -> Any:
        """The number of independent features, the intercept not counted."""
        return self._shared(lambda part: part.rank)

    @lazy
    def condition(self) -> Any:
        """The condition number of the centred, scaled X, with its penalty rows for ridge."""
        conditions = self._shared(Estimate.conditions, self._separate)
        return conditions.item() if conditions.size == 1 else conditions

    @lazy
    def _errors(self) -> Array:
        backend = backend_of_result(self._backend)
        return self._per_target(lambda part: part.standard_errors(backend))  # type: ignore[no-any-return]

    @property
    def _has_known_errors(self) -> bool:
        return statistics.are_errors_known(self._estimates[0].solution)

    @property
    def _test_freedom(self) -> Any:
        """One number, or a column with one for each target."""
        freedom = self._shared(lambda part: part.test_freedom)
        return freedom if type(freedom) is float else freedom[:, None]

    @lazy
    def stderr(self) -> Array:
        """Standard errors of `coef`; NaN where the data do not determine a coefficient."""
        return self._errors[..., :-1]

    @lazy
    def intercept_stderr(self) -> Any:
        """The standard error of the intercept; NaN if none was fitted."""
        return unboxed(self._errors[..., -1])

    @lazy
    def tvalues(self) -> Array:
        """`coef / stderr`."""
        return statistics.ratio(self.coef, self._errors[..., :-1])

    @lazy
    def pvalues(self) -> Array:
        """Two-sided p-values of `tvalues`, from Student's t."""
        return statistics.two_sided_p(self.tvalues, self._test_freedom)

    @lazy
    def intercept_tvalue(self) -> Any:
        """`intercept / intercept_stderr`."""
        return unboxed(statistics.ratio(self.intercept, self.intercept_stderr))

    @lazy
    def intercept_pvalue(self) -> Any:
        """The two-sided p-value of `intercept_tvalue`."""
        freedom = np.squeeze(self._test_freedom)
        return unboxed(statistics.two_sided_p(self.intercept_tvalue, freedom))

    def _of_rows(self, compute: Callable[[Estimate], Array]) -> Array:
        """For what depends on X alone: one for all targets, unless they differ in rows or rank."""
        if len(self._separate) == 1:
            return np.asarray(compute(self._separate[0]))
        each = self._per_target(lambda part: compute(part)[None], self._separate)
        return np.asarray(each)

    @lazy
    def vif(self) -> Array:
        """Each feature's variance inflation factor: about the means, or about 0 without an
        intercept. It is infinite for a dependent one."""
        return self._of_rows(Estimate.inflation)

    @lazy
    def cov(self) -> Array:
        """The covariance of the slopes and, last, the intercept if there is one."""
        return self._per_target(Estimate.covariance, self._separate)  # type: ignore[no-any-return]

    @lazy
    def fvalue(self) -> Any:
        """The F statistic of the hypothesis that all slopes are zero, under the chosen `cov`."""
        return self._per_target(Estimate.f_statistic, self._separate)

    @lazy
    def f_pvalue(self) -> Any:
        """The p-value of `fvalue`."""
        tested = self._shared(lambda part: part.rank - part.solution.own_constant, self._separate)
        return unboxed(statistics.upper_f(self.fvalue, tested, np.squeeze(self._test_freedom)))

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals, shaped like `coef` plus a last axis of lower and upper ends."""
        return statistics.interval(self.coef, self.stderr, self._test_freedom, level)

    def wald_test(self, restrictions: Any, values: Any = 0) -> WaldTest:
        """The F test that restrictions @ parameters = values, under the fit's own `cov`.

        Args:
            restrictions: Feature names, or "intercept", to restrict each. Or a matrix with a column
                for each slope and then any intercept.
            values: One for all restrictions, or one for each.

        The test is NaN if the data do not determine what it restricts.
        """
        p, first = self._schema.features, self._separate[0]
        names = self.feature_names or tuple(f"x{j}" for j in range(p))
        size = p + first.solution.has_intercept
        matrix, wanted = read_restrictions(restrictions, values, names, size)
        parameters = np.column_stack([np.atleast_2d(self.coef), np.atleast_1d(self.intercept)])
        departures = parameters[:, :size] @ matrix.T - wanted
        statistic = self._per_target(
            lambda part: wald_statistic(part, matrix, departures[part.targets or slice(None)]),
            self._separate,
        )
        freedom = unboxed(np.squeeze(self._test_freedom))
        pvalue = unboxed(statistics.upper_f(statistic, len(matrix), freedom))
        return WaldTest(statistic, pvalue, (len(matrix), freedom))

    def to_frame(self, level: float = 0.95) -> Any:
        """A row per parameter, and per target, in the data-frame library of X or else pandas.

        The columns are coef, stderr, tvalue, pvalue, and the interval's low and high. A ridge fit
        has only the first. Polars and Arrow get the names as columns, in place of an index.
        """
        return parameter_frame(self, level)

    def _read_rows(self, backend: Backend, X: Any) -> Table:
        return read_features(backend, X, self._schema)

    def leverage(self, X: Any, weights: Any = None) -> Array:
        """The leverage of each row: for the rows fitted, the diagonal of the hat matrix.

        A weighted fit needs the rows' `weights`. The shape is (n,), or (n, k) if the targets differ
        in their rows or rank.
        """
        backend, schema = backend_of_result(self._backend), self._schema
        table = self._read_rows(backend, X)
        given = options.row_weights(weights, schema.weighted, table.rows)
        each = self._of_rows(lambda part: part.leverages(backend, table, schema.drop))
        return np.transpose(each * given)

    @lazy
    def _predictor(self) -> tuple[Backend, Projection | None]:
        """With one centre for all targets, a single projection gives the result in its shape."""
        (first, *others), backend = self._estimates, backend_of_result(self._backend)
        return backend, None if others or isinstance(first, Batch) else first.projection(self.coef)

    def _predict_each(self, backend: Backend, table: Table) -> Array:
        return self._per_target(  # type: ignore[no-any-return]
            lambda part: predict(backend, table, part.projection(), self._schema.drop)
        )

    def predict(self, X: Any) -> Array:
        """Fitted values for new rows: shape (n,), or (n, k).

        A frame's columns are matched by name. A missing value is an error, unless the fit was
        made with `missing="drop"`; then its row gives NaN. Each column must be of the kind, and in
        the unit, that was fitted.
        """
        (backend, projection), schema = self._predictor, self._schema
        table = read_features(backend, X, schema)
        if projection is None:
            return self._predict_each(backend, table).T
        values = predict(backend, table, projection, schema.drop)
        return values.T if schema.target_shape else values

    def predict_interval(
        self, X: Any, level: float = 0.95, *, mean: bool = False, weights: Any = None
    ) -> Array:
        """Intervals for a new observation at each row: shape (n, 2), or (n, k, 2).

        With `mean=True`, the narrower intervals for the fitted value itself. Otherwise a weighted
        fit needs the new observations' `weights`. NaN where the data do not determine the value.
        """
        backend, schema = backend_of_result(self._backend), self._schema
        table = self._read_rows(backend, X)
        is_known = self._has_known_errors
        errors = self._per_target(
            lambda part: part.fitted_errors(backend, table, schema.drop), self._separate
        )
        if not mean:
            given = options.new_weights(weights, schema.weighted, (table.rows,))
            sigma = 1.0 if is_known else np.asarray(self.sigma)[..., None]
            errors = with_scatter(errors, sigma, given)
        # As in statsmodels, clusters do not lower the degrees of freedom here.
        freedom = np.asarray(self._shared(lambda part: part.freedom, self._separate))[..., None]
        fitted = self._predict_each(backend, table)
        ends = statistics.interval(fitted, errors, math.inf if is_known else freedom, level)
        return np.moveaxis(ends, -2, 0)

    def _without_factors(self) -> Fit:
        """A copy of the order of the coefficients, which can still predict."""
        parts = [
            part._replace(solution=as_tuple(Solution, part.solution)._replace(factor=None))
            for part in self._separate
        ]
        return Fit(parts, self._schema, self._backend)

    def _notes(self, target: int) -> list[str]:
        """The lines under a target's table in the summary."""

        def own(name: str) -> Any:
            return np.broadcast_to(getattr(self, name), self._schema.targets)[target]

        notes = [
            f"R² {own('r2'):.6g}   adjusted R² {own('adjusted_r2'):.6g}   "
            f"F {own('fvalue'):.6g} (p {own('f_pvalue'):.3g})",
            f"rows {own('n_obs')}   rank {own('rank')}   condition {own('condition'):.4g}   "
            f"sigma {own('sigma'):.6g}",
        ]
        if self._has_known_errors:
            notes.append(f"χ² {own('rss'):.6g} on {own('df_resid')} degrees of freedom")
        return notes

    def summary(self, level: float = 0.95) -> str:
        """A table of the coefficients and the fit: text that a notebook shows as HTML."""
        from .summary import tabulate

        return tabulate(self, level)
