"""Step 1: the normal equations in float64, with a verdict on the result."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array, Step
from ..normal_equations import centred_product, solve_factored
from ..plumbing.compiler import kernel
from ..ridge import factor_ridge, solve_ridge
from .accuracy import ACCURATE, UNUSABLE, Evidence, judge
from .constant import spans_constant
from .double_double import store, two_sum, widen
from .moments import centred_square, moments_in
from .solution import Fitted


@kernel
def _estimate_sensitivity(
    r: Array, shifted_squares: Array, alpha: float, norms: Array, probe: Array
) -> float:
    """Estimate the Frobenius norm of inverse(R'R), with its columns scaled by their shifted norms.

    Multiplying a vector by a matrix again and again finds its largest eigenvalue, and the norm is
    at most sqrt(size) times that. The diagonal of R gives a floor, in case the start is unlucky.
    """
    size, floor = len(r), 0.0
    for j in range(size):
        norms[j] = np.sqrt(shifted_squares[j] + alpha)
        ratio = (norms[j] / r[j, j]) ** 2
        floor = ratio if ratio > floor else floor
        probe[j] = norms[j] * (((j + 1) * 40503 & 65535) - 32768)  # as good as random
    if size == 1:
        return floor
    before = after = 0.0
    for _ in range(2):
        solve_factored(r, probe)
        before, after = after, 0.0
        for j in range(size):
            scaled = probe[j] * norms[j]
            after += scaled * scaled
            probe[j] = scaled * norms[j]
    growth = after / before
    return np.sqrt(size * (floor**2 if floor**2 > growth else growth))


@kernel
def write_products(sums: Array, means: Array, to_origin: float, out: Array) -> None:
    """X'X. Without an intercept it is about 0, which adds `to_origin` * mean * mean to each."""
    for i in range(len(out)):
        for j in range(i, len(out)):
            out[i, j] = centred_product(sums, i, j) + to_origin * means[i] * means[j]


@kernel
def solve_moments(
    memory: Array,
    rows: int,
    epsilon: Array,
    alpha: float,
    first: int,
    end: int,
    intercept: bool,
    needs_residuals: bool,
    stop: Array,
    coef: Array,
) -> int:
    """Solve for the targets from `first` to `end`, and give the worst verdict.

    `epsilon` is the precision of each column as it was given. The factor, and each target's
    intercept, residuals' squares and verdict, are left in the Moments.
    """
    p = coef.shape[1]
    moments = moments_in(memory, p)
    sums, means, factor = moments.sums, moments.means, moments.factor
    squares, shifted_squares = moments.squares, moments.shifted_squares
    weight = sums[0, 0]
    to_origin = 0.0 if intercept else weight
    write_products(sums, means, to_origin, factor)
    if not factor_ridge(factor, alpha, stop):
        return UNUSABLE

    # Most data passes with a crude bound on the sensitivity: the scaled matrix has no diagonal
    # entry above 1, and so no eigenvalue below its determinant / e.
    sensitivity, is_crude = np.e * np.sqrt(p), True
    noise = origin_leverage = 0.0
    for j in range(p):
        sensitivity *= (shifted_squares[j] + alpha) / factor[j, j] ** 2
        distance = means[j] ** 2 * weight / (squares[j] + alpha) if intercept else 0.0
        origin_leverage += distance
        noise += 0.0 if alpha > 0 else epsilon[j] ** 2 * (distance + 1)

    worst = ACCURATE
    for t in range(first, end):
        b, y = coef[t], p + t
        for j in range(p):
            b[j] = centred_product(sums, j, y) + to_origin * means[j] * means[y]
        residual_squares = solve_ridge(factor, alpha, b, squares[y])
        value, size, shifted_size = means[y], squares[y], shifted_squares[y]
        for j in range(p):
            value -= b[j] * means[j]
            size += b[j] ** 2 * (squares[j] + alpha)
            shifted_size += b[j] ** 2 * (shifted_squares[j] + alpha)
        value = value if intercept else 0.0
        moments.intercepts[t], moments.residual_squares[t] = value, residual_squares

        evidence = Evidence(
            rows, p, weight, noise, origin_leverage, size, shifted_size, value, residual_squares
        )
        verdict = judge(evidence, sensitivity, needs_residuals)
        if verdict != ACCURATE and is_crude:
            is_crude = False
            sensitivity = _estimate_sensitivity(
                factor, shifted_squares, alpha, moments.norms, moments.probe
            )
            verdict = judge(evidence, sensitivity, needs_residuals)
        moments.verdicts[t] = verdict
        worst = verdict if verdict > worst else worst
    return worst


@kernel
def describe_moments(memory: Array, rows: int, intercept: bool, out: Fitted) -> None:
    """Fill all of the solution but its coefficients, which solve_moments has written."""
    p, overall = len(out.features), out.overall[0]
    moments = moments_in(memory, p)
    weight = moments.sums[0, 0]
    root_weight = np.sqrt(weight)
    overall.step, overall.n_obs, overall.rank = Step.FLOAT64.value, rows, p
    overall.root_weight = root_weight
    for j in range(p + len(out.targets)):
        mean = two_sum(moments.shift[j], moments.sums[0, 1 + j] / weight)
        centre, spread = (
            mean if intercept else widen(0.0),
            np.sqrt(moments.squares[j]) / root_weight,
        )
        if j < p:
            feature = out.features[j]
            store(feature.centre, centre)
            feature.spread, feature.order = spread, j
            for i in range(j + 1):
                out.factor[i, j] = moments.factor[i, j] / root_weight
        else:
            target = out.targets[j - p]
            store(target.centre_value, centre)
            target.spread, target.intercept = spread, moments.intercepts[j - p]
            target.residual_rms = np.sqrt(moments.residual_squares[j - p] / weight)


@kernel
def find_constant_in_moments(memory: Array, out: Fitted) -> None:
    """For a fit without an intercept: see constant.py."""
    p, overall = len(out.features), out.overall[0]
    moments = moments_in(memory, p)
    sums, covariances = moments.sums, moments.block_sums[:p]
    for i in range(p):
        for j in range(i, p):
            covariances[i, j] = centred_product(sums, i, j) / sums[0, 0]
        covariances[i, p] = moments.means[i]
    overall.own_constant = spans_constant(covariances, moments.norms, moments.probe)
    if overall.own_constant:
        for t in range(len(out.targets)):
            out.targets[t].spread = np.sqrt(centred_square(sums, p + t)) / overall.root_weight
