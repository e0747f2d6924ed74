"""Step 3: solving a summary in double-double."""

from __future__ import annotations

import numpy as np

from .._inputs.exact import EPSILON
from .._records import MOST_FREE_RATIO, NO_ROWS, Array, SolutionRecord, SummaryRecord
from .compiler import ZERO, allocating, compiled
from .constant import spans_constant
from .factored import describe, factor_summary, solve_target
from .summary import about_origin, mean_of, root_mean, square_of
from .twofold import times_power, twofold


@compiled
def sharing_alpha(alphas: Array, first: int, targets: int) -> tuple[float, int]:
    """The alpha of target `first`, and how many targets from there on share it."""
    if len(alphas) == 1:
        return alphas[0], targets - first
    end = first + 1
    while end < targets and alphas[end] == alphas[first]:
        end += 1
    return alphas[first], end - first


@compiled
def least_of(alphas: Array) -> float:
    least = alphas[0]
    for alpha in alphas:
        least = min(least, alpha)
    return least


@compiled
def _merging_is_free(
    merged: float, full: float, spread: float, merges: int, freedom: float
) -> bool:
    """The F test of a merged fit against the full one, given the size of their residuals."""
    if freedom <= 0 or merged <= 1e-14 * spread:
        return True
    return ((merged / full) ** 2 - 1) * freedom < MOST_FREE_RATIO * max(merges, 1)


@allocating
def _solve_about_centre(
    summary: SummaryRecord,
    alphas: Array,
    intercept: bool,
    penalize_intercept: bool,
    stop: Array,
    out: SolutionRecord,
    params: Array,
) -> None:
    """The summary's products are about the point that the fit passes through.

    A target takes the factor that merges columns within their rounding, unless that loses signal.
    """
    targets, p = out.coef.shape
    coarse = False
    for j in range(p + targets):
        centre = times_power(mean_of(summary, j), summary.exponent[j])
        out.centre[j], out.centre_low[j] = centre.real, centre.imag
        out.spread[j] = root_mean(summary, square_of(summary, j).real, summary.exponent[j])
        coarse |= j < p and summary.precision[j] > EPSILON
    first, least_alpha, described = ZERO, least_of(alphas), False
    while first < targets and not stop[0]:
        alpha, count = sharing_alpha(alphas, first, targets)
        merged = full = factor_summary(summary, first, count, alpha, np.inf, stop)
        in_doubt = merged.rank < p and alpha == 0 and coarse
        if in_doubt:
            full = factor_summary(summary, first, count, alpha, EPSILON, stop)
        freedom, any_merged = summary.header[0] - full.rank - intercept, False
        for t in range(first, first + count):
            if stop[0]:
                return
            if in_doubt:
                solve_target(summary, full, t, 0.0, out, params)
            least = out.residual_rms[t]
            solve_target(summary, merged, t, alpha * penalize_intercept, out, params)
            merges = not in_doubt or _merging_is_free(
                out.residual_rms[t], least, out.spread[p + t], full.rank - merged.rank, freedom
            )
            if not merges:
                solve_target(summary, full, t, 0.0, out, params)
            out.unmerged[t] = not merges
            any_merged |= merges
        if alpha == least_alpha and not described:
            describe(summary, merged if any_merged else full, out)
            described = any_merged
        first += count


@allocating
def solve_precisely(
    summary: SummaryRecord,
    alphas: Array,
    intercept: bool,
    penalize_intercept: bool,
    stop: Array,
    out: SolutionRecord,
) -> Array:
    """Fill `out`, and give each target's intercept and slopes before they are rounded."""
    targets, p = out.coef.shape
    params, weight = np.zeros((targets, p + 1), np.complex128), summary.weight[0].real
    out.header[0], out.header[1], out.own_constant[0] = NO_ROWS, summary.header[0], 0
    if summary.header[0] == 0:
        return params
    out.header[2] = times_power(twofold(np.sqrt(weight)), summary.header[1] / 2).real
    about_centre = summary if intercept else about_origin(summary)
    _solve_about_centre(about_centre, alphas, intercept, penalize_intercept, stop, out, params)
    if intercept:
        return params
    rows = np.empty((p, p + 1))
    for i in range(p):
        rows[i, p] = mean_of(summary, i).real
        for j in range(i, p):
            rows[i, j] = summary.products[i, j].real / weight
    out.own_constant[0] = spans_constant(rows, np.empty(p), np.empty(p))
    for j in range(p, p + targets if out.own_constant[0] else 0):
        out.spread[j] = root_mean(summary, square_of(summary, j).real, summary.exponent[j])
    return params
