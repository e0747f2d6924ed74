"""One fit, by the cheapest step that keeps the promise.

1. float64.py solves the normal equations, from the sums of moments.py, and accuracy.py judges the
   result. Most data stops here.
2. refinement.py corrects a result that is close.
3. precise.py starts again in double-double, from the summary of precise_pass.py.

checked_line.py and tiny.py are quicker ways through step 1, for a line and for a small problem.

A fit reads the positions of the data from `begin` to `end`. `epsilon` is the precision of each
column as it was given. `stop[0]` is set on Ctrl-C: long loops then end early, and nobody uses their
result.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver, kernel
from ..plumbing.data import Data
from .accuracy import ACCURATE, UNUSABLE
from .float64 import describe_moments, find_constant_in_moments, solve_moments
from .moments import new_memory, take_moments
from .precise import solve_precisely
from .precise_pass import summarize_precisely
from .refinement import find_accurate, refine
from .residuals import sum_residuals
from .solution import Fitted, Penalty
from .summary import Sums, mean_of, new_sums, square_of, summarize_moments

# Below this many multiply-adds, double-double costs no more than trying anything else.
_TINY_WORK = 20_000
# A summary of no more rows than this goes straight to double-double.
_FEW_SUMMARY_ROWS = 32


@driver
def fit(
    data: Data,
    begin: int,
    end: int,
    epsilon: Array,
    penalties: Sequence[Penalty],
    intercept: bool,
    penalize_intercept: bool,
    try_float64: bool,
    out: Fitted,
    stop: Array,
) -> bool:
    """Fill `out` from at least one position. False on a value to refuse.

    Without `try_float64` it starts at step 3, as it must to penalise the intercept.
    """
    if try_float64 and _fit_in_float64(data, begin, end, epsilon, penalties, intercept, stop, out):
        return True

    targets, features = out.coef.shape
    memory, summary = new_memory(features, targets), new_sums(features, targets)
    has_summary = (
        penalize_intercept
        and not _is_tiny(end - begin, features, targets)
        and _summarize_in_float64(data, begin, end, epsilon, intercept, memory, stop, summary)
        and _means_suffice(summary, penalties)
    )
    if not (has_summary or summarize_precisely(data, begin, end, epsilon, memory, stop, summary)):
        return False
    params = solve_precisely(summary, penalties, intercept, penalize_intercept, out, stop)
    if _has_tiny_residuals(out):
        _, squares, _ = sum_residuals(
            data, begin, end, params, np.zeros(targets, np.bool_), 0, stop
        )
        _write_residuals(squares, out)
    return True


@driver
def _fit_in_float64(
    data: Data,
    begin: int,
    end: int,
    epsilon: Array,
    penalties: Sequence[Penalty],
    intercept: bool,
    stop: Array,
    out: Fitted,
) -> bool:
    """Steps 1 and 2. False if they are not enough."""
    memory = new_memory(len(out.features), len(out.targets))
    rows = take_moments(data, begin, end, intercept, memory, stop)
    if rows == 0:
        return False
    all_accurate = True
    for alpha, first, last in penalties:
        verdict = solve_moments(
            memory, rows, epsilon, alpha, first, last, intercept, True, stop, out.coef
        )
        if verdict == UNUSABLE:
            return False
        all_accurate &= verdict == ACCURATE
    accurate = np.zeros(len(out.targets), np.bool_)
    rough = 0 if all_accurate else find_accurate(memory, len(out.features), accurate)
    if rough and not _is_worth_refining(end - begin, rough, len(penalties) > 1, out):
        return False
    describe_moments(memory, rows, intercept, out)
    if not intercept:
        find_constant_in_moments(memory, out)
    if rough:
        refine(data, begin, end, memory, penalties, accurate, intercept, stop, out)
    return True


@driver
def _is_tiny(rows: int, features: int, targets: int) -> bool:
    return rows * (features + 2) * (features + targets + 1) <= _TINY_WORK


@driver
def _is_worth_refining(rows: int, rough: int, several_alphas: bool, out: Fitted) -> bool:
    """Refinement costs each rough target two products with X. Double-double costs each target one,
    X's own half as many as it has columns, and each alpha a slow factorisation."""
    targets, features = out.coef.shape
    is_cheaper = several_alphas or 2 * rough <= 1 + features // 4 + targets
    return is_cheaper and not _is_tiny(rows, features, targets)


@driver
def _summarize_in_float64(
    data: Data,
    begin: int,
    end: int,
    epsilon: Array,
    intercept: bool,
    memory: Array,
    stop: Array,
    out: Sums,
) -> bool:
    """Fill a new summary from float64 sums, if those would give an accurate fit on their own."""
    if end - begin <= _FEW_SUMMARY_ROWS:
        return False
    rows = take_moments(data, begin, end, intercept, memory, stop)
    if rows == 0:
        return False
    targets = data.y.shape[1]
    trial = np.empty((targets, data.x.shape[1]))
    if (
        solve_moments(memory, rows, epsilon, 0.0, 0, targets, intercept, True, stop, trial)
        != ACCURATE
    ):
        return False
    summarize_moments(memory, rows, out)
    return True


@driver
def summarize(data: Data, epsilon: Array, intercept: bool, out: Sums, stop: Array) -> bool:
    """Fill a new summary of all the rows, to solve or merge later. False on a value to refuse."""
    rows, features = data.x.shape
    memory = new_memory(features, data.y.shape[1])
    return _summarize_in_float64(
        data, 0, rows, epsilon, intercept, memory, stop, out
    ) or summarize_precisely(data, 0, rows, epsilon, memory, stop, out)


@driver
def _means_suffice(summary: Sums, penalties: Sequence[Penalty]) -> bool:
    suffice = True
    for alpha, first, end in penalties:
        suffice &= _has_small_means(summary, alpha, first, end)
    return suffice


@kernel
def _has_small_means(summary: Sums, alpha: float, first: int, end: int) -> bool:
    """A penalised intercept moves the slopes through the means of X, in proportion to the mean of
    y. When that is large, float64 means are too coarse."""
    p, weight = len(summary.products) - 1, summary.totals[0].weight.hi
    for j in range(p + first, p + end):
        shrunk_by = mean_of(summary.columns[j]).hi * alpha / (weight + alpha)
        if shrunk_by**2 * weight > 1e4 * square_of(summary.products, j).hi:
            return False
    return True


@kernel
def _has_tiny_residuals(out: Fitted) -> bool:
    """Residuals below 1e-10 of the data are more than even a double-double summary resolves."""
    for t in range(len(out.targets) if out.overall[0].n_obs else 0):
        terms = out.targets[t].spread
        for j in range(len(out.features)):
            terms += abs(out.coef[t, j]) * out.features[j].spread
        if out.targets[t].residual_rms < 1e-10 * terms:
            return True
    return False


@kernel
def _write_residuals(squares: Array, out: Fitted) -> None:
    for t in range(len(squares)):
        # Out of range, the summary's figure stands. So does its exact zero for an exact fit.
        if 1e-290 < squares[t].hi < 1e290:
            target, rms = out.targets[t], np.sqrt(squares[t].hi) / out.overall[0].root_weight
            target.residual_rms = rms if rms > 1e-22 * target.spread else 0.0
