"""ols_batch, ols_grouped and ols_rolling."""

from __future__ import annotations

from typing import Any

from .._backends import choose_backend
from .._data import options
from .._data.labels import read_groups
from .._data.stacks import stack_batch
from .._data.tables import read_problem, read_unchecked
from .._data.windows import read_windows
from .._methods.many import Settings, fit_groups, fit_stack, fit_windows
from .._results.frames import UNLABELLED, Labelling
from .._results.many import Fits


def _settings(intercept: Any, alpha: Any, stats: Any) -> Settings:
    return Settings(
        options.flag("intercept", intercept),
        options.number("alpha", alpha),
        options.flag("stats", stats),
    )


def ols_batch(
    X: Any,
    y: Any,
    *,
    alpha: float = 0.0,
    stats: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fits:
    """One regression for each position along the leading axes, which broadcast.

    A fit that its data do not determine is NaN, with False in `ok`.

    Args:
        X: Features, (..., n, p).
        y: Targets, (..., n).
        alpha: A ridge penalty for every fit.
        stats: Also compute standard errors, R² and sigma.
        weights: Relative precisions, (..., n).

    The other arguments are those of `ols`; `missing="drop"` applies to each fit alone.
    """
    chosen, settings = choose_backend(backend), _settings(intercept, alpha, stats)
    table = chosen.view(X, y, weights, missing)
    if table is not None and table.leading_shape:
        return Fits(
            fit_stack(chosen, table, None, settings), settings.alpha, chosen.name, UNLABELLED
        )
    problem = read_unchecked(X, y, weights, missing)
    fits = fit_stack(chosen, stack_batch(problem).view(chosen), problem, settings)
    index = problem.y.row_index
    if index is not None and not fits.step.shape == problem.y.shape[:-1] == (len(index),):
        index = None  # the frame's rows are not the fits
    return Fits(fits, settings.alpha, chosen.name, Labelling.of(problem, index))


def ols_grouped(
    X: Any,
    y: Any,
    groups: Any,
    *,
    alpha: float = 0.0,
    stats: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fits:
    """One regression for each label, in the sorted order of the result's `groups`.

    Ordered categories sort in their own order.

    Args:
        X: Features, (n, p).
        y: The target, (n,).
        groups: Each row's label, of any sortable type and in any order. A frame gives tuples.

    The other arguments are those of `ols_batch`.
    """
    chosen, settings = choose_backend(backend), _settings(intercept, alpha, stats)
    problem = read_problem(X, y, weights, missing, one_target=True)
    grouping = read_groups(groups, "groups", problem, chosen)
    fits = fit_groups(chosen, problem, grouping, settings)
    return Fits(fits, settings.alpha, chosen.name, Labelling.of(problem, None, grouping))


def ols_rolling(
    X: Any,
    y: Any,
    window: Any,
    *,
    min_obs: int | None = None,
    times: Any = None,
    groups: Any = None,
    alpha: float = 0.0,
    stats: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fits:
    """For each row, the regression on the window that ends there.

    Args:
        X: Features, (n, p).
        y: The target, (n,).
        window: A number of rows, missing ones included, or None to expand from the first row.
            With `times`, a duration: a timedelta or a string such as "30min" or "7D", or, if
            `times` are plain numbers, a number in their unit.
        min_obs: The fewest rows, after dropping, that give a fit. It defaults to `window` for a
            number of rows, and otherwise to the number of parameters.
        times: Each row's time, sorted within each group. The window is (t - window, t], without
            later rows of the same time.
        groups: Labels that no window crosses.

    The other arguments are those of `ols_batch`.
    """
    chosen, settings = choose_backend(backend), _settings(intercept, alpha, stats)
    problem = read_problem(X, y, weights, missing, one_target=True)
    rows, unlabelled = read_windows(window, times, groups, problem, chosen)
    counts_rows = times is None and window is not None
    if min_obs is None:
        min_obs = rows.window if counts_rows else problem.x.width + settings.intercept
    elif counts_rows and options.integer("min_obs", min_obs, 0) > window:
        raise ValueError(f"min_obs is {min_obs}, more than the {window} rows of the window")
    min_obs = options.integer("min_obs", min_obs, 0)
    fits = fit_windows(chosen, problem, rows, unlabelled, settings, min_obs)
    index = next(
        (c.row_index.copy(deep=True) for c in problem.given if c.row_index is not None), None
    )
    return Fits(fits, settings.alpha, chosen.name, Labelling.of(problem, index))
