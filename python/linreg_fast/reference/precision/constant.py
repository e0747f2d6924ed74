"""Whether the features hold their own constant, as a column of ones or a full set of dummies does.

A fit without an intercept then measures R² about the mean all the same.
"""

from __future__ import annotations

from ..._core.types import Array
from ..plumbing.compiler import kernel


@kernel
def spans_constant(rows: Array, centred: Array, uncentred: Array) -> bool:
    """Eliminate one centred column after another. A column of which only rounding is left is a
    constant, and what is left of its mean says whether that constant is 0.

    Row i has the covariances of feature i from the diagonal on, then its mean. The two vectors
    receive the squared sizes of the terms that cancel in each column, about the mean and about 0.
    """
    p = len(rows)
    for j in range(p):
        centred[j], uncentred[j] = rows[j, j], rows[j, p] ** 2
    for k in range(p):
        if rows[k, k] <= 1e-13 * centred[k]:
            if rows[k, p] ** 2 > 1e-7 * centred[k] + 1e-24 * uncentred[k]:
                return True
            continue
        for i in range(k + 1, p):
            multiple = rows[k, i] / rows[k, k]
            for j in range(i, p + 1):
                rows[i, j] -= multiple * rows[k, j]
            centred[i] += multiple**2 * centred[k]
            uncentred[i] += multiple**2 * uncentred[k]
    return False
