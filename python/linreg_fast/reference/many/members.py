"""Separate fits. Member i has the data's positions from bounds[i] to bounds[i + 1].

The easy ones are settled first. The other steps are compiled only if some member is left pending.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import compiled_driver, kernel
from ..plumbing.data import BLOCK_ROWS, Data
from ..precision.member import fit_member
from ..precision.moments import (
    BLAS_COLUMNS,
    moments_in,
    new_memory,
    panel_shape,
    sample_shift,
    sum_by_loops,
)
from ..precision.solution import Fitted, new_fitted
from .results import Results, Settings, solve_in_float64, store_fit, store_undetermined


def fit_members(
    data: Data, bounds: Array, first_fit: int, settings: Settings, results: Results
) -> bool:
    """False on a value to refuse."""
    features, pending = data.x.shape[1], np.ones(len(bounds) - 1, bool)
    if features + 2 < BLAS_COLUMNS:
        memory, panels = new_memory(features, 1), np.empty((features + 2) * BLOCK_ROWS)
        fitted = new_fitted(features, 1)
        _fit_easy(data, bounds, settings, memory, panels, fitted, results, first_fit, pending)
    return not pending.any() or _fit_pending(data, bounds, settings, results, first_fit, pending)


@kernel
def _fit_easy(
    data: Data,
    bounds: Array,
    settings: Settings,
    memory: Array,
    panels: Array,
    fitted: Fitted,
    results: Results,
    first_fit: int,
    pending: Array,
) -> None:
    """Settle the members that have too few rows, or that one pass in float64 fits accurately."""
    features, stop = data.x.shape[1], settings.stop
    moments = moments_in(memory, features)
    for i in range(len(pending)):
        begin, end, slot = (
            bounds[i],
            bounds[i + 1],
            (first_fit + i) * settings.targets + settings.target,
        )
        if stop[0]:
            return
        if begin == end:
            continue
        columns, size = panel_shape(features + 1, end - begin)
        panel = panels[: columns * size].reshape(columns, size)
        sample_shift(data, begin, end, memory, stop)
        rows = sum_by_loops(data, begin, end, memory, panel, stop)
        if rows < settings.min_rows:
            # A value to refuse shows in the squares, and is left for _fit_pending to find.
            store_undetermined(rows, results, slot)
            pending[i] = False
            for j in range(columns):
                pending[i] |= not moments.sums[j, j] < np.inf
        elif solve_in_float64(memory, rows, settings, results.residual_rms.size > 0, fitted):
            store_fit(fitted, rows, settings, moments.probe[:features], results, slot)
            pending[i] = False


@compiled_driver
def _fit_pending(
    data: Data, bounds: Array, settings: Settings, results: Results, first_fit: int, pending: Array
) -> bool:
    features, epsilon, stop = data.x.shape[1], settings.epsilon, settings.stop
    alpha, work = settings.alpha, np.empty(features)
    for i in range(len(pending)):
        slot = (first_fit + i) * settings.targets + settings.target
        if bounds[i] == bounds[i + 1]:
            store_undetermined(0, results, slot)
        elif pending[i]:
            begin, end, fitted = bounds[i], bounds[i + 1], new_fitted(features, 1)
            if stop[0] or not fit_member(
                data, begin, end, epsilon, alpha, settings.intercept, fitted, stop
            ):
                return False
            store_fit(fitted, fitted.overall[0].n_obs, settings, work, results, slot)
    return True
