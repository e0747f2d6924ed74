"""Fixed effects. By Frisch, Waugh and Lovell, the slopes, the residuals and the scores of the fit
with all the dummies are those of X and y, each less its own fit to the dummies.

Those columns are formed a chunk at a time, from the data and each level's values. An error in the
values reaches the slopes only squared, so one solve and float64 columns do for most data. Otherwise
the values are refined into double-double, and so are the columns.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, require_matrices
from .._core.types import EPSILON, Array, Block, Columns, Solution, Summary, Table, as_tuple
from .._data.clusters import KNOWN, Cluster, Grouping, groupings
from .._data.columns import read_columns
from .._data.exact import two_sum
from .._data.labels import Groups
from .._data.tables import Problem
from . import stream
from .estimate import Estimate
from .level_solvers import WHY_SLOW, Effect, Terms, choose_solver, level_weights
from .leverage import multiply, per_rms, target_groups
from .route import solve
from .scores import condition_of, estimator_of
from .statistics import norms, ratio
from .targets import solve_sets

_CHUNK_VALUES = 2**18
_MOST_ROUNDS = 12
# What is left of a column below this share of its size is the rounding of double-double.
_RESOLUTION = 1e-24


class Absorption(NamedTuple):
    """What the effects take from the columns of [X, y]. Its lists have an entry per effect."""

    values: list[Array]  # (1 or 2, levels, columns): high parts, and any low ones
    weights: list[Array]  # per level
    within_spread: Any = None  # per target

    def terms(self, codes: Sequence[Array]) -> Terms:
        """The large ones first."""
        pairs = list(zip(codes, self.values, strict=True))
        return [(own, parts[i]) for i in range(len(self.values[0])) for own, parts in pairs]

    def of_columns(self, columns: Any) -> Absorption:
        return self._replace(
            values=[np.ascontiguousarray(own[..., columns]) for own in self.values]
        )


class _Absorbed(Problem):
    """Stands for the problem less its effects. Only the rows that are asked for are formed."""

    backend: Backend
    codes: list[Array]
    absorption: Absorption

    @staticmethod
    def of(problem: Problem, backend: Backend, codes: list[Array], absorption: Any) -> _Absorbed:
        absorbed = _Absorbed(*problem)
        absorbed.backend, absorbed.codes, absorbed.absorption = backend, codes, absorption
        return absorbed

    def left_of(self, rows: Any) -> tuple[Problem, Array]:
        given, taken = Problem.with_rows(self, rows), self.absorption
        terms = taken.terms([own[rows] for own in self.codes])
        with_lows = len(terms) > len(self.codes)
        return given, self.backend.subtract_effects(given.view(self.backend), terms, with_lows)

    def with_rows(self, index: Any) -> Problem:
        (given, left), p = self.left_of(index), self.x.width

        def columns(name: str, parts: Array) -> Columns:
            block = Block(parts[0].T, parts[1].T if len(parts) > 1 else None, 0.0)
            return Columns(name, [block], block.values.shape)

        return given._replace(x=columns("X", left[:, :p]), y=columns("y", left[:, p:]))

    def pieces(self) -> Iterator[tuple[int, Problem]]:
        step = max(_CHUNK_VALUES // (self.x.width + self.y.width), 8 * self.x.width)
        for first in range(0, self.rows, step):
            yield first, self.with_rows(slice(first, first + step))

    def with_targets(self, targets: Sequence[int] | Array) -> _Absorbed:
        p, taken = self.x.width, self.absorption
        own = taken.of_columns(np.r_[:p, np.add(targets, p)])
        return _Absorbed.of(Problem(*self).with_targets(targets), self.backend, self.codes, own)

    def score_sums(self, fit: Estimate, codes: Array, clusters: int) -> Array:
        """As score_sums.Clustered holds them, of the first target, in one pass of the backend."""
        given, solution = Problem(*self), fit.solution
        weights, sums = _counted_weights(given), np.zeros((clusters, fit.features))
        given = given._replace(
            weights=None if weights is None else read_columns(weights, "weights")
        )
        terms = self.absorption.terms(self.codes)
        self.backend.sum_absorbed(given.view(self.backend), terms, fit.coef[0], codes, sums)
        scale = per_rms(solution)[0] / (self.rows if weights is None else weights.sum())
        return multiply(self.backend, fit.whitener()[0] * scale, sums.T)

    # These two form all the rows. Only robust errors that need unusual care ask for them.
    def view(self, backend: Backend) -> Table:
        return self.with_rows(slice(None)).view(backend)

    def _replace(self, **fields: Any) -> Problem:  # type: ignore[override]
        return self.with_rows(slice(None))._replace(**fields)


def _sizes(backend: Backend, values: Sequence[Array], weights: Sequence[Array]) -> Array:
    """Per column, the sum of the effects' root mean squares."""
    total = np.zeros(values[0].shape[1])
    for own, shares in zip(values, weights, strict=True):
        for columns in target_groups(len(total), 8):
            table: Any = backend.view(own[:, columns], None, shares, "raise")
            sizes = np.sqrt(backend.cross_products(table).diagonal())
            if not ((sizes > 1e-140) & (sizes < 1e140)).all():
                sizes = norms(own[:, columns] * np.sqrt(shares)[:, None])
            total[columns] += sizes / np.sqrt(shares.sum())
    return total


