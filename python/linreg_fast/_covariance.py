"""Robust standard errors: a second pass over the rows, in whitened coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._backends import Backend
from ._inputs import options
from ._inputs.labels import read_groups
from ._inputs.problem import Problem
from ._leverage import (
    LEAST_FREE_VARIANCE,
    as_blocks,
    residuals_at,
    row_at,
    solve_without,
    whitened_rows,
)
from ._records import Array
from ._results.solution import Sandwich, Solution


class Cluster:
    """A value for `cov`: errors may be correlated among rows that share a label."""

    def __init__(self, labels: Any) -> None:
        self.labels = labels

    def __repr__(self) -> str:
        return "Cluster(<labels>)"


class HAC:
    """A value for `cov`: Newey-West errors, correlated up to `lags` rows apart."""

    def __init__(self, lags: int) -> None:
        self.lags = options.integer("lags", lags, 0)

    def __repr__(self) -> str:
        return f"HAC({self.lags})"


class _Independent:
    """Sums of outer products of the rows' scores: their whitened features times a factor."""

    def __init__(self, size: int, backend: Backend) -> None:
        self.backend, self.total = backend, np.zeros((size, size))

    def add(self, whitened: Array, factors: Array, rows: Array) -> None:
        self.total += self.backend.cross_products(as_blocks(whitened), np.square(factors))[1:-1, 1:]

    def result(self) -> Array:
        return np.triu(self.total) + np.triu(self.total, 1).T


class _Clustered:
    def __init__(self, size: int, codes: Array, clusters: int) -> None:
        self.codes, self.sums = codes, np.zeros((size, clusters))

    def add(self, whitened: Array, factors: Array, rows: Array) -> None:
        codes = self.codes[rows]
        for sums, own in zip(self.sums, whitened, strict=True):
            np.add.at(sums, codes, own * factors)

    def result(self) -> Array:
        return self.sums @ self.sums.T


class _Lagged(_Independent):
    """Bartlett's weights make this the sum of squares of all moving sums of lags + 1 scores, so the
    cost does not grow with the lags."""

    def __init__(self, size: int, backend: Backend, lags: int, rows: int) -> None:
        super().__init__(size, backend)
        self.lags, self.length = lags, min(lags + 1, rows)
        self.recent = np.zeros((size, self.length))  # running totals, oldest first

    def add(self, whitened: Array, factors: Array, rows: Array) -> None:
        totals = np.hstack(
            [self.recent, np.cumsum(whitened * factors, axis=1) + self.recent[:, -1:]]
        )
        super().add(
            totals[:, self.length :] - totals[:, : -self.length], np.ones(len(factors)), rows
        )
        self.recent = totals[:, -self.length :]

    def result(self) -> Array:
        # Windows that run off the end. Any longer than the data hold all scores, which sum to 0.
        tails = self.recent[:, -1:] - self.recent
        return np.asarray((super().result() + tails @ tails.T) / (self.lags + 1))


def _extreme_row(
    backend: Backend, problem: Problem, solution: Solution, row: int
) -> tuple[float, Array] | None:
    """1 - leverage and the residuals, from the fit of the other rows. None if that loses rank."""
    others = solve_without(backend, problem, row, np.zeros(1), solution.has_intercept)
    if others.rank < solution.rank:
        return None
    matrix, offsets = others.whitener()
    whitened = row_at(
        backend, problem, row, others, np.pad(matrix, [(0, 0), (0, problem.y.width)]), offsets
    )
    free = 1 / (1 + problem.row_weights()[row] / others.root_weight**2 * (whitened @ whitened))
    rms = solution.record.residual_rms
    return free, free * residuals_at(backend, problem, row, others) / np.where(rms > 0, rms, np.inf)


def with_sandwich(
    solution: Solution, cov: str | Cluster | HAC, problem: Problem, backend: Backend
) -> Solution:
    targets, size = len(solution.record.coef), solution.rank + solution.has_intercept
    n, freedom = solution.n_obs, solution.freedom
    kind, correction, test_freedom = str(cov), 1.0, freedom
    sums: list[Any]
    if isinstance(cov, Cluster):
        groups = read_groups(cov.labels, "Cluster labels", problem._replace(drop=True), backend)
        codes = groups.codes if n == problem.rows else groups.codes[problem.row_weights() > 0]
        used = np.bincount(codes, minlength=len(groups.labels) + 1) > 0
        if used[len(groups.labels)]:
            row = ((groups.codes == len(groups.labels)) & (problem.row_weights() > 0)).argmax()
            raise ValueError(
                f"Cluster labels has a missing label at row {row}, which is in the fit"
            )
        clusters = int(used.sum())
        if clusters < 2:
            raise ValueError("Cluster labels must name at least two clusters")
        sums = [_Clustered(size, groups.codes, len(used)) for _ in range(targets)]
        kind, test_freedom = f"clustered ({clusters} clusters)", clusters - 1
        correction = clusters / (clusters - 1) * (n - 1) / max(freedom, 1)
    elif isinstance(cov, HAC):
        sums = [_Lagged(size, backend, cov.lags, n) for _ in range(targets)]
    else:
        sums = [_Independent(size, backend) for _ in range(targets)]
        correction = n / max(freedom, 1) if cov == "HC1" else 1.0
    unknown = np.broadcast_to(np.nan, (targets, size, size))
    undefined = solution._replace(sandwich=Sandwich(kind, unknown, test_freedom))
    if freedom <= 0 or size == 0 or not solution.record.factor.size:
        return undefined

    for rows, shares, whitened, residuals in whitened_rows(
        backend, problem, solution, *solution.whitener()
    ):
        if cov in ("HC2", "HC3"):
            free = 1 - shares * np.einsum("ji,ji->i", whitened, whitened)
            for i in np.flatnonzero(free < LEAST_FREE_VARIANCE):
                if not (extreme := _extreme_row(backend, problem, solution, rows[i])):
                    return undefined
                free[i], residuals[:, i] = extreme
            shares = shares / (free if cov == "HC3" else np.sqrt(free))
        for own, residual in zip(sums, residuals, strict=True):
            own.add(whitened, shares * residual, rows)
    covariance = correction * np.array([own.result() for own in sums])
    return solution._replace(sandwich=Sandwich(kind, covariance, test_freedom))
