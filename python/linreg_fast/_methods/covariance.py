"""Robust standard errors: more passes over the rows, in whitened coordinates."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array
from .._data.clusters import HAC, Cluster, groupings
from .._data.tables import Problem
from .careful_scores import carefully
from .estimate import Estimate
from .leverage import (
    MOST_TARGETS,
    of_targets,
    target_groups,
    whitened_rows,
)
from .quick_scores import quickly, quickly_from_residuals
from .sandwich import Sandwich
from .score_sums import Independent
from .scores import (
    Estimator,
    estimator_of,
    residual_rounding,
)

_GROUP_VALUES = 2**20  # what a group of targets may hold


def _by_groups(
    unknown: Sandwich, estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend
) -> Sandwich:
    """Every target quickly, and then with care only those that need it."""

    def in_groups(method: Any, targets: Array, most: int) -> Iterator[tuple[Array, Sandwich]]:
        if len(targets) == problem.y.width <= max(most, 1):
            yield targets, method(unknown, estimator, fit, problem, backend)
            return
        for own in (targets[group] for group in target_groups(len(targets), most)):
            part = fit._replace(solution=of_targets(fit.solution, own))
            yield own, method(unknown, estimator, part, problem.with_targets(own), backend)

    size, is_clean = fit.parameters, residual_rounding(fit) > 1e-9
    each = size * (size + estimator.held)
    most, most_with_rows = _GROUP_VALUES // each, _GROUP_VALUES // (each + problem.rows)
    most = most if estimator.sums == [Independent] else min(most, MOST_TARGETS)
    roots: Array = np.empty(unknown.roots.shape)
    rounding, last = np.empty(len(is_clean)), unknown
    for own, last in itertools.chain(
        in_groups(quickly, np.flatnonzero(~is_clean), most),
        in_groups(quickly_from_residuals, np.flatnonzero(is_clean), min(most, most_with_rows)),
    ):
        roots[own], rounding[own] = last.roots, last.rounding
    hard = np.flatnonzero(np.isnan(roots[:, 0, 0]))
    axes = np.tile(np.eye(size), (len(roots), 1, 1)) if hard.size else None
    for own, last in in_groups(carefully, hard, min(most_with_rows, MOST_TARGETS)):
        # Rows of extreme leverage add terms.
        if len(last.signs) > roots.shape[2]:
            roots = np.pad(roots, [(0, 0), (0, 0), (0, len(last.signs) - roots.shape[2])])
        roots[own], rounding[own], axes[own] = last.roots, last.rounding, last.axes  # type: ignore[index]
    return last._replace(roots=roots, axes=axes, rounding=rounding)


def with_sandwich(
    fit: Estimate, cov: str | Cluster | HAC, problem: Problem, backend: Backend
) -> Estimate:
    terms = list(groupings(cov, problem, backend)) if isinstance(cov, Cluster) else None
    return with_estimator(fit, estimator_of(cov, fit.n_obs, fit.freedom, terms), problem, backend)


def with_estimator(
    fit: Estimate, estimator: Estimator, problem: Problem, backend: Backend
) -> Estimate:
    targets, size = len(fit.solution.coef), fit.parameters
    signs = np.repeat(np.sign(estimator.multiples), size)
    unknown = np.broadcast_to(np.nan, (targets, size, len(signs)))
    sandwich = Sandwich(estimator.kind, estimator.freedom, unknown, signs, np.zeros(targets))
    if fit.freedom <= 0 or size == 0 or fit.solution.factor is None:
        return fit._replace(sandwich=sandwich)
    fit = fit._replace(sandwich=_by_groups(sandwich, estimator, fit, problem, backend))
    if fit.solution.own_constant and fit.sandwich:
        blocks = whitened_rows(backend, problem, fit.solution, *fit.whitener(), 0, False)
        constant = np.sum([(shares * rows).sum(axis=1) for _, shares, rows, _ in blocks], axis=0)
        fit = fit._replace(sandwich=fit.sandwich._replace(constant=constant))
    if min(estimator.multiples) < 0:
        fit.standard_errors(backend, quiet=False)  # a negative variance warns once, during the fit
    return fit
