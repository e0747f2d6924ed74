"""Gradient descent: step downhill on the mean squared error until the ground is flat.

For a linear model that error is a quadratic in the parameters p, with the gradient

    g = H p - c,    where H = 2 X'X / n and c = 2 X'y / n

H and c are summed once, so a step costs the same however many rows there are. Each step is

    velocity = momentum * velocity - rate * g
    p        = p + velocity

Without momentum that is p - rate * g. A sequential step moves one parameter at a time, and takes
the gradient afresh for each.
"""

from __future__ import annotations

import numpy as np

from .._core.types import Array, Descent
from .plumbing.compiler import kernel
from .plumbing.instructions import accumulate


@kernel
def _derivative(hessian: Array, linear: Array, params: Array, j: int) -> float:
    """Entry j of the gradient."""
    total = -linear[j]
    for i in range(len(params)):
        total = accumulate(total, hessian[j, i] * params[i])
    return total


@kernel
def take_steps(
    descent: Descent, steps: int, params: Array, velocity: Array, gradient: Array, history: Array
) -> tuple[int, float]:
    """Move `params` by up to `steps` steps. Gives how many it took, and the last stopping test."""
    hessian, linear, size = descent.hessian, descent.linear, len(params)
    for j in range(size):
        gradient[j] = _derivative(hessian, linear, params, j)
    squares = 0.0
    for step in range(steps):
        for j in range(size):
            slope = _derivative(hessian, linear, params, j) if descent.sequential else gradient[j]
            velocity[j] = descent.momentum * velocity[j] - descent.rate * slope
            params[j] += velocity[j]
            if descent.keep_history:
                history[step, j] = params[j]
        for j in range(size):
            gradient[j] = _derivative(hessian, linear, params, j)

        # The stopping test is the gradient's length, in the units that the caller chose.
        squares, last = 0.0, gradient[size - 1]
        for j in range(size):
            squares += (descent.test_scales[j] * gradient[j] + descent.last_scales[j] * last) ** 2
        if squares < descent.tolerance**2 or not squares <= descent.blow_up**2:
            return step + 1, np.sqrt(squares)
    return steps, np.sqrt(squares)
