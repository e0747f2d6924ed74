"""Robust standard errors of members. Member i has the positions from bounds[i] to bounds[i + 1].

A row's score for a parameter is its influence on that parameter times its residual. Scores are
measured in classic standard errors, so that their squares have an ordinary size in any units. The
parameters are the slopes in the factor's order, the intercept, and the value at the centre.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import compiled_driver, driver, kernel
from ..plumbing.data import Data, read_row
from .fitted_values import centre_row, centre_target
from .results import Results, Settings

# Closer to a leverage of 1, or further below the classic error, a plain sum loses its digits.
_LEAST_FREE_VARIANCE = _LEAST_SHARE = 1e-6


@kernel
def _find_influences(
    results: Results, slot: int, intercept: bool, centred: Array, influences: Array
) -> float:
    """Those of a row per share of the weight, and likewise its leverage."""
    factor, order, p = results.factor[slot], results.order[slot], results.coef.shape[1]
    leverage = influences[p] = influences[p + 1] = 1.0 if intercept else 0.0
    for i in range(p):
        value = centred[order[i]]
        for j in range(i):
            value -= factor[j, i] * influences[j]
        influences[i] = value / factor[i, i] if factor[i, i] > 0 else 0.0
        leverage += influences[i] ** 2
    for i in range(p - 1, -1, -1):
        if factor[i, i] > 0:
            for j in range(i + 1, p):
                influences[i] -= factor[i, j] * influences[j]
            influences[i] /= factor[i, i]
            influences[p] -= results.centre[slot, order[i]] * influences[i]
    return leverage


@kernel
def _add_scores(scores: Array, totals: Array, count: int, squares: Array, crossed: Array) -> None:
    """Bartlett's weights make the covariance the squares of all moving sums of the scores. `totals`
    has the last running totals, and `count` rows came before."""
    length = len(totals)
    for i in range(len(scores) if length > 1 else 0):
        total = totals[(count + length - 1) % length, i] + scores[i]
        scores[i], totals[count % length, i] = total - totals[count % length, i], total
    for i in range(len(scores)):
        squares[i] += scores[i] ** 2
    crossed[0] += scores[0] * scores[-1]


@driver
def _write_errors(
    data: Data,
    begin: int,
    end: int,
    kind: int,
    lags: int,
    settings: Settings,
    results: Results,
    slot: int,
) -> bool:
    """False if they need more care."""
    p, order, errors = data.x.shape[1], results.order[slot], results.stderr[slot]
    rms, spread, count = results.residual_rms[slot], results.target_spread[slot], 0
    row, work = np.empty((3, p + 1)), np.zeros((4, p + 2))
    classic, scores, squares, crossed = work[0], work[1], work[2], work[3]
    for i in range(p + 1):
        classic[i] = errors[order[i] if i < p else p]
    classic[p + 1] = rms / np.sqrt(results.freedom[slot])
    totals = np.zeros((min(lags + 1, end - begin), p + 2))
    for position in range(begin, end):
        weight = read_row(data, position, row[0], row[1])
        if weight == 0 or settings.stop[0]:
            continue
        share = weight / results.root_weight[slot] / results.root_weight[slot]
        residual = centre_target(results, slot, row, 0) - centre_row(results, slot, row, row[2])
        free = 1 - share * _find_influences(results, slot, settings.intercept, row[2], scores)
        if kind >= 2 and free < _LEAST_FREE_VARIANCE:
            if abs(residual) > 1e-11 * spread:
                return False  # the row is merely far out
            # It is fitted exactly by construction, and so says nothing of its variance.
            for i in range(p + 2):
                if abs(scores[i]) * np.sqrt(share) * classic[p + 1] > 1e-7 * classic[i]:
                    squares[i] = np.nan
            continue
        residual /= free if kind == 3 else np.sqrt(free) if kind == 2 else 1.0
        for i in range(p + 2):
            scores[i] *= share * (residual / classic[i])
        _add_scores(scores, totals, count, squares, crossed)
        count += 1
    # Windows that run off the end. Any longer than the data hold all scores, which sum to 0.
    for beyond in range(len(totals) - 1):
        for i in range(p + 2):
            scores[i] = 0.0
        _add_scores(scores, totals, count + beyond, squares, crossed)

    multiple = np.sqrt(results.n_obs[slot] / results.freedom[slot] if kind == 1 else 1 / (lags + 1))
    rounding = min(1e-12 * spread / rms, _LEAST_SHARE)
    for i in range(p + 1):
        root, parameter = np.sqrt(squares[i]), order[i] if i < p else p
        if rounding < root < _LEAST_SHARE:
            return False
        # A variance that is 0 by construction says nothing about the noise.
        errors[parameter] *= root * multiple if root > rounding else np.nan
    if results.centre_errors.size:
        along = crossed[0] / np.sqrt(squares[0])
        apart = squares[p + 1] - along**2
        if apart < _LEAST_SHARE * squares[p + 1]:
            return False
        results.centre_errors[slot, 0] = classic[p + 1] * multiple * along
        results.centre_errors[slot, 1] = classic[p + 1] * multiple * np.sqrt(apart)
    return True


@compiled_driver
def find_robust_errors(
    data: Data,
    bounds: Array,
    first_fit: int,
    settings: Settings,
    results: Results,
    kind: int,
    lags: int,
    needs_care: Array,
) -> bool:
    for i in range(len(bounds) - 1):
        slot = (first_fit + i) * settings.targets + settings.target
        # Without degrees of freedom the errors stay NaN, and those of a perfect fit stay 0.
        if results.freedom[slot] > 0 and results.residual_rms[slot] > 0:
            begin, end = bounds[i], bounds[i + 1]
            needs_care[slot] = not _write_errors(
                data, begin, end, kind, lags, settings, results, slot
            )
    return True
