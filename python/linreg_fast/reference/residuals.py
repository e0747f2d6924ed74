"""Passes with given coefficients: residuals in double-double, and projections."""

from __future__ import annotations

import numpy as np

from .._records import Array
from .compiler import allocating, compiled, vectorized
from .table import BLOCK_ROWS, Table, pack
from .twofold import Twofold, add, bounded_dot, multiply, two_product, two_sum, twofold


@vectorized
def _bound(a: Array, b: Array) -> float:
    total = 0.0
    for r in range(len(a)):
        total += abs(a[r] * b[r])
    return total


@compiled
def _subtract_column(hi: Array, lo: Array, factor: Twofold, values: Array, lows: Array) -> None:
    for r in range(len(hi)):
        product, product_error = two_product(factor.real, values[r])
        hi[r], sum_error = two_sum(hi[r], -product)
        lo[r] += sum_error - (product_error + (factor.real * lows[r] + factor.imag * values[r]))


@allocating
def residual_sums(table: Table, begin: int, end: int, params: Array, gradient: bool) -> Array:
    """Per target, with r = y - params @ [1, x]: sum w r^2 and, if `gradient`, sum w r [1, x]."""
    p, k, size = table.features, table.targets, min(BLOCK_ROWS, end - begin)
    totals = np.zeros((k, p + 2), np.complex128)
    panel, lows = np.empty((1 + p + k, size)), np.zeros((1 + p + k, size))
    weights, no_shift = np.empty(size), np.zeros(p + k)
    for start in range(begin, end, BLOCK_ROWS):
        if table.stop[0]:
            break
        lows.fill(0.0)
        pack(table, start, min(start + BLOCK_ROWS, end), no_shift, panel, lows)
        for r in range(size):
            weights[r], panel[0, r] = panel[0, r], 1.0
        for t in range(k):
            hi, lo = panel[1 + p + t], lows[1 + p + t]  # y, then r, then w r
            for j in range(p + 1):
                _subtract_column(hi, lo, params[t, j], panel[j], lows[j])
            squares = 0.0
            for r in range(size):
                residual = twofold(*two_sum(hi[r], lo[r]))
                weighted = multiply(residual, twofold(weights[r]))
                hi[r], lo[r] = weighted.real, weighted.imag
                squares += weighted.real * residual.real
            totals[t, 0] = add(totals[t, 0], twofold(squares))
            for j in range(p + 1 if gradient else 0):
                term = bounded_dot(panel[j], lows[j], hi, lo, _bound(panel[j], hi))
                totals[t, 1 + j] = add(totals[t, 1 + j], term)
    return totals


@allocating
def project(table: Table, rows: int, shift: Array, matrix: Array, offsets: Array) -> Array:
    """matrix @ (x - shift).T + offsets[:, None]."""
    out = np.empty((len(matrix), rows))
    panel = np.empty((len(shift) + 1, min(BLOCK_ROWS, rows)))
    for start in range(0, rows, BLOCK_ROWS):
        end = min(start + BLOCK_ROWS, rows)
        pack(table, start, end, shift, panel, panel)
        for t in range(0 if table.stop[0] else len(matrix)):
            results = out[t, start:end]
            for r in range(len(results)):
                results[r] = 0.0
            for j in range(len(shift)):
                factor = matrix[t, j]
                for r in range(len(results)):
                    results[r] += factor * panel[1 + j, r]
            for r in range(len(results)):
                results[r] += offsets[t]
    return out
