"""ols_batch, ols_grouped and ols_rolling."""

from __future__ import annotations

from typing import Any

from .._backends import choose_backend
from .._data import options
from .._data.clusters import robust_kind
from .._data.labels import read_groups
from .._data.stacks import stack_batch, view_shared_stack
from .._data.tables import read_problem, read_unchecked
from .._data.windows import read_windows
from .._methods.many import Settings, fit_groups, fit_small_stack, fit_stack, fit_windows
from .._methods.undetermined import warn_if_none_determined
from .._results.frames import Labelling
from .._results.many import Fits

CLASSIC = "classic"


def read_settings(
    intercept: Any, alpha: Any, stats: Any, min_obs: Any, cov: Any, residuals: Any
) -> Settings:
    settings = Settings(
        options.flag("intercept", intercept),
        options.number("alpha", alpha),
        options.flag("stats", stats),
    )
    if residuals is not False:
        settings.residuals = options.flag("residuals", residuals)
    if min_obs is not None:
        settings.min_rows = max(options.integer("min_obs", min_obs, 0), 1)
    if cov is not CLASSIC and robust_kind(cov):
        if settings.alpha:
            raise ValueError("cov needs alpha=0: a penalised (ridge) fit has no standard errors")
        settings.cov, settings.stats = cov, True
    return settings


def ols_batch(
    X: Any,
    y: Any,
    *,
    axis: int = -1,
    alpha: float = 0.0,
    stats: bool = False,
    cov: Any = CLASSIC,
    min_obs: int | None = None,
    residuals: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fits:
    """One regression for each position along the leading axes, which broadcast.

    Whatever a fit's data do not determine is NaN, and that fit has False in `ok`.

    Args:
        X: Features, (..., n, p).
        y: Targets, (..., n).
        axis: The axis of y and the weights that has the n rows, if it is not the last.
        alpha: A ridge penalty for every fit.
        stats: Also compute standard errors, R² and sigma.
        cov: "classic", "HC0" to "HC3", or `HAC(lags)`. A robust one implies `stats=True`.
        min_obs: The fewest rows, after dropping, that give a fit.
        residuals: Also compute each row's residual.
        weights: Relative precisions, (..., n).

    The other arguments are those of `ols`; `missing="drop"` applies to each fit alone.
    """
    chosen = choose_backend(backend)
    settings = read_settings(intercept, alpha, stats, min_obs, cov, residuals)
    table = chosen.view(X, y, weights, missing)
    if table is not None and table.leading_shape and type(axis) is int and axis == -1:
        fits = fit_stack(chosen, table, None, settings)
        labelling = Labelling.of_arrays(table, axis)
    elif (small := view_shared_stack(chosen, X, y, weights, missing, axis, 2)) and (
        shared := fit_small_stack(chosen, small[0], settings)
    ):
        fits, labelling = shared, Labelling.of_arrays(*small)
    else:
        problem = read_unchecked(X, y, weights, missing)
        axis = options.axis(axis, len(problem.y.shape))
        fits = fit_stack(chosen, stack_batch(problem, axis).view(chosen), problem, settings, axis)
        labelling = Labelling.of_batch(problem, axis, fits.step.shape)
    warn_if_none_determined(fits, settings.min_rows, labelling.names)
    return Fits(fits, settings.alpha, chosen.name, labelling)


def ols_grouped(
    X: Any,
    y: Any,
    groups: Any,
    *,
    alpha: float = 0.0,
    stats: bool = False,
    cov: Any = CLASSIC,
    min_obs: int | None = None,
    residuals: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fits:
    """One regression for each label, in the sorted order of the result's `groups`.

    Ordered categories sort in their own order.

    Args:
        X: Features, (n, p).
        y: The target, (n,), or several, (n, k). Results then gain an axis after the first.
        groups: Each row's label, of any sortable type and in any order. A frame gives tuples.

    The other arguments are those of `ols_batch`.
    """
    chosen = choose_backend(backend)
    settings = read_settings(intercept, alpha, stats, min_obs, cov, residuals)
    problem = read_problem(X, y, weights, missing)
    grouping = read_groups(groups, "groups", problem, chosen)
    fits = fit_groups(chosen, problem, grouping, settings)
    warn_if_none_determined(fits, settings.min_rows, problem.x.names)
    return Fits(fits, settings.alpha, chosen.name, Labelling.of_groups(problem, grouping))


def ols_rolling(
    X: Any,
    y: Any,
    window: Any = None,
    *,
    halflife: Any = None,
    min_obs: int | None = None,
    times: Any = None,
    groups: Any = None,
    alpha: float = 0.0,
    stats: bool = False,
    residuals: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fits:
    """For each row, the regression on the window that ends there.

    Args:
        X: Features, (n, p).
        y: The target, (n,), or several, (n, k). Results then gain an axis after the first.
        window: A number of rows, missing ones included, or None to expand from the first row.
            With `times`, a duration: a timedelta or a string such as "30min" or "7D", or, if
            `times` are plain numbers, a number in their unit.
        halflife: The age at which a row counts half: a number of rows, or with `times` a duration
            as for `window`.
        min_obs: The fewest rows, after dropping, that give a fit. It defaults to `window` for a
            number of rows, and otherwise to the number of parameters.
        times: Each row's time, sorted within each group. The window is (t - window, t], without
            later rows of the same time.
        groups: Labels that no window crosses.
        residuals: Also compute each row's residual under its own window, and its forecast from
            the window before.

    The other arguments are those of `ols_batch`.
    """
    chosen = choose_backend(backend)
    settings = read_settings(intercept, alpha, stats, min_obs, CLASSIC, residuals)
    settings.centre = False
    problem = read_problem(X, y, weights, missing)
    rows, unlabelled = read_windows(window, halflife, times, groups, problem, chosen)
    counts_rows = times is None and window is not None
    if min_obs is None:
        settings.min_rows = (counts_rows and rows.window) or problem.x.width + settings.intercept
    elif counts_rows and min_obs > window:
        raise ValueError(f"min_obs is {min_obs}, more than the {window} rows of the window")
    fits = fit_windows(chosen, problem, rows, unlabelled, settings)
    warn_if_none_determined(fits, settings.min_rows, problem.x.names)
    return Fits(fits, settings.alpha, chosen.name, Labelling.of_windows(problem))
