"""The arrays that many fits fill, with a slot for each fit."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array, Solution, Step
from ..plumbing.compiler import kernel
from ..precision.accuracy import ACCURATE
from ..precision.float64 import describe_moments, find_constant_in_moments, solve_moments
from ..precision.moments import measure_columns
from ..precision.solution import Fitted
from ..precision.standard_errors import find_standard_errors


class Settings(NamedTuple):
    """What all the fits share."""

    alpha: float
    intercept: bool
    min_rows: int
    epsilon: Array
    stop: Array
    targets: int  # each fit has a slot for each, and this one is being fitted
    target: int


class Results(NamedTuple):
    """The fields of a Solution on one axis of slots. Those that were not asked for are empty."""

    step: Array
    n_obs: Array
    coef: Array
    intercept: Array
    stderr: Array
    residual_rms: Array
    target_spread: Array
    root_weight: Array
    freedom: Array
    centre: Array
    centre_low: Array
    centre_value: Array
    partial: Array
    centre_value_low: Array
    factor: Array
    order: Array
    own_constant: Array
    centre_errors: Array
    residuals: Array
    forecasts: Array


def results_in(out: Solution, features: int) -> Results:
    def slots(array: Any, *shape: int, dtype: Any = float) -> Array:
        """What is broadcast is only read, by kernels that do not need it."""
        asked = isinstance(array, np.ndarray) and array.flags.c_contiguous
        return array.reshape(-1, *shape) if asked else np.empty((0, *shape), dtype)

    return Results(
        step=slots(out.step),
        n_obs=slots(out.n_obs, dtype=np.int64),
        coef=slots(out.coef, features),
        intercept=slots(out.intercept),
        stderr=slots(out.stderr, features + 1),
        residual_rms=slots(out.residual_rms),
        target_spread=slots(out.target_spread),
        root_weight=slots(out.root_weight),
        freedom=slots(out.freedom),
        centre=slots(out.centre, features),
        centre_low=slots(out.centre_low, features),
        centre_value=slots(out.centre_value),
        partial=slots(out.partial, 2, features),
        centre_value_low=slots(out.centre_value_low),
        factor=slots(out.factor, features, features),
        order=slots(out.order, features, dtype=np.int64),
        own_constant=slots(out.own_constant, dtype=bool),
        centre_errors=slots(out.centre_errors, 2),
        residuals=slots(out.residuals if out.centre_value is None else None),
        forecasts=slots(out.forecasts),
    )


@kernel
def store_undetermined(rows: int, results: Results, slot: int) -> None:
    features = results.coef.shape[1]
    results.step[slot] = Step.NONE.value
    if results.n_obs.size:
        results.n_obs[slot] = rows
    results.intercept[slot] = np.nan
    for j in range(features):
        results.coef[slot, j] = np.nan
    if results.stderr.size:
        results.residual_rms[slot] = results.target_spread[slot] = np.nan
        results.root_weight[slot] = results.freedom[slot] = np.nan
        for j in range(features + 1):
            results.stderr[slot, j] = np.nan
    if results.centre.size:
        results.centre_value[slot] = np.nan
        for j in range(features):
            results.centre[slot, j] = results.centre_low[slot, j] = np.nan
    if results.centre_value_low.size:
        results.centre_value_low[slot] = np.nan


@kernel
def _blank(results: Results, slot: int, parameter: int) -> None:
    if parameter < results.coef.shape[1]:
        results.coef[slot, parameter] = np.nan
    else:
        results.intercept[slot] = np.nan
    if results.stderr.size:
        results.stderr[slot, parameter] = np.nan


@kernel
def _store_dependence(fitted: Fitted, null: Array, results: Results, slot: int) -> None:
    """Blank what the dependent columns leave open, and mix their null vectors into one, with
    weights that no ordinary row cancels. Rounding then stays well below 1."""
    features, p, rank = fitted.features, len(fitted.features), fitted.overall[0].rank
    results.step[slot] = Step.PARTIAL.value
    for j in range(p):
        null[j] = 0.0
    for position in range(rank, p):
        j, tolerance = features[position].order, features[position].tolerance
        if not tolerance > 0:
            tolerance = max(1e-17 * abs(features[j].centre.hi), 1e-100)
        null[j] = (1 + 1 / np.sqrt(j + 2)) / tolerance / (64 * (p - rank))
        _blank(results, slot, j)
        for i in range(rank):
            if fitted.factor[i, position] != 0:
                null[features[i].order] -= fitted.factor[i, position] * null[j]
                _blank(results, slot, features[i].order)
    if fitted.overall[0].loose_intercept:
        _blank(results, slot, p)
    for j in range(p if results.partial.size else 0):
        results.partial[slot, 0, j], results.partial[slot, 1, j] = fitted.coef[0, j], null[j]


@kernel
def store_fit(
    fitted: Fitted, rows: int, settings: Settings, work: Array, results: Results, slot: int
) -> None:
    """`rows` includes any that decay has forgotten. `work` has an entry for each feature."""
    features, overall, target = len(fitted.features), fitted.overall[0], fitted.targets[0]
    if overall.n_obs == 0 or rows < settings.min_rows:
        store_undetermined(rows, results, slot)
        return
    results.step[slot] = overall.step
    if results.n_obs.size:
        results.n_obs[slot] = rows
    results.intercept[slot] = target.intercept
    for j in range(features):
        results.coef[slot, j] = fitted.coef[0, j]
    if results.residual_rms.size:
        results.residual_rms[slot], results.target_spread[slot] = target.residual_rms, target.spread
    if results.stderr.size:
        results.root_weight[slot] = overall.root_weight
        freedom = overall.n_obs - overall.rank - settings.intercept
        results.freedom[slot] = freedom if freedom > 0 else np.nan
        errors, vector = results.stderr[slot : slot + 1], work[: overall.rank]
        find_standard_errors(fitted, settings.intercept, vector, errors, settings.stop)
    if overall.rank < features:
        _store_dependence(fitted, work, results, slot)
    if results.centre_value_low.size:
        results.centre_value_low[slot] = target.centre_value.lo
    if results.centre_value.size:
        results.centre_value[slot] = target.centre_value.hi
    if results.centre.size:
        for j in range(features):
            results.centre[slot, j] = fitted.features[j].centre.hi
            results.centre_low[slot, j] = fitted.features[j].centre.lo
    if results.factor.size:
        results.own_constant[slot] = overall.own_constant
        for i in range(features):
            results.order[slot, i] = fitted.features[i].order
            for j in range(features):
                results.factor[slot, i, j] = fitted.factor[i, j]


@kernel
def solve_in_float64(
    memory: Array, rows: int, settings: Settings, needs_statistics: bool, out: Fitted
) -> bool:
    """Step 1 from Moments.sums. False unless it is accurate."""
    alpha, intercept, stop = settings.alpha, settings.intercept, settings.stop
    sound, _, has_blanks = measure_columns(memory, len(out.features), intercept)
    if has_blanks or not sound:
        return False
    verdict = solve_moments(
        memory, rows, settings.epsilon, alpha, 0, 1, intercept, needs_statistics, stop, out.coef
    )
    if verdict != ACCURATE:
        return False
    describe_moments(memory, rows, intercept, out)
    if needs_statistics and not intercept:
        find_constant_in_moments(memory, out)
    return True
