"""Many separate fits of one target, each a range of the table's positions."""

from __future__ import annotations

import math

import numpy as np

from .._records import (
    CENTRE_HI,
    CENTRE_LO,
    CENTRE_VALUE,
    FITTED,
    REFUSED,
    RESIDUAL_RMS,
    ROOT_WEIGHT,
    SOLVED,
    TARGET_SPREAD,
    UNDETERMINED,
    UNIT_INTERCEPT_ERROR,
    Array,
    ManyFits,
    SolutionRecord,
)
from .compiler import allocating, compiled
from .least_squares import fit, solution_record
from .table import Table


@compiled
def mark_undetermined(fits: ManyFits, slot: int, rows: int) -> None:
    fits.states[slot], fits.counts[slot], fits.intercepts[slot] = UNDETERMINED, rows, np.nan
    for j in range(fits.coef.shape[1]):
        fits.coef[slot, j] = np.nan
    for j in range(fits.details.shape[1]):
        fits.details[slot, j] = np.nan


@compiled
def _whitened_norm(factor: Array, vector: Array, norm: float) -> float:
    """|inverse(R') vector|. Columns may be in any units, so no two sizes are multiplied."""
    for j in range(len(vector)):
        vector[j] /= factor[j, j]
        for i in range(j):
            vector[j] -= vector[i] * (factor[i, j] / factor[j, j])
        norm = math.hypot(norm, vector[j])
    return norm


@allocating
def store_member(solution: SolutionRecord, fits: ManyFits, slot: int) -> None:
    p, rows = fits.coef.shape[1], int(solution.header[1])
    if solution.header[0] != SOLVED or rows < fits.min_rows:
        mark_undetermined(fits, slot, rows)
        return
    fits.states[slot], fits.counts[slot], fits.intercepts[slot] = (
        FITTED,
        rows,
        solution.intercept[0],
    )
    for j in range(p):
        fits.coef[slot, j] = solution.coef[0, j]
    if not fits.details.size:
        return
    vector, details = np.empty(p), fits.details[slot, p:]
    for i in range(p):
        for j in range(p):
            vector[j] = i == j
        fits.details[slot, int(solution.order[i])] = _whitened_norm(solution.factor, vector, 0.0)
    for j in range(p):
        vector[j] = solution.centre[int(solution.order[j])]
    details[UNIT_INTERCEPT_ERROR] = _whitened_norm(solution.factor, vector, 1.0)
    details[RESIDUAL_RMS], details[TARGET_SPREAD] = solution.residual_rms[0], solution.spread[p]
    details[ROOT_WEIGHT] = solution.header[2]
    if len(details) > CENTRE_HI:
        details[CENTRE_HI], details[CENTRE_LO] = solution.centre[0], solution.centre_low[0]
        details[CENTRE_VALUE] = solution.centre[p]


@allocating
def fit_members(table: Table, bounds: Array, first_slot: int, fits: ManyFits) -> bool:
    """Member i has the positions from bounds[i] to bounds[i + 1]. False on a value to refuse."""
    alphas = np.full(1, fits.alpha)
    for i in range(len(bounds) - 1):
        record = fit(table, bounds[i], bounds[i + 1], alphas, fits.intercept)
        if record[0] == REFUSED or table.stop[0]:
            return False
        store_member(solution_record(record, table.features, table.targets), fits, first_slot + i)
    return True
