"""One solution with its penalty and its kind of covariance, and the inference that follows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import FEW_FEATURES, Array, Solution, Step, Table
from . import statistics
from .chebyshev import conversion
from .prediction import Projection, predict
from .sandwich import Sandwich


def empty_solution(features: int, targets: int, intercept: bool) -> Solution:
    """That of no rows: NaN throughout, and without a factor."""
    per_target = "intercept", "residual_rms", "target_spread", "centre_value", "centre_value_low"
    shapes: dict[str, Any] = dict.fromkeys(per_target, targets) | {"coef": (targets, features)}
    shapes |= dict.fromkeys(("centre", "centre_low"), features)
    fields: dict[str, Any] = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    unmerged = np.zeros(targets, bool)
    return Solution(Step.NONE, intercept, 0, 0, root_weight=np.nan, unmerged=unmerged, **fields)


class Estimate(NamedTuple):
    solution: Solution
    alphas: Any  # a float, or an array of one per target
    targets: list[int] | None = None  # which of the fit's targets these are, if not all
    apart: bool = False  # whether the estimate before this one has the same rows
    sandwich: Sandwich | None = None  # None for the classic covariance
    domain: Any = None  # of a polynomial. The solution is its series, and errors are its powers'.
    absorption: Any = None  # with fixed effects: see absorbing.py

    @property
    def coef(self) -> Array:
        return self.solution.coef

    def measure(self, statistic: Callable[[Solution], Array]) -> Array:
        return statistic(self.solution)

    def separate(self) -> list[Estimate]:
        """As a Batch does."""
        return [self]

    @property
    def features(self) -> int:
        return int(self.solution.coef.shape[1])

    @property
    def n_obs(self) -> int:
        return int(self.solution.n_obs)

    @property
    def rank(self) -> int:
        return self.solution.rank

    @property
    def parameters(self) -> int:
        """The number that the data determine."""
        return self.solution.rank + self.solution.has_intercept

    @property
    def freedom(self) -> int:
        return self.n_obs - self.parameters - statistics.absorbed(self.solution)

    @property
    def test_freedom(self) -> float:
        sandwich = self.sandwich
        return float(sandwich.freedom if sandwich else statistics.test_freedom(self.solution))

    @property
    def triangle(self) -> Array:
        return np.asarray(self.solution.factor[: self.rank, : self.rank])

    def projection(self, matrix: Array | None = None, offsets: Array | None = None) -> Projection:
        """By default, that which gives the fitted values."""
        own = self.solution
        matrix = own.coef if matrix is None else matrix
        return Projection(
            own.centre, own.centre_low, matrix, own.centre_value if offsets is None else offsets
        )

    def whole_factor(self) -> Array:
        """R of shape (rank, features), with every column in its own place."""
        factor = np.empty((self.rank, self.features))
        dependent = self.triangle @ self.solution.factor[: self.rank, self.rank :]
        factor[:, self.solution.order] = np.hstack([self.triangle, dependent])
        return factor

    def conditions(self) -> Array:
        """For each alpha. The factor is that of the least, and the others add rows to it."""
        alphas, p = np.atleast_1d(self.alphas), self.features
        conditions = np.where((alphas == 0) & (self.n_obs > 0), np.inf, np.nan)
        if self.solution.factor is None or p > max(FEW_FEATURES, self.n_obs):
            return conditions
        factor = self.whole_factor()
        for alpha in np.unique(alphas):
            root = np.sqrt(alpha - alphas.min()) / self.solution.root_weight
            rows = np.vstack([factor, root * np.eye(p)]) if root else factor
            conditions[alphas == alpha] = (
                np.linalg.cond(rows / statistics.norms(rows)) if len(rows) >= p else np.inf
            )
        return conditions

    def dependencies(self) -> Array:
        """For each dependent column, the row that takes x - centre to what is left of it."""
        rows = np.zeros((self.features - self.rank, self.features))
        multiples = self.solution.factor[: self.rank, self.rank :]
        rows[:, self.solution.order] = np.hstack([-multiples.T, np.eye(len(rows))])
        return rows

    def undetermined_parameters(self) -> Array:
        """Which of the slopes and, last, the intercept the data leave open."""
        solution = self.solution
        factor, rank, unknown = solution.factor, solution.rank, np.empty(self.features + 1, bool)
        unknown.fill(True)
        if factor is not None:
            unknown[solution.order[:rank]] = np.logical_or.reduce(factor[:rank, rank:], 1)
            unknown[-1] = solution.loose_intercept
        return unknown

    def whitener(self) -> tuple[Array, Array]:
        """A matrix and offsets that map x - centre to columns of unit, uncorrelated spread.

        The last is the constant 1 if there is an intercept. In these coordinates the classic
        covariance is a multiple of the identity, and robust ones do not square the condition.
        """
        from scipy.linalg.lapack import dtrtri

        statistics.refuse_if_penalized(self.alphas)
        matrix, rank = np.zeros((self.parameters, self.features)), self.rank
        if self.solution.factor is None:
            matrix[:] = np.nan
        elif rank:
            sizes = np.abs(self.triangle).max(axis=0)
            matrix[:rank, self.solution.order[:rank]] = dtrtri(self.triangle / sizes)[0].T / sizes
        return matrix, (np.arange(self.parameters) == rank).astype(np.float64)

    def _errors_of(self, combinations: Array, quiet: bool) -> Array:
        """Per target, the standard error of each column's combination of whitened parameters."""
        sizes = statistics.norms(combinations)
        if self.sandwich is None:
            return np.outer(statistics.error_scale(self.solution), sizes)
        directions = statistics.ratio(combinations, sizes)
        errors = np.where(sizes == 0, 0, self.sandwich.errors(directions, quiet))
        return np.asarray(np.outer(self.solution.residual_rms, sizes) * errors)

    def fitted_errors(self, backend: Backend, table: Table, drop: bool) -> Array:
        """Those of the fitted values at a table's rows."""
        return self._errors_of(self._whitened_rows(backend, table, drop), quiet=False)

    def leverages(self, backend: Backend, table: Table, drop: bool) -> Array:
        """For rows of weight 1."""
        whitened, root_weight = self._whitened_rows(backend, table, drop), self.solution.root_weight
        return np.asarray(np.einsum("ir,ir->r", whitened, whitened) / root_weight / root_weight)

    def _whitened_rows(self, backend: Backend, table: Table, drop: bool) -> Array:
        """A column for each row; NaN if it breaks a dependence."""

        def project(matrix: Array, offsets: Array | None = None) -> Array:
            offsets = np.zeros(len(matrix)) if offsets is None else offsets
            return predict(backend, table, self.projection(matrix, offsets), drop)

        solution, whitened = self.solution, project(*self.whitener())
        if solution.factor is None or self.rank == self.features:
            return whitened
        dependencies, pivots = self.dependencies(), solution.order[: self.rank]
        involved = pivots[dependencies[:, pivots].any(axis=0)]
        scaling = np.eye(self.features)[involved] / solution.spread[involved, None]
        # The multiples have errors of their own, which grow with the distance from the centre.
        distances = (dependencies[:, involved] != 0) @ np.abs(project(scaling))
        tolerances = solution.tolerance[self.rank :, None] * (4 + distances)
        whitened[:, (np.abs(project(dependencies)) > tolerances).any(axis=0)] = np.nan
        return whitened

    def whitened_parameters(self) -> Array:
        """Each slope, then the intercept, as a combination of whitened parameters."""
        matrix, offsets = self.whitener()
        if self.solution.has_intercept:
            matrix = np.column_stack([matrix, offsets - matrix @ self.solution.centre])
        return matrix if self.domain is None else matrix @ conversion(self.domain, self.features).T

    def inflation(self) -> Array:
        """The variance inflation factors."""
        p, parameters = self.features, self.whitened_parameters()
        if self.solution.factor is None:
            return np.full(p, np.inf if self.n_obs else np.nan)
        columns = self.whole_factor()
        if self.domain is not None:
            columns = columns @ np.linalg.inv(conversion(self.domain, p)[:p, :p])
        factors = statistics.square(statistics.norms(columns) * statistics.norms(parameters[:, :p]))
        factors[self.undetermined_parameters()[:p]] = np.inf
        return factors

    def standard_errors(self, backend: Backend, quiet: bool = True) -> Array:
        """(targets, features + 1), with NaN for an intercept that was not fitted."""
        statistics.refuse_if_penalized(self.alphas)
        solution, sandwich = self.solution, self.sandwich
        is_plain = self.domain is None and (sandwich is None or sandwich.is_plain)
        if is_plain and sandwich is None and type(solution) is Solution:
            is_plain = not (solution.known or solution.absorbed)
        if is_plain and solution.factor is not None:
            errors = backend.standard_errors(solution, sandwich and sandwich.roots)
            if solution.rank == errors.shape[1] - 1:
                return errors
        else:
            errors = np.full((len(solution.coef), self.features + 1), np.nan)
            parameters = self.whitened_parameters()
            errors[:, : parameters.shape[1]] = self._errors_of(parameters, quiet)
        errors[:, self.undetermined_parameters()] = np.nan
        return errors

    def centre_errors(self) -> Array:
        """As the field of a Solution, for a line."""

        def error_of(combination: Array) -> Any:
            return self._errors_of(combination[:, None], quiet=True)[0, 0]

        matrix, centre = self.whitener()
        slope, error = statistics.ratio(matrix[:, 0], error_of(matrix[:, 0])), error_of(centre)
        if not error:
            return np.zeros(2)
        along = error * (error_of(slope + centre / error) ** 2 / 2 - 1)
        return np.array([along, np.nan_to_num(error_of(centre - along * slope))])

    def covariance(self) -> Array:
        parameters, solution = self.whitened_parameters(), self.solution
        scales = solution.residual_rms if self.sandwich else statistics.error_scale(solution)
        sizes = statistics.norms(parameters)
        directions = statistics.ratio(parameters, sizes)
        inner = self.sandwich.covariance(directions) if self.sandwich else directions.T @ directions
        with np.errstate(over="ignore"):
            errors = np.outer(scales, sizes)
            covariance = inner * errors[:, None] * errors[:, :, None]
        unknown = self.undetermined_parameters()[: parameters.shape[1]]
        covariance[:, unknown] = covariance[:, :, unknown] = np.nan
        return np.asarray(covariance)

    def f_statistic(self) -> Array:
        """Per target, the Wald test of all parameters but a constant."""
        statistics.refuse_if_penalized(self.alphas)
        rank, solution, sandwich = self.rank, self.solution, self.sandwich
        has_scale = self.freedom > 0 or statistics.are_errors_known(solution)
        if rank == solution.own_constant or not has_scale or solution.factor is None:
            return np.full(len(solution.coef), np.nan)
        slopes, scale = solution.coef @ self.whole_factor().T, statistics.error_scale(solution)
        if solution.own_constant and sandwich is None:
            spread, rest = solution.target_spread, solution.residual_rms
            explained = statistics.ratio(spread - rest, scale) * statistics.ratio(
                spread + rest, scale
            )
            return np.asarray(explained.clip(0) / (rank - 1))
        if sandwich is None:
            whitened = statistics.ratio(slopes, scale[:, None])
            return np.asarray(statistics.square(whitened).sum(axis=1) / rank)
        whitened = statistics.ratio(slopes, solution.residual_rms[:, None])
        if sandwich.constant is None:
            return sandwich.wald(np.eye(self.parameters, rank), whitened)
        others = np.linalg.qr(sandwich.constant[:, None], mode="complete")[0][:, 1:]
        return sandwich.wald(others, whitened @ others)
