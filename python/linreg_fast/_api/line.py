"""fit_line."""

from __future__ import annotations

from typing import Any

from .._backends import choose_backend
from .._data import options
from .._data.stacks import stack_lines
from .._data.tables import check_table, read_unchecked
from .._methods.many import Settings, fit_stack
from .._methods.route import retry_line
from .._results.line import LineFit


def fit_line(
    x: Any,
    y: Any,
    *,
    axis: int = -1,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> LineFit:
    """Fit y = slope * x + intercept, once or along an axis of N-d arrays.

    A constant x is an error for one line. Among many lines, that one is NaN.

    Args:
        x: Positions. If y has more axes, a 1-D x runs along `axis`, as do 1-D weights.
        y: Values. The axes other than `axis` broadcast with those of x.
        axis: The axis to fit along.

    The other arguments are those of `ols`.
    """
    chosen = choose_backend(backend)
    if intercept is not True:
        intercept = options.flag("intercept", intercept)
    table = chosen.view(x, y, weights, missing)
    if table is None or not table.is_line or axis != -1:
        problem = read_unchecked(x, y, weights, missing, "x")
        ndim = max(len(columns.shape) for columns in problem.given)
        axis = options.axis(axis, ndim)
        if ndim > 1:
            settings = Settings(intercept, 0.0, stats=True, centre=True)
            stack = stack_lines(problem, axis, intercept).view(chosen)
            lines = fit_stack(chosen, stack, problem, settings)
            weighted = weights is not None
            return LineFit(lines, chosen.name, problem.x.kinds, problem.drop, weighted, axis)
        table = check_table(problem).view(chosen)
    solution = chosen.fit(table, 0.0, intercept, False)  # a line has no method to choose
    if solution is None or not solution.rank:
        solution = retry_line(chosen, table, intercept)
    return LineFit(solution, chosen.name, table.kinds, table.drop, weights is not None, None)
