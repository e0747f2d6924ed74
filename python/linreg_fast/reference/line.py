"""Step 1 for one feature, in registers: a line inside a user's loop cannot afford an allocation."""

from __future__ import annotations

import numpy as np

from .._records import Array
from .accuracy import ACCURATE, Evidence, in_range, judge
from .compiler import compiled, inlined, vectorized
from .table import BLOCK_ROWS
from .twofold import two_sum


@vectorized
def _block_sums(
    x: Array, y: Array, x_shift: float, y_shift: float
) -> tuple[float, float, float, float, float]:
    sx = sy = sxx = sxy = syy = 0.0
    for i in range(len(x)):
        dx, dy = _difference(x[i], x_shift), _difference(y[i], y_shift)
        sx += dx
        sy += dy
        sxx += dx * dx
        sxy += dx * dy
        syy += dy * dy
    return sx, sy, sxx, sxy, syy


@inlined
def _difference(value: float, shift: float) -> float:
    """Compiled apart, so that the freedom to reorder the sums does not reach this subtraction."""
    return np.float64(value) - shift


@compiled
def _added(total: tuple[float, float], term: float) -> tuple[float, float]:
    hi, error = two_sum(total[0], term)
    return hi, total[1] + error


@compiled
def fit_line_plainly(
    x: Array, y: Array, epsilon: float, intercept: bool
) -> tuple[float, float, bool]:
    """The slope, the intercept, and whether they are accurate."""
    n = len(x)
    x_shift, y_shift = (float(x[n // 2]), float(y[n // 2])) if intercept else (0.0, 0.0)
    a = b = c = d = e = (0.0, 0.0)
    for start in range(0, n, BLOCK_ROWS):
        end = start + BLOCK_ROWS
        sums = _block_sums(x[start:end], y[start:end], x_shift, y_shift)
        a, b, c, d, e = (
            _added(a, sums[0]),
            _added(b, sums[1]),
            _added(c, sums[2]),
            _added(d, sums[3]),
            _added(e, sums[4]),
        )
    sx, sy, sxx, sxy, syy = a[0] + a[1], b[0] + b[1], c[0] + c[1], d[0] + d[1], e[0] + e[1]
    x_offset, y_offset = (sx / n, sy / n) if intercept else (0.0, 0.0)
    xx, xy, yy = sxx - sx * x_offset, sxy - sx * y_offset, syy - sy * y_offset
    if not (xx > 0 and in_range(sxx) and in_range(syy)):
        return 0.0, 0.0, False
    slope, x_mean = xy / xx, x_shift + x_offset
    value = (y_shift + y_offset) - slope * x_mean
    lever = x_mean**2 * n / xx
    evidence = Evidence(
        float(n),
        float(n),
        sxx / xx,
        epsilon**2 * (lever + 1),
        lever,
        slope**2 * xx + yy,
        slope**2 * sxx + syy,
        value,
        yy - slope * xy,
    )
    return slope, value, judge(evidence, 1, False) == ACCURATE
