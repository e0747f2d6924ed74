"""More columns than rows: solved among the rows, without a matrix of columns by columns."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ._errors import require_matrices
from ._inputs.columns import Columns, join_blocks
from ._inputs.problem import Problem
from ._records import DEPENDENT, SOLVED, Array, Block, SolutionRecord
from ._results.solution import Solution
from ._results.statistics import norms
from ._spectral import graded_qr, graded_svd, interruptibly

# Products of rows square the condition number; up to this, the result keeps the promise.
_MOST_CONDITION = 3e3
_BLOCK_VALUES = 2**18


class Centred:
    """The rows that count, centred and times the roots of their weights, which sum to 1."""

    def __init__(self, problem: Problem, intercept: bool) -> None:
        self.problem, self.intercept = problem, intercept
        if problem.drop or problem.weights is not None:
            problem.check_values()
        weights = problem.row_weights()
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
        self.epsilon = np.zeros(width)
        self.y = self.whole(problem.y, problem.x.width)

    def blocks(self, columns: Columns, first: int = 0) -> Iterator[tuple[slice, Array]]:
        """A few columns at a time, with their place among all. Notes their centres on the way."""
        step = max(_BLOCK_VALUES // self.rows, 2048 if self.rows > 1000 else 256)
        pieces = columns.blocks
        if len(pieces) > 1:  # a frame, with a block per column
            grouped = [pieces[j : j + step] for j in range(0, len(pieces), step)]
            self.epsilon[first : first + len(pieces)] = [piece.epsilon for piece in pieces]
            parts = map(join_blocks, grouped)
        else:
            self.epsilon[first : first + columns.width] = pieces[0].epsilon
            parts = map(
                lambda j: pieces[0].viewed(lambda a: a[:, j : j + step]),
                range(0, columns.width, step),
            )
        for part in parts:
            place = slice(first, first + part.values.shape[1])
            first = place.stop
            yield place, self._centred(part, place)

    def _centred(self, block: Block, place: slice) -> Array:
        if self.rows < self.problem.rows:
            block = block.viewed(lambda a: a[self.kept])
        anchor_row = self.roots.argmax()
        if self.intercept:
            self.centre[place] = block.values[anchor_row]
        with np.errstate(invalid="ignore"):
            values = block.values - self.centre[place]
            if block.low is not None:
                values += block.low - self.intercept * block.low[anchor_row]
            if self.intercept:
                offset = np.square(self.roots) @ values
                values -= offset
                self.centre_low[place] = offset + (
                    0 if block.low is None else block.low[anchor_row]
                )
        values *= self.roots[:, None]
        return np.asarray(values)

    def whole(self, columns: Columns, first: int = 0) -> Array:
        matrix = np.empty((self.rows, columns.width))
        for place, values in self.blocks(columns, first):
            matrix[:, place.start - first : place.stop - first] = values
        if not np.isfinite(matrix).all():
            self.problem.refuse()
        return matrix

    def row_products(self) -> Array | None:
        """X X', made regular along the direction that centring removes. None if out of range."""
        products = np.zeros((self.rows, self.rows))
        with np.errstate(all="ignore"):
            for _, values in self.blocks(self.problem.x):
                products += interruptibly(values.size * self.rows / 20, lambda v=values: v @ v.T)  # type: ignore[misc]
        size = np.trace(products) / self.rows
        if not 1e-200 < size < 1e200:
            return None
        return products + self.intercept * size * np.outer(self.roots, self.roots)

    def solution(self, coef: Array, residuals: Array, rank: int, penalized: bool) -> Solution:
        p = self.problem.x.width
        centre = self.centre + self.centre_low
        centre_low = (self.centre - centre) + self.centre_low
        record = SolutionRecord(
            np.array(
                [
                    SOLVED if penalized else DEPENDENT,
                    self.rows,
                    self.root_weight,
                    p if penalized else rank,
                ]
            ),
            coef,
            centre[p:] - coef @ centre[:p],
            norms(residuals),
            centre,
            centre_low,
            np.concatenate([np.full(p, np.nan), norms(self.y)]),
            np.empty(0),
            np.empty((0, 0)),
        )
        return Solution(
            record,
            self.intercept,
            penalized,
            np.ones(p + 1, bool),
            None,
            np.nan if penalized else np.inf,
        )


