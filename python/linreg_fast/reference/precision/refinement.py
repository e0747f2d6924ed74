"""Step 2: correct a float64 solution from its residuals, which squares its relative error.

The exact solution is b + d, where (X'X + alpha I) d = X'r - alpha b. Only the right side needs
double-double: d is small, so the float64 factor finds it well enough.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._core.types import Array, Step
from ..normal_equations import solve_factored
from ..plumbing.compiler import driver, kernel
from ..plumbing.data import Data
from .double_double import (
    DOUBLE_DOUBLE,
    add_to,
    load,
    multiply,
    store,
    subtract,
    subtract_product,
    widen,
)
from .float64 import factor_moments
from .moments import moments_in
from .residuals import LEAST_RESIDUAL, sum_residuals
from .solution import Fitted, Penalty


@kernel
def _find_intercept(out: Fitted, target: int, params: Array) -> None:
    """The fitted value at the centre, less the slopes' part of it."""
    store(params[0], load(out.targets[target].centre_value))
    for j in range(len(out.features)):
        subtract_product(params[0], load(params[1 + j]), load(out.features[j].centre))


@kernel
def _read_params(out: Fitted, params: Array) -> None:
    for t in range(len(params)):
        for j in range(len(out.features)):
            store(params[t, 1 + j], widen(out.coef[t, j]))
        _find_intercept(out, t, params[t])


@kernel
def _correct(
    memory: Array,
    t: int,
    alpha: float,
    intercept: bool,
    squares: Array,
    products: Array,
    params: Array,
    out: Fitted,
) -> None:
    p = len(out.features)
    moments = moments_in(memory, p)
    weight, correction = moments.sums[0, 0], moments.probe
    out.overall[0].step = Step.REFINED.value
    target = out.targets[t]
    total = load(products[t, 0]) if intercept else widen(0.0)  # of the residuals
    for j in range(p):
        subtract_product(products[t, 1 + j], total, load(out.features[j].centre))
        penalty = multiply(load(params[t, 1 + j]), widen(alpha))
        correction[j] = subtract(load(products[t, 1 + j]), penalty).hi
    solve_factored(moments.factor, correction)

    residual_squares = squares[t].hi - total.hi**2 / weight
    for j in range(p):
        add_to(params[t, 1 + j], widen(correction[j]))
        out.coef[t, j] = params[t, 1 + j].hi
        residual_squares -= correction[j] * (products[t, 1 + j].hi + alpha * out.coef[t, j])
    add_to(target.centre_value, widen(total.hi / weight))
    _find_intercept(out, t, params[t])
    target.intercept = params[t, 0].hi
    is_exact = residual_squares <= (LEAST_RESIDUAL * target.spread) ** 2 * weight
    target.residual_rms = 0.0 if is_exact else np.sqrt(residual_squares / weight)


@driver
def refine(
    data: Data,
    begin: int,
    end: int,
    memory: Array,
    penalties: Sequence[Penalty],
    accurate: Array,
    intercept: bool,
    stop: Array,
    out: Fitted,
) -> None:
    """Correct the targets that are not `accurate`."""
    targets, features = out.coef.shape
    params = np.zeros((targets, 1 + features), DOUBLE_DOUBLE)
    _read_params(out, params)
    _, squares, products = sum_residuals(data, begin, end, params, accurate, targets, stop)
    for alpha, first, last in penalties:
        for t in range(first, last):
            if accurate[t] or stop[0]:
                continue
            # To keep every factor would take a matrix for each alpha.
            factor_moments(memory, features, alpha, intercept, stop)
            _correct(memory, t, alpha, intercept, squares, products, params, out)
