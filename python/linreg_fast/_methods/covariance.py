"""Robust standard errors: more passes over the rows, in whitened coordinates."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import EPSILON, Array
from .._data.clusters import HAC, Cluster, groupings
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    LEAST_FREE_VARIANCE,
    of_targets,
    residuals_at,
    row_at,
    solve_without,
    target_groups,
    whitened_rows,
)
from .residuals import precise_residuals
from .sandwich import Sandwich, along
from .score_sums import Clustered, Independent, Lagged, independent_roots
from .statistics import norms

# A margin over the largest errors seen in variances that are 0 by construction.
_ROUNDING = 16 * EPSILON
_GROUP_VALUES = 2**20  # what a group of targets may hold
_MANY_TARGETS = 16  # from here on, products of features are formed once for all targets

_Rows = tuple[Array, Any, Array, Array]  # as whitened_rows yields them


class _Estimator(NamedTuple):
    """The covariance is a sum of terms, each a multiple of one sum over the rows' scores."""

    kind: str
    freedom: int
    sums: list[Callable[[int, Backend, bool], Independent]]
    multiples: list[float]
    held: int = 0  # the scores that the sums hold: one per cluster or lag
    leverage_power: float = 0.0  # residuals are divided by this power of 1 - leverage


def _estimator(
    cov: str | Cluster | HAC, fit: Estimate, problem: Problem, backend: Backend
) -> _Estimator:
    n, freedom = fit.n_obs, fit.freedom
    if isinstance(cov, Cluster):
        terms = list(groupings(cov, problem, backend))
        counts = [term.clusters for term in terms[: len(cov.ways)]]
        return _Estimator(
            f"clustered ({' and '.join(map(str, counts))} clusters)",
            min(counts) - 1,
            [partial(Clustered, codes=term.codes) for term in terms],
            [sign * count / (count - 1) * (n - 1) / max(freedom, 1) for _, count, sign in terms],
            sum(term.clusters for term in terms),
        )
    if isinstance(cov, HAC):
        lagged = partial(Lagged, lags=cov.lags, rows=n)
        return _Estimator(str(cov), freedom, [lagged], [1 / (cov.lags + 1)], min(cov.lags, n))
    multiple = n / max(freedom, 1) if cov == "HC1" else 1.0
    return _Estimator(
        cov, freedom, [Independent], [multiple], 0, {"HC2": 0.5, "HC3": 1}.get(cov, 0)
    )


def _per_rms(fit: Estimate) -> Array:
    """Per target, 1 / residual_rms, or 0 for a perfect fit."""
    rms = fit.solution.residual_rms
    return np.asarray(1 / np.where(rms > 0, rms, np.inf))


def _least_quick_error(fit: Estimate) -> Array:
    """Per target. A standard error far below the classic one, or near the rounding of the
    residuals, needs more care than a plain sum takes."""
    solution = fit.solution
    terms = np.abs(solution.coef) @ solution.spread + solution.target_spread
    rounding = EPSILON * terms * _per_rms(fit)
    return np.asarray(np.maximum(1e-3, 1e8 * rounding) / np.sqrt(fit.n_obs))


def _sum_scores(
    estimator: _Estimator,
    fit: Estimate,
    backend: Backend,
    blocks: Iterable[_Rows],
    axes: Array | None = None,
) -> tuple[Array, dict[int, Array]]:
    """Sandwich.roots without the rows of extreme leverage, and the weighted features of those.

    Given each target's `axes`, it sums along them, with care. Otherwise a root that has lost its
    digits is NaN.
    """
    careful, size, least = axes is not None, fit.parameters, _least_quick_error(fit) ** 2
    extremes = {}

    def scores() -> Iterator[tuple[Array, Array, Array]]:
        for rows, shares, whitened, residuals in blocks:
            if estimator.leverage_power:
                free = 1 - shares * np.einsum("ji,ji->i", whitened, whitened)
                for i in np.flatnonzero(free < LEAST_FREE_VARIANCE):
                    extremes[rows[i]] = np.broadcast_to(shares, free.shape)[i] * whitened[:, i]
                    free[i] = np.inf
                shares = shares / free**estimator.leverage_power
            yield rows, whitened, np.multiply(residuals, shares, out=residuals)

    if not careful and estimator.sums == [Independent] and len(least) >= _MANY_TARGETS:
        roots = independent_roots(backend, (own[1:] for own in scores()), least)
    else:
        sums = [[new(size, backend, careful) for new in estimator.sums] for _ in least]
        for rows, whitened, factors in scores():
            for target, terms in enumerate(sums):
                turned = whitened if axes is None else along(axes[target], whitened)
                for term in terms:
                    term.add(turned, factors[target], rows)
        roots = np.full((len(least), size, size * len(estimator.sums)), np.nan)
        for target, terms in enumerate(sums):
            with contextlib.suppress(np.linalg.LinAlgError):
                roots[target] = np.hstack([term.root(least[target]) for term in terms])
    return roots * np.repeat(np.sqrt(np.abs(estimator.multiples)), size), extremes


