"""The summary of two summaries' rows, without reading those again.

With weights a and b, and d the difference of the means, the centred products are

    first + second + d d' * a b / (a + b)
"""

from __future__ import annotations

from ..._core.types import Array
from ..plumbing.compiler import kernel
from .double_double import (
    add,
    add_to,
    divide,
    ldexp,
    load,
    multiply,
    store,
    subtract,
    times_power,
    two_sum,
)
from .summary import Sums, copy_sums, products_of


@kernel
def _raise_exponents(summary: Sums, other: Sums) -> None:
    """Rescale a summary so that none of its exponents is below the other's."""
    totals, columns = summary.totals[0], summary.columns
    weight_drop = min(totals.weight_exponent - other.totals[0].weight_exponent, 0)
    for i in range(len(columns)):
        column = columns[i]
        drop = min(column.exponent - other.columns[i].exponent, 0)
        row, end = products_of(summary.products, i)
        for j in range(i, end):
            exponent = weight_drop + drop + min(columns[j].exponent - other.columns[j].exponent, 0)
            store(summary.products[row, j], times_power(load(summary.products[row, j]), exponent))
        column.anchor = ldexp(column.anchor, drop)
        store(column.offset, times_power(load(column.offset), drop))
        column.exponent -= drop
    store(totals.weight, times_power(load(totals.weight), weight_drop))
    totals.weight_exponent -= weight_drop


@kernel
def merge_into(summary: Sums, other: Sums, gaps: Array) -> None:
    """Add the other's rows to a summary. The exponents of both may rise. `gaps` is work space, with
    a DOUBLE_DOUBLE for each column."""
    totals, other_totals = summary.totals[0], other.totals[0]
    if other_totals.rows == 0:
        return
    if totals.rows == 0:
        copy_sums(other, summary)
        return
    _raise_exponents(summary, other)
    _raise_exponents(other, summary)

    # The heavier side keeps its anchors, so that the mean stays a small step from them.
    is_heavier = totals.weight.hi >= other_totals.weight.hi
    heavy, light = (summary, other) if is_heavier else (other, summary)
    weight = add(load(totals.weight), load(other_totals.weight))
    share = divide(load(light.totals[0].weight), weight)
    reduced_weight = multiply(load(heavy.totals[0].weight), share)
    for j in range(len(gaps)):
        column, kept, moved = summary.columns[j], heavy.columns[j], light.columns[j]
        gap = add(
            two_sum(moved.anchor, -kept.anchor), subtract(load(moved.offset), load(kept.offset))
        )
        store(gaps[j], gap)
        store(column.offset, add(load(kept.offset), multiply(gap, share)))
        column.anchor, column.precision = kept.anchor, max(kept.precision, moved.precision)
    for i in range(len(gaps)):
        row, end = products_of(summary.products, i)
        weighted_gap = multiply(reduced_weight, load(gaps[i]))
        for j in range(i, end):
            add_to(summary.products[row, j], load(other.products[row, j]))
            add_to(summary.products[row, j], multiply(weighted_gap, load(gaps[j])))
    totals.rows += other_totals.rows
    totals.error = max(totals.error, other_totals.error)
    store(totals.weight, weight)
