"""ols_batch, ols_grouped and ols_rolling."""

from __future__ import annotations

import math
from collections.abc import Iterable
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np

from ._backends import Backend, choose_backend
from ._errors import require_matrices
from ._inputs import options
from ._inputs.columns import Columns, read_columns
from ._inputs.labels import read_groups
from ._inputs.problem import (
    Problem,
    check_stacked_dimensions,
    check_stacked_indexes,
    read_problem,
    read_unchecked,
)
from ._inputs.windows import read_windows
from ._records import CENTRE_HI, RESIDUAL_RMS, TARGET_SPREAD, Array, Block, Blocks, ManyFits
from ._results.fits import Fits, Labelling
from ._results.members import Members
from ._solve import MATRICES_PER_FIT, MOST_EXACT_FEATURES, solve_problem


def _allocate(
    count: int, features: int, intercept: bool, alpha: float, details: int, min_rows: int = 0
) -> ManyFits:
    return ManyFits(
        intercept,
        alpha,
        max(min_rows, 1 if alpha else features + intercept),
        np.empty((count, features)),
        np.empty(count),
        np.empty(count, np.int64),
        np.empty(count, np.uint8),
        np.empty((count, features + details if details else 0)),
    )


def _shaped(fits: ManyFits, shape: tuple[int, ...]) -> tuple[Array, Array, Array, Members]:
    """coef, intercept, ok and the rest, for the leading fits that fill `shape`."""
    coef, intercepts, counts, states, details = (
        array[: math.prod(shape)].reshape(shape + array.shape[1:]) for array in fits[3:]
    )
    return (
        coef,
        intercepts,
        states.view(bool),
        Members(details, counts, coef.shape[-1], fits.intercept),
    )


def _settings(intercept: Any, alpha: Any, stats: Any) -> tuple[bool, float, int]:
    details = CENTRE_HI if options.flag("stats", stats) else 0
    return options.flag("intercept", intercept), options.number("alpha", alpha), details


def _labelling(problem: Problem, **rows: Any) -> Labelling:
    return Labelling(problem.x.names, problem.x.library or problem.y.library, **rows)


def _is_very_wide(features: int, rows: int) -> bool:
    """Whether members must avoid a matrix of columns by columns, which otherwise has to fit."""
    if features > max(rows, MOST_EXACT_FEATURES):
        return True
    require_matrices(features, MATRICES_PER_FIT)
    return False


def _fit_one_by_one(
    backend: Backend,
    problem: Problem,
    table: tuple[Blocks, Blocks, Array | None, bool],
    members: Iterable[Any],
    fits: ManyFits,
) -> None:
    """Each of `members` indexes its rows in the table. Only a penalty can determine such a fit."""
    problem.check_values()
    fits.coef[:] = fits.intercepts[:] = fits.details[:] = np.nan
    x, y, weights, drop = table
    p = fits.coef.shape[1]
    for slot, index in enumerate(members):
        own_x, own_y = ([block.viewed(itemgetter(index)) for block in side] for side in (x, y))
        rows = len(own_y[0].values)
        own_weights = None if weights is None else read_columns(weights[index], "weights")
        member = Problem(
            Columns("X", own_x, (rows, p)), Columns("y", own_y, (rows,)), own_weights, drop
        )
        fits.counts[slot] = np.count_nonzero(member.row_weights())
        fits.states[slot] = fits.counts[slot] >= fits.min_rows
        if fits.states[slot]:
            record = solve_problem(backend, member, np.array([fits.alpha]), fits.intercept).record
            fits.coef[slot], fits.intercepts[slot] = record.coef[0], record.intercept[0]
            if fits.details.size:
                fits.details[slot, p + RESIDUAL_RMS] = record.residual_rms[0]
                fits.details[slot, p + TARGET_SPREAD] = record.spread[p]


