"""Robust standard errors: more passes over the rows, in whitened coordinates."""

from __future__ import annotations

import itertools
import math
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


def _unknown(estimator: Estimator, targets: int, size: int) -> Sandwich:
    signs = np.array([math.copysign(1, own) for own in estimator.multiples]).repeat(size)
    roots = np.empty((targets, size, len(signs)))
    roots.fill(np.nan)
    return Sandwich(estimator.kind, estimator.freedom, roots, signs, np.zeros(targets))


def _by_groups(estimator: Estimator, fit: Estimate, problem: Problem, backend: Backend) -> Sandwich:
    """Every target quickly, and then with care only those that need it."""

    def in_groups(method: Any, targets: Array, most: int) -> Iterator[tuple[Array, Sandwich]]:
        for own in (targets[group] for group in target_groups(len(targets), most)):
            unknown = _unknown(estimator, len(own), size)
            if len(own) == count:
                yield own, method(unknown, estimator, fit, problem, backend)
            else:
                part = fit._replace(solution=of_targets(fit.solution, own))
                yield own, method(unknown, estimator, part, problem.with_targets(own), backend)

    size, is_clean = fit.parameters, residual_rounding(fit) > 1e-9
    count, each = len(is_clean), size * (size + estimator.held)
    most, most_with_rows = _GROUP_VALUES // each, _GROUP_VALUES // (each + problem.rows)
    most = most if estimator.sums == [Independent] else min(most, MOST_TARGETS)
    last = _unknown(estimator, count, size)
    if count <= max(most, 1) and not np.count_nonzero(is_clean):
        last = quickly(last, estimator, fit, problem, backend)
        if not math.isnan(last.roots[:, 0, 0].max()):
            return last
        roots, rounding = last.roots, last.rounding
    else:
        roots, rounding = last.roots, last.rounding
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
    if fit.freedom <= 0 or fit.parameters == 0 or fit.solution.factor is None:
        return fit._replace(sandwich=_unknown(estimator, len(fit.coef), fit.parameters))
    fit = fit._replace(sandwich=_by_groups(estimator, fit, problem, backend))
    if fit.solution.own_constant and fit.sandwich:
        blocks = whitened_rows(backend, problem, fit.solution, *fit.whitener(), 0, False)
        constant = np.sum([(shares * rows).sum(axis=1) for _, shares, rows, _ in blocks], axis=0)
        fit = fit._replace(sandwich=fit.sandwich._replace(constant=constant))
    if min(estimator.multiples) < 0:
        fit.standard_errors(backend, quiet=False)  # a negative variance warns once, during the fit
    return fit
