"""Robust covariances in one pass, with a test of whether that was enough."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Solution, as_tuple
from .._data.columns import read_columns
from .._data.tables import Problem, view_blocks
from .estimate import Estimate
from .leverage import (
    LEAST_FREE_VARIANCE,
    PER_TARGET,
    residuals_of,
    view_transposed,
    whitened_rows,
)
from .route import solve
from .sandwich import Sandwich
from .score_sums import Independent
from .scores import (
    Estimator,
    are_fitted_exactly,
    blind_directions,
    condition_of,
    least_quick_error,
    roots_of,
    sum_scores,
)


def _exact_directions(fit: Estimate, problem: Problem, backend: Backend, rows: list[int]) -> Array:
    """A column for each of these rows that are fitted exactly, at right angles to all other
    whitened rows."""
    upper, solution, whitener = np.zeros((fit.parameters,) * 2), fit.solution, fit.whitener()
    for _, shares, whitened, _ in whitened_rows(backend, problem, solution, *whitener, 0, False):
        upper += backend.cross_products(view_transposed(backend, whitened * np.sqrt(shares)))
    table = view_blocks(backend, problem.with_rows(rows).x.blocks)
    own = backend.project(table, solution.centre, solution.centre_low, *whitener)[0]
    # The whitened rows' mean products miss the identity by the rounding of the fit.
    return np.linalg.solve(upper + np.triu(upper, 1).T, own)


def _independently(
    sandwich: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> tuple[Sandwich, bool]:
    """Also gives whether some variances are 0 by construction."""
    products, extremes, power = None, list[int](), estimator.leverage_power
    for first, piece in problem.pieces():
        own, rows = backend.score_products(
            piece.view(backend), fit.solution, power, LEAST_FREE_VARIANCE
        )
        products = own if products is None else products + own
        extremes += [first + row for row in rows]
    assert products is not None
    least = least_quick_error(fit) ** 2
    has_zeros = bool(extremes) and are_fitted_exactly(backend, problem, fit, extremes)
    if has_zeros:
        # No score has a part along these directions. Filled in, they leave the others to be tested.
        directions = _exact_directions(fit, problem, backend, extremes)
        basis = np.linalg.qr(directions)[0]
        filled = basis @ basis.T
        roots = backend.cholesky_roots(products + filled / fit.n_obs, least)
        roots -= filled @ roots
        if power:
            sandwich = sandwich._replace(blind=blind_directions(directions, condition_of(fit)))
    else:
        roots = backend.cholesky_roots(products, least)
        if extremes and power:
            roots.fill(np.nan)
    if estimator.multiples != [1]:
        roots *= estimator.multiples[0] ** 0.5
    return sandwich._replace(roots=roots), has_zeros


def _summed_roots(estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend) -> Array:
    """A problem with absorbed effects sums one target's scores by cluster itself. It whitens them
    only afterwards, which takes columns of an ordinary size, and not correlated much."""
    solution, score_sums = fit.solution, getattr(problem, "score_sums", None)
    if score_sums and estimator.is_clustered and len(fit.coef) == 1:
        sizes = np.append(solution.spread[solution.order[: fit.rank]], solution.residual_rms)
        if ((sizes > 1e-100) & (sizes < 1e100)).all() and condition_of(fit) < 1e3:
            terms: Any = [new(fit.parameters, backend, False) for new in estimator.sums]
            for term in terms:
                term.sums = score_sums(fit, term.codes, term.sums.shape[2])[None]
            return roots_of(estimator, fit, [terms])
    blocks = whitened_rows(backend, problem, solution, *fit.whitener())
    return sum_scores(estimator, fit, backend, blocks)[0]


def quickly(
    sandwich: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """The root is NaN for a target with a variance that may be tiny, 0 or unknown."""
    if estimator.sums == [Independent]:
        sandwich, has_zeros = _independently(sandwich, estimator, fit, problem, backend)
    else:
        sandwich = sandwich._replace(roots=_summed_roots(estimator, fit, problem, backend))
        has_zeros = not sandwich.roots.any(axis=1).all()  # of few clusters
    roots, rms = sandwich.roots, fit.solution.residual_rms
    if np.count_nonzero(rms) < len(rms):
        roots[rms == 0] = 0
    if not has_zeros:
        return sandwich
    # See that no parameter is among the variances that are 0.
    sandwich = sandwich._replace(rounding=(rms > 0) * 1e-3 * least_quick_error(fit))
    errors = fit._replace(sandwich=sandwich._replace(blind=None)).standard_errors(backend)
    roots[(np.isnan(errors) & ~np.isnan(fit.standard_errors(backend))).any(axis=1)] = np.nan
    return sandwich


def quickly_from_residuals(
    sandwich: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """For nearly exact fits, whose residuals float64 would lose. Those are formed in double-double,
    and have the same covariance as targets of their own."""
    residuals = backend.residuals(problem.view(backend), residuals_of(fit.solution))
    problem = problem._replace(y=read_columns(residuals, "y"))
    again = solve(backend, problem.view(backend), 0.0, fit.solution.has_intercept)
    if again.rank != fit.rank:  # columns merged within their rounding, for one of the two
        return sandwich
    fields = {name: getattr(again, name) for name in PER_TARGET}
    solution = as_tuple(Solution, fit.solution)._replace(**fields)
    sandwich = quickly(sandwich, estimator, fit._replace(solution=solution), problem, backend)
    return sandwich._replace(roots=sandwich.roots * again.residual_rms[:, None, None])
