"""Robust covariances with variances that are tiny, 0 or unknown."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._backends import Backend
from .._core.types import Array
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    WhitenedRows,
    per_rms,
    residuals_at,
    residuals_of,
    row_at,
    solve_without,
    whitened_rows,
)
from .sandwich import Sandwich, along
from .scores import (
    ROUNDING,
    Estimator,
    are_fitted_exactly,
    blind_directions,
    condition_of,
    sum_scores,
)


def _refined_rows(
    backend: Backend, problem: Problem, fit: Estimate
) -> tuple[Array, Array, Iterator[WhitenedRows]]:
    """The inverse of the whitened rows' mean products, which misses the identity by the rounding
    of the fit; per target, axes that part large variances from small ones; and the rows, with the
    residuals of the exact solution."""
    rough = partial(
        whitened_rows, backend, problem, fit.solution, *fit.whitener(), len(fit.coef), False
    )
    products, squares, residuals = np.zeros(()), np.zeros(()), []
    for rows, shares, whitened, _ in rough():
        block = problem.with_rows(slice(rows[0], rows[-1] + 1)).view(backend)
        own = backend.residuals(block, residuals_of(fit.solution)).T[:, rows - rows[0]]
        weighted = shares * whitened
        products = products + weighted @ whitened.T
        squares = squares + np.array([weighted * residual**2 @ whitened.T for residual in own])
        residuals.append(own)
    inverse = np.linalg.inv(products)
    axes = np.linalg.eigh(inverse @ squares @ inverse)[1]

    # One round of refinement. NumPy's sums are pairwise, and so lose less than a matrix product.
    steps = np.zeros(axes.shape[:2])
    for (_, shares, whitened, _), own in zip(rough(), residuals, strict=True):
        for step, turn, residual in zip(steps, axes, own, strict=True):
            step += inverse @ turn @ (along(turn, whitened) * (shares * residual)).sum(axis=1)
    refined = (
        (rows, shares, whitened, own - steps @ whitened)
        for (rows, shares, whitened, _), own in zip(rough(), residuals, strict=True)
    )
    return inverse, axes, refined


def _left_out(
    backend: Backend, problem: Problem, fit: Estimate, rows: list[int]
) -> Iterator[tuple[int, float, Array]]:
    """Each row with 1 - leverage and its residuals, from the fit of the others. Rows without which
    the rank falls are skipped: they are fitted exactly, and say nothing of their variance."""
    if len(rows) > 1 and are_fitted_exactly(backend, problem, fit, rows):
        return  # the usual case, in one fit
    for row in rows:
        others = solve_without(backend, problem, row, 0.0, fit.solution.has_intercept)
        if others.rank >= fit.rank:
            matrix, offsets = others.whitener()
            whitened = row_at(backend, problem, row, others.solution, matrix, offsets)
            share = problem.row_weights()[row] / others.solution.root_weight**2
            free = 1 / (1 + share * (whitened @ whitened))
            yield (
                row,
                free,
                free * residuals_at(backend, problem, row, others.solution) * per_rms(fit.solution),
            )


def carefully(
    sandwich: Sandwich,
    estimator: Estimator,
    fit: Estimate,
    problem: Problem,
    backend: Backend,
) -> Sandwich:
    """Tell a tiny variance, which keeps its digits, from one that is 0 or unknown."""
    inverse, axes, blocks = _refined_rows(backend, problem, fit)
    roots, extremes = sum_scores(estimator, fit, backend, blocks, inverse @ axes)
    condition = condition_of(fit)
    scores = np.maximum(np.linalg.norm(roots, axis=(1, 2)), fit.n_obs**-0.5)
    rounding = ROUNDING * (1 + condition * scores)
    rounding[fit.solution.residual_rms == 0] = 0
    for row, free, residuals in _left_out(backend, problem, fit, list(extremes)):
        factors = residuals / free**estimator.leverage_power
        roots = np.dstack([roots, factors[:, None] * (extremes.pop(row) @ inverse @ axes)])
    blind = inverse @ np.reshape([*extremes.values()], (-1, len(inverse))).T
    return sandwich._replace(
        roots=roots,
        axes=axes,
        signs=np.append(sandwich.signs, np.ones(roots.shape[2] - len(sandwich.signs))),
        rounding=rounding,
        blind=blind_directions(blind, condition),
    )
