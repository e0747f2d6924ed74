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


class Results(NamedTuple):
    """The fields of a Solution on one axis of slots. Those that were not asked for are empty."""

    step: Array
    n_obs: Array
    coef: Array
    intercept: Array
    stderr: Array  # these four are asked for together
    residual_rms: Array
    target_spread: Array
    root_weight: Array
    centre: Array  # and these three
    centre_low: Array
    centre_value: Array
    factor: Array  # and these
    order: Array
    own_constant: Array


def results_in(out: Solution, features: int) -> Results:
    def slots(array: Any, *shape: int, dtype: Any = float) -> Array:
        asked = isinstance(array, np.ndarray)
        return array.reshape(-1, *shape) if asked else np.empty((0, *shape), dtype)

    return Results(
        step=slots(out.step),
        n_obs=slots(out.n_obs),
        coef=slots(out.coef, features),
        intercept=slots(out.intercept),
        stderr=slots(out.stderr, features + 1),
        residual_rms=slots(out.residual_rms),
        target_spread=slots(out.target_spread),
        root_weight=slots(out.root_weight),
        centre=slots(out.centre, features),
        centre_low=slots(out.centre_low, features),
        centre_value=slots(out.centre_value),
        factor=slots(out.factor, features, features),
        order=slots(out.order, features, dtype=np.int64),
        own_constant=slots(out.own_constant, dtype=bool),
    )


@kernel
def store_undetermined(rows: int, results: Results, slot: int) -> None:
    features = results.coef.shape[1]
    results.step[slot], results.n_obs[slot] = Step.NONE.value, rows
    results.intercept[slot] = np.nan
    for j in range(features):
        results.coef[slot, j] = np.nan
    if results.stderr.size:
        results.residual_rms[slot] = results.target_spread[slot] = np.nan
        results.root_weight[slot] = np.nan
        for j in range(features + 1):
            results.stderr[slot, j] = np.nan
    if results.centre.size:
        results.centre_value[slot] = np.nan
        for j in range(features):
            results.centre[slot, j] = results.centre_low[slot, j] = np.nan


@kernel
def store_fit(fitted: Fitted, settings: Settings, work: Array, results: Results, slot: int) -> None:
    """`work` has an entry for each feature."""
    features, overall, target = len(fitted.features), fitted.overall[0], fitted.targets[0]
    if overall.rank < features or overall.n_obs < settings.min_rows:
        store_undetermined(overall.n_obs, results, slot)
        return
    results.step[slot], results.n_obs[slot] = overall.step, overall.n_obs
    results.intercept[slot] = target.intercept
    for j in range(features):
        results.coef[slot, j] = fitted.coef[0, j]
    if results.stderr.size:
        results.residual_rms[slot], results.target_spread[slot] = target.residual_rms, target.spread
        results.root_weight[slot] = overall.root_weight
        errors = results.stderr[slot : slot + 1]
        find_standard_errors(fitted, settings.intercept, work, errors, settings.stop)
    if results.centre.size:
        results.centre_value[slot] = target.centre_value.hi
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
