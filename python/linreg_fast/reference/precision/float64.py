"""Step 1: the normal equations in float64, with a verdict on the result."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array, Step
from ..normal_equations import centred_product, solve_factored
from ..plumbing.compiler import kernel
from ..ridge import factor_ridge, solve_ridge
from .accuracy import ACCURATE, BLURRED, REFINABLE, UNUSABLE, Evidence, judge
from .constant import spans_constant
from .double_double import store, two_sum, widen
from .moments import centred_square, moments_in
from .solution import Fitted


@kernel
def _grow(r: Array, norms: Array, probe: Array) -> float:
    """Multiply a vector by inverse(R'R), with its columns scaled, and give its squared length."""
    for j in range(len(r)):
        probe[j] *= norms[j]
    solve_factored(r, probe)
    squares = 0.0
    for j in range(len(r)):
        probe[j] *= norms[j]
        squares += probe[j] * probe[j]
    return squares


@kernel
def estimate_sensitivity(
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
        probe[j] = ((j + 1) * 40503 & 65535) - 32768  # as good as random
    if size == 1:
        return floor
    once = _grow(r, norms, probe)
    growth = _grow(r, norms, probe) / once
    return np.sqrt(size * (floor**2 if floor**2 > growth else growth))


def measure_sensitivity(r: Array, shifted_squares: Array, alpha: float, enough: float) -> float:
    """For a large matrix that estimate is too cautious. The growth of several random vectors
    measures the norm, which is given instead if it is below `enough`."""
    size, (norms, probe) = len(r), np.empty((2, len(r)))
    r = np.ascontiguousarray(r[:, :size])
    estimate = estimate_sensitivity(r, shifted_squares, alpha, norms, probe)
    if estimate <= enough / 4:
        return estimate
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (8, size))
    measured = np.sqrt(
        1.6 * np.mean([_grow(r, norms, own) for own in probes]) + 4 * estimate**2 / size
    )
    return float(min(measured, estimate) if measured <= enough else estimate)


@kernel
def factor_moments(
    memory: Array, features: int, alpha: float, intercept: bool, stop: Array
) -> bool:
    """Unless the factor is that of this alpha already. False if there is none."""
    moments = moments_in(memory, features)
    if moments.factored[0] == alpha:
        return True
    # Without an intercept, X'X is about 0.
    sums, means, to_origin = moments.sums, moments.means, 0.0 if intercept else moments.sums[0, 0]
    for i in range(len(moments.factor)):
        for j in range(i, len(moments.factor)):
            moments.factor[i, j] = centred_product(sums, i, j) + to_origin * means[i] * means[j]
    is_definite = factor_ridge(moments.factor, alpha, stop)
    moments.factored[0], moments.factored[1] = alpha if is_definite else np.nan, np.nan
    return is_definite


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
    if not factor_moments(memory, p, alpha, intercept, stop):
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
            if not moments.factored[1] > 0:
                moments.factored[1] = estimate_sensitivity(
                    factor, shifted_squares, alpha, moments.norms, moments.probe
                )
            sensitivity = moments.factored[1]
            verdict = judge(evidence, sensitivity, needs_residuals)
        # With a penalty, the residuals change with the least error of the coefficients.
        verdict = REFINABLE if verdict == BLURRED and alpha > 0 else verdict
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
