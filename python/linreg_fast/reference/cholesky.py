"""The float64 factorisation A = R'R, in the upper triangle of an array."""

from __future__ import annotations

import numpy as np

from .._records import Array
from .compiler import compiled


@compiled
def factor(a: Array, stop: Array) -> bool:
    """Turn [A, B] into [R, inverse(R') B]. False if A is not positive definite."""
    size, width = a.shape
    for i in range(size):
        for k in range(i):
            multiple = a[k, i]
            for j in range(np.uint64(i), np.uint64(width)):  # unsigned, so that the loop vectorises
                a[i, j] -= multiple * a[k, j]
        if not a[i, i] > 0 or stop[0]:
            return False
        a[i, i] = np.sqrt(a[i, i])
        inverse = 1 / a[i, i]
        for j in range(i + 1, width):
            a[i, j] *= inverse
    return True


@compiled
def substitute_forward(r: Array, vector: Array) -> None:
    """vector = inverse(R') vector."""
    for i in range(len(vector)):
        vector[i] /= r[i, i]
        for j in range(i + 1, len(vector)):
            vector[j] -= vector[i] * r[i, j]


@compiled
def substitute_back(r: Array, vector: Array) -> None:
    """vector = inverse(R) vector."""
    for i in range(len(vector) - 1, -1, -1):
        rest = vector[i]
        for j in range(i + 1, len(vector)):
            rest -= r[i, j] * vector[j]
        vector[i] = rest / r[i, i]


@compiled
def inverse_norm(r: Array, norms: Array, probe: Array) -> float:
    """Estimate the Frobenius norm of inverse(A), with A's rows and columns divided by `norms`.

    Inverse iteration finds the largest eigenvalue, of which the norm is at most sqrt(size) times.
    The pivots bound that eigenvalue from below, in case the start misses its direction.
    """
    size, largest = len(norms), 0.0
    for j in range(size):
        largest = max(largest, (norms[j] / r[j, j]) ** 2)
        probe[j] = (j + 1) * 40503 % 65536 - 32768
    if size == 1:
        return largest
    before = after = 0.0
    for _ in range(2):
        for j in range(size):
            probe[j] *= norms[j]
        substitute_forward(r, probe)
        substitute_back(r, probe)
        before, after = after, 0.0
        for j in range(size):
            probe[j] *= norms[j]
            after += probe[j] ** 2
    return np.sqrt(size * max(after / before, largest**2))
