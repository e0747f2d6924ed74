"""Batches, groups and windows: one Solution with leading axes over the fits."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.errors import require_matrices
from .._core.types import Array, Rows, Solution, Step
from .._data.labels import Groups
from .._data.tables import Problem
from .route import MOST_EXACT_FEATURES, solve

_STACK = Rows()


@dataclasses.dataclass(slots=True)
class Settings:
    intercept: bool
    alpha: float
    stats: bool
    centre: bool = False


def _allocate(fits: tuple[int, ...], p: int, settings: Settings) -> Solution:
    per_target = (*fits, 1)
    step, n_obs = np.empty(fits, np.uint8), np.empty(fits, np.int64)
    out = Solution(
        step, settings.intercept, n_obs, p, np.empty((*fits, 1, p)), np.empty(per_target)
    )
    if not settings.stats:
        return out
    shapes = {"root_weight": fits, "residual_rms": per_target, "target_spread": per_target}
    shapes["unit_errors"] = (*fits, p + 1)
    if settings.centre:
        shapes |= {"centre": (*fits, p), "centre_low": (*fits, p), "centre_value": per_target}
    more: dict[str, Any] = {name: np.empty(shape) for name, shape in shapes.items()}
    return out._replace(**more)


def _arrays(solution: Solution) -> dict[str, Array]:
    return {name: own for name, own in solution._asdict().items() if isinstance(own, np.ndarray)}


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
                if name != "unit_errors":
                    array[fit] = getattr(solution, name)


def _fill(
    backend: Backend,
    problem: Problem,
    arranged: Problem,
    rows: Rows,
    alpha: float,
    out: Solution,
    min_rows: int = 0,
) -> None:
    """`problem` holds the same data as `arranged`, in the shapes that messages should give."""
    require_matrices(out.rank)
    min_rows = max(min_rows, 1 if alpha else out.rank + out.has_intercept)
    if not backend.fit_many(arranged.view(backend), rows, alpha, min_rows, out):
        problem.refuse()


def fit_stack(backend: Backend, problem: Problem, stack: Problem, settings: Settings) -> Solution:
    """The blocks of `stack` have the same leading axes, over the fits."""
    shape, p = stack.y.blocks[0].values.shape, stack.x.width
    out = _allocate(shape[:-2], p, settings)
    if p > MOST_EXACT_FEATURES and p > shape[-2]:
        problem.check_values()
        members = ((index, index) for index in np.ndindex(shape[:-2]))
        _fit_one_by_one(backend, stack, members, settings.alpha, out)
    else:
        _fill(backend, problem, stack, _STACK, settings.alpha, out)
    return out


def fit_groups(backend: Backend, problem: Problem, groups: Groups, settings: Settings) -> Solution:
    (order, bounds), p = backend.order_rows(groups.codes, groups.ranks), problem.x.width
    out = _allocate(groups.ranks.shape, p, settings)
    if p > MOST_EXACT_FEATURES and p > np.diff(bounds).max():
        problem.check_values()
        members = enumerate(np.split(order, bounds[1:-1]))
        _fit_one_by_one(backend, problem, members, settings.alpha, out)
    else:
        _fill(backend, problem, problem, Rows(bounds, order), settings.alpha, out)
    labelled = len(groups.labels)  # rows without a label were fitted only to check their values
    if labelled == len(groups.ranks):
        return out
    kept: dict[str, Any] = {name: array[:labelled] for name, array in _arrays(out).items()}
    return out._replace(**kept)


def fit_windows(
    backend: Backend,
    problem: Problem,
    rows: Rows,
    unlabelled: Array | None,
    settings: Settings,
    min_rows: int,
) -> Solution:
    require_matrices(problem.x.width)
    out = _allocate((problem.rows,), problem.x.width, settings)
    _fill(backend, problem, problem, rows, settings.alpha, out, min_rows)
    if unlabelled is not None:
        _blank(out, unlabelled)
    return out
