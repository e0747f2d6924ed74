"""The value that one of many fits gives a row, about its centre so that offsets cost no digits."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array, Step
from ..plumbing.compiler import kernel
from ..plumbing.data import Data, read_row, row_at
from .results import Results


@kernel
def centre_row(results: Results, slot: int, row: Array, centred: Array) -> float:
    """Fill the centred features of a row's values and low parts, and give slopes @ those."""
    fitted, is_partial = 0.0, results.step[slot] == Step.PARTIAL.value
    for j in range(results.coef.shape[1]):
        centred[j] = (row[0, j] - results.centre[slot, j]) + (
            row[1, j] - results.centre_low[slot, j]
        )
        fitted += centred[j] * (
            results.partial[slot, 0, j] if is_partial else results.coef[slot, j]
        )
    return fitted


@kernel
def centre_target(results: Results, slot: int, row: Array, target: int) -> float:
    column = results.coef.shape[1] + target
    low = results.centre_value_low[slot]
    return (row[0, column] - results.centre_value[slot]) + (row[1, column] - low)


@kernel
def value_of_row(results: Results, slot: int, row: Array, weight: float, target: int) -> float:
    """A target's residual, or with -1 the fitted value. row[2] is work space."""
    fitted, total, sizes = centre_row(results, slot, row, row[2]), 0.0, 0.0
    # A row of the fit keeps its dependence by definition.
    if results.step[slot] == Step.PARTIAL.value and not (target >= 0 and weight > 0):
        for j in range(results.coef.shape[1]):
            total += results.partial[slot, 1, j] * row[2, j]
            sizes += abs(results.partial[slot, 1, j] * row[2, j])
    if not abs(total) <= 1 + 1e-12 * sizes:
        return np.nan
    if target < 0:
        low = results.centre_value_low[slot] if results.centre_value_low.size else 0.0
        return results.centre_value[slot] + (low + fitted)
    return centre_target(results, slot, row, target) - fitted if weight == weight else np.nan


@kernel
def read_whole_row(data: Data, position: int, row: Array) -> float:
    """Gives the weight as it stands."""
    read_row(data, position, row[0], row[1])
    return data.weights[row_at(data.order, position)] if data.weights.size else 1.0


@kernel
def evaluate_rows(
    data: Data, fits: Array, results: Results, row: Array, out: Array, stop: Array
) -> None:
    """As Backend.evaluate_many for groups, with each row's rank in `fits`."""
    targets = out.shape[1]
    for position in range(len(out)):
        if stop[0]:
            return
        weight = read_whole_row(data, position, row)
        for t in range(targets):
            slot, target = fits[position] * targets + t, t if data.y.shape[1] else -1
            out[position, t] = (
                value_of_row(results, slot, row, weight, target) if slot >= 0 else np.nan
            )
