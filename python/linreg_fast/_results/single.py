"""The result of one regression, with one target or several."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._backends import backend_of_result
from .._inputs.columns import Columns
from .._inputs.kinds import Kinds
from .._records import Array
from . import prediction, statistics
from .base import Result, lazy, plain
from .solution import Solution

if TYPE_CHECKING:
    from .table import Table

# Each solution, with the numbers of its targets. There are several if targets lost different rows.
Parts = Sequence[tuple[Sequence[int], Solution]]

_FLOAT64 = np.dtype(np.float64)


class Fit(Result):
    """The result of `ols`, `ridge` or `Accumulator.fit`.

    With `y` of shape (n, k), attributes gain a leading axis of k. `n_obs`, `rank` and `condition`
    do so only if `missing="drop"` left the targets with different rows. The last two also do if the
    targets differ in rank, and `condition` if each has its own alpha.
    """

    # The state: Parts, or the bytes of one SolutionRecord; features; y's shape past its rows;
    # intercept; alpha, with bytes; backend; feature names; whether missing values were dropped;
    # kinds; whether it is weighted.
    _shown: tuple[str, ...] = ("coef", "intercept", "r2", "n_obs", "backend")

    @lazy
    def _parts(self) -> Parts:
        source, features, shape, intercept, alpha = self._state[:5]
        if not isinstance(source, bytes):
            return source  # type: ignore[no-any-return]
        targets = shape[0] if shape else 1
        return [
            (range(targets), Solution.read(source, features, targets, intercept, np.array([alpha])))
        ]

    def _per_target(self, compute: Callable[[Solution], Any]) -> Any:
        """Gather arrays with a leading axis of targets, and drop that axis for a 1-D y."""
        shape, parts = self._state[2], self._parts
        values = compute(parts[0][1])
        if len(parts) == 1:
            return values if shape else plain(values[0, ...])
        gathered = np.empty(shape + np.shape(values)[1:], np.result_type(values))
        for number, (targets, solution) in enumerate(parts):
            gathered[targets] = compute(solution) if number else values
        return gathered

    def _shared(self, compute: Callable[[Solution], Any]) -> Any:
        return compute(self._parts[0][1]) if len(self._parts) == 1 else self._per_target(compute)

    @lazy
    def coef(self) -> Array:
        """The slopes: shape (p,), or (k, p) for k targets."""
        source, features, shape = self._state[:3]
        if type(source) is bytes and not shape:
            coef: Array = np.frombuffer(
                source, _FLOAT64, features, 32
            )  # as solution_record, but faster
            return coef
        return self._per_target(lambda part: part.record.coef)  # type: ignore[no-any-return]

    @lazy
    def intercept(self) -> Any:
        """The fitted value at the origin; 0 with `intercept=False`."""
        source, features, shape = self._state[:3]
        if type(source) is bytes and not shape:
            return memoryview(source).cast("d")[4 + features]
        return self._per_target(lambda part: part.record.intercept)

    @lazy
    def r2(self) -> Any:
        """The share of y's variance explained; uncentred unless the model holds a constant."""
        return self._per_target(Solution.r2)

    @lazy
    def adjusted_r2(self) -> Any:
        """R² corrected for the number of parameters."""

        def adjusted(part: Solution) -> Array:
            freedom = part.freedom if part.freedom > 0 else np.nan
            total = part.n_obs - part.has_intercept - part.has_own_constant
            return np.asarray(1 - (1 - part.r2()) * total / freedom)

        return self._per_target(adjusted)

    @lazy
    def mse(self) -> Any:
        """The weighted mean of the squared residuals."""
        return self._per_target(lambda part: statistics.square(part.record.residual_rms))

    @lazy
    def sigma(self) -> Any:
        """The residual standard deviation, for a row of weight 1."""
        return self._per_target(lambda part: part.error_scale() * part.root_weight)

    @lazy
    def n_obs(self) -> Any:
        """The number of rows fitted: those not dropped and of positive weight."""
        if all(part.apart for _, part in self._parts[1:]):
            return self._parts[0][1].n_obs
        return self._shared(lambda part: part.n_obs)

    @lazy
    def rank(self) -> Any:
        """The number of independent features, the intercept not counted."""
        return self._shared(lambda part: part.rank)

    @lazy
    def condition(self) -> Any:
        """The condition number of the centred, scaled X, with its penalty rows for ridge."""
        conditions = self._shared(Solution.conditions)
        return conditions.item() if conditions.size == 1 else conditions

    @property
    def backend(self) -> str:
        """The backend that made the fit: "native" or "numba"."""
        return str(self._state[5])

    @property
    def feature_names(self) -> tuple[Hashable, ...] | None:
        """The names of X's columns, if it had any."""
        return self._state[6]  # type: ignore[no-any-return]

    @lazy
    def _errors(self) -> Array:
        return self._per_target(Solution.standard_errors)  # type: ignore[no-any-return]

    @lazy
    def _test_freedom(self) -> Array:
        return np.asarray(self._shared(lambda part: part.test_freedom))[..., None]

    @lazy
    def stderr(self) -> Array:
        """Standard errors of `coef`; NaN where the data do not determine a coefficient."""
        return self._errors[..., :-1]

    @lazy
    def intercept_stderr(self) -> Any:
        """The standard error of the intercept; NaN if none was fitted."""
        return plain(self._errors[..., -1])

    @lazy
    def tvalues(self) -> Array:
        """`coef / stderr`."""
        return statistics.ratio(self.coef, self.stderr)

    @lazy
    def pvalues(self) -> Array:
        """Two-sided p-values of `tvalues`, from Student's t."""
        return statistics.two_sided_p(self.tvalues, self._test_freedom)

    @lazy
    def cov(self) -> Array:
        """The covariance of the slopes and, last, the intercept if there is one."""
        return self._per_target(Solution.covariance)  # type: ignore[no-any-return]

    @lazy
    def fvalue(self) -> Any:
        """The F statistic of the hypothesis that all slopes are zero, under the chosen `cov`."""
        return self._per_target(Solution.f_statistic)

    @lazy
    def f_pvalue(self) -> Any:
        """The p-value of `fvalue`."""
        from scipy.special import fdtrc

        tested = self._shared(lambda part: part.rank - part.has_own_constant)
        return plain(np.asarray(fdtrc(tested, self._test_freedom[..., 0], self.fvalue)))

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals, shaped like `coef` plus a last axis of lower and upper ends."""
        return statistics.interval(self.coef, self.stderr, self._test_freedom, level)

    def _project(self, x: Columns, part: Solution, matrix: Array, offsets: Array) -> Array:
        p, record = part.features, part.record
        return prediction.predict(
            backend_of_result(self._state[5]),
            x,
            self._state[7],
            record.centre[:p],
            record.centre_low[:p],
            matrix,
            offsets,
        )

    @property
    def _kinds(self) -> Kinds | None:
        """What each feature measured. Old pickles have no such entry."""
        return next((entry for entry in self._state[8:9] if type(entry) is tuple), None)

    def _read_features(self, X: Any) -> Columns:
        return prediction.read_features(X, self._state[1], self._state[6], self._kinds)

    def _predict(self, x: Columns) -> Array:
        return self._per_target(  # type: ignore[no-any-return]
            lambda part: self._project(
                x, part, part.record.coef, part.record.centre[part.features :]
            )
        )

    def predict(self, X: Any) -> Array:
        """Fitted values for new rows: shape (n,), or (n, k).

        A frame's columns are matched by name. A missing value is an error, unless the fit was
        made with `missing="drop"`; then its row gives NaN. Each column must be of the kind, and in
        the unit, that was fitted.
        """
        return self._predict(self._read_features(X)).T

    def predict_interval(
        self, X: Any, level: float = 0.95, *, mean: bool = False, weights: Any = None
    ) -> Array:
        """Intervals for a new observation at each row: shape (n, 2), or (n, k, 2).

        With `mean=True`, the narrower intervals for the fitted value itself. Otherwise a weighted
        fit needs the new observations' `weights`. NaN where the data do not determine the value.
        """
        x = self._read_features(X)

        def errors_of(part: Solution) -> Array:
            def project(matrix: Array) -> Array:
                return self._project(x, part, matrix, np.zeros(len(matrix)))

            errors = part.errors_of(self._project(x, part, *part.whitener()))
            if part.record.factor.size and part.rank < part.features:
                errors[:, part.undetermined_points(project)] = np.nan
            return errors

        errors = self._per_target(errors_of)
        if not mean:
            sigma = np.asarray(self.sigma)[..., None]
            errors = np.hypot(
                errors,
                prediction.new_observation_errors(sigma, weights, x.shape[:1], self._state[9]),
            )
        # As in statsmodels, clusters do not lower the degrees of freedom here.
        freedom = np.asarray(self._shared(lambda part: part.freedom))[..., None]
        return np.moveaxis(statistics.interval(self._predict(x), errors, freedom, level), -2, 0)

    def summary(self, level: float = 0.95) -> Table:
        """A table of the coefficients and the fit: text that a notebook shows as HTML."""
        from .table import tabulate

        return tabulate(self, level)


class RidgeCVFit(Fit):
    """The result of `ridge_cv`: the ridge fit at the best alpha, and the search that found it."""

    _shown = ("alpha", *Fit._shown)

    @lazy
    def alpha(self) -> Any:
        """The alpha with the least leave-one-out error, one per target."""
        return plain(self._state[-3])

    @lazy
    def alphas(self) -> Array:
        """The grid that was searched."""
        return self._state[-2]  # type: ignore[no-any-return]

    @lazy
    def loo_mse(self) -> Array:
        """The weighted mean squared leave-one-out error, with a last axis over `alphas`."""
        return self._state[-1]  # type: ignore[no-any-return]
