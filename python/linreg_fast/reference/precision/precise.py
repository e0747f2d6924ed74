"""Step 3: solving a summary in double-double.

Penalties come as a sequence with the least alpha last, whose factor the solution describes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.types import EPSILON, MOST_FREE_RATIO, Array
from ..plumbing.compiler import driver, kernel
from .constant import spans_constant
from .dependence import Dependence, describe_dependence, find_dependence, minimize_norm
from .double_double import DOUBLE_DOUBLE
from .estimates import ESTIMATE, describe_factor, describe_summary, estimate, write_estimates
from .penalized_intercept import penalize_intercepts
from .pivoted import Factor, factorize
from .solution import Fitted, Penalty
from .summary import Sums, mean_of, move_to_origin, new_sums, root_mean, square_of


class _Solved(NamedTuple):
    """The targets of one penalty, under one view of how coarsely the input was rounded."""

    factor: Factor
    rank: int
    dependence: Dependence
    estimates: Array
    slopes: Array


@driver
def _solve(
    summary: Sums, penalty: Penalty, penalize_intercept: bool, most_rounding: float, stop: Array
) -> _Solved:
    factor, rank = factorize(summary, penalty, most_rounding, stop)
    p, count = len(factor.means), penalty.end - penalty.first
    estimates, slopes = np.zeros(count, ESTIMATE), np.zeros((count, p), DOUBLE_DOUBLE)
    estimate(summary, factor, stop, estimates, slopes)
    if penalize_intercept and penalty.alpha > 0:
        direction = np.zeros(rank, DOUBLE_DOUBLE)
        penalize_intercepts(summary, factor, rank, penalty.alpha, direction, estimates, slopes)
    dependence = find_dependence(summary, factor, rank, stop)
    if rank < p:
        minimize_norm(summary, factor, dependence, stop, estimates, slopes)
    return _Solved(factor, rank, dependence, estimates, slopes)


@kernel
def _is_coarser_than_float64(summary: Sums) -> bool:
    coarse = False
    for j in range(len(summary.products) - 1):
        coarse |= summary.columns[j].precision > EPSILON
    return coarse


@kernel
def _test_merging(full: Array, merges: int, freedom: int, targets: Array) -> bool:
    """Mark as unmerged the targets that merging costs signal, by an F test of their residuals
    against those of the full fit. Gives whether any target stays merged."""
    any_merged = False
    for t in range(len(targets)):
        target = targets[t]
        growth = (target.residual_rms / full[t].residual_rms) ** 2 - 1
        is_free = (
            freedom <= 0
            or target.residual_rms <= 1e-14 * target.spread
            or growth * freedom < MOST_FREE_RATIO * max(merges, 1)
        )
        target.unmerged = not is_free
        any_merged |= is_free
    return any_merged


@driver
def _solve_about_centre(
    summary: Sums,
    penalties: Sequence[Penalty],
    intercept: bool,
    penalize_intercept: bool,
    stop: Array,
    params: Array,
    out: Fitted,
) -> None:
    """The summary's products are about the point that the fit passes through.

    A target takes the factor that merges columns within their rounding, unless that loses signal.
    """
    p, rows, described = len(out.features), describe_summary(summary, out), False
    for penalty in penalties:
        if rows == 0 or stop[0]:
            return
        solved = _solve(summary, penalty, penalize_intercept, np.inf, stop)
        in_doubt = solved.rank < p and penalty.alpha == 0 and _is_coarser_than_float64(summary)
        any_merged = True
        if in_doubt:
            full = _solve(summary, penalty, False, EPSILON, stop)
            targets = out.targets[penalty.first : penalty.end]
            write_estimates(summary, full.factor, full.estimates, full.slopes, False, params, out)
            full_targets = targets.copy()
            write_estimates(
                summary, solved.factor, solved.estimates, solved.slopes, False, params, out
            )
            freedom = rows - full.rank - intercept
            any_merged = _test_merging(full_targets, full.rank - solved.rank, freedom, targets)
            write_estimates(summary, full.factor, full.estimates, full.slopes, True, params, out)
            if not any_merged:
                solved = full
        else:
            write_estimates(
                summary, solved.factor, solved.estimates, solved.slopes, False, params, out
            )
        if penalty.alpha == penalties[-1].alpha and not described:
            describe_factor(summary, solved.factor, solved.rank, out)
            if solved.rank < p:
                describe_dependence(summary, solved.factor, solved.dependence, out)
            described = any_merged


@kernel
def _find_constant(
    summary: Sums, covariances: Array, centred: Array, uncentred: Array, out: Fitted
) -> None:
    """For a fit without an intercept: see constant.py. The three arrays are work space."""
    p, totals = len(out.features), summary.totals[0]
    if totals.rows == 0:
        return
    for i in range(p):
        for j in range(i, p):
            covariances[i, j] = summary.products[i, j].hi / totals.weight.hi
        covariances[i, p] = mean_of(summary.columns[i]).hi
    if spans_constant(covariances, centred, uncentred):
        out.overall[0].own_constant = True
        for t in range(len(out.targets)):
            square, exponent = square_of(summary.products, p + t), summary.columns[p + t].exponent
            out.targets[t].spread = root_mean(totals, square.hi, exponent)


@driver
def solve_precisely(
    summary: Sums,
    penalties: Sequence[Penalty],
    intercept: bool,
    penalize_intercept: bool,
    out: Fitted,
    stop: Array,
) -> Array:
    """Fill `out`, and give each target's intercept and slopes before they are rounded."""
    targets, p = out.coef.shape
    params, about_centre = np.zeros((targets, 1 + p), DOUBLE_DOUBLE), summary
    if not intercept:
        about_centre = new_sums(p, targets)
        move_to_origin(summary, about_centre)
    _solve_about_centre(about_centre, penalties, intercept, penalize_intercept, stop, params, out)
    if not intercept:
        _find_constant(summary, np.zeros((p, p + 1)), np.zeros(p), np.zeros(p), out)
    return params
