"""Steps 1 and 2: the normal equations in float64, and one round of refinement."""

from __future__ import annotations

import numpy as np

from .._records import SOLVED, Array, SolutionRecord
from . import cholesky
from .accuracy import ACCURATE, UNUSABLE, Evidence, judge
from .compiler import TRUE, allocating, compiled
from .constant import spans_constant
from .moments import (
    Moments,
    centred_product,
    centred_square,
    mean,
    offset,
    product,
    raw_square,
    square,
)
from .residuals import residual_sums
from .table import Table
from .twofold import Twofold, add, add_product, two_sum, twofold


@compiled
def solve_plainly(
    moments: Moments,
    epsilon: Array,
    first: int,
    alpha: float,
    needs_residuals: bool,
    work: Array,
    scratch: Array,
    stop: Array,
    out: SolutionRecord,
) -> int:
    """Solve for targets from `first` on, and give a verdict.

    `work` is (p, p + their number), and receives the factor. `scratch` is (p + 2, p + 1).
    """
    p, count = len(work), work.shape[1] - len(work)
    weight = moments.sums[0, 0]
    for i in range(p):
        for j in range(i, p + count):
            work[i, j] = product(moments, i, j if j < p else j + first)
        work[i, i] += alpha
    if not cholesky.factor(work, stop):
        return UNUSABLE

    noise = lever = 0.0
    for j in range(len(moments.shift)):
        centre = two_sum(moments.shift[j], offset(moments, j))
        out.centre[j], out.centre_low[j] = centre if moments.intercept else (0.0, 0.0)
    for j in range(p):
        distance = out.centre[j] ** 2 * weight / (square(moments, j) + alpha)
        lever += distance
        noise += 0.0 if alpha > 0 else epsilon[j] ** 2 * (distance + 1)
        scratch[0, j] = np.sqrt(raw_square(moments, j) + alpha)
    sensitivity = cholesky.inverse_norm(work, scratch[0, :p], scratch[1, :p])

    verdict = ACCURATE
    for t in range(first, first + count):
        energy = residual_squares = square(moments, p + t)
        raw_energy, intercept = raw_square(moments, p + t), out.centre[p + t]
        coef = out.coef[t]
        for j in range(p):
            coef[j] = work[j, p + t - first]
            residual_squares -= coef[j] ** 2
        cholesky.substitute_back(work, coef)
        for j in range(p):
            energy += coef[j] ** 2 * (square(moments, j) + alpha)
            raw_energy += coef[j] ** 2 * (raw_square(moments, j) + alpha)
            intercept -= coef[j] * out.centre[j]
            residual_squares -= alpha * coef[j] ** 2
        evidence = Evidence(
            float(moments.rows),
            weight,
            sensitivity,
            noise,
            lever,
            energy,
            raw_energy,
            intercept,
            residual_squares,
        )
        verdict = max(verdict, judge(evidence, p, needs_residuals))
        out.intercept[t], out.residual_rms[t] = intercept, np.sqrt(residual_squares / weight)
        out.unmerged[t] = 0
    return verdict


@compiled
def describe(moments: Moments, factor: Array, scratch: Array, out: SolutionRecord) -> None:
    p, root_weight = len(factor), np.sqrt(moments.sums[0, 0])
    out.header[0], out.header[1], out.header[2], out.header[3] = (
        SOLVED,
        moments.rows,
        root_weight,
        p,
    )
    for j in range(len(moments.shift)):
        out.spread[j] = np.sqrt(square(moments, j)) / root_weight
    out.loose_intercept[0] = out.own_constant[0] = 0
    if not moments.intercept:
        for i in range(p):
            scratch[i, p] = mean(moments, i)
            for j in range(i, p):
                scratch[i, j] = centred_product(moments, i, j) / moments.sums[0, 0]
        out.own_constant[0] = spans_constant(scratch[:p], scratch[p], scratch[p + 1])
    for j in range(p, len(moments.shift) if out.own_constant[0] else 0):
        out.spread[j] = np.sqrt(centred_square(moments, j)) / root_weight
    for i in range(p):
        out.order[i], out.tolerance[i] = i, 0.0
        for j in range(p):
            out.factor[i, j] = factor[i, j] / root_weight if j >= i else 0.0


@compiled
def _intercept(out: SolutionRecord, target: int, params: Array) -> Twofold:
    """The fitted value at the centre, less the slopes' part of it."""
    p = len(params) - 1
    value = twofold(out.centre[p + target], out.centre_low[p + target])
    for j in range(p):
        value = add_product(value, -params[1 + j], twofold(out.centre[j], out.centre_low[j]))
    return value


@allocating
def refine(
    table: Table,
    begin: int,
    end: int,
    moments: Moments,
    factor: Array,
    alpha: float,
    out: SolutionRecord,
) -> None:
    """Correct a solution from its residuals in double-double. That squares its relative error."""
    p, weight = table.features, moments.sums[0, 0]
    params = np.empty((table.targets, p + 1), np.complex128)
    for t in range(table.targets):
        for j in range(p):
            params[t, 1 + j] = twofold(out.coef[t, j])
        params[t, 0] = _intercept(out, t, params[t])
    sums = residual_sums(table, begin, end, params, TRUE)

    gradient, step = np.empty(p), np.empty(p)
    for t in range(table.targets):
        total = sums[t, 1] if moments.intercept else twofold(0.0)
        for j in range(p):
            centred = add_product(sums[t, 2 + j], -total, twofold(out.centre[j], out.centre_low[j]))
            gradient[j] = centred.real
            step[j] = add_product(centred, params[t, 1 + j], twofold(-alpha)).real
        cholesky.substitute_forward(factor, step)
        cholesky.substitute_back(factor, step)
        squares = sums[t, 0].real - total.real**2 / weight
        for j in range(p):
            params[t, 1 + j] = add(params[t, 1 + j], twofold(step[j]))
            out.coef[t, j] = params[t, 1 + j].real
            squares -= step[j] * (gradient[j] + alpha * out.coef[t, j])
        out.centre[p + t], out.centre_low[p + t] = two_sum(
            out.centre[p + t], out.centre_low[p + t] + total.real / weight
        )
        out.intercept[t] = _intercept(out, t, params[t]).real
        out.residual_rms[t] = np.sqrt(max(squares, 0.0) / weight)
