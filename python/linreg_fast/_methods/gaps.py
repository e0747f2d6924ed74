"""Targets that each have their own gaps share no work on X, so they are fitted as a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array, Solution
from .._data.columns import read_columns
from .._data.exact import two_sum
from .._data.gaps import gap_patterns
from .._data.stacks import stack_targets
from .._data.tables import Problem
from . import statistics
from .estimate import Estimate
from .many import Settings, allocate, are_determined, fill, of_fits
from .prediction import Projection

_SAMPLED_TARGETS, _SAMPLED_ROWS = 16, 256
# A batch of so few multiply-adds is done before the gaps could be compared.
_SMALL_WORK = 1e7
# One of more is worth a look for dependent columns before it is fitted.
_MOST_UNCHECKED_WORK = 2e6
# A batch is worth it for this many targets, of which fewer than so many have the same gaps.
_FEWEST_MEMBERS, _FEWEST_SHARING = 8, 4
_GROUP_VALUES = 2**21  # what a copy of a frame's targets may hold


class Batch(NamedTuple):
    """Stands for an Estimate of each of some targets, all of one rank, where that is quicker."""

    solution: Solution  # of many fits, with a factor each
    alphas: float
    targets: Array

    @property
    def coef(self) -> Array:
        return self.solution.coef[:, 0]

    @property
    def n_obs(self) -> Array:
        return np.asarray(self.solution.n_obs)

    @property
    def rank(self) -> Array:
        return np.full(len(self.targets), self.solution.rank)

    @property
    def test_freedom(self) -> Array:
        return self.measure(statistics.freedom)

    def measure(self, statistic: Callable[[Solution], Array]) -> Array:
        return statistic(self.solution)[:, 0]

    def standard_errors(self, backend: Backend) -> Array:
        statistics.refuse_if_penalized(self.alphas)
        return np.asarray(self.solution.stderr[:, 0])

    def projection(self) -> Projection:
        """About the first target's centre, which is near the others'."""
        own = self.solution
        steps = (own.centre[0] - own.centre) + (own.centre_low[0] - own.centre_low)
        offsets = own.centre_value[:, 0] + np.einsum("tj,tj->t", self.coef, steps)
        return Projection(own.centre[0], own.centre_low[0], self.coef, offsets)

    def separate(self) -> Iterator[Estimate]:
        centres, lows = two_sum(self.solution.centre, self.solution.centre_low)
        for i, target in enumerate(self.targets.tolist()):
            own = of_fits(self.solution, i)
            scalars = {name: getattr(own, name).item() for name in ("n_obs", "root_weight")}
            own = own._replace(centre=centres[i], centre_low=lows[i], **scalars)
            own = own._replace(own_constant=bool(own.own_constant), freedom=None)
            yield Estimate(own, self.alphas, [target])


def _work_of(problem: Problem, targets: int) -> int:
    return problem.rows * (targets + 8) * (problem.x.width + 2) ** 2


def find_loners(problem: Problem) -> Array:
    """The targets that are worth a batch. If a sample shows that most are, it takes all."""
    count = problem.y.width
    if _work_of(problem, count) < _SMALL_WORK:
        return np.arange(count)
    sample = problem.with_targets(range(0, count, max(count // _SAMPLED_TARGETS, 1)))
    if 2 * len(gap_patterns(sample.with_rows(slice(_SAMPLED_ROWS)).y)) > sample.y.width:
        return np.arange(count)
    loners = [t for own in gap_patterns(problem.y) if len(own) < _FEWEST_SHARING for t in own]
    return np.sort(loners) if len(loners) >= _FEWEST_MEMBERS else np.arange(0)


def _fit_members(
    backend: Backend, problem: Problem, targets: Array, settings: Settings
) -> Solution:
    def fit(part: Problem, out: Solution) -> None:
        if not fill(backend, stack_targets(part).view(backend), settings, out):
            problem.refuse()

    out = allocate(targets.shape, problem.x.width, settings)
    if len(targets) == problem.y.width and len(problem.y.blocks) == 1:
        fit(problem, out)
    else:
        step = max(_GROUP_VALUES // problem.rows, 1)
        for group in (slice(first, first + step) for first in range(0, len(targets), step)):
            fit(problem.with_targets(targets[group]), of_fits(out, group))
    return out._replace(partial=None)


def _exact_dependence(backend: Backend, problem: Problem, intercept: bool) -> Solution | None:
    """If X has one, which then holds in any rows: the fits of X's columns to X."""
    first = backend.fit(problem.with_targets(range(1)).view(backend), 0.0, intercept, False)
    if not first or (first.n_obs and first.rank == problem.x.width):
        return None
    whole = backend.fit(problem._replace(y=problem.x).view(backend), 0.0, intercept, False)
    is_exact = whole and whole.n_obs and (whole.residual_rms <= 1e-14 * whole.spread).all()
    return whole if whole and is_exact and 0 < whole.rank < problem.x.width else None


