"""The line y = slope * x + intercept with the least sum of squared errors.

    slope     = Σ (x - x̄)(y - ȳ) / Σ (x - x̄)²
    intercept = ȳ - slope * x̄

The means x̄ and ȳ are not known until all points have been read. One pass is enough all the same,
because for u = x - a and v = y - b, whatever a and b are,

    Σ (x - x̄)(y - ȳ) = Σ uv - Σ u * Σ v / n

With a = b = 0 that is the schoolbook formula, which loses its digits on data far from 0: it
subtracts two large numbers to get a small one. So the shifts a and b are taken from the data.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.types import Array
from .plumbing.compiler import kernel
from .plumbing.instructions import accumulate


class LineSums(NamedTuple):
    """Sums over the points of u = x - x_shift, v = y - y_shift, and their products."""

    u: float
    v: float
    uu: float
    uv: float
    vv: float


class LineSolution(NamedTuple):
    slope: float
    intercept: float
    x_squares: float  # Σ (x - x̄)²
    y_squares: float  # Σ (y - ȳ)²
    residual_squares: float


@kernel
def sum_points(x: Array, y: Array, x_shift: float, y_shift: float) -> LineSums:
    sum_u = sum_v = sum_uu = sum_uv = sum_vv = 0.0
    for i in range(len(x)):
        u, v = np.float64(x[i]) - x_shift, np.float64(y[i]) - y_shift
        sum_u = accumulate(sum_u, u)
        sum_v = accumulate(sum_v, v)
        sum_uu = accumulate(sum_uu, u * u)
        sum_uv = accumulate(sum_uv, u * v)
        sum_vv = accumulate(sum_vv, v * v)
    return LineSums(sum_u, sum_v, sum_uu, sum_uv, sum_vv)


@kernel
def solve_line(sums: LineSums, n: int, x_shift: float, y_shift: float) -> LineSolution:
    mean_u, mean_v = sums.u / n, sums.v / n
    xx = sums.uu - sums.u * mean_u
    xy = sums.uv - sums.u * mean_v
    yy = sums.vv - sums.v * mean_v
    slope = xy / xx
    intercept = (y_shift + mean_v) - slope * (x_shift + mean_u)
    return LineSolution(slope, intercept, xx, yy, yy - slope * xy)
