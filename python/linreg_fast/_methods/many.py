"""Batches, groups and windows: one Solution with leading axes over the fits."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.errors import require_matrices
from .._core.types import Array, Rows, Solution, Step, Table
from .._data.labels import Groups
from .._data.stacks import stack_batch
from .._data.tables import Problem, problem_of
from .route import MOST_EXACT_FEATURES, solve

_STACK = Rows()


@dataclasses.dataclass(slots=True)
class Settings:
    intercept: bool
    alpha: float
    stats: bool
    centre: bool = False
    factor: bool = False


def allocate(fits: tuple[int, ...], p: int, settings: Settings) -> Solution:
    per_target = (*fits, 1)
    step, n_obs = np.empty(fits, np.uint8), np.empty(fits, np.int64)
    out = Solution(
        step, settings.intercept, n_obs, p, np.empty((*fits, 1, p)), np.empty(per_target)
    )
    if not settings.stats:
        return out
    shapes = {"root_weight": fits, "residual_rms": per_target, "target_spread": per_target}
    shapes["stderr"] = (*fits, 1, p + 1)
    if settings.centre:
        shapes |= {"centre": (*fits, p), "centre_low": (*fits, p), "centre_value": per_target}
    more: dict[str, Any] = {name: np.empty(shape) for name, shape in shapes.items()}
    if settings.factor:
        more |= {"factor": np.empty((*fits, p, p)), "order": np.empty((*fits, p), np.int64)}
        more["own_constant"] = np.empty(fits, bool)
    return out._replace(**more)


def _arrays(solution: Solution) -> dict[str, Array]:
    return {name: own for name, own in solution._asdict().items() if isinstance(own, np.ndarray)}


def of_fits(solution: Solution, index: Any) -> Solution:
    """One or some of many fits."""
    chosen: dict[str, Any] = {name: array[index] for name, array in _arrays(solution).items()}
    return solution._replace(**chosen)


def _blank(out: Solution, fits: Any) -> None:
    for array in _arrays(out).values():
        array[fits] = np.nan if array.dtype.kind == "f" else Step.NONE


def _fit_one_by_one(
    backend: Backend, problem: Problem, members: Iterable[Any], alpha: float, out: Solution
) -> None:
    """For members too wide for a matrix of columns by columns, which only a penalty determines.

    Each is the index of its fit, and that of its rows in the problem.
    """
    _blank(out, ...)
    for fit, rows in members:
        member = problem.with_rows(rows)
        out.n_obs[fit] = np.count_nonzero(member.row_weights())
        if alpha and out.n_obs[fit]:
            solution = solve(backend, member.view(backend), alpha, out.has_intercept)
            for name, array in _arrays(out).items():
                if name != "stderr":
                    array[fit] = getattr(solution, name)


def fill(
    backend: Backend,
    table: Table,
    alpha: float,
    out: Solution,
    rows: Rows = _STACK,
    min_rows: int = 0,
) -> bool:
    """False on a value to refuse."""
    require_matrices(out.rank)
    min_rows = max(min_rows, 1 if alpha else out.rank + out.has_intercept)
    return backend.fit_many(table, rows, alpha, min_rows, out)


def fit_stack(
    backend: Backend, table: Table, problem: Problem | None, settings: Settings
) -> Solution:
    """`problem` has the data as the caller shaped it, unless the table is a view of just that."""
    shape, p = table.leading_shape, table.features
    out = allocate(shape, p, settings)
    too_wide = p > MOST_EXACT_FEATURES and p > table.rows
    if not too_wide and fill(backend, table, settings.alpha, out):
        return out
    if problem is None:  # as in `retry`
        problem = problem_of(table)
        return fit_stack(backend, stack_batch(problem).view(backend), problem, settings)
    if not too_wide:
        problem.refuse()
    problem.check_values()
    members = ((index, index) for index in np.ndindex(shape))
    _fit_one_by_one(backend, problem_of(table), members, settings.alpha, out)
    return out


def fit_groups(backend: Backend, problem: Problem, groups: Groups, settings: Settings) -> Solution:
    (order, bounds), p = backend.order_rows(groups.codes, groups.ranks), problem.x.width
    out = allocate(groups.ranks.shape, p, settings)
    if p > MOST_EXACT_FEATURES and p > np.diff(bounds).max():
        problem.check_values()
        members = enumerate(np.split(order, bounds[1:-1]))
        _fit_one_by_one(backend, problem, members, settings.alpha, out)
    elif not fill(backend, problem.view(backend), settings.alpha, out, Rows(bounds, order)):
        problem.refuse()
    labelled = len(groups.labels)  # rows without a label were fitted only to check their values
    return out if labelled == len(groups.ranks) else of_fits(out, slice(labelled))


def fit_windows(
    backend: Backend,
    problem: Problem,
    rows: Rows,
    unlabelled: Array | None,
    settings: Settings,
    min_rows: int,
) -> Solution:
    require_matrices(problem.x.width)
    out = allocate((problem.rows,), problem.x.width, settings)
    if not fill(backend, problem.view(backend), settings.alpha, out, rows, min_rows):
        problem.refuse()
    if unlabelled is not None:
        _blank(out, unlabelled)
    return out
