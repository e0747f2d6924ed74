"""Held-out errors of ridge for a whole grid of alphas, from one factorisation per split.

Each training set is fitted at the least alpha, and ridge_path.py gives the other alphas from that.
Long sets of rows are read only to summarise them. Where the test sets partition the rows, each
training set's summary is merged from those of the other folds, and nothing is ever subtracted.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, require_matrices
from .._core.types import Array, Solution, Step, Summary, as_tuple
from .._data.columns import read_columns
from .._data.splits import Selection, Split, count_of, multiplicities
from .._data.tables import Problem, retry
from .estimate import Estimate
from .leverage import MOST_TARGETS, multiply, of_targets, target_groups, whitened_rows
from .ridge_path import damping_of, path_errors
from .route import MOST_EXACT_FEATURES, is_wide
from .spectral import graded_svd, quick_svd, quiet_blas
from .statistics import norms
from .stream import summary_of

# With fewer rows per feature, a fit of the rows is quicker than merging and solving summaries.
_ROWS_TO_SUMMARIZE = 20
_GATHERED_VALUES = 2**19


class HeldOut(NamedTuple):
    split: Split
    rms: Array  # (targets, alphas): the weighted root mean square of the test rows' errors
    root_weight: float  # of the test rows


class _Trained(NamedTuple):
    solution: Solution  # at the least alpha
    whitener: Array  # (directions, features)
    damping: Array  # (alphas, directions), by the penalty beyond the least
    slopes: Array  # (targets, directions), in units
    units: Array


def _pieces(problem: Problem, rows: Selection) -> Iterator[Problem]:
    """A run is viewed in place, and other rows are copied a few at a time."""
    if isinstance(rows, slice):
        yield problem.with_rows(rows)
        return
    step = max(_GATHERED_VALUES // (problem.x.width + problem.y.width), 8 * problem.x.width)
    yield from map(problem.with_rows, np.array_split(rows, -(-len(rows) // step)))


def _summary(backend: Backend, problem: Problem, rows: Selection, intercept: bool) -> Summary:
    tables = (piece.view(backend) for piece in _pieces(problem, rows))
    return functools.reduce(backend.merge, (summary_of(backend, own, intercept) for own in tables))


def _all_but_each(backend: Backend, summaries: list[Summary], others: Any = None) -> Iterator[Any]:
    """By halves, so that few merged summaries are held at a time."""
    if len(summaries) == 1:
        yield others
        return
    halves = summaries[: len(summaries) // 2], summaries[len(summaries) // 2 :]
    for inside, outside in halves, halves[::-1]:
        merged = functools.reduce(backend.merge, outside if others is None else [others, *outside])
        yield from _all_but_each(backend, inside, merged)


def _trained(
    backend: Backend, solution: Solution, directions: Array, sizes: Array, grid: Array
) -> _Trained:
    """`sizes` are the singular values of the factor, which holds the least alpha."""
    units = np.where(solution.target_spread > 0, solution.target_spread, 1.0)
    slopes = multiply(backend, solution.coef, directions * sizes) / units[:, None]
    with np.errstate(all="ignore"):
        damping = damping_of(sizes * solution.root_weight, grid - grid.min())
    return _Trained(solution, np.ascontiguousarray((directions / sizes).T), damping, slopes, units)


def _from_factor(backend: Backend, solution: Solution, grid: Array) -> _Trained:
    if not solution.n_obs:
        raise NoRowsError
    factor = Estimate(solution, 0.0).whole_factor()
    with quiet_blas(factor.shape[1]):
        directions, sizes = quick_svd(factor.T)[:2] if len(factor) else (factor.T, np.empty(0))
        return _trained(backend, solution, directions, sizes, grid)


def _from_wide_rows(backend: Backend, problem: Problem, grid: Array, intercept: bool) -> _Trained:
    from .wide import Centred, row_spectrum

    data, p = Centred(problem, intercept), problem.x.width
    (vectors, sizes), columns = row_spectrum(data), data.whole(problem.x).T
    directions = columns @ vectors / sizes
    if sizes.size and sizes.max() > 1e3 * sizes.min():  # large columns would blur weak directions
        directions, every, vectors = graded_svd(columns)
        kept = np.argsort(-every)[: len(sizes)]
        directions, sizes, vectors = directions[:, kept], every[kept], vectors[:, kept]
    penalized = np.hypot(sizes, np.sqrt(grid.min()) / data.root_weight)
    coef = (data.y.T @ vectors * (sizes / penalized / penalized)) @ directions.T
    solution = Solution(Step.ROW_PRODUCTS, intercept, data.rows, p, coef, coef[:, 0])._replace(
        root_weight=data.root_weight,
        residual_rms=np.zeros(len(coef)),
        target_spread=norms(data.y),
        centre=data.centre[:p],
        centre_low=data.centre_low[:p],
        centre_value=data.centre[p:],
        centre_value_low=data.centre_low[p:],
    )
    return _trained(backend, solution, directions, penalized, grid)


def _from_rows(
    backend: Backend, problem: Problem, split: Split, grid: Array, intercept: bool
) -> _Trained:
    if isinstance(split.train, slice):
        problem = problem.with_rows(split.train)
    else:
        chosen = split.test if split.train is None else split.train
        counts = multiplicities(chosen, problem.rows)
        weights = problem.row_weights() * (1 - counts if split.train is None else counts)
        problem = problem._replace(weights=read_columns(weights, "weights"))
    if not problem.row_weights().any():
        raise NoRowsError
    table, model = problem.view(backend), (float(grid.min()), intercept, False)
    if table.features > MOST_EXACT_FEATURES and is_wide(table):
        return _from_wide_rows(backend, problem, grid, intercept)
    require_matrices(table.features)
    solution = backend.fit(table, *model) or retry(backend, "fit", table, *model)
    return _from_factor(backend, solution, grid)


def _squares(
    backend: Backend, fit: _Trained, targets: slice, whitened: Array, residuals: Array, scale: Any
) -> Array:
    """Per target and alpha, the sum of (scale * the ridge residual)², in units."""
    least = np.min(fit.solution.residual_rms / fit.units)
    reach = np.maximum(np.abs(whitened).max(initial=1), 1)
    tolerances = 1e-11 / reach * np.maximum(fit.damping.min(axis=1, initial=1), least)
    scales = np.empty((len(fit.damping), whitened.shape[1]))
    scales[:] = scale
    slopes = fit.slopes[targets]
    return path_errors(backend, fit.damping, slopes, whitened, residuals, scales, tolerances)


def _test_summary(backend: Backend, fit: _Trained, summary: Summary) -> tuple[Array, float] | None:
    """The rows of its factor, and its centre, stand for all its rows. None if that factor is too
    nearly singular."""
    own, trained = backend.solve(summary, 0.0, True), fit.solution
    pivots = own.factor.diagonal()[: own.rank]
    if not own.n_obs or (pivots < 1e-6 * own.spread[own.order[: own.rank]]).any():
        return None
    factor = Estimate(own, 0.0).whole_factor()
    step = (own.centre - trained.centre) + (own.centre_low - trained.centre_low)
    rise = (own.centre_value - trained.centre_value) + (
        own.centre_value_low - trained.centre_value_low
    )
    residuals = np.column_stack(
        [multiply(backend, own.coef - trained.coef, factor.T), rise - trained.coef @ step]
    )
    whitened = multiply(backend, fit.whitener, np.column_stack([factor.T, step]))
    squares = _squares(backend, fit, slice(None), whitened, residuals / fit.units[:, None], 1)
    rms = np.hypot(np.sqrt(squares) * fit.units[:, None], own.residual_rms[:, None])
    return rms, own.root_weight


def _test_rows(
    backend: Backend, fit: _Trained, problem: Problem, rows: Selection
) -> tuple[Array, float]:
    # With no count of rows, the shares come from the weights. They are of the training weight.
    solution = as_tuple(Solution, fit.solution)._replace(residual_rms=fit.units, n_obs=-1)
    squares, share = np.zeros((len(fit.units), len(fit.damping))), 0.0
    origin, room = np.zeros(len(fit.whitener)), len(fit.damping)
    for piece in _pieces(problem, rows):
        for targets in target_groups(len(squares), 4 * MOST_TARGETS):
            part = piece.with_targets(range(targets.start, targets.stop))
            own = of_targets(solution, targets)
            for _, shares, *block in whitened_rows(backend, part, own, fit.whitener, origin, room):
                squares[targets] += _squares(backend, fit, targets, *block, np.sqrt(shares))  # type: ignore[call-arg]
                share += shares.sum() * (targets.start == 0)
    rms = np.sqrt(squares / (share or 1)) * fit.units[:, None]
    return rms, float(np.sqrt(share) * solution.root_weight)


def _in_row_space(problem: Problem, intercept: bool) -> Problem:
    """Ridge does not change when the features are turned, so n of them do for any number."""
    from .wide import Centred, row_spectrum

    data = Centred(problem, intercept)
    vectors, sizes = row_spectrum(data)
    turned = np.zeros((problem.rows, max(len(sizes), 1)))
    turned[data.kept, : len(sizes)] = vectors * sizes / data.roots[:, None]
    x = read_columns(turned, "X")
    x = x._replace(blocks=[x.blocks[0]._replace(epsilon=0.0)])
    return problem._replace(x=x, weights=read_columns(problem.row_weights(), "weights"))


def _are_partition(splits: list[Split], rows: int) -> bool:
    covered = np.zeros(rows, bool)
    for split in splits:
        covered[split.test] = True
    are_rests = all(split.train is None for split in splits)
    return are_rests and sum(count_of(split.test) for split in splits) == rows == int(covered.sum())


def _summaries(
    backend: Backend, problem: Problem, splits: list[Split], intercept: bool
) -> Iterator[tuple[Any, Any]]:
    """For each split, those of its training and its test rows, or None to use the rows."""
    fewest = _ROWS_TO_SUMMARIZE * problem.x.width

    def if_long(rows: Selection) -> Summary | None:
        return _summary(backend, problem, rows, intercept) if count_of(rows) > fewest else None

    if problem.rows > fewest and _are_partition(splits, problem.rows):
        tests = [_summary(backend, problem, split.test, intercept) for split in splits]
        for train, test in zip(_all_but_each(backend, tests), tests, strict=True):
            yield train, test if test.rows > 2 * problem.x.width else None
        return
    for split in splits:
        rest = split.train
        if rest is None:
            rest = np.flatnonzero(multiplicities(split.test, problem.rows) == 0)
        yield if_long(rest), if_long(split.test)


def held_out_errors(
    backend: Backend, problem: Problem, splits: list[Split], grid: Array, intercept: bool
) -> Iterator[HeldOut]:
    """For targets that share their rows, and whose values are known to be acceptable."""
    if is_wide(problem.view(backend)):
        problem = _in_row_space(problem, intercept)
    summaries = _summaries(backend, problem, splits, intercept)
    for number, (split, (train, test)) in enumerate(zip(splits, summaries, strict=True)):
        try:
            if train is None:
                fit = _from_rows(backend, problem, split, grid, intercept)
            else:
                fit = _from_factor(
                    backend, backend.solve(train, float(grid.min()), intercept), grid
                )
        except NoRowsError:
            raise ValueError(
                f"no rows are left to train on in split {number} of cv: each has a missing value "
                "or zero weight"
            ) from None
        errors = test and _test_summary(backend, fit, test)
        yield HeldOut(split, *(errors or _test_rows(backend, fit, problem, split.test)))
