"""Ridge regression: the b that makes |y - Xb|² + alpha |b|² least.

The penalty adds alpha to the diagonal of the normal equations,

    (X'X + alpha I) b = X'y

which shrinks the coefficients, and gives one solution even if the columns are dependent. The
columns are centred, so the intercept is not penalised. With alpha = 0 this is least squares.
"""

from __future__ import annotations

from .._core.types import Array
from .normal_equations import cholesky, solve_factored
from .plumbing.compiler import kernel


@kernel
def factor_ridge(xx: Array, alpha: float, stop: Array) -> bool:
    """Overwrite X'X with the R for which R'R = X'X + alpha I. False if there is none."""
    for j in range(len(xx)):
        xx[j, j] += alpha
    return cholesky(xx, stop)


@kernel
def solve_ridge(r: Array, alpha: float, b: Array, yy: float) -> float:
    """Overwrite X'y, which `b` holds, with the coefficients. Gives the residuals' squares."""
    # What the fit leaves of y'y is the whole objective, so the penalty has to come off.
    residual_squares = yy - solve_factored(r, b)
    for j in range(len(r)):
        residual_squares -= alpha * b[j] * b[j]
    return residual_squares
