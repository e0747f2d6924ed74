"""A pass with given coefficients: sums over the residuals r = y - intercept - Xb in double-double.

`params` has a row of DOUBLE_DOUBLE for each target: its intercept, then its slopes. Targets
that are `skipped` keep sums of 0.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver, kernel
from ..plumbing.data import Data, read_block
from ..plumbing.instructions import accumulate, multiply_add
from .double_double import (
    DOUBLE_DOUBLE,
    add_to,
    bounded_dot,
    multiply,
    two_sum,
    widen,
)
from .moments import clear, panel_shape
from .solution import Fitted

# Relative to a target's spread, smaller residuals are the rounding of their sums, on an exact fit.
LEAST_RESIDUAL = 1e-22


@kernel
def read_exactly(
    data: Data, begin: int, end: int, zeros: Array, hi: Array, lo: Array, weights: Array
) -> None:
    """A block of [1, X, y] as hi + lo, and its weights. `zeros` has an entry for each column."""
    clear(lo)
    read_block(data, begin, end, zeros, hi, lo)
    for r in range(len(weights)):
        weights[r], hi[0, r] = hi[0, r], 1.0


@kernel
def add_squares(
    hi: Array, lo: Array, weights: Array, params: Array, skipped: Array, squares: Array
) -> float:
    """Turn the block's y into w r, and add w r² to `squares`. Gives the block's weight."""
    targets, terms = params.shape
    weight = 0.0
    for t in range(targets):
        if skipped[t]:
            continue
        y, y_low = hi[terms + t], lo[terms + t]
        for j in range(terms):
            b, b_low, x, x_low = params[t, j].hi, params[t, j].lo, hi[j], lo[j]
            for r in range(len(y)):
                product = b * x[r]
                product_low = multiply_add(b, x[r], -product) + (b * x_low[r] + b_low * x[r])
                difference = two_sum(y[r], -product)
                y[r] = difference.hi
                y_low[r] += difference.lo - product_low
        weight = total = 0.0
        for r in range(len(y)):
            residual = two_sum(y[r], y_low[r])
            weighted = multiply(residual, widen(weights[r]))
            y[r], y_low[r] = weighted.hi, weighted.lo
            total = accumulate(total, weighted.hi * residual.hi)
            weight = accumulate(weight, weights[r])
        add_to(squares[t], widen(total))
    return weight


@kernel
def _sum_residuals(
    data: Data,
    begin: int,
    end: int,
    params: Array,
    skipped: Array,
    zeros: Array,
    panels: Array,
    weights: Array,
    stop: Array,
    squares: Array,
    products: Array,
) -> float:
    hi, lo, weight = panels[0], panels[1], widen(0.0)
    terms = params.shape[1]
    for start in range(begin, end, len(weights)):
        if stop[0]:
            break
        read_exactly(data, start, end, zeros, hi, lo, weights)
        block_weight = add_squares(hi, lo, weights, params, skipped, squares)
        weight = two_sum(weight.hi, weight.lo + block_weight)
        for t in range(len(products)):
            if skipped[t]:
                continue
            residuals, residuals_low = hi[terms + t], lo[terms + t]
            for j in range(terms):
                bound = 0.0
                for r in range(len(weights)):
                    bound = accumulate(bound, abs(hi[j, r] * residuals[r]))
                add_to(products[t, j], bounded_dot(hi[j], lo[j], residuals, residuals_low, bound))
    return weight.hi


@driver
def sum_residuals(
    data: Data, begin: int, end: int, params: Array, skipped: Array, with_products: int, stop: Array
) -> tuple[float, Array, Array]:
    """Σ w, Σ w r² for each target, and Σ w r [1, x] for the first `with_products` targets."""
    targets, terms = params.shape
    _, size = panel_shape(2 * (terms + targets), end - begin)
    squares = np.zeros(targets, DOUBLE_DOUBLE)
    products = np.zeros((with_products, terms), DOUBLE_DOUBLE)
    zeros, panels = np.zeros(terms + targets), np.empty((2, terms + targets, size))
    weight = _sum_residuals(
        data, begin, end, params, skipped, zeros, panels, np.empty(size), stop, squares, products
    )
    return weight, squares, products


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
            target.residual_rms = rms if rms > LEAST_RESIDUAL * target.spread else 0.0


@driver
def measure_tiny_residuals(
    data: Data, begin: int, end: int, params: Array, stop: Array, out: Fitted
) -> None:
    """After step 3, whose coefficients before they are rounded are `params`."""
    if _has_tiny_residuals(out):
        skipped = np.zeros(len(params), np.bool_)
        _write_residuals(sum_residuals(data, begin, end, params, skipped, 0, stop)[1], out)
