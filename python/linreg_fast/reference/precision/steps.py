"""One fit, by the cheapest step that keeps the promise.

1. float64.py solves the normal equations, from the sums of moments.py, and accuracy.py judges the
   result. Most data stops here.
2. refinement.py corrects a result that is close, and regression.py confirms an exact dependence.
3. precise.py starts again in double-double, from the summary of precise_pass.py.

checked_line.py and tiny.py are quicker ways through step 1, for a line and for a small problem.
member.py takes the steps inside a compiled loop. checked_wide.py is for more features than rows.

`epsilon` is the precision of each column as it was given. `stop[0]` is set on Ctrl-C: long loops
then end early, and nobody uses their result.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ..._core.types import FEW_FEATURES, Array, Residuals, Step
from ..plumbing.compiler import as_python, kernel
from ..plumbing.data import Data, part_of
from .accuracy import ACCURATE, BLURRED, MOST_SENSITIVITY, UNUSABLE, is_tiny
from .float64 import (
    describe_moments,
    factor_moments,
    find_constant_in_moments,
    measure_sensitivity,
    solve_moments,
)
from .many_residuals import weigh_squares
from .moments import moments_in, new_memory, take_moments
from .precise import solve_precisely
from .precise_pass import summarize_precisely
from .refinement import refine, refine_many
from .regression import confirm_dependence
from .residuals import measure_tiny_residuals
from .solution import Fitted, Penalty
from .summary import Sums, mean_of, new_sums, square_of, summarize_moments

# A summary of no more rows than this goes straight to double-double.
_FEW_SUMMARY_ROWS = 32
# From this many targets on, a matrix product is the quickest way to their residuals.
_MANY_RESIDUALS = 6
# From this many on, it is worth slicing X for exact matrix products.
_MANY_EXACT_RESIDUALS = 32
# Below this many multiply-adds, double-double is cheaper than confirming a dependence.
_LEAST_REGRESSION_WORK = 300_000


def fit(
    data: Data,
    epsilon: Array,
    penalties: Sequence[Penalty],
    intercept: bool,
    penalize_intercept: bool,
    try_float64: bool,
    out: Fitted,
    stop: Array,
) -> bool:
    """Fill `out`. False on a value to refuse.

    Without `try_float64` it starts at step 3, as it must to penalise the intercept.
    """
    end, (targets, features) = len(data.x), out.coef.shape
    memory = new_memory(features, targets)
    rows = _take_moments(data, intercept, memory, stop) if try_float64 else 0
    if rows and _solve_in_float64(data, epsilon, memory, rows, penalties, intercept, stop, out):
        return True

    summary = new_sums(features, targets)
    is_dependent = (
        bool(rows)
        and intercept
        and _summarize_dependent(data, epsilon, memory, rows, stop, summary)
    )
    has_summary = is_dependent or (
        penalize_intercept
        and not is_tiny(end, features, targets)
        and _summarize_in_float64(data, epsilon, intercept, memory, stop, summary)
        and all(_has_small_means(summary, *penalty) for penalty in penalties)
    )
    if not (has_summary or summarize_precisely(data, 0, end, epsilon, memory, stop, summary)):
        return False
    params = solve(summary, penalties, intercept, penalize_intercept, out, stop)
    measure_tiny_residuals(data, 0, end, params, stop, out)
    if is_dependent:
        out.overall["step"] = Step.REFINED
    return True


def summarize(data: Data, epsilon: Array, intercept: bool, out: Sums, stop: Array) -> bool:
    """Fill a new summary, to solve or merge later. False on a value to refuse."""
    rows, features = data.x.shape
    memory = new_memory(features, data.y.shape[1])
    return _summarize_in_float64(
        data, epsilon, intercept, memory, stop, out
    ) or summarize_precisely(data, 0, rows, epsilon, memory, stop, out)


def solve(
    summary: Sums,
    penalties: Sequence[Penalty],
    intercept: bool,
    penalize_intercept: bool,
    out: Fitted,
    stop: Array,
) -> Array:
    """solve_precisely, with the targets in an order that takes one factorisation for each alpha."""
    if len(penalties) == 1:
        return solve_precisely(summary, penalties, intercept, penalize_intercept, out, stop)
    order, joined = list[int](), []
    for alpha, runs in itertools.groupby(penalties, lambda penalty: penalty.alpha):
        first = len(order)
        order += [t for run in runs for t in range(run.first, run.end)]
        joined.append(Penalty(alpha, first, len(order)))
    p, back = len(out.features), np.argsort(order)
    columns = np.append(np.arange(p), np.add(order, p))
    in_order = Sums(
        summary.totals, summary.columns[columns], summary.products.take(columns, axis=1)
    )
    params = solve_precisely(in_order, joined, intercept, penalize_intercept, out, stop)
    out.targets[:], out.coef[:] = out.targets[back], out.coef[back]
    return params[back]


def _take_moments(data: Data, intercept: bool, memory: Array, stop: Array) -> int:
    """Gives the rows that count, or 0. A column's squares may be 0 only if it is constant."""
    rows, has_blanks = take_moments(data, 0, len(data.x), intercept, memory, stop)
    if not (rows and has_blanks):
        return rows
    p = data.x.shape[1]
    moments = as_python(moments_in)(memory, p)
    blank = np.flatnonzero(moments.shifted_squares[:-1] == 0)
    values, step = moments.shift[blank] * intercept, 1 + 2**18 // len(blank)
    for first in range(0, len(data.x), step):
        own = part_of(data, slice(first, first + step), blank[blank < p], blank[blank >= p] - p)
        given = np.hstack([own.x, own.y])
        if ((given < values) | (given > values)).any() or own.x_low.any() or own.y_low.any():
            return 0
    return rows


