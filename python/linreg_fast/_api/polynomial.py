"""polyfit."""

from __future__ import annotations

from typing import Any

from .._backends import choose_backend
from .._data import options
from .._data.clusters import check_cov
from .._data.stacks import stack_lines, view_shared_stack
from .._data.tables import check_table, read_unchecked
from .._methods.likelihood import log_weights
from .._methods.polynomial import fit_few, fit_many, fit_one
from .._results.frames import Labelling
from .._results.polynomial import PolynomialFit, PolynomialFits
from .many import CLASSIC


def polyfit(
    x: Any,
    y: Any,
    degree: int,
    *,
    axis: int = -1,
    cov: Any = CLASSIC,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> PolynomialFit | PolynomialFits:
    """Fit y = intercept + coef[0] * x + coef[1] * x**2 + ..., once or along an axis of N-d arrays.

    The coefficients are those of the exact powers of x, however far x lies from 0. A degree that
    the points cannot determine is an error for one polynomial. Among many, that one is NaN.

    Args:
        x: Positions, which may be times. If y has more axes, a 1-D x runs along `axis`.
        y: Values. The axes other than `axis` broadcast with those of x.
        degree: The highest power, at least 1.
        axis: The axis to fit along.
        cov: As in `ols`. Many polynomials take no `Cluster`.

    The other arguments are those of `ols`.
    """
    chosen = choose_backend(backend)
    if type(degree) is not int or degree < 1:
        degree = options.integer("degree", degree, 1)
    if intercept is not True:
        intercept = options.flag("intercept", intercept)
    if cov is not CLASSIC:
        check_cov(cov)
    table = chosen.view(x, y, weights, missing)
    if table is None or not table.is_line or type(axis) is not int or axis != -1:
        small = view_shared_stack(chosen, x, y, weights, missing, axis, 1)
        if small and (fits := fit_few(chosen, small[0], degree, intercept, cov)):
            return PolynomialFits(fits, chosen.name, Labelling.of_arrays(*small))
        problem = read_unchecked(x, y, weights, missing, "x")
        ndim = max(len(columns.shape) for columns in problem.given)
        axis = options.axis(axis, ndim)
        if ndim > 1:
            stack = stack_lines(problem, axis, intercept)
            fits = fit_many(chosen, stack, problem, degree, intercept, cov)
            labelling = Labelling.of_batch(problem, axis, fits.solution.step.shape)
            given = problem.x.names if len(problem.x.shape) == 1 else None
            return PolynomialFits(fits, chosen.name, labelling, given)
        table = check_table(problem).view(chosen)
    estimate, powers = fit_one(chosen, table, degree, intercept, cov)
    logs = 0.0 if weights is None else log_weights(chosen, table, estimate.n_obs)
    return PolynomialFit(estimate, powers, table, chosen.name, logs)
