"""The kinds of robust covariance, as sums over the rows' scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import EPSILON, Array
from .._data.clusters import HAC, Cluster, Grouping
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    LEAST_FREE_VARIANCE,
    WhitenedRows,
    per_rms,
    solve_without,
)
from .sandwich import along
from .score_sums import Clustered, Independent, Lagged
from .statistics import norms

# A margin over the largest errors seen in variances that are 0 by construction.
ROUNDING = 16 * EPSILON


class Estimator(NamedTuple):
    """The covariance is a sum of terms, each a multiple of one sum over the rows' scores."""

    kind: str
    freedom: int
    sums: list[Callable[[int, Backend, bool], Independent]]
    multiples: list[float]
    held: int = 0  # the scores that the sums hold: one per cluster or lag
    leverage_power: float = 0.0  # residuals are divided by this power of 1 - leverage
    is_clustered: bool = False


def estimator_of(
    cov: str | Cluster | HAC, n: int, freedom: int, terms: list[Grouping] | None
) -> Estimator:
    """`terms` are the groupings of a Cluster."""
    if isinstance(cov, Cluster):
        assert terms
        counts = [term.clusters for term in terms[: len(cov.ways)]]
        return Estimator(
            f"clustered ({' and '.join(map(str, counts))} clusters)",
            min(counts) - 1,
            [partial(Clustered, codes=term.codes, levels=term.levels) for term in terms],
            [sign * count / (count - 1) * (n - 1) / max(freedom, 1) for _, _, count, sign in terms],
            sum(term.clusters for term in terms),
            is_clustered=True,
        )
    if isinstance(cov, HAC):
        lagged = partial(Lagged, lags=cov.lags, rows=n)
        return Estimator(str(cov), freedom, [lagged], [1 / (cov.lags + 1)], min(cov.lags, n))
    multiple = n / max(freedom, 1) if cov == "HC1" else 1.0
    return Estimator(cov, freedom, [Independent], [multiple], 0, {"HC2": 0.5, "HC3": 1}.get(cov, 0))


def residual_rounding(fit: Estimate) -> Array:
    """Per target, the error of a residual in float64, relative to their usual size."""
    solution = fit.solution
    terms = np.abs(solution.coef).dot(solution.spread) + solution.target_spread
    return np.asarray(EPSILON * terms * per_rms(solution))


def least_quick_error(fit: Estimate) -> Array:
    """Per target. A standard error far below the classic one, or near the rounding of the
    residuals, needs more care than a plain sum takes."""
    return np.asarray(np.maximum(1e-3, 1e8 * residual_rounding(fit)) / fit.n_obs**0.5)


def score_shares(
    estimator: Estimator, rows: Array, shares: Any, whitened: Array, extremes: dict[int, Array]
) -> Any:
    """The factors of the rows' residuals. The weighted features of a row of extreme leverage are
    added to `extremes`, and it gets 0 if leverage counts."""
    free = 1 - shares * np.einsum("ji,ji->i", whitened, whitened)
    for i in np.flatnonzero(free < LEAST_FREE_VARIANCE):
        extremes[rows[i]] = np.broadcast_to(shares, free.shape)[i] * whitened[:, i]
        free[i] = np.inf
    return shares / free**estimator.leverage_power


def sum_scores(
    estimator: Estimator,
    fit: Estimate,
    backend: Backend,
    blocks: Iterable[WhitenedRows],
    axes: Array | None = None,
) -> tuple[Array, dict[int, Array]]:
    """Sandwich.roots without the rows of extreme leverage, and the weighted features of those.

    Given each target's `axes`, it sums along them, with care. Otherwise a root that has lost its
    digits is NaN.
    """
    careful, size = axes is not None, fit.parameters
    extremes: dict[int, Array] = {}
    sums = [[new(size, backend, careful) for new in estimator.sums] for _ in fit.coef]
    for rows, shares, whitened, factors in blocks:
        power = estimator.leverage_power
        factors *= score_shares(estimator, rows, shares, whitened, extremes) if power else shares
        for target, terms in enumerate(sums):
            turned = whitened if axes is None else along(axes[target], whitened)
            for term in terms:
                term.add(turned, factors[target], rows)
    return roots_of(estimator, fit, sums), extremes


def roots_of(estimator: Estimator, fit: Estimate, sums: list[list[Independent]]) -> Array:
    """From each target's sums."""
    pairs = zip(sums, (least_quick_error(fit) ** 2).tolist(), strict=True)
    roots = np.array([np.hstack([term.root(least) for term in terms]) for terms, least in pairs])
    if len(estimator.sums) == 1:
        return np.asarray(roots * estimator.multiples[0] ** 0.5)
    roots[np.isnan(roots).any(axis=(1, 2))] = np.nan
    return np.asarray(roots * np.repeat(np.sqrt(np.abs(estimator.multiples)), fit.parameters))


def condition_of(fit: Estimate) -> float:
    if not fit.rank:
        return 1.0
    sizes = np.linalg.svd(fit.triangle / norms(fit.triangle), compute_uv=False)
    return float(sizes[0] / sizes[-1])


def blind_directions(rows: Array, condition: float) -> Array:
    """Sandwich.blind, from a column of weighted, whitened features for each such row."""
    return np.asarray((rows / norms(rows)).T / (30 * ROUNDING * condition))


def are_fitted_exactly(backend: Backend, problem: Problem, fit: Estimate, rows: list[int]) -> bool:
    """Whether each of these rows alone determines a coefficient, as a dummy of one row does."""
    one_target, intercept = problem.with_targets([0]), fit.solution.has_intercept
    return solve_without(backend, one_target, rows, 0.0, intercept).rank <= fit.rank - len(rows)
