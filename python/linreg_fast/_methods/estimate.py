"""One solved problem: targets that share their rows, with what inference needs to know."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._records import FEW_FEATURES, NO_ROWS, Array, SolutionRecord, solution_record
from . import statistics
from .sandwich import Sandwich


class Solution(NamedTuple):
    record: SolutionRecord  # without a factor if the problem was too wide for one
    has_intercept: bool
    penalized: bool
    alphas: Any  # one, or one per target
    sandwich: Sandwich | None = None
    apart: Any = False  # whether the solution before this one has the same rows

    @classmethod
    def read(
        cls, data: bytes, features: int, targets: int, intercept: bool, alphas: Array
    ) -> Solution:
        record = solution_record(np.frombuffer(data), features, targets)
        return cls(record, intercept, bool(alphas.any()), alphas)

    @classmethod
    def without_factor(
        cls, features: int, targets: int, intercept: bool, alphas: Array
    ) -> Solution:
        """The solution of no rows, which is NaN throughout, and may be filled in."""
        record = SolutionRecord(
            np.array([NO_ROWS, 0, np.nan, 0]),
            np.full((targets, features), np.nan),
            np.full(targets, np.nan),
            np.full(targets, np.nan),
            np.full(features + targets, np.nan),
            np.full(features + targets, np.nan),
            np.full(features + targets, np.nan),
            np.empty(0),
            np.empty((0, 0)),
            np.empty(0),
            np.zeros(targets),
            np.ones(1),
            np.zeros(1),
        )
        return cls(record, intercept, bool(alphas.any()), alphas)

    @property
    def features(self) -> int:
        return int(self.record.coef.shape[1])

    @property
    def n_obs(self) -> int:
        return int(self.record.header[1])

    @property
    def root_weight(self) -> float:
        return float(self.record.header[2])

    @property
    def rank(self) -> int:
        return int(self.record.header[3])

    @property
    def freedom(self) -> int:
        return self.n_obs - self.rank - self.has_intercept

    @property
    def has_own_constant(self) -> bool:
        return bool(self.record.own_constant[0])

    @property
    def test_freedom(self) -> int:
        return self.sandwich.freedom if self.sandwich else self.freedom

    @property
    def pivots(self) -> Array:
        return self.record.order[: self.rank].astype(np.intp)

    @property
    def triangle(self) -> Array:
        return self.record.factor[: self.rank, : self.rank]

    def whole_factor(self) -> Array:
        """R of shape (rank, features), with every column in its own place."""
        factor = np.empty((self.rank, self.features))
        dependent = self.triangle @ self.record.factor[: self.rank, self.rank :]
        factor[:, self.record.order.astype(np.intp)] = np.hstack([self.triangle, dependent])
        return factor

    def error_scale(self) -> Array:
        return statistics.error_scale(self.record.residual_rms, self.freedom)

    def r2(self) -> Array:
        return statistics.r_squared(self.record.residual_rms, self.record.spread[self.features :])

    def conditions(self) -> Array:
        """For each alpha. The factor is that of the least, and the others add rows to it."""
        least, p = self.alphas.min(), self.features
        conditions = np.where((self.alphas == 0) & (self.n_obs > 0), np.inf, np.nan)
        if not self.record.factor.size or p > max(FEW_FEATURES, self.n_obs):
            return conditions
        factor = self.whole_factor()
        for alpha in np.unique(self.alphas):
            root = np.sqrt(alpha - least) / self.root_weight
            rows = np.vstack([factor, root * np.eye(p)]) if root else factor
            conditions[self.alphas == alpha] = (
                np.linalg.cond(rows / statistics.norms(rows)) if len(rows) >= p else np.inf
            )
        return conditions

    def dependencies(self) -> Array:
        """For each dependent column, the row that takes x - centre to what is left of it."""
        rows = np.zeros((self.features - self.rank, self.features))
        rows[:, self.record.order.astype(np.intp)] = np.hstack(
            [-self.record.factor[: self.rank, self.rank :].T, np.eye(len(rows))]
        )
        return rows

    def undetermined_parameters(self) -> Array:
        """Which of the slopes and, last, the intercept the data leave open."""
        if not self.record.factor.size:
            return np.ones(self.features + 1, bool)
        return np.append(self.dependencies().any(axis=0), bool(self.record.loose_intercept[0]))

    def undetermined_points(self, project: Callable[[Array], Array]) -> Array:
        """Which rows break a dependence. `project` multiplies a matrix by their x - centre."""
        dependencies = self.dependencies()
        involved = self.pivots[dependencies[:, self.pivots].any(axis=0)]
        scaling = np.eye(self.features)[involved] / self.record.spread[involved, None]
        # The multiples have errors of their own, which grow with the distance from the centre.
        distances = (dependencies[:, involved] != 0) @ np.abs(project(scaling))
        tolerances = self.record.tolerance[self.rank :, None] * (4 + distances)
        return np.asarray((np.abs(project(dependencies)) > tolerances).any(axis=0))

    def whitener(self) -> tuple[Array, Array]:
        """A matrix and offsets that map x - centre to columns of unit, uncorrelated spread.

        The last is the constant 1 if there is an intercept. In these coordinates the classic
        covariance is a multiple of the identity, and robust ones do not square the condition.
        """
        from scipy.linalg.lapack import dtrtri

        statistics.refuse_if_penalized(self.penalized)
        size = self.rank + self.has_intercept
        matrix = np.zeros((size, self.features))
        if not self.record.factor.size:
            matrix[:] = np.nan
        elif self.rank:
            sizes = np.abs(self.triangle).max(axis=0)
            matrix[: self.rank, self.pivots] = dtrtri(self.triangle / sizes)[0].T / sizes
        return matrix, (np.arange(size) == self.rank).astype(np.float64)

    def errors_of(self, combinations: Array, quiet: bool = False) -> Array:
        """Per target, the standard error of each column's combination of whitened parameters."""
        sizes = statistics.norms(combinations)
        if self.sandwich is None:
            return np.outer(self.error_scale(), sizes)
        directions = statistics.ratio(combinations, sizes)
        errors = np.where(sizes == 0, 0, self.sandwich.errors(directions, quiet))
        return np.asarray(np.outer(self.record.residual_rms, sizes) * errors)

    def _parameters(self) -> Array:
        """Each slope, then the intercept, as a combination of whitened parameters."""
        matrix, offsets = self.whitener()
        if not self.has_intercept:
            return matrix
        return np.column_stack([matrix, offsets - matrix @ self.record.centre[: self.features]])

    def standard_errors(self, quiet: bool = True) -> Array:
        """(targets, features + 1), with NaN for an intercept that was not fitted."""
        errors = np.full((len(self.record.coef), self.features + 1), np.nan)
        errors[:, : self.features + self.has_intercept] = self.errors_of(self._parameters(), quiet)
        errors[:, self.undetermined_parameters()] = np.nan
        return errors

    def covariance(self) -> Array:
        parameters = self._parameters()
        scales = self.record.residual_rms if self.sandwich else self.error_scale()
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
        """The Wald test that all slopes are zero, per target."""
        statistics.refuse_if_penalized(self.penalized)
        rank, record = self.rank, self.record
        if rank == self.has_own_constant or self.freedom <= 0 or not record.factor.size:
            return np.full(len(record.coef), np.nan)
        if self.has_own_constant and self.sandwich is None:
            growth = statistics.ratio(record.spread[self.features :], record.residual_rms)
            return np.asarray((statistics.square(growth) - 1).clip(0) * self.freedom / (rank - 1))
        whitened = statistics.ratio(
            record.coef @ self.whole_factor().T, record.residual_rms[:, None]
        )
        if self.sandwich is None:
            return np.asarray(statistics.square(whitened).sum(axis=1) * self.freedom / rank)
        if self.sandwich.constant is None:
            return self.sandwich.wald(np.eye(rank + self.has_intercept, rank), whitened)
        others = np.linalg.qr(self.sandwich.constant[:, None], mode="complete")[0][:, 1:]
        return self.sandwich.wald(others, whitened @ others)
