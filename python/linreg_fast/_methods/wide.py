"""More columns than rows, where Backend.fit_wide is not enough: factorisations of the rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.errors import require_matrices
from .._core.types import (
    EPSILON,
    MOST_FREE_RATIO,
    Array,
    Block,
    Columns,
    Solution,
    Step,
    join_blocks,
)
from .._data.tables import Problem
from .spectral import graded_qr, graded_svd, interruptibly, tall_qr
from .statistics import freedom, norms, ratio, square

# Products of rows square the condition number; up to this, the spectrum keeps 12 digits.
_MOST_CONDITION = 2e3
_BLOCK_VALUES = 2**18
# Without pivoting, a column loses this factor of accuracy against the largest.
_MOST_SCALE_RATIO = 30

_Singular: TypeAlias = tuple[Array, Array, Any, Array]


def _regrouped(blocks: Sequence[Block], step: int) -> Iterator[Block]:
    """About `step` columns at a time: wide blocks are cut, and narrow ones joined."""
    held: list[Block] = []
    width = 0
    for block in blocks:
        for first in range(0, block.values.shape[1], step):
            held.append(block.viewed(itemgetter(np.s_[:, first : first + step])))
            width += held[-1].values.shape[1]
            if width >= step:
                yield join_blocks(held)
                held, width = [], 0
    if held:
        yield join_blocks(held)


class Centred:
    """The rows that count, centred and times the roots of their weights, which sum to 1."""

    def __init__(self, problem: Problem, intercept: bool) -> None:
        self.problem, self.intercept = problem, intercept
        weights = problem.row_weights()
        # Rows that count show their bad values in the products; the others must be looked at.
        given = problem.weight_values
        if not (weights > 0).all() or (given is not None and not np.isfinite(given).all()):
            problem.check_values()
        self.kept = np.flatnonzero(weights)
        if not self.kept.size:
            problem.refuse_empty()
        require_matrices(self.kept.size, 6)
        roots = np.sqrt(weights[self.kept])
        self.root_weight = float(norms(roots))
        self.roots = roots / self.root_weight
        self.rows = len(self.kept)
        width = problem.x.width + problem.y.width
        self.centre, self.centre_low = np.zeros(width), np.zeros(width)
        self.mean_shares = np.square(self.roots) * intercept
        self.y = self.whole(problem.y, problem.x.width)

    def anchored(self, columns: Columns, first: int = 0) -> Iterator[tuple[slice, Array]]:
        """A few columns at a time, less their values in the heaviest row, and their place."""
        step = max(_BLOCK_VALUES // self.rows, 2 * self.rows)
        anchor = self.roots.argmax()
        for block in _regrouped(columns.blocks, step):
            place = slice(first, first + block.values.shape[1])
            first = place.stop
            values, low, _ = (
                block if self.rows == self.problem.rows else block.viewed(lambda a: a[self.kept])
            )
            if self.intercept:
                self.centre[place] = values[anchor]
                self.centre_low[place] = 0 if low is None else low[anchor]
            with np.errstate(invalid="ignore"):
                values = values - self.centre[place]
            yield place, values if low is None else values + (low - self.centre_low[place])

    def whole(self, columns: Columns, first: int = 0) -> Array:
        matrix = np.empty((self.rows, columns.width))
        for place, values in self.anchored(columns, first):
            if not np.isfinite(values).all():
                self.problem.refuse()
            offset = self.mean_shares @ values
            self.centre_low[place] += offset
            matrix[:, place.start - first : place.stop - first] = (values - offset) * self.roots[
                :, None
            ]
        return matrix

    def row_products(self) -> Array | None:
        """X X', made regular along the direction that centring removes. None if out of range."""
        products = np.zeros((self.rows, self.rows))
        with np.errstate(all="ignore"):
            for _, values in self.anchored(self.problem.x):
                products += interruptibly(
                    values.size * self.rows / 20, partial(np.matmul, values, values.T)
                )
            products -= self.mean_shares @ products
            products -= (products @ self.mean_shares)[:, None]
            size = np.square(self.roots) @ products.diagonal() / self.rows
            products += self.intercept * size
            products *= self.roots * self.roots[:, None]
        return products if 1e-200 < size < 1e200 else None

    def residuals(self, coef: Array) -> Array:
        fitted = np.zeros_like(self.y)
        for place, values in self.anchored(self.problem.x):
            fitted += values @ coef[:, place].T
            self.centre_low[place] += self.mean_shares @ values
        return np.asarray(self.y - (fitted - self.mean_shares @ fitted) * self.roots[:, None])

    def solution(self, coef: Array, residuals: Array, basis: Array, alphas: Array) -> Solution:
        """`basis` is an orthonormal one of X's columns."""
        p = self.problem.x.width
        centre = self.centre + self.centre_low
        centre_low = (self.centre - centre) + self.centre_low
        own_constant = not self.intercept and bool(
            norms(self.roots - basis @ (self.roots @ basis)) < 1e-10
        )
        return Solution(
            Step.PIVOTED_QR,
            self.intercept,
            self.rows,
            p if alphas.all() else basis.shape[1],
            np.ascontiguousarray(coef),
            centre[p:] - coef @ centre[:p],
            self.root_weight,
            residual_rms=norms(residuals),
            target_spread=norms(
                Centred(self.problem, intercept=True).y if own_constant else self.y
            ),
            centre=centre[:p],
            centre_low=centre_low[:p],
            centre_value=centre[p:],
            centre_value_low=centre_low[p:],
            unmerged=np.zeros(len(coef), bool),
            own_constant=own_constant,
        )


