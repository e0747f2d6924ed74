"""Least squares with several features: the b that makes |y - Xb|² least.

Its gradient is zero where b solves the normal equations,

    X'X b = X'y

1. Sum the products of every pair of columns. That is the only pass over the data.
2. Centre them, as line.py does. The intercept then drops out, and is ȳ - x̄'b.
3. Factor X'X = R'R, where R is upper triangular (Cholesky).
4. Solve R'z = X'y from the top down, and Rb = z from the bottom up.

The fit explains |z|² of y'y, which leaves y'y - |z|² as the sum of squared residuals.
"""

from __future__ import annotations

import numpy as np

from .._core.types import Array
from .plumbing.compiler import kernel
from .plumbing.instructions import accumulate


@kernel
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for r in range(len(a)):
        total = accumulate(total, a[r] * b[r])
    return total


@kernel
def multiply_columns(columns: Array, features: int, products: Array) -> None:
    """Step 1, for `columns` = [1, X, y]'. The matrix is symmetric, so half of it is enough."""
    for i in range(1 + features):
        for j in range(i, len(columns)):
            products[i, j] = dot(columns[i], columns[j])


@kernel
def centred_product(products: Array, i: int, j: int) -> float:
    """Step 2, for columns i <= j of [X, y]. Their products with the 1s are their sums."""
    count, sum_i, sum_j = products[0, 0], products[0, 1 + i], products[0, 1 + j]
    return products[1 + i, 1 + j] - sum_i * (sum_j / count)


@kernel
def cholesky(a: Array, stop: Array) -> bool:
    """Step 3: overwrite the upper triangle of X'X with R. False if the columns are dependent."""
    size = len(a)
    for i in range(size):
        row = a[i, i:size]
        for k in range(i):
            multiple, above = a[k, i], a[k, i:size]
            for j in range(len(row)):
                row[j] -= multiple * above[j]
        if not row[0] > 0 or stop[0]:  # `stop` is set by Ctrl-C
            return False
        root = np.sqrt(row[0])
        for j in range(len(row)):
            row[j] /= root
    return True


@kernel
def solve_factored(r: Array, b: Array) -> float:
    """Step 4: overwrite X'y, which `b` holds, with the coefficients. Gives |z|²."""
    size, explained = len(r), 0.0
    for i in range(size):
        z = b[i] = b[i] / r[i, i]
        explained += z * z
        for j in range(i + 1, size):
            b[j] -= z * r[i, j]
    for i in range(size - 1, -1, -1):
        rest = b[i]
        for j in range(i + 1, size):
            rest -= r[i, j] * b[j]
        b[i] = rest / r[i, i]
    return explained
