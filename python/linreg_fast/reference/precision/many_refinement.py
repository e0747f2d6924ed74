"""The pass of step 2 for many targets: the sums of residuals.py, as exact matrix products."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel
from ..plumbing.data import NO_VECTOR, Data, part_of
from ..plumbing.instructions import accumulate
from .double_double import DOUBLE_DOUBLE, add_to, multiply, two_sum, widen
from .exact_products import multiply_slices, partners_of, slices_of
from .many_residuals import pieces
from .residuals import read_exactly
from .solution import Fitted

_BLOCK_ROWS, _GROUP_TARGETS = 512, 128
# Residuals below this share of their terms need a third slice. A fit in float64 gives them only as
# blur, or as NaN.
_NEARLY_EXACT = 1e-6


@kernel
def _centre(hi: Array, lo: Array, anchors: Array, scales: Array) -> None:
    """Each column becomes (value - anchor) * the row's scale, exactly, or 0 without a scale."""
    for j in range(len(hi)):
        own, own_low = hi[j], lo[j]
        for r in range(len(scales)):
            value = two_sum(own[r], -anchors[j])
            value = two_sum(value.hi, value.lo + own_low[r])
            own[r] = value.hi * scales[r] if scales[r] > 0 else 0.0
            own_low[r] = value.lo * scales[r] if scales[r] > 0 else 0.0


@kernel
def _weigh_residuals(hi: Array, lo: Array, fitted: Array, weights: Array, squares: Array) -> None:
    """Turn y into w r, given the parts of the fitted values, and add w r² to `squares`."""
    for t in range(len(hi)):
        y, y_low, total = hi[t], lo[t], 0.0
        for level in range(len(fitted)):
            part = fitted[level, t]
            for r in range(len(weights)):
                difference = two_sum(y[r], -part[r])
                y[r] = difference.hi
                y_low[r] += difference.lo
        for r in range(len(weights)):
            residual = two_sum(y[r], y_low[r])
            y[r], y_low[r] = multiply(residual, widen(weights[r]))
            total = accumulate(total, y[r] * residual.hi)
        add_to(squares[t], widen(total))


@kernel
def _add_parts(parts: Array, sums: Array) -> None:
    for t in range(len(sums)):
        for j in range(sums.shape[1]):
            add_to(sums[t, j], two_sum(parts[0, t, j], parts[1, t, j]))


def _read(data: Data) -> tuple[Array, Array, Array]:
    """[1, X, y] as hi + lo, and the weights."""
    rows, columns = len(data.x), 1 + data.x.shape[1] + data.y.shape[1]
    (hi, lo), weights = np.empty((2, columns, rows)), np.empty(rows)
    read_exactly(data, 0, rows, np.zeros(columns), hi, lo, weights)
    return hi, lo, weights


@np.errstate(all="ignore")
def sum_many_residuals(data: Data, fit: Fitted, skipped: Array, stop: Array) -> tuple[Array, Array]:
    """Σ w r², and Σ w r [1, x - centre] about the high parts of the fit's centre."""
    (targets, p), centre, value = (
        fit.coef.shape,
        fit.features["centre"],
        fit.targets["centre_value"],
    )
    squares, products = np.zeros(targets, DOUBLE_DOUBLE), np.zeros((targets, 1 + p), DOUBLE_DOUBLE)
    # All terms of a product share a grid, so powers of two first bring them to like sizes.
    units = np.ldexp(1.0, np.frexp(np.append(1, fit.features["spread"]))[1])
    coef = np.column_stack([value["lo"] - fit.coef @ centre["lo"], fit.coef]) * units
    terms = np.abs(coef).sum(axis=1) + fit.targets["spread"]
    is_noisy = fit.targets["residual_rms"] > _NEARLY_EXACT * terms
    count = 2 if (is_noisy | skipped).all() else 3
    coef, anchors = slices_of(coef, np.zeros(coef.shape), count), np.append(0, centre["hi"])
    for rows in pieces(len(data.x), _BLOCK_ROWS, stop):
        x, x_low, weights = _read(part_of(data, rows, slice(None), slice(0)))
        if data.drop:
            weights[np.isnan(data.y[rows]).any(axis=1)] = 0
        scales = np.where(weights > 0, np.ldexp(1.0, np.frexp(weights)[1] // 2), 0)
        weights = np.where(weights > 0, weights / scales / scales, 0)
        _centre(x, x_low, anchors, scales)
        x_rows = partners_of(slices_of(x.T / units, x_low.T / units, count))
        x_columns = partners_of(slices_of(x, x_low, 2))
        for own in pieces(targets, _GROUP_TARGETS, stop):
            if skipped[own].all():
                continue
            part = part_of(data, rows, slice(0), own)._replace(weights=NO_VECTOR, drop=False)
            y, y_low = (columns[1:] for columns in _read(part)[:2])
            _centre(y, y_low, value["hi"][own].copy(), scales)
            _weigh_residuals(y, y_low, multiply_slices(coef[own], x_rows), weights, squares[own])
            _add_parts(multiply_slices(slices_of(y, y_low, 2), x_columns), products[own])
    return squares, products