def _spreads(summary: Summary) -> Array:
    """Each column's root mean square."""
    p, squares = len(summary.products) - 1, summary.products[..., 0]
    variances = np.append(squares.diagonal()[:p], squares[p, p:]) / summary.weight[0]
    means = summary.anchor + summary.offset[:, 0]
    return np.asarray(np.ldexp(np.hypot(np.sqrt(variances), means), summary.exponent))


def _summary(backend: Backend, problem: Problem, terms: Terms, with_lows: bool) -> Summary:
    summary = backend.summarize_absorbed(problem.view(backend), terms, with_lows)
    return as_tuple(Summary, summary or problem.refuse())  # type: ignore[no-any-return]


def _with_rounding(summary: Summary, given: Problem, sizes: Array, floor: float) -> Summary:
    """A column is as coarse as it was before absorbing. One of which float64's rounding alone is
    left becomes 0, and so dependent."""
    blocks, p = (*given.x.blocks, *given.y.blocks), given.x.width
    epsilons = np.repeat([own.epsilon for own in blocks], [own.values.shape[1] for own in blocks])
    spreads = _spreads(summary)
    is_left = spreads > np.clip(epsilons, _RESOLUTION, EPSILON) * sizes
    products = summary.products * is_left[:, None]
    products[:p] *= is_left[:p, None, None]
    coarseness = np.maximum(epsilons, _RESOLUTION) * ratio(np.hypot(sizes, spreads), spreads)
    return summary._replace(
        products=products,
        anchor=summary.anchor * is_left,
        offset=summary.offset * is_left[:, None],
        precision=np.where(is_left, coarseness + floor, 0),
    )


def _is_easy(backend: Backend, summary: Summary, error: float, sizes: Array) -> bool:
    """Whether one solve for the effects, and columns rounded to float64, keep the promise."""
    if (error * sizes > 1e-8 * _spreads(summary)).any():
        return False
    fit = Estimate(backend.solve(summary, 0.0, False), 0.0)
    is_noisy = (fit.solution.residual_rms > 1e-3 * fit.solution.target_spread).all()
    return bool(fit.rank == fit.features and is_noisy and condition_of(fit) < 20)


def _counted_weights(problem: Problem) -> Array | None:
    """Near 1, and 0 for a row that is dropped. The sums by level show bad values in the others."""
    if problem.weights is None and not problem.drop:
        return None
    weights, given = problem.row_weights(), problem.weight_values
    if not weights.min() > 0 or (given is not None and not np.isfinite(given).all()):
        problem.check_values()
    if not weights.any():
        problem.refuse_empty()
    return np.asarray(weights / weights.max())


def _absorb(backend: Backend, given: Problem, labels: list[Groups]) -> tuple[_Absorbed, Summary]:
    weights, codes = _counted_weights(given), [groups.codes for groups in labels]
    totals = [level_weights(backend, own.codes, len(own.ranks), weights) for own in labels]
    solver = choose_solver(backend, list(map(Effect, codes, totals)), weights)
    counted = given._replace(weights=None if weights is None else read_columns(weights, "weights"))
    with np.errstate(all="ignore"):
        values = solver.solve(counted.view(backend), [])
        sizes = _sizes(backend, values, totals)
    if not np.isfinite(sizes).all():
        given.check_values()
        raise ValueError("X or y is too large to sum by level in float64; rescale it")
    taken = Absorption([own[None] for own in values], totals)
    summary = _summary(backend, given, taken.terms(codes), False)
    is_settled, rounds = _is_easy(backend, summary, solver.error, sizes), 0
    while not is_settled:
        if (rounds := rounds + 1) > _MOST_ROUNDS:
            raise ValueError(f"the effects did not converge; {WHY_SLOW}")
        steps = solver.solve(counted.view(backend), taken.terms(codes))
        pairs = zip(taken.values, steps, strict=True)
        taken = taken._replace(values=[np.array(two_sum(v[0], v[1:].sum(0) + s)) for v, s in pairs])
        summary = _summary(backend, given, taken.terms(codes), True)
        # The next step would be as much smaller than this one as the solver is accurate.
        allowed = np.maximum(1e-16 * _spreads(summary), 1e-3 * _RESOLUTION * sizes)
        is_settled = bool(
            (_sizes(backend, steps, totals) * min(solver.error, 1e-3) <= allowed).all()
        )
    return _Absorbed.of(given, backend, codes, taken), _with_rounding(
        summary, given, sizes, solver.floor
    )


def _nested_levels(problem: _Absorbed, ways: list[Grouping], counts: list[int]) -> int:
    """As in fixest, an effect whose levels each lie in one cluster counts as one parameter."""
    rows: Any = problem.row_weights() > 0 if problem.drop or problem.weights else slice(None)

    def is_nested(codes: Array, levels: int, way: Grouping) -> bool:
        if levels < way.clusters or codes is way.codes:
            return levels >= way.clusters
        cluster_of = np.empty(codes.max() + 1, np.intp)
        cluster_of[codes[rows]] = way.codes[rows]
        return np.array_equal(cluster_of[codes[rows]], way.codes[rows])

    pairs = zip(problem.codes, counts, strict=True)
    return sum(count - 1 for codes, count in pairs if any(is_nested(codes, count, w) for w in ways))


