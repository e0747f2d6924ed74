"""A polynomial, fitted in double-double in the basis of _methods/chebyshev.py."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel
from ..plumbing.data import NO_MATRIX, Data, part_of, read_row
from .double_double import (
    DOUBLE_DOUBLE,
    DoubleDouble,
    add,
    load,
    multiply,
    store,
    subtract,
    two_sum,
    widen,
)
from .merging import merge_into
from .moments import new_memory
from .precise import solve_precisely
from .precise_pass import summarize_precisely
from .solution import Fitted, Penalty
from .summary import new_sums

_CHUNK_VALUES = 2**17


@kernel
def _measure(data: Data, shift: float, values: Array, lows: Array) -> tuple[float, float]:
    """The middle and half the width of x - shift over the rows that count; NaN on a bad value."""
    least, most = np.inf, -np.inf
    for row in range(len(data.x)):
        weight = read_row(data, row, values, lows)
        if weight != weight:
            return np.nan, np.nan
        if weight > 0:
            x = (values[0] - shift) + lows[0]
            least, most = min(least, x), max(most, x)
    if least > most:
        return 0.0, 0.0
    middle = least / 2 + most / 2
    return middle, max(most - middle, middle - least)


def _find_domain(data: Data, intercept: bool) -> Array:
    work = np.empty(2), np.empty(2)
    (centre, half), centre_low = _measure(data, 0.0, *work), 0.0
    if data.x_low.size:
        centre_low, half = _measure(data, centre, *work)
    unit = 0.0 if intercept else 1 / max(abs(centre) + half, 1e-300)
    return np.array([centre, centre_low, 1 / max(half, 1e-300), unit])


@kernel
def write_basis(data: Data, domain: Array, high: Array, low: Array) -> None:
    """Both are (degree, rows)."""
    centre, centre_low, scale, unit = domain[0], domain[1], domain[2], domain[3]
    for row in range(len(data.x)):
        x = DoubleDouble(np.float64(data.x[row, 0]), data.x_low[row, 0] if data.x_low.size else 0.0)
        step = add(two_sum(x.hi, -centre), two_sum(x.lo, -centre_low))
        if abs(step.hi) * scale > 1.001:  # the row does not count, and its powers could overflow
            x = step = widen(0.0)
        t = multiply(step, widen(scale))
        before = multiply(x, widen(unit)) if unit else widen(1.0)
        current = multiply(before, t)
        for j in range(len(high)):
            high[j, row], low[j, row] = before if unit else current
            before, current = current, subtract(multiply(add(t, t), current), before)


@kernel
def evaluate_series(data: Data, domain: Array, series: Array, out: Array) -> bool:
    """Clenshaw's recurrence. Gives whether all of x is finite."""
    centre, centre_low, scale, unit = domain[0], domain[1], domain[2], domain[3]
    first, finite = 1 if unit else 0, True
    for row in range(len(data.x)):
        x, low = np.float64(data.x[row, 0]), data.x_low[row, 0] if data.x_low.size else 0.0
        t, last, before = ((x - centre) + (low - centre_low)) * scale, 0.0, 0.0
        for j in range(len(series) - 2, first - 1, -1):
            last, before = 2 * t * last + (series[j] - before), last
        value = t * last + (series[first - 1] - before)
        out[row] = value * (x * unit) if unit else value
        finite &= abs(t) < np.inf
    return finite


@kernel
def _convert(params: Array, domain: Array, terms: Array, powers: Array) -> None:
    """The recurrence of the basis, on coefficients of powers in place of values. `params` has the
    constant first and `powers` has it last. `terms` is a square of zeros."""
    size, first = len(params), 1 if domain[3] else 0
    centre, scale = two_sum(domain[0], domain[1]), widen(domain[2])
    store(terms[first, first], widen(domain[3] if first else 1.0))
    for k in range(first + 1, size):
        for power in range(first, k + 1):
            raised = load(terms[k - 1, power - 1]) if power > first else widen(0.0)
            own = multiply(subtract(raised, multiply(centre, load(terms[k - 1, power]))), scale)
            if k > first + 1:
                own = subtract(add(own, own), load(terms[k - 2, power]))
            store(terms[k, power], own)
    for power in range(size):
        total = widen(0.0)
        for k in range(size):
            total = add(total, multiply(load(terms[k, power]), load(params[k])))
        powers[power - 1] = total.hi


def fit_polynomial(
    data: Data, intercept: bool, out: Fitted, stop: Array
) -> tuple[Array, Array] | None:
    """Fill `out` with the series, and give the powers' coefficients and the domain."""
    degree, domain = len(out.features), _find_domain(data, intercept)
    if np.isnan(domain[0]):
        return None
    total, memory, exact = new_sums(degree, 1), new_memory(degree, 1), np.zeros(degree + 1)
    step = 1 + _CHUNK_VALUES // degree
    for first in range(0, len(data.x), step):
        part = part_of(data, slice(first, first + step), slice(1), slice(1))
        high, low = np.empty((2, degree, len(part.x)))
        write_basis(part._replace(y=NO_MATRIX), domain, high, low)
        chunk, basis = new_sums(degree, 1), part._replace(x=high.T, x_low=low.T)
        if stop[0] or not summarize_precisely(basis, 0, len(part.x), exact, memory, stop, chunk):
            return None
        if first:
            merge_into(total, chunk, np.empty(degree + 1, DOUBLE_DOUBLE))
        else:
            total = chunk
    (params,) = solve_precisely(total, [Penalty(0.0, 0, 1)], intercept, False, out, stop)
    powers = np.empty(degree + 1)
    _convert(params, domain, np.zeros((degree + 1, degree + 1), DOUBLE_DOUBLE), powers)
    return powers, domain
