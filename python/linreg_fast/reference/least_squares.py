"""One fit, in the cheapest precision that keeps the promise."""

from __future__ import annotations

import numpy as np

from .. import _records
from .._records import NO_ROWS, REFUSED, Array, SolutionRecord, SummaryRecord
from .accuracy import ACCURATE, UNUSABLE
from .compiler import FALSE, TRUE, ZERO, allocating, compiled
from .moments import sound, take_moments
from .plain import describe, refine, solve_plainly
from .precise import least_of, sharing_alpha, solve_precisely
from .residuals import residual_sums
from .summary import (
    assign_moments,
    assign_precisely,
    mean_of,
    square_of,
    summary_record,
    summary_size,
)
from .table import Table

solution_size = compiled(_records.solution_size)
solution_record = allocating(_records.solution_record)

# Below this many multiply-adds, double-double costs no more than trying anything else.
_TINY_WORK = 20_000


@compiled
def _is_tiny(table: Table, rows: int) -> bool:
    return rows * (table.features + 2) * (table.features + table.targets + 1) <= _TINY_WORK


@allocating
def fit_plainly(
    table: Table, begin: int, end: int, alphas: Array, intercept: bool, penalize_intercept: bool
) -> Array:
    """Steps 1 and 2: float64, refined once if that is needed. Empty if they are not enough."""
    p, k = table.features, table.targets
    record = np.zeros(solution_size(p, k))
    if intercept and penalize_intercept:
        return record[:0]
    moments = take_moments(table, begin, end, intercept)
    if not sound(moments):
        return record[:0]
    # Refinement costs a pass per target, so many targets are cheaper in double-double.
    may_refine = not _is_tiny(table, end - begin) and len(alphas) == 1 and k <= 1 + p // 4
    out, first = solution_record(record, p, k), ZERO
    scratch, least_alpha = np.empty((p + 2, p + 1)), least_of(alphas)
    while first < k:
        alpha, count = sharing_alpha(alphas, first, k)
        factor = np.empty((p, p + count))
        verdict = solve_plainly(
            moments, table.epsilon, first, alpha, TRUE, factor, scratch, table.stop, out
        )
        if verdict != ACCURATE:
            if verdict == UNUSABLE or not may_refine:
                return record[:0]
            refine(table, begin, end, moments, factor, alpha, out)
        if alpha == least_alpha:
            describe(moments, factor, scratch, out)
        first += count
    return record


@allocating
def _summarize_plainly(
    table: Table, begin: int, end: int, intercept: bool, summary: SummaryRecord
) -> bool:
    """Fill the summary from float64 sums, if those would give an accurate fit on their own."""
    p, k = table.features, table.targets
    if _is_tiny(table, end - begin):
        return False
    moments = take_moments(table, begin, end, intercept)
    trial = solution_record(np.empty(solution_size(p, k)), p, k)
    if (
        not sound(moments)
        or solve_plainly(
            moments,
            table.epsilon,
            ZERO,
            0.0,
            TRUE,
            np.empty((p, p + k)),
            np.empty((p + 2, p + 1)),
            table.stop,
            trial,
        )
        != ACCURATE
    ):
        return False
    assign_moments(summary, moments)
    return True


@compiled
def _means_suffice(summary: SummaryRecord, alphas: Array) -> bool:
    """A penalised intercept pulls on the slopes through the means of X, in proportion to the mean
    of y. When that is large, float64 means are too coarse."""
    p, weight = len(summary.products) - 1, summary.weight[0].real
    for j in range(p, len(summary.anchor)):
        alpha = alphas[min(j - p, len(alphas) - 1)]
        if (mean_of(summary, j).real * alpha / (weight + alpha)) ** 2 * weight > 1e4 * square_of(
            summary, j
        ).real:
            return False
    return True


@allocating
def _measure_tiny_residuals(
    table: Table, begin: int, end: int, params: Array, out: SolutionRecord
) -> None:
    """Residuals below 1e-10 of the data are more than even a double-double summary resolves."""
    p, needed = table.features, False
    for t in range(table.targets):
        terms = out.spread[p + t]
        for j in range(p):
            terms += abs(out.coef[t, j]) * out.spread[j]
        needed |= out.residual_rms[t] < 1e-10 * terms
    if not needed:
        return
    sums = residual_sums(table, begin, end, params, FALSE)
    for t in range(table.targets):
        if 1e-290 < sums[t, 0].real < 1e290:
            rms = np.sqrt(sums[t, 0].real) / out.header[2]
            out.residual_rms[t] = rms if rms > 1e-22 * out.spread[p + t] else 0.0


@allocating
def fit_precisely(
    table: Table, begin: int, end: int, alphas: Array, intercept: bool, penalize_intercept: bool
) -> Array:
    """Step 3: a summary and its solution in double-double."""
    p, k = table.features, table.targets
    record = np.zeros(solution_size(p, k))
    out = solution_record(record, p, k)
    penalized = intercept and penalize_intercept
    summary = summary_record(np.zeros(summary_size(p, k)), p, k)
    if not (
        penalized
        and _summarize_plainly(table, begin, end, intercept, summary)
        and _means_suffice(summary, alphas)
    ):
        summary.header[0] = 0
        if not assign_precisely(summary, table, begin, end):
            out.header[0] = REFUSED
            return record
    params = solve_precisely(summary, alphas, intercept, penalized, table.stop, out)
    if out.header[0] != NO_ROWS:
        _measure_tiny_residuals(table, begin, end, params, out)
    return record


@allocating
def fit(table: Table, begin: int, end: int, alphas: Array, intercept: bool) -> Array:
    """A flat SolutionRecord for the table's positions from `begin` to `end`."""
    record = fit_plainly(table, begin, end, alphas, intercept, FALSE)
    return record if record.size else fit_precisely(table, begin, end, alphas, intercept, FALSE)


@allocating
def summarize(table: Table, rows: int, intercept: bool) -> tuple[Array, bool]:
    """A flat SummaryRecord for a later solve or merge, and False on a value to refuse."""
    data = np.zeros(summary_size(table.features, table.targets))
    summary, begin = summary_record(data, table.features, table.targets), ZERO
    return data, _summarize_plainly(table, begin, rows, intercept, summary) or assign_precisely(
        summary, table, begin, rows
    )


@allocating
def solve(
    data: Array, features: int, targets: int, alphas: Array, intercept: bool, stop: Array
) -> Array:
    record = np.zeros(solution_size(features, targets))
    summary = summary_record(data, features, targets)
    solve_precisely(
        summary, alphas, intercept, FALSE, stop, solution_record(record, features, targets)
    )
    return record