def _estimate(
    backend: Backend, problem: _Absorbed, summary: Summary, cov: Any, labels: list[Groups]
) -> Estimate:
    given, taken = Problem(*problem), problem.absorption
    counts = [int(np.count_nonzero(own)) for own in taken.weights]
    within: Solution = as_tuple(Solution, backend.solve(summary, 0.0, False))
    absorbed = sum(counts) - len(counts) + 1
    within = within._replace(absorbed=absorbed, own_constant=False, known=cov == KNOWN)
    fit = Estimate(within, 0.0)
    if cov not in ("classic", KNOWN):
        from .covariance import with_estimator

        terms, unpaid = None, 0
        if isinstance(cov, Cluster):
            terms = list(groupings(cov, given, backend, labels))
            unpaid = _nested_levels(problem, terms[: len(cov.ways)], counts)
        estimator = estimator_of(cov, fit.n_obs, fit.freedom + unpaid, terms)
        fit = with_estimator(fit, estimator, problem, backend)
    return fit._replace(
        solution=within._replace(target_spread=_total_spreads(backend, given)),
        absorption=taken._replace(within_spread=_spreads(summary)[given.x.width :]),
    )


def _total_spreads(backend: Backend, problem: Problem) -> Array:
    """Of the targets, about their means. A fit to a made-up feature measures them."""
    if problem.drop:
        problem = problem._replace(weights=read_columns(problem.row_weights(), "weights"))
    x = np.zeros(problem.rows, np.float32)
    x[::3] = 1
    table = problem._replace(x=read_columns(x, "X")).view(backend)
    return np.asarray(solve(backend, table, 0.0, True).target_spread)


def fit_with_effects(
    backend: Backend, problem: Problem, labels: list[Groups], cov: Any
) -> list[Estimate]:
    require_matrices(problem.x.width)

    def absorbed(part: Problem) -> Any:
        try:
            return _absorb(backend, part, labels)
        except NoRowsError as error:
            return error

    def estimate(source: Any, _: float) -> Estimate:
        if isinstance(source, NoRowsError):
            raise source
        return _estimate(backend, *source, cov, labels)  # type: ignore[call-arg]

    def take(source: Any, chosen: list[int]) -> Any:
        return source[0].with_targets(chosen), stream.take(source[1], chosen)

    sets = [(targets, absorbed(part)) for targets, part in problem.split_by_missing()]
    return solve_sets(sets, estimate, take, 0.0, problem.x.width, False)


def fitted_values(backend: Backend, fit: Estimate, x: Columns, codes: list[Array]) -> Array:
    """(targets, rows), and NaN for a row with a level that was not fitted, or a code of -1."""
    p, taken = fit.features, fit.absorption
    if taken is None:
        return np.full((len(fit.coef), x.shape[0]), np.nan)
    features, targets = taken.of_columns(slice(p)), taken.of_columns(slice(p, None))
    values, step = np.empty((len(fit.coef), x.shape[0])), 1 + _CHUNK_VALUES // (p + len(fit.coef))
    for rows in (slice(first, first + step) for first in range(0, x.shape[0], step)):
        own = [every[rows].clip(0) for every in codes]
        table: Any = backend.view(Problem(x, x, None, True).with_rows(rows).x, None, None, "drop")
        left = backend.subtract_effects(table, features.terms(own), False)[0]
        values[:, rows] = multiply(backend, fit.coef, left)
        for levels, parts in targets.terms(own)[::-1]:
            values[:, rows] += parts[levels].T
    for every, weights in zip(codes, taken.weights, strict=True):
        values[:, np.append(weights, 0)[every] == 0] = np.nan
    return values


def find_residuals(
    backend: Backend, fits: list[Estimate], problem: Problem, labels: list[Groups]
) -> Array:
    """Shaped like y. NaN in a row with a missing value, or of a level that was not fitted."""
    values, p = np.full((problem.y.width, problem.rows), np.nan), problem.x.width
    codes = [groups.codes for groups in labels]
    for fit in (own for own in fits if own.absorption):
        targets = np.array(fit.targets or range(len(values)))
        absorbed = _Absorbed.of(problem.with_targets(targets), backend, codes, fit.absorption)
        step = 1 + _CHUNK_VALUES // (p + len(targets))
        for rows in (slice(first, first + step) for first in range(0, problem.rows, step)):
            left = absorbed.left_of(rows)[1][0]
            values[targets, rows] = left[p:] - multiply(backend, fit.coef, left[:p])
        for own, weights in zip(codes, fit.absorption.weights, strict=True):
            if not weights.all():
                values[np.ix_(targets, weights[own] == 0)] = np.nan
    if problem.drop and (given := problem.weight_values) is not None:
        values[:, np.isnan(given)] = np.nan
    return values.T if len(problem.y.shape) > 1 else values[0]
