"""fit_line."""

from __future__ import annotations

from typing import Any

from .._backends import Backend, choose_backend
from .._core.types import Solution
from .._data import options
from .._data.clusters import KNOWN
from .._data.stacks import stack_lines, view_shared_stack
from .._data.tables import Problem, check_table, read_unchecked
from .._methods.many import (
    Settings,
    fit_one_line,
    fit_small_stack,
    fit_stack,
    with_known_line_errors,
)
from .._methods.route import retry_line
from .._methods.undetermined import warn_if_none_determined
from .._results.line import LineFit
from .many import CLASSIC, read_settings


def _fit_lines(
    backend: Backend, problem: Problem, axis: Any, settings: Settings
) -> tuple[Solution, Any]:
    """With the axis counted from the end, or None for one line."""
    ndim = max(len(columns.shape) for columns in problem.given)
    axis = options.axis(axis, ndim)
    if ndim == 1:
        return fit_one_line(backend, check_table(problem), settings), None
    stack = stack_lines(problem, axis, settings.intercept).view(backend)
    return fit_stack(backend, stack, problem, settings), axis


def fit_line(
    x: Any,
    y: Any,
    *,
    axis: int = -1,
    cov: Any = CLASSIC,
    min_obs: int | None = None,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> LineFit:
    """Fit y = slope * x + intercept, once or along an axis of N-d arrays.

    A constant x, or too few points, is an error for one line. Among many lines, that one is NaN.

    Args:
        x: Positions. If y has more axes, a 1-D x runs along `axis`, as do 1-D weights.
        y: Values. The axes other than `axis` broadcast with those of x.
        axis: The axis to fit along.
        cov: "classic", "known", "HC0" to "HC3", or `HAC(lags)`.
        min_obs: The fewest points, after dropping, that give a line.

    The other arguments are those of `ols`.
    """
    chosen = choose_backend(backend)
    if intercept is not True:
        intercept = options.flag("intercept", intercept)
    table = chosen.view(x, y, weights, missing)
    if (
        table is None
        or not table.is_line
        or axis != -1
        or cov is not CLASSIC
        or min_obs is not None
    ):
        is_known = isinstance(cov, str) and cov == KNOWN
        settings = read_settings(intercept, 0.0, True, min_obs, CLASSIC if is_known else cov, False)
        settings.factor = is_known
        small = view_shared_stack(chosen, x, y, weights, missing, axis, 1)
        if small and (lines := fit_small_stack(chosen, small[0], settings)):
            kinds, drop, along = small[0].kinds, small[0].drop, small[1]
        else:
            problem = read_unchecked(x, y, weights, missing, "x")
            kinds, drop = problem.x.kinds, problem.drop
            lines, along = _fit_lines(chosen, problem, axis, settings)
        if along:
            warn_if_none_determined(lines, settings.min_rows, ("x",))
        lines = with_known_line_errors(lines) if is_known else lines
        return LineFit(lines, chosen.name, kinds, drop, weights is not None, along)
    solution = chosen.fit(table, 0.0, intercept, False)  # a line has no method to choose
    if solution is None or not solution.rank:
        solution = retry_line(chosen, table, intercept)
    return LineFit(solution, chosen.name, table.kinds, table.drop, weights is not None, None)
