"""Step 2: correct a float64 solution from its residuals, which squares its relative error.

The exact solution is b + d, where (X'X + alpha I) d = X'r - alpha b. Only the right side needs
double-double: d is small, so the float64 factor finds it well enough.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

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
from .many_refinement import sum_many_residuals
from .moments import moments_in
from .residuals import LEAST_RESIDUAL, sum_residuals
from .solution import Fitted, Penalty


class ResidualSums(NamedTuple):
    squares: Array  # Σ w r², for each target
    products: Array  # Σ w r [1, x - anchors]
    anchors: Array
    skipped: Array  # the targets that have none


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
    penalty: Penalty,
    intercept: bool,
    sums: ResidualSums,
    params: Array,
    stop: Array,
    out: Fitted,
) -> None:
    p, alpha, products = len(out.features), penalty.alpha, sums.products
    moments = moments_in(memory, p)
    weight, correction = moments.sums[0, 0], moments.probe
    out.overall[0].step = Step.REFINED.value
    for t in range(penalty.first, penalty.end):
        if sums.skipped[t] or stop[0]:
            continue
        target = out.targets[t]
        total = load(products[t, 0]) if intercept else widen(0.0)  # of the residuals
        for j in range(p):
            distance = subtract(load(out.features[j].centre), widen(sums.anchors[j]))
            subtract_product(products[t, 1 + j], total, distance)
            shrinkage = multiply(load(params[t, 1 + j]), widen(alpha))
            correction[j] = subtract(load(products[t, 1 + j]), shrinkage).hi
        solve_factored(moments.factor, correction)

        residual_squares = sums.squares[t].hi - total.hi**2 / weight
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
def _params_of(out: Fitted) -> Array:
    params = np.zeros((len(out.targets), 1 + len(out.features)), DOUBLE_DOUBLE)
    _read_params(out, params)
    return params


@driver
def _correct_all(
    memory: Array,
    penalties: Sequence[Penalty],
    intercept: bool,
    sums: ResidualSums,
    params: Array,
    stop: Array,
    out: Fitted,
) -> None:
    for penalty in penalties:
        if not sums.skipped[penalty.first : penalty.end].all():
            # To keep every factor would take a matrix for each alpha.
            factor_moments(memory, len(out.features), penalty.alpha, intercept, stop)
            _correct(memory, penalty, intercept, sums, params, stop, out)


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
    params = _params_of(out)
    _, squares, products = sum_residuals(data, begin, end, params, accurate, len(params), stop)
    sums = ResidualSums(squares, products, np.zeros(len(out.features)), accurate)
    _correct_all(memory, penalties, intercept, sums, params, stop, out)


def refine_many(
    data: Data,
    memory: Array,
    penalties: Sequence[Penalty],
    accurate: Array,
    intercept: bool,
    stop: Array,
    out: Fitted,
) -> None:
    """The same by matrix products, over all the rows."""
    anchors = out.features["centre"]["hi"].copy()
    sums = ResidualSums(*sum_many_residuals(data, out, accurate, stop), anchors, accurate)
    _correct_all(memory, penalties, intercept, sums, _params_of(out), stop, out)
