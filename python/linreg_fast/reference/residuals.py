"""Passes with given coefficients: residuals in double-double, and projections."""

from __future__ import annotations

import numpy as np

from .._records import Array
from .compiler import compiled
from .table import BLOCK_ROWS, Table, pack, read_row
from .twofold import Twofold, add, multiply, two_product, two_sum, twofold

SHORT_SUM = 32


@compiled
def add_multiple(sums: Array, factor: Twofold, values: Array, lows: Array, first: int) -> None:
    """sums[0] + sums[1] += factor * (values + lows), from `first` on.

    The two parts are left to drift apart, which is faster. After SHORT_SUM terms they should be
    moved to a proper double-double total.
    """
    for j in range(np.uint64(first), np.uint64(len(values))):
        product, product_error = two_product(factor.real, values[j])
        sums[0, j], sum_error = two_sum(sums[0, j], product)
        sums[1, j] += sum_error + (
            product_error + (factor.real * lows[j] + factor.imag * values[j])
        )


@compiled
def move_sums(sums: Array, totals: Array) -> None:
    for j in range(len(totals)):
        totals[j] = add(totals[j], twofold(*two_sum(sums[0, j], sums[1, j])))
        sums[0, j] = sums[1, j] = 0.0


@compiled
def residual_sums(table: Table, begin: int, end: int, params: Array, gradient: bool) -> Array:
    """Per target, with r = y - params @ [1, x]: sum w r^2 and, if `gradient`, sum w r [1, x]."""
    p, k = table.features, table.targets
    totals = np.zeros((k, p + 2), np.complex128)
    sums = np.zeros((k, 2, p + 2))
    values, lows = np.ones(2 + p + k), np.zeros(2 + p + k)  # [r, 1, x, y]
    row, row_lows, terms = values[2:], lows[2:], values[: p + 2]
    for start in range(begin, end, SHORT_SUM):
        if table.stop[0]:
            break
        for position in range(start, min(start + SHORT_SUM, end)):
            weight = read_row(table, position, row, row_lows)
            for t in range(k if weight != 0 else 0):
                hi, lo = row[p + t], row_lows[p + t]
                for j in range(p + 1):
                    param = params[t, j]
                    product, product_error = two_product(param.real, values[1 + j])
                    hi, sum_error = two_sum(hi, -product)
                    lo += sum_error - (
                        product_error + (param.real * lows[1 + j] + param.imag * values[1 + j])
                    )
                values[0], lows[0] = two_sum(hi, lo)
                weighted = multiply(twofold(values[0], lows[0]), twofold(weight))
                add_multiple(sums[t], weighted, terms if gradient else terms[:1], lows, 0)
        for t in range(k):
            move_sums(sums[t], totals[t])
    return totals


@compiled
def project(table: Table, rows: int, shift: Array, matrix: Array, offsets: Array) -> Array:
    """matrix @ (x - shift).T + offsets[:, None]."""
    out = np.empty((len(matrix), rows))
    panel = np.empty((len(shift) + 1, min(BLOCK_ROWS, rows)))
    for start in range(0, rows, BLOCK_ROWS):
        end = min(start + BLOCK_ROWS, rows)
        pack(table, start, end, shift, panel)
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