class _Columns(NamedTuple):
    x: Array  # centred, with zeros for a column that is constant within its rounding
    scales: Array  # infinite for such a column
    rounding: Array  # as a share of the scales
    resolution: float

    def least_size(self, largest: float) -> float:
        """Of a singular value that counts, in scaled units."""
        return max(float(norms(self.rounding)), self.resolution * largest)


def _measured_columns(data: Centred, most_rounding: float) -> _Columns:
    """No column counts as rounded by more than `most_rounding`, which for ridge is 0."""
    x = data.whole(data.problem.x)
    p = x.shape[1]
    spreads = norms(x)
    noise = np.hypot(spreads, data.centre[:p] + data.centre_low[:p])
    first = 0
    for values, _, epsilon in data.problem.x.blocks:
        exact = values[data.kept[0]] == np.rint(values[data.kept[0]])  # which rules out most
        own = values[:, exact][data.kept]
        exact[exact] = ((own == np.rint(own)) & (np.abs(own) * epsilon <= 2)).all(axis=0)
        noise[first : first + len(exact)] *= min(epsilon, most_rounding) * ~exact
        first += len(exact)
    varies = spreads > noise
    x[:, ~varies] = 0
    scales = np.where(varies, spreads, np.inf)
    return _Columns(x, scales, noise / scales, 1e-12 if most_rounding else 1e-14)


def _singular_rows_alike(columns: _Columns, most_rank: int) -> _Singular | None:
    """For columns of about one size, which need no pivoting. None if they differ by more, or if
    scaling them might change the rank."""
    scales = columns.scales[np.isfinite(columns.scales)]
    if not (scales.size >= len(columns.x) and scales.max() < _MOST_SCALE_RATIO * scales.min()):
        return None
    q, r = interruptibly(columns.x.size * len(columns.x), partial(tall_qr, columns.x.T))
    right, sizes, left = interruptibly(10 * len(r) ** 3, partial(np.linalg.svd, r))
    rank, most = (
        min(int((sizes / own > columns.least_size(sizes[0] / other)).sum()), most_rank)
        for own, other in itertools.permutations((scales.max(), scales.min()))
    )
    return (left[:rank].T, sizes[:rank], q, right[:, :rank]) if 0 < rank == most else None


def _independent_rows(columns: _Columns, most_rank: int) -> tuple[Array, Array]:
    """An orthonormal basis B of X's columns, found in scaled units, and B' X."""
    from scipy.linalg import qr

    x, scales, rounding, resolution = columns

    def decompose() -> tuple[Array, Array]:
        basis, sizes, _ = np.linalg.svd(np.transpose(np.linalg.qr((x / scales).T, mode="r")))
        return basis, sizes

    basis, sizes = interruptibly(4 * x.size * len(x), decompose)
    basis = basis[:, : min(int((sizes > columns.least_size(sizes[0])).sum()), most_rank)]
    if not basis.size:
        return basis, x[:0]
    # Turned so that the largest columns lie along the first directions. What a column has beyond
    # those that it depends on is rounding, and would outweigh real columns in smaller units.
    turn, steps, pivots = interruptibly(
        3 * x.size * len(x),
        lambda: qr(
            basis.T @ x, mode="economic", pivoting=True, overwrite_a=True, check_finite=False
        ),
    )
    tolerance = np.maximum(rounding, resolution)[pivots]
    remainders = np.square(steps[::-1] / scales[pivots]).cumsum(axis=0)[::-1]
    steps[remainders <= np.square(tolerance)] = 0
    return basis @ turn, steps[:, np.argsort(pivots)]


