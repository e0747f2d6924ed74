"""Robust covariances in one pass, with a test of whether that was enough."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Solution, as_tuple
from .._data.columns import read_columns
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    MANY_TARGETS,
    PER_TARGET,
    residuals_of,
    view_transposed,
    weigh_squares,
    whitened_rows,
)
from .route import solve
from .sandwich import Sandwich
from .score_sums import Independent, independent_roots
from .scores import (
    Estimator,
    are_fitted_exactly,
    blind_directions,
    condition_of,
    least_quick_error,
    roots_of,
    score_shares,
    sum_scores,
)


def _products(
    estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> tuple[Array, dict[int, Array]]:
    """For independent rows: each target's lower triangle of the sum, and the extreme rows."""
    size, targets, extremes = fit.parameters, len(fit.coef), dict[int, Array]()
    upper, together = np.zeros((size, size, targets)), targets >= MANY_TARGETS
    pieces: list[Array] = []
    if together:  # the products of features then serve all the targets
        pairs = np.transpose(np.triu_indices(size))
        pieces = [some.T for some in np.array_split(pairs, 1 + len(pairs) // 512)]
    room, residuals = len(pieces[0].T) if together else 0, residuals_of(fit.solution)
    blocks = whitened_rows(backend, problem, fit.solution, *fit.whitener(), room, not together)
    for rows, shares, whitened, own in blocks:
        factors = score_shares(estimator, rows, shares, whitened, extremes)
        for target, weights in enumerate(np.square(own * factors)):
            upper[:, :, target] += backend.cross_products(
                view_transposed(backend, whitened, weights=weights)
            )
        for i, j in pieces:
            weights = whitened[i] * whitened[j] * np.square(factors)
            upper[i, j] += weigh_squares(backend, problem, residuals, rows, weights)
    return upper.T, extremes


def _exact_directions(
    fit: Estimate, problem: Problem, backend: Backend, extremes: dict[int, Array]
) -> Array:
    """A column for each row that is fitted exactly, at right angles to all other whitened rows."""
    upper = np.zeros((fit.parameters,) * 2)
    for _, shares, rows, _ in whitened_rows(
        backend, problem, fit.solution, *fit.whitener(), 0, False
    ):
        upper += backend.cross_products(view_transposed(backend, rows * np.sqrt(shares)))
    # The whitened rows' mean products miss the identity by the rounding of the fit.
    return np.linalg.solve(upper + np.triu(upper, 1).T, np.transpose([*extremes.values()]))


def _independently(
    sandwich: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> tuple[Sandwich, bool]:
    """Also gives whether some variances are 0 by construction."""
    (products, extremes), least = (
        _products(estimator, fit, problem, backend),
        least_quick_error(fit) ** 2,
    )
    has_zeros = bool(extremes) and are_fitted_exactly(backend, problem, fit, list(extremes))
    if has_zeros:
        # No score has a part along these directions. Filled in, they leave the others to be tested.
        directions = _exact_directions(fit, problem, backend, extremes)
        basis = np.linalg.qr(directions)[0]
        filled = basis @ basis.T
        roots = independent_roots(products + filled / fit.n_obs, least)
        roots -= filled @ roots
        if estimator.leverage_power:
            sandwich = sandwich._replace(blind=blind_directions(directions, condition_of(fit)))
    else:
        roots = independent_roots(products, least)
        roots[:] = np.nan if extremes and estimator.leverage_power else roots
    return sandwich._replace(roots=roots * np.sqrt(estimator.multiples)), has_zeros


def _summed_roots(estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend) -> Array:
    """A problem with absorbed effects sums one target's scores by cluster itself. It whitens them
    only afterwards, which takes columns of an ordinary size, and not correlated much."""
    solution, score_sums = fit.solution, getattr(problem, "score_sums", None)
    sizes = np.append(solution.spread[solution.order[: fit.rank]], solution.residual_rms)
    is_ordinary = ((sizes > 1e-100) & (sizes < 1e100)).all() and len(fit.coef) == 1
    if not (score_sums and estimator.is_clustered and is_ordinary and condition_of(fit) < 1e3):
        blocks = whitened_rows(backend, problem, solution, *fit.whitener())
        return sum_scores(estimator, fit, backend, blocks)[0]
    terms: Any = [new(fit.parameters, backend, False) for new in estimator.sums]
    for term in terms:
        term.sums = score_sums(fit, term.codes, term.sums.shape[2])[None]
    return roots_of(estimator, fit, [terms])


def quickly(
    sandwich: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """The root is NaN for a target with a variance that may be tiny, 0 or unknown."""
    if estimator.sums == [Independent]:
        sandwich, has_zeros = _independently(sandwich, estimator, fit, problem, backend)
    else:
        sandwich = sandwich._replace(roots=_summed_roots(estimator, fit, problem, backend))
        has_zeros = not sandwich.roots.any(axis=1).all()  # of few clusters
    roots, is_perfect = sandwich.roots, fit.solution.residual_rms == 0
    roots[is_perfect] = 0
    sandwich = sandwich._replace(rounding=has_zeros * ~is_perfect * 1e-3 * least_quick_error(fit))
    if has_zeros:  # see that no parameter is among them
        errors = fit._replace(sandwich=sandwich._replace(blind=None)).standard_errors(backend)
        roots[(np.isnan(errors) & ~np.isnan(fit.standard_errors(backend))).any(axis=1)] = np.nan
    return sandwich


def quickly_from_residuals(
    sandwich: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """For nearly exact fits, whose residuals float64 would lose. Those are formed in double-double,
    and have the same covariance as targets of their own."""
    residuals = backend.residuals(problem.view(backend), residuals_of(fit.solution)).T
    problem = problem._replace(y=read_columns(residuals, "y"))
    again = solve(backend, problem.view(backend), 0.0, fit.solution.has_intercept)
    if again.rank != fit.rank:  # columns merged within their rounding, for one of the two
        return sandwich._replace(
            roots=sandwich.roots[: len(fit.coef)], rounding=0 * again.residual_rms
        )
    fields = {name: getattr(again, name) for name in PER_TARGET}
    solution = as_tuple(Solution, fit.solution)._replace(**fields)
    sandwich = quickly(sandwich, estimator, fit._replace(solution=solution), problem, backend)
    return sandwich._replace(roots=sandwich.roots * again.residual_rms[:, None, None])