def solve_by_products(data: Centred, alphas: Array) -> Solution | None:
    """The fast way, which copies nothing. None unless the rows are well conditioned."""
    from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

    products = data.row_products()
    if products is None:
        return None
    penalties = np.broadcast_to(alphas / data.root_weight / data.root_weight, data.y.shape[1])
    duals = np.empty_like(data.y)
    for penalty in np.unique(penalties):
        matrix = products + penalty * np.eye(data.rows)
        factor, failed = interruptibly(data.rows**3 / 6, lambda m=matrix: dpotrf(m.T))  # type: ignore[misc]
        if failed or not dpocon(factor, np.abs(matrix).sum(axis=0).max())[0] * _MOST_CONDITION > 1:
            return None
        duals[:, penalties == penalty] = dpotrs(factor, data.y[:, penalties == penalty])[0]
    coef = np.hstack([duals.T @ values for _, values in data.blocks(data.problem.x)])
    return data.solution(coef, duals * penalties, data.rows - data.intercept, bool(alphas.any()))


def _independent_rows(data: Centred, penalized: bool) -> tuple[Array, Array]:
    """An orthonormal basis B of X's columns, found in scaled units, and B' X."""
    x = data.whole(data.problem.x)
    p = x.shape[1]
    spreads = norms(x)
    noise = (
        data.epsilon[:p]
        * np.hypot(spreads, data.centre[:p] + data.centre_low[:p])
        * (not penalized)
    )
    first = 0
    for values, _, epsilon in data.problem.x.blocks:
        values = values[data.kept]
        exact = ((values == np.rint(values)) & (np.abs(values) * epsilon <= 2)).all(axis=0)
        noise[first : first + len(exact)][exact] = 0
        first += len(exact)
    varies = spreads > noise
    x[:, ~varies] = 0
    scales = np.where(varies, spreads, np.inf)

    def decompose() -> tuple[Array, Array]:
        basis, sizes, _ = np.linalg.svd(np.linalg.qr((x / scales).T, mode="r").T)
        return basis, sizes

    basis, sizes = interruptibly(4 * x.size * data.rows, decompose)
    least = max(float(norms(noise / scales)), (1e-14 if penalized else 1e-12) * sizes[0])
    basis = basis[:, : min(int((sizes > least).sum()), data.rows - data.intercept)]
    return basis, interruptibly(x.size * data.rows / 20, lambda: basis.T @ x)


def _singular_rows(data: Centred, penalized: bool) -> tuple[Array, Array, Array, Array]:
    """U, s, and V as a product Q @ W, with X = U diag(s) V' and every s positive."""
    basis, reduced = _independent_rows(data, penalized)
    if not basis.size:
        return basis, np.empty(0), reduced.T, np.empty((0, 0))
    q, r, pivots = graded_qr(reduced.T)
    left, sizes, right = graded_svd(r.T)
    return basis[:, pivots] @ left, sizes, q, right


def solve_by_qr(data: Centred, alphas: Array) -> Solution:
    """The careful way, which copies X."""
    u, sizes, q, right = _singular_rows(data, bool(alphas.all()))
    along = u.T @ data.y
    with np.errstate(over="ignore"):
        damping = np.square(np.sqrt(alphas) / data.root_weight / sizes[:, None])
    kept = along / (1 + damping)
    coef = (q @ (right @ (kept / sizes[:, None]))).T
    spanned = len(sizes) == data.rows - data.intercept
    residuals = (0 if spanned else data.y - u @ along) + u @ (
        along * np.where(damping < 1e100, damping / (1 + np.minimum(damping, 1e100)), 1)
    )
    return data.solution(np.ascontiguousarray(coef), residuals, len(sizes), bool(alphas.any()))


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
    return _singular_rows(data, penalized=True)[:2]


def solve_with_penalized_intercept(problem: Problem, alphas: Array) -> Solution:
    """Ridge that also shrinks the intercept, as a rank-one correction to the centred solution."""
    data = Centred(problem, intercept=True)
    u, sizes, q, right = _singular_rows(data, bool(alphas.all()))
    p = problem.x.width
    means = data.centre + data.centre_low
    penalties = alphas / data.root_weight / data.root_weight
    inverse = 1 / (np.square(sizes)[:, None] + penalties)
    along = right.T @ (q.T @ means[:p])
    across = means[:p] - q @ (right @ along)  # the part of the centre that the rows do not span
    slopes = sizes[:, None] * inverse * (u.T @ data.y)
    # The intercept acts as one more row at the centre, of weight penalty / (1 + penalty).
    shrink = 1 / (1 + penalties)
    leverage = penalties * (np.square(along) @ inverse) + (penalties > 0) * (across @ across)
    intercept = shrink * (means[p:] - along @ slopes) / (1 + shrink * leverage)
    slopes += along[:, None] * inverse * penalties * intercept
    coef = (q @ (right @ slopes)).T + np.outer(intercept * (penalties > 0), across)
    miss = penalties * intercept
    residuals = data.y - u @ (sizes[:, None] * slopes) + np.outer(data.roots, miss)
    solution = data.solution(coef, residuals, len(sizes), penalized=True)
    solution.record.intercept[:] = intercept
    solution.record.centre[p:] -= miss
    return solution