def fit_stack(
    backend: Backend,
    problem: Problem,
    x: Blocks,
    y: Block,
    weights: Array | None,
    intercept: bool,
    alpha: float,
    details: int,
) -> tuple[Array, Array, Array, Members]:
    """Fit along broadcast leading axes. `problem` holds the same data as the caller shaped it."""
    shapes = [x[0].values.shape[:-1], y.values.shape] + ([] if weights is None else [weights.shape])

    def refuse(cause: str) -> NoReturn:
        given = " and ".join(
            f"{columns.argument} has shape {columns.shape}" for columns in problem.given
        )
        raise ValueError(f"{cause}: {given}") from None

    lengths = [shape[-1] for shape in shapes]
    if len(set(lengths)) > 1:
        refuse(f"the lengths to fit along differ, {' and '.join(map(str, lengths))}")
    if lengths[0] == 0:
        refuse("there are no rows to fit")
    try:
        shape = shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        refuse("the other axes do not broadcast")

    def spread(array: Array, *columns: int) -> Array:
        return array if array.shape == shape + columns else np.broadcast_to(array, shape + columns)

    features = sum(block.values.shape[-1] for block in x)
    fits = _allocate(math.prod(shape[:-1]), features, intercept, alpha, details)
    x = [block.viewed(lambda a: spread(a, a.shape[-1])) for block in x]
    targets = [y.viewed(lambda a: spread(a)[..., None])]
    table = x, targets, None if weights is None else spread(weights), problem.drop
    if _is_very_wide(features, shape[-1]):
        _fit_one_by_one(backend, problem, table, np.ndindex(shape[:-1]), fits)
    elif not backend.fit_batch(*table, fits):
        problem.refuse()
    return _shaped(fits, shape[:-1])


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
    chosen = choose_backend(backend)
    settings = _settings(intercept, alpha, stats)
    problem = read_unchecked(X, y, weights, missing)
    if problem.x.width == 0:
        raise ValueError(f"X has no columns: its shape is {problem.x.shape}")
    check_stacked_dimensions(
        problem, lambda own: (own is problem.x and own.dimensions[:-1]) or own.dimensions
    )
    check_stacked_indexes(problem, ["y", "weights"])
    results = fit_stack(
        chosen, problem, problem.x.blocks, problem.y.joined(), problem.weight_values, *settings
    )
    index = (
        problem.y.row_index
        if len(problem.y.shape) == 2 and results[1].shape == problem.y.shape[:1]
        else None
    )
    return Fits(*results, alpha > 0, chosen.name, _labelling(problem, row_index=index))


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
    chosen = choose_backend(backend)
    settings = _settings(intercept, alpha, stats)
    problem = read_problem(X, y, weights, missing, one_target=True)
    grouping = read_groups(groups, "groups", problem, chosen)
    fits = _allocate(len(grouping.ranks), problem.x.width, *settings)
    order, bounds = grouping.order(chosen)
    if _is_very_wide(problem.x.width, np.diff(bounds).max()):
        _fit_one_by_one(chosen, problem, problem.table, np.split(order, bounds[1:-1]), fits)
    elif not chosen.fit_groups(*problem.table, order, bounds, fits):
        problem.refuse()
    labelling = _labelling(
        problem,
        groups=grouping.labels,
        keys=grouping.keys,
        from_frame=grouping.name == tuple(key.name for key in grouping.keys),
    )
    return Fits(*_shaped(fits, grouping.labels.shape), alpha > 0, chosen.name, labelling)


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
    chosen = choose_backend(backend)
    settings = _settings(intercept, alpha, stats)
    problem = read_problem(X, y, weights, missing, one_target=True)
    order, bounds, unlabelled = np.empty(0, np.intp), np.array([0, problem.rows], np.intp), None
    if groups is not None:
        grouping = read_groups(groups, "groups", problem, chosen)
        order, bounds = grouping.order(chosen)
        unlabelled = order[bounds[len(grouping.labels)] :]
        # Each such row stands alone, so that it is checked but asks nothing of `times`.
        bounds = np.concatenate(
            [bounds[: len(grouping.labels)], problem.rows - np.arange(len(unlabelled), -1, -1)]
        )
    windows = read_windows(window, times, problem, order, bounds)
    counts_rows = times is None and window is not None
    if min_obs is None:
        min_obs = windows.rows if counts_rows else problem.x.width + intercept
    elif options.integer("min_obs", min_obs, 0) > windows.rows and counts_rows:
        raise ValueError(f"min_obs is {min_obs}, more than the {window} rows of the window")
    require_matrices(problem.x.width, MATRICES_PER_FIT)
    fits = _allocate(problem.rows, problem.x.width, *settings, min(int(min_obs), problem.rows + 1))
    if not chosen.fit_rolling(*problem.table, order, bounds, windows, fits):
        problem.refuse()
    if unlabelled is not None:
        fits.coef[unlabelled] = fits.intercepts[unlabelled] = fits.details[unlabelled] = np.nan
        fits.counts[unlabelled] = fits.states[unlabelled] = 0
    index = next((c.row_index for c in problem.given if c.row_index is not None), None)
    labelling = _labelling(problem, row_index=None if index is None else index.copy(deep=True))
    return Fits(*_shaped(fits, (problem.rows,)), alpha > 0, chosen.name, labelling)
