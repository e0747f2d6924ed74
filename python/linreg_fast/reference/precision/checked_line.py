"""Step 1 for a line: line.py with a verdict. It needs no memory, which a small fit would feel."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array, Step
from ..line import LineSolution, LineSums, solve_line, sum_points
from ..plumbing.compiler import kernel
from ..plumbing.data import BLOCK_ROWS, Data
from .accuracy import ACCURATE, Evidence, in_range, judge
from .double_double import DoubleDouble, store, two_sum, widen
from .solution import Fitted


@kernel
def _plus(total: DoubleDouble, term: float) -> DoubleDouble:
    exact = two_sum(total.hi, term)
    return DoubleDouble(exact.hi, total.lo + exact.lo)


@kernel
def _sum_in_blocks(x: Array, y: Array, x_shift: float, y_shift: float, stop: Array) -> LineSums:
    """The blocks' sums are added without error, so that rounding does not grow with the rows."""
    u = v = uu = uv = vv = widen(0.0)
    for begin in range(0, len(x), BLOCK_ROWS):
        if stop[0]:
            break
        end = begin + BLOCK_ROWS
        block = sum_points(x[begin:end], y[begin:end], x_shift, y_shift)
        u, v = _plus(u, block.u), _plus(v, block.v)
        uu, uv, vv = _plus(uu, block.uu), _plus(uv, block.uv), _plus(vv, block.vv)
    return LineSums(u.hi + u.lo, v.hi + v.lo, uu.hi + uu.lo, uv.hi + uv.lo, vv.hi + vv.lo)


@kernel
def checked_line(
    x: Array, y: Array, epsilon: float, intercept: bool, needs_residuals: bool, stop: Array
) -> tuple[bool, LineSolution, DoubleDouble, DoubleDouble]:
    """Whether the line is accurate, the line, and the x and y of the centre it passes through."""
    n = len(x)
    x_shift, y_shift = (np.float64(x[n // 2]), np.float64(y[n // 2])) if intercept else (0.0, 0.0)
    sums = _sum_in_blocks(x, y, x_shift, y_shift, stop)
    if not intercept:  # the line through the origin is that of points whose means are 0
        sums = LineSums(0.0, 0.0, sums.uu, sums.uv, sums.vv)
    line = solve_line(sums, n, x_shift, y_shift)
    x_centre, y_centre = two_sum(x_shift, sums.u / n), two_sum(y_shift, sums.v / n)
    origin_leverage = x_centre.hi**2 * n / line.x_squares
    evidence = Evidence(
        rows=n,
        features=1,
        weight=float(n),
        noise=epsilon**2 * (origin_leverage + 1),
        origin_leverage=origin_leverage,
        squared_size=line.slope**2 * line.x_squares + line.y_squares,
        shifted_squared_size=line.slope**2 * sums.uu + sums.vv,
        intercept=line.intercept,
        residual_squares=line.residual_squares,
    )
    sound = line.x_squares > 0 and in_range(sums.uu) and in_range(sums.vv)
    accurate = sound and judge(evidence, sums.uu / line.x_squares, needs_residuals) == ACCURATE
    return accurate, line, x_centre, y_centre


@kernel
def fit_checked_line(data: Data, epsilon: Array, out: Fitted, stop: Array) -> bool:
    """For a line with an intercept through all the rows. False unless it is accurate."""
    if data.weights.size or data.x_low.size or data.y_low.size:
        return False
    n = len(data.x)
    accurate, line, x_centre, y_centre = checked_line(
        data.x[:, 0], data.y[:, 0], epsilon[0], True, True, stop
    )
    if not accurate:
        return False
    overall, feature, target = out.overall[0], out.features[0], out.targets[0]
    overall.step, overall.n_obs, overall.rank = Step.FLOAT64.value, n, 1
    overall.root_weight = np.sqrt(n)
    out.coef[0, 0], target.intercept = line.slope, line.intercept
    store(feature.centre, x_centre)
    store(target.centre_value, y_centre)
    feature.spread = out.factor[0, 0] = np.sqrt(line.x_squares / n)
    target.spread = np.sqrt(line.y_squares / n)
    target.residual_rms = np.sqrt(line.residual_squares / n)
    return True