def _refined_rows(
    backend: Backend, problem: Problem, fit: Estimate
) -> tuple[Array, Array, Iterator[_Rows]]:
    """The inverse of the whitened rows' mean products, which misses the identity by the rounding
    of the fit; per target, axes that part large variances from small ones; and the rows, with the
    residuals of the exact solution."""
    rough = partial(whitened_rows, backend, problem, fit.solution, *fit.whitener())
    products, squares, residuals = np.zeros(()), np.zeros(()), []
    for rows, shares, whitened, _ in rough():
        own = precise_residuals(problem, fit.solution, rows) * _per_rms(fit)[:, None]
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

    def without(rows: Any) -> Estimate:
        return solve_without(backend, problem, rows, 0.0, fit.solution.has_intercept)

    if len(rows) > 1 and without(rows).rank <= fit.rank - len(rows):
        return  # the usual case, dummies for single rows, in one fit
    for row in rows:
        if (others := without(row)).rank >= fit.rank:
            matrix, offsets = others.whitener()
            whitened = row_at(backend, problem, row, others.solution, matrix, offsets)
            share = problem.row_weights()[row] / others.solution.root_weight**2
            free = 1 / (1 + share * (whitened @ whitened))
            yield (
                row,
                free,
                free * residuals_at(backend, problem, row, others.solution) * _per_rms(fit),
            )


def _quickly(
    sandwich: Sandwich, estimator: _Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """One pass. The root is NaN for a target with a variance that may be tiny, 0 or unknown."""
    blocks = whitened_rows(backend, problem, fit.solution, *fit.whitener())
    roots, extremes = _sum_scores(estimator, fit, backend, blocks)
    sandwich = sandwich._replace(roots=roots, rounding=np.zeros(len(roots)))
    if not roots.any(axis=1).all():  # few clusters: see that no parameter is among their zeros
        sandwich = sandwich._replace(rounding=1e-3 * _least_quick_error(fit))
        errors = fit._replace(sandwich=sandwich).standard_errors(backend)
        roots[(np.isnan(errors) & ~np.isnan(fit.standard_errors(backend))).any(axis=1)] = np.nan
    if extremes:
        roots[:] = np.nan
    return sandwich


def _carefully(
    sandwich: Sandwich,
    estimator: _Estimator,
    fit: Estimate,
    problem: Problem,
    backend: Backend,
) -> Sandwich:
    """Tell a tiny variance, which keeps its digits, from one that is 0 or unknown."""
    inverse, axes, blocks = _refined_rows(backend, problem, fit)
    roots, extremes = _sum_scores(estimator, fit, backend, blocks, inverse @ axes)
    condition = np.linalg.cond(fit.triangle / norms(fit.triangle)) if fit.rank else 1
    scores = np.maximum(np.linalg.norm(roots, axis=(1, 2)), fit.n_obs**-0.5)
    rounding = _ROUNDING * (1 + condition * scores)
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
        blind=(blind / norms(blind)).T / (30 * _ROUNDING * condition),
    )


def _by_groups(
    unknown: Sandwich, estimator: _Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """Every target quickly, and then with care only those that need it."""

    def in_groups(method: Any, targets: Array, values_each: int) -> list[Sandwich]:
        if len(targets) == problem.y.width == 1:
            return [method(unknown, estimator, fit, problem, backend)]
        groups = [targets[own] for own in target_groups(len(targets), _GROUP_VALUES // values_each)]
        fits = (fit._replace(solution=of_targets(fit.solution, own)) for own in groups)
        return [
            method(unknown, estimator, part, problem.with_targets(own.tolist()), backend)
            for part, own in zip(fits, groups, strict=True)
        ]

    def joined(parts: list[Sandwich], name: str) -> Array:
        return np.concatenate([getattr(part, name) for part in parts])

    size = fit.parameters
    each = size * (size + estimator.held)
    quick = in_groups(_quickly, np.arange(problem.y.width), each)
    roots, rounding = joined(quick, "roots"), joined(quick, "rounding")
    hard = np.flatnonzero(np.isnan(roots[:, 0, 0]))
    if not hard.size:
        return unknown._replace(roots=roots, rounding=rounding)
    careful = in_groups(_carefully, hard, each + problem.rows)
    axes = np.tile(np.eye(size), (len(roots), 1, 1))
    # Rows of extreme leverage add terms, but then every target is hard.
    roots = np.pad(roots, [(0, 0), (0, 0), (0, len(careful[0].signs) - roots.shape[2])])
    for array, name in (roots, "roots"), (axes, "axes"), (rounding, "rounding"):
        array[hard] = joined(careful, name)
    return careful[0]._replace(roots=roots, axes=axes, rounding=rounding)


def with_sandwich(
    fit: Estimate, cov: str | Cluster | HAC, problem: Problem, backend: Backend
) -> Estimate:
    estimator = _estimator(cov, fit, problem, backend)
    targets, size = len(fit.solution.coef), fit.parameters
    signs = np.repeat(np.sign(estimator.multiples), size)
    unknown = np.broadcast_to(np.nan, (targets, size, len(signs)))
    sandwich = Sandwich(estimator.kind, estimator.freedom, unknown, signs, np.zeros(targets))
    if fit.freedom <= 0 or size == 0 or fit.solution.factor is None:
        return fit._replace(sandwich=sandwich)
    fit = fit._replace(sandwich=_by_groups(sandwich, estimator, fit, problem, backend))
    if fit.solution.own_constant and fit.sandwich:
        blocks = whitened_rows(backend, problem, fit.solution, *fit.whitener())
        constant = np.sum([(shares * rows).sum(axis=1) for _, shares, rows, _ in blocks], axis=0)
        fit = fit._replace(sandwich=fit.sandwich._replace(constant=constant))
    if min(estimator.multiples) < 0:
        fit.standard_errors(backend, quiet=False)  # a negative variance warns once, during the fit
    return fit