def _solve_moments(
    memory: Array,
    rows: int,
    epsilon: Array,
    penalty: Penalty,
    intercept: bool,
    stop: Array,
    coef: Array,
) -> int:
    (alpha, first, end), p = penalty, coef.shape[1]
    if p > FEW_FEATURES and factor_moments(memory, p, alpha, intercept, stop):
        own = as_python(moments_in)(memory, p)
        if np.isnan(own.factored[1]):
            own.factored[1] = measure_sensitivity(
                own.factor, own.shifted_squares, alpha, MOST_SENSITIVITY
            )
    return solve_moments(memory, rows, epsilon, alpha, first, end, intercept, True, stop, coef)


def _solve_in_float64(
    data: Data,
    epsilon: Array,
    memory: Array,
    rows: int,
    penalties: Sequence[Penalty],
    intercept: bool,
    stop: Array,
    out: Fitted,
) -> bool:
    """Steps 1 and 2. False if they are not enough."""
    (targets, features), worst = out.coef.shape, ACCURATE
    for penalty in penalties:
        verdict = _solve_moments(memory, rows, epsilon, penalty, intercept, stop, out.coef)
        if verdict == UNUSABLE:
            return False
        worst = max(worst, verdict)
    if worst != ACCURATE:
        verdicts = as_python(moments_in)(memory, features).verdicts[:targets]
        blurred = verdicts == BLURRED
        blurred &= np.count_nonzero(blurred) >= _MANY_RESIDUALS
        settled = blurred | (verdicts == ACCURATE)
        rough = targets - np.count_nonzero(settled)
        # Without matrix products, refinement costs each rough target two products with X.
        # Double-double costs each target one, X's own half as many as it has columns, and each
        # alpha a slow factorisation.
        is_many = rough >= _MANY_EXACT_RESIDUALS
        is_cheaper = is_many or len(penalties) > 1 or 2 * rough <= 1 + features // 4 + targets
        if not is_cheaper or is_tiny(len(data.x), features, targets):
            return False
    describe_moments(memory, rows, intercept, out)
    if not intercept:
        find_constant_in_moments(memory, out)
    if worst != ACCURATE and blurred.any():
        _measure_residuals(data, blurred, stop, out)
    if worst != ACCURATE and is_many:
        refine_many(data, memory, penalties, settled, intercept, stop, out)
    elif worst != ACCURATE and rough:
        refine(data, 0, len(data.x), memory, penalties, settled, intercept, stop, out)
    return True


def _measure_residuals(data: Data, wanted: Array, stop: Array, out: Fitted) -> None:
    centre, value = out.features["centre"], out.targets["centre_value"]
    scales = np.full(len(wanted), 1 / out.overall[0].root_weight)
    residuals = Residuals(out.coef, centre["hi"], centre["lo"], value["hi"], value["lo"], scales)
    weights = (
        np.nan_to_num(data.weights) if data.weights.size else np.broadcast_to(1.0, len(data.x))
    )
    (squares,) = weigh_squares(data, residuals, weights[None], wanted, stop)
    out.targets["residual_rms"][wanted], out.overall["step"] = (
        np.sqrt(squares[wanted]),
        Step.REFINED,
    )


def _summarize_in_float64(
    data: Data, epsilon: Array, intercept: bool, memory: Array, stop: Array, out: Sums
) -> bool:
    """Fill a new summary from float64 sums, if those would give an accurate fit on their own."""
    rows = _take_moments(data, intercept, memory, stop) if len(data.x) > _FEW_SUMMARY_ROWS else 0
    if rows == 0:
        return False
    targets = data.y.shape[1]
    trial = np.empty((targets, data.x.shape[1]))
    if (
        _solve_moments(memory, rows, epsilon, Penalty(0.0, 0, targets), intercept, stop, trial)
        != ACCURATE
    ):
        return intercept and _summarize_dependent(data, epsilon, memory, rows, stop, out)
    summarize_moments(memory, rows, out)
    return True


def _summarize_dependent(
    data: Data, epsilon: Array, memory: Array, rows: int, stop: Array, out: Sums
) -> bool:
    if len(data.x) * out.products.size < _LEAST_REGRESSION_WORK:
        return False
    summarize_moments(memory, rows, out)
    return confirm_dependence(data, epsilon, out, stop)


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
