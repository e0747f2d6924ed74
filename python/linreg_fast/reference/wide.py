"""More features than rows: the same ridge fit, from a matrix of rows by rows.

The normal equations say that alpha b = X'(y - Xb), so b is a combination of the rows, b = X'u. Put
that back in, and they become

    (X X' + alpha I) u = y

The residuals are y - X X'u = alpha u. With alpha = 0 they vanish, and of all the b that fit exactly
this is the one of least norm.
"""

from __future__ import annotations

from .._core.types import Array
from .normal_equations import solve_factored
from .plumbing.compiler import kernel


@kernel
def solve_duals(r: Array, duals: Array) -> None:
    """Overwrite each y, a row of `duals`, with its u. R'R = X X' + alpha I, from factor_ridge."""
    for t in range(len(duals)):
        solve_factored(r, duals[t])
