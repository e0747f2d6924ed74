"""Gradient descent on a quadratic. A step costs size², however many rows the data has."""

from __future__ import annotations

import numpy as np

from .._records import Array
from .compiler import allocating, vectorized


@vectorized
def _slope(hessian: Array, pull: Array, params: Array, j: int) -> float:
    slope = -pull[j]
    for i in range(len(params)):
        slope += hessian[j, i] * params[i]
    return slope


@allocating
def descend(
    hessian: Array,
    pull: Array,
    gauge: Array,
    mix: Array,
    params: Array,
    velocity: Array,
    rate: float,
    momentum: float,
    tolerance: float,
    blow_up: float,
    sequential: bool,
    steps: int,
    history: Array,
) -> tuple[int, float]:
    """Take up to `steps` steps, in place. Gives how many it took, and the last stopping test."""
    size = len(params)
    gradient = np.empty(size)
    for j in range(size):
        gradient[j] = _slope(hessian, pull, params, j)
    squares = 0.0
    for step in range(steps):
        for j in range(size):
            slope = _slope(hessian, pull, params, j) if sequential else gradient[j]
            velocity[j] = momentum * velocity[j] - rate * slope
            params[j] += velocity[j]
        for j in range(size):
            gradient[j] = _slope(hessian, pull, params, j)
        squares = 0.0
        for j in range(size):
            squares += (gauge[j] * gradient[j] + mix[j] * gradient[size - 1]) ** 2
            if history.size:
                history[step, j] = params[j]
        if squares < tolerance * tolerance or not squares <= blow_up * blow_up:
            return step + 1, np.sqrt(squares)
    return steps, np.sqrt(squares)