def _singular_rows(data: Centred, most_rounding: float) -> _Singular:
    """U, s, and V as a product Q @ W, with X = U diag(s) V' and every s positive."""
    from scipy.linalg import solve_triangular

    columns, most_rank = _measured_columns(data, most_rounding), data.rows - data.intercept
    if quick := _singular_rows_alike(columns, most_rank):
        return quick
    basis, reduced = _independent_rows(columns, most_rank)
    if not basis.size:
        return basis, np.empty(0), reduced.T, np.empty((0, 0))
    _, r, pivots = graded_qr(reduced.T)
    # Solved for, so that each column's row of Q is accurate for that column's size.
    steps = np.array_split(reduced[pivots], 1 + reduced.size * len(r) // 10**9, axis=1)
    q = np.hstack([solve_triangular(r, step, trans="T", check_finite=False) for step in steps]).T
    right, sizes, left = graded_svd(r)
    return basis[:, pivots] @ left, sizes, q, right


def _solve_by_svd(data: Centred, alphas: Array, most_rounding: float) -> Solution:
    u, sizes, q, right = _singular_rows(data, most_rounding)
    along = u.T @ data.y
    with np.errstate(over="ignore"):
        damping = np.square(np.sqrt(alphas) / data.root_weight / sizes[:, None])
    kept = along / (1 + damping)
    coef = (q @ (right @ (kept / sizes[:, None]))).T
    spanned = len(sizes) == data.rows - data.intercept
    residuals = (0 if spanned else data.y - u @ along) + u @ (
        along * np.where(damping < 1e100, damping / (1 + np.minimum(damping, 1e100)), 1)
    )
    # Columns that were merged within their rounding are not quite in the span of U.
    return data.solution(coef, data.residuals(coef) if most_rounding else residuals, u, alphas)


def _take_targets(solution: Solution, other: Solution, chosen: Array) -> None:
    for name in "coef", "intercept", "residual_rms":
        getattr(solution, name)[chosen] = getattr(other, name)[chosen]


def solve_by_qr(data: Centred, alphas: Array) -> Solution:
    """The careful way, which copies X. Its rank rule is that of the backends."""
    if alphas.all():
        return _solve_by_svd(data, alphas, 0.0)
    solution = _solve_by_svd(data, alphas, np.inf)
    penalized = np.broadcast_to(alphas > 0, data.y.shape[1])
    if any(block.epsilon > EPSILON for block in data.problem.x.blocks):
        full = _solve_by_svd(data, alphas, EPSILON)
        merged = solution.residual_rms
        growth = square(ratio(merged, full.residual_rms)) - 1
        costly = growth * freedom(full) >= MOST_FREE_RATIO * max(full.rank - solution.rank, 1)
        unmerged = costly & (merged > 1e-14 * norms(data.y)) & ~penalized
        solution = full if (unmerged | penalized).all() else solution
        _take_targets(solution, full, unmerged)
        solution.unmerged[:] = unmerged
    if penalized.any():
        _take_targets(solution, _solve_by_svd(data, alphas, 0.0), penalized)
    return solution


def row_spectrum(data: Centred) -> tuple[Array, Array]:
    """The left singular vectors and the positive singular values of the centred X."""
    products = data.row_products()
    if products is not None:
        squares, vectors = interruptibly(4 * data.rows**3, lambda: np.linalg.eigh(products))
        if squares[0] * _MOST_CONDITION > squares[-1]:
            along_weights = np.abs(data.roots @ vectors)
            if not data.intercept:
                return vectors, np.sqrt(squares)
            if along_weights.max() > 1 - 1e-14:
                real = np.arange(data.rows) != along_weights.argmax()
                return vectors[:, real], np.sqrt(squares[real])
    return _singular_rows(data, 0.0)[:2]


def solve_with_penalized_intercept(data: Centred, alphas: Array) -> Solution:
    """Ridge that also shrinks the intercept, as a rank-one correction to the centred solution."""
    u, sizes, q, right = _singular_rows(data, 0.0 if alphas.all() else EPSILON)
    p = data.problem.x.width
    means = data.centre + data.centre_low
    penalties = alphas / data.root_weight / data.root_weight
    reach = np.hypot(sizes[:, None], np.sqrt(penalties))  # no squares, which might overflow
    along = right.T @ (q.T @ means[:p])
    across = means[:p] - q @ (right @ along)  # the part of the centre that the rows do not span
    slopes = sizes[:, None] / reach * (u.T @ data.y) / reach
    # The intercept acts as one more row at the centre, of weight penalty / (1 + penalty).
    leaning = along[:, None] / reach * np.sqrt(penalties)
    root = np.hypot(
        np.sqrt(1 + penalties), np.hypot(norms(leaning), (penalties > 0) * norms(across))
    )
    gap = (means[p:] - along @ slopes) / root
    intercept = gap / root
    slopes += leaning / root * gap * np.sqrt(penalties) / reach
    coef = (q @ (right @ slopes)).T + (gap * (penalties > 0))[:, None] * (across / root[:, None])
    miss = penalties * intercept
    residuals = data.y - u @ (sizes[:, None] * slopes) + np.outer(data.roots, miss)
    solution = data.solution(coef, residuals, u, alphas)
    solution.intercept[:] = intercept
    solution.centre_value[:] -= miss
    return solution
