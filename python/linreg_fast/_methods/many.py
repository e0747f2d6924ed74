"""Batches, groups and windows: one Solution with leading axes over the fits."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.errors import require_matrices
from .._core.types import Array, Columns, Rows, Solution, Step, Table, join_blocks
from .._data.columns import read_columns
from .._data.labels import Groups
from .._data.stacks import stack_batch
from .._data.tables import Problem, problem_of
from .member_errors import with_robust_errors
from .route import MOST_EXACT_FEATURES, retry_line, solve
from .statistics import error_scale, with_known_errors

STACK = Rows()
UNDETERMINED = _NONE, _PARTIAL = Step.NONE.value, Step.PARTIAL.value
# From so many members times columns on, it pays to store just once what all have in common.
_LEAST_SHARED = 80_000
_OF_SHARED_X = "n_obs", "root_weight", "freedom", "centre", "centre_low"


@dataclasses.dataclass(slots=True)
class Settings:
    intercept: bool
    alpha: float
    stats: bool
    min_rows: int = 1
    cov: Any = None  # None for the classic covariance
    residuals: bool = False
    centre: bool = True
    factor: bool = False


def allocate(fits: tuple[int, ...], p: int, settings: Settings) -> Solution:
    new, per_target, per_feature = np.empty, (*fits, 1), (*fits, p)
    robust, keeps_centre = settings.cov is not None, settings.centre
    has_factor, has_forecasts = settings.factor or robust, settings.residuals and not keeps_centre
    # A fit must be exact enough for its statistics before its rows give exact residuals.
    has_statistics = settings.stats or (keeps_centre and settings.residuals)
    return Solution(
        new(fits, np.uint8),
        settings.intercept,
        new(fits, np.int64),
        p,
        new((*fits, 1, p)),
        new(per_target),
        root_weight=new(fits) if has_statistics else None,
        residual_rms=new(per_target) if has_statistics else None,
        target_spread=new(per_target) if has_statistics else None,
        stderr=new((*fits, 1, p + 1)) if has_statistics else None,
        freedom=new(fits) if has_statistics else None,
        centre=new(per_feature) if keeps_centre else None,
        centre_low=new(per_feature) if keeps_centre else None,
        centre_value=new(per_target) if keeps_centre else None,
        centre_value_low=new(per_target)
        if keeps_centre and (robust or settings.residuals)
        else None,
        # Pages of zeros cost nothing until a partly determined fit writes to them.
        partial=np.zeros((*fits, 2, p)) if keeps_centre else None,
        factor=new((*fits, p, p)) if has_factor else None,
        order=new(per_feature, np.int64) if has_factor else None,
        own_constant=new(fits, bool) if has_factor else False,
        centre_errors=np.zeros((*fits, 2)) if robust and p == 1 else None,
        residuals=new(fits) if has_forecasts else None,
        forecasts=new(fits) if has_forecasts else None,
    )


def _arrays(solution: Solution) -> dict[str, Array]:
    return {name: own for name, own in solution._asdict().items() if isinstance(own, np.ndarray)}


def of_fits(solution: Solution, index: Any) -> Solution:
    """One or some of many fits."""
    chosen: dict[str, Any] = {name: array[index] for name, array in _arrays(solution).items()}
    return solution._replace(**chosen)


def are_determined(fits: Solution) -> Array:
    return np.asarray((fits.step != _NONE) & (fits.step != _PARTIAL))


def blank(out: Solution, fits: Any) -> None:
    for array in _arrays(out).values():
        array[fits] = np.nan if array.dtype.kind == "f" else Step.NONE


def _fit_one_by_one(
    backend: Backend, members: Iterable[tuple[Any, Problem]], settings: Settings, out: Solution
) -> None:
    """For members too wide for a matrix of columns by columns, which only a penalty determines.

    Each comes with the index of its fit.
    """
    blank(out, ...)
    for fit, member in members:
        out.n_obs[fit] = np.count_nonzero(member.row_weights())
        if settings.alpha and out.n_obs[fit] >= settings.min_rows:
            solution = solve(backend, member.view(backend), settings.alpha, out.has_intercept)
            for name, array in _arrays(out).items():
                if (value := getattr(solution, name, None)) is not None:
                    array[fit] = value


def fill(
    backend: Backend, table: Table, settings: Settings, out: Solution, rows: Rows = STACK
) -> bool:
    """False on a value to refuse."""
    require_matrices(out.rank)
    return backend.fit_many(table, rows, settings.alpha, settings.min_rows, out)


def _with_residuals(out: Solution, residuals: Array, settings: Settings) -> Solution:
    out = out._replace(residuals=residuals)
    if settings.stats:
        return out
    return out._replace(
        stderr=None, residual_rms=None, target_spread=None, root_weight=None, freedom=None
    )


def evaluate_stack(
    backend: Backend, table: Table, fits: Solution, axis: int, slots: Array | None = None
) -> Array:
    """Residuals or fitted values, with the rows along `axis`, and contiguous if that is first."""
    leading, rows = table.leading_shape, table.rows
    count = math.prod(leading)
    centres: dict[str, Any] = {
        name: np.ascontiguousarray(getattr(fits, name)) for name in ("centre", "centre_low")
    }
    values = np.empty((count, rows), order="C" if axis == -1 else "F")
    if values.size:
        backend.evaluate_many(table, Rows(ranks=slots), fits._replace(**centres), values)
    return np.moveaxis(values.reshape(*leading, rows), -1, axis)


def _shared_fit(backend: Backend, table: Table, settings: Settings) -> Solution | None:
    """If many members share an X of full rank, and all its rows: its fit to a made-up y."""
    x, leading = table.x, table.leading_shape
    if (
        table.drop
        or table.weights is not None
        or settings.cov is not None
        or settings.factor
        or type(x) is not Columns
    ):
        return None
    is_small = math.prod(leading) * (table.features + 2) < _LEAST_SHARED
    if is_small or any(any(block.values.strides[:-2]) for block in x.blocks):
        return None
    first = problem_of(table).with_rows((0,) * len(leading))
    member = first._replace(y=read_columns(np.sin(np.arange(table.rows) ** 1.5), "y")).view(backend)
    shared = allocate((), table.features, settings)
    is_sound = fill(backend, member, settings, shared) and shared.step in (
        Step.FLOAT64,
        Step.REFINED,
    )
    return shared if is_sound and (shared.stderr is None or shared.residual_rms > 0) else None


def _fit_sharing(
    backend: Backend, table: Table, settings: Settings, shared: Solution
) -> Solution | None:
    """Copying what all have in common would take longer than the fits. None on a bad value."""
    shape, common = table.leading_shape, _arrays(shared)
    own: dict[str, Any] = dict.fromkeys(common)
    for name in common.keys() - {*_OF_SHARED_X, "stderr", "partial"}:
        own[name] = np.empty(shape + common[name].shape, common[name].dtype)
    if not fill(backend, table, settings, shared._replace(**own)):
        return None
    for name in common.keys() & _OF_SHARED_X:
        own[name] = np.broadcast_to(common[name], shape + common[name].shape)
    if shared.stderr is not None:
        own["unit_errors"] = shared.stderr[0] / shared.residual_rms
    return shared._replace(**own)


def fit_stack(
    backend: Backend, table: Table, problem: Problem | None, settings: Settings, axis: int = -1
) -> Solution:
    """`problem` has the data as the caller shaped it, unless the table is a view of just that."""
    shape, p = table.leading_shape, table.features
    too_wide = p > MOST_EXACT_FEATURES and p > table.rows
    shared = None if problem is None or too_wide else _shared_fit(backend, table, settings)
    sharing = shared and _fit_sharing(backend, table, settings, shared)
    out = sharing or allocate(shape, p, settings)
    if not sharing and (too_wide or not fill(backend, table, settings, out)):
        if problem is None:  # as in `retry`
            problem = problem_of(table)
            return fit_stack(backend, stack_batch(problem).view(backend), problem, settings)
        if not too_wide:
            problem.refuse()
        problem.check_values()
        members = ((index, problem_of(table).with_rows(index)) for index in np.ndindex(shape))
        _fit_one_by_one(backend, members, settings, out)
    if settings.cov is not None:
        out = with_robust_errors(backend, table, STACK, settings.cov, out)
    if settings.residuals:
        out = _with_residuals(out, evaluate_stack(backend, table, out, axis), settings)
    return out


def fit_small_stack(backend: Backend, table: Table, settings: Settings) -> Solution | None:
    """For a table from view_shared_stack. None if the data must be read as Columns after all."""
    shape, p = table.leading_shape, table.features
    is_small = math.prod(shape) * (p + 2) < _LEAST_SHARED and p <= MOST_EXACT_FEATURES
    if not is_small or settings.cov is not None or settings.residuals:
        return None
    out = allocate(shape, p, settings)
    return out if backend.fit_many(table, STACK, settings.alpha, settings.min_rows, out) else None


def fit_one_line(backend: Backend, problem: Problem, settings: Settings) -> Solution:
    table = problem.view(backend)
    line = retry_line(backend, table, settings.intercept)
    if line.n_obs < settings.min_rows:
        raise ValueError(f"min_obs is {settings.min_rows}, but only {line.n_obs} point(s) are left")
    return line if settings.cov is None else fit_stack(backend, table, problem, settings)


@np.errstate(all="ignore")
def with_known_line_errors(fitted: Solution) -> Solution:
    """One line, or many with their factors."""
    lines = with_known_errors(fitted)
    at_centre = error_scale(lines)
    slope = np.where(np.isnan(lines.coef[..., 0]), np.nan, at_centre / lines.factor[..., 0])
    origin = np.hypot(at_centre, slope * lines.centre) if lines.has_intercept else slope * np.nan
    return lines._replace(stderr=np.stack([slope, origin], -1), factor=None, centre_errors=None)


def evaluate_groups(backend: Backend, table: Table, rows: Rows, fits: Solution) -> Array:
    """Residuals or fitted values, with an axis of targets if the fits have one."""
    values = np.empty((table.rows, *fits.step.shape[1:]))
    if values.size:
        backend.evaluate_many(table, rows, fits, values.reshape(table.rows, -1))
    return values


def fit_groups(backend: Backend, problem: Problem, groups: Groups, settings: Settings) -> Solution:
    codes, ranks, p = groups.codes, groups.ranks, problem.x.width
    y, labelled = problem.y, len(groups.labels)
    table = problem._replace(y=y._replace(blocks=[join_blocks(y.blocks)])).view(backend)
    out = allocate((len(ranks), *y.shape[1:]), p, settings)
    if p > MOST_EXACT_FEATURES and p > np.bincount(codes).max():
        problem.check_values()
        order, bounds = backend.order_rows(codes, ranks)
        parts = np.split(order, bounds[1:-1])
        members = (
            (fit, problem.with_targets(fit[1:] or [0]).with_rows(parts[fit[0]]))
            for fit in np.ndindex(out.step.shape)
        )
        _fit_one_by_one(backend, members, settings, out)
    elif not fill(backend, table, settings, out, Rows(codes, ranks)):
        problem.refuse()
    if settings.cov is not None:
        order, bounds = backend.order_rows(codes, ranks)
        out = with_robust_errors(
            backend, table, Rows(bounds=bounds, order=order), settings.cov, out
        )
    if labelled < len(ranks):  # rows without a label were fitted only to check their values
        out, ranks = of_fits(out, slice(labelled)), np.where(ranks < labelled, ranks, -1)
    if settings.residuals:
        out = _with_residuals(
            out, evaluate_groups(backend, table, Rows(codes, ranks), out), settings
        )
    return out


def fit_windows(
    backend: Backend, problem: Problem, rows: Rows, unlabelled: Array | None, settings: Settings
) -> Solution:
    require_matrices(problem.x.width)
    out = allocate(problem.y.shape, problem.x.width, settings)
    if not fill(backend, problem.view(backend), settings, out, rows):
        problem.refuse()
    if unlabelled is not None:
        blank(out, unlabelled)
    return out