def _of_least_norm(reduced: Solution, whole: Solution) -> Solution:
    """Many fits of the pivot columns alone, as fits of all. `whole` is from _exact_dependence."""
    (count, rank), p = reduced.order.shape, len(whole.order)
    pivots, dependent, multiples = (
        whole.order[:rank],
        whole.order[rank:],
        whole.factor[:rank, rank:],
    )
    factor, stderr = np.zeros((count, p, p)), np.full((count, 1, p + 1), np.nan)
    factor[:, :rank, :rank], factor[:, :rank, rank:] = reduced.factor, multiples[reduced.order]
    stderr[..., np.append(pivots, p)] = reduced.stderr
    stderr[..., Estimate(whole, 0.0).undetermined_parameters()] = np.nan
    steps = (reduced.centre - whole.centre[pivots]) + (
        reduced.centre_low - whole.centre_low[pivots]
    )
    centre_low = np.tile(whole.centre_low, (count, 1))
    centre_low[:, whole.order] += np.hstack([steps, steps @ multiples])
    return reduced._replace(
        coef=(reduced.coef[:, 0] @ whole.coef[pivots])[:, None],
        intercept=reduced.intercept + reduced.coef[:, 0] @ whole.intercept[pivots, None],
        centre=np.broadcast_to(whole.centre, (count, p)),
        centre_low=centre_low,
        stderr=stderr,
        spread=np.broadcast_to(whole.spread, (count, p)),
        order=np.hstack([pivots[reduced.order], np.broadcast_to(dependent, (count, p - rank))]),
        factor=factor,
        tolerance=np.broadcast_to(whole.tolerance, (count, p)),
        loose_intercept=whole.loose_intercept,
    )


def _fit_batch(
    backend: Backend, problem: Problem, targets: Array, alpha: float, intercept: bool
) -> Batch:
    settings, out, whole = Settings(intercept, alpha, True, factor=True), None, None
    if alpha or _work_of(problem, len(targets)) <= _MOST_UNCHECKED_WORK:
        out = _fit_members(backend, problem, targets, settings)
        if np.count_nonzero(are_determined(out)) == len(targets):
            return Batch(out, alpha, targets)
    if not alpha and (whole := _exact_dependence(backend, problem, intercept)):
        if whole.n_obs < problem.rows:  # a gap in a dependent column drops its row too
            weights = problem._replace(y=problem.x).row_weights()
            problem = problem._replace(weights=read_columns(weights, "weights"))
        problem = problem.with_features(whole.order[: whole.rank])
    if whole or not out:
        out = _fit_members(backend, problem, targets, settings)
    if not (kept := are_determined(out)).all():
        out, targets = of_fits(out, kept), targets[kept]
    return Batch(_of_least_norm(out, whole) if whole and targets.size else out, alpha, targets)


def fit_batches(
    backend: Backend, problem: Problem, targets: Array, alphas: Any, intercept: bool
) -> Iterator[Batch]:
    """One for each alpha, less the targets whose rows determine less than all rows do."""
    if type(alphas) is float:
        sets = [(alphas, targets)] if targets.size else []
    else:
        each = alphas[targets]
        sets = [(alpha, targets[each == alpha]) for alpha in np.unique(each).tolist()]
    for alpha, own in sets:
        if (batch := _fit_batch(backend, problem, own, alpha, intercept)).targets.size:
            yield batch
