"""Robust standard errors: a second pass over the rows, in whitened coordinates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._backends import Backend
from ._inputs import options
from ._inputs.labels import read_groups
from ._inputs.problem import Problem
from ._records import Array, Block
from ._results.prediction import project
from ._results.solution import Sandwich, Solution

_BLOCK_VALUES = 2**18
# A row with this little of its variance left is fitted exactly, whatever its error.
LEAST_FREE_VARIANCE = 1e-11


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


def as_blocks(columns: Array) -> list[Block]:
    """An array whose rows of data run along axis 1, as a backend takes it."""
    return [Block(columns.T, None, 0.0)]


def whitened_rows(
    backend: Backend, problem: Problem, solution: Solution, matrix: Array, offsets: Array
) -> Iterator[tuple[Array | slice, Any, Array, Array]]:
    """Blocks of the rows that count: which they are, their shares of the weight, their whitened
    features, and their residuals in units of each target's residual_rms. Rows run along axis 1."""
    record, p = solution.record, solution.features
    targets, size = len(record.coef), len(matrix)
    uniform = solution.n_obs == problem.rows and problem.weights is None
    weights = None if uniform else problem.row_weights()
    units = np.where(record.residual_rms > 0, record.residual_rms, np.inf)[:, None]
    joint = np.zeros((size + targets, p + targets))
    joint[:size, :p] = matrix
    joint[size:] = np.hstack([-record.coef, np.eye(targets)]) / units
    offsets = np.concatenate([offsets, np.zeros(targets)])
    step = max(_BLOCK_VALUES // len(joint), 256)
    for start in range(0, problem.rows, step):
        rows: Array | slice = slice(start, start + step)
        blocks = [
            block.viewed(lambda a, rows=rows: a[rows])
            for block in (*problem.x.blocks, *problem.y.blocks)
        ]
        values = project(backend, blocks, record.centre, record.centre_low, joint, offsets)[0]
        shares: Any = 1 / solution.n_obs
        if weights is not None:
            kept = np.flatnonzero(weights[rows])
            if not kept.size:
                continue
            rows = start + kept
            values = values if len(kept) == values.shape[1] else values[:, kept]
            shares = weights[rows] / solution.root_weight / solution.root_weight
        yield rows, shares, values[:size], values[size:]


class _Independent:
    """Sums of outer products of the rows' scores: their whitened features times a factor."""

    def __init__(self, size: int, backend: Backend) -> None:
        self.backend, self.total = backend, np.zeros((size, size))

    def add(self, whitened: Array, factors: Array, rows: Array | slice) -> None:
        self.total += self.backend.cross_products(as_blocks(whitened), np.square(factors))[1:-1, 1:]

    def result(self) -> Array:
        return np.triu(self.total) + np.triu(self.total, 1).T


class _Clustered:
    def __init__(self, size: int, codes: Array, clusters: int) -> None:
        self.codes, self.sums = codes, np.zeros((size, clusters))

    def add(self, whitened: Array, factors: Array, rows: Array | slice) -> None:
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

    def add(self, whitened: Array, factors: Array, rows: Array | slice) -> None:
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
    if freedom <= 0 or size == 0 or not solution.record.factor.size:
        return solution._replace(
            sandwich=Sandwich(kind, np.full((targets, size, size), np.nan), test_freedom)
        )

    for rows, shares, whitened, residuals in whitened_rows(
        backend, problem, solution, *solution.whitener()
    ):
        if cov in ("HC2", "HC3"):
            free = 1 - shares * np.einsum("ji,ji->i", whitened, whitened)
            free[free < LEAST_FREE_VARIANCE] = np.nan
            shares = shares / (free if cov == "HC3" else np.sqrt(free))
        for own, residual in zip(sums, residuals, strict=True):
            own.add(whitened, shares * residual, rows)
    covariance = correction * np.array([own.result() for own in sums])
    return solution._replace(sandwich=Sandwich(kind, covariance, test_freedom))
