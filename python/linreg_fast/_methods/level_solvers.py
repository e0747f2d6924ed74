"""The regression of some columns on the dummies of the effects, which are never formed.

A solver gives each effect's values as (levels, columns). It need not be exact: absorbing.py solves
again for what is left, if that matters.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import Backend
from .._core.types import EPSILON, Array, Table
from .spectral import interruptibly, quiet_blas

# Beside the largest effect, each may have this many levels in a direct solve.
MOST_DIRECT_LEVELS = 1000
WHY_SLOW = "their levels may be too weakly connected, or the weights too uneven"
_CACHED_ROWS = 2**15
_TOLERANCE, _MOST_ITERATIONS, _FEW_ITERATIONS = 1e-10, 5000, 40

Terms: TypeAlias = list[tuple[Array, Array]]  # as Backend.subtract_effects takes them


class Effect(NamedTuple):
    codes: Array  # per row
    weights: Array  # per level; 0 for one without rows in the fit

    @property
    def inverse_weights(self) -> Array:
        return np.asarray(1 / np.where(self.weights > 0, self.weights, np.inf))


class Direct:
    """The largest effect by its means, and any others through their Schur complement."""

    floor = 0.0  # the error that stays however often it solves, relative to what is left

    def __init__(self, backend: Backend, effects: list[Effect], weights: Array | None) -> None:
        self.backend, self.effects, self.weights = backend, effects, weights
        self.largest = int(np.argmax([np.count_nonzero(own.weights) for own in effects]))
        self.others = effects[: self.largest] + effects[self.largest + 1 :]
        self.error = 100 * EPSILON  # of a solve, relative to what it takes off
        if self.others:
            self._factor_complement(effects[self.largest])

    def _overlaps(self, first: Effect, second: Effect) -> Any:
        """The weight of each pair of levels, as a dense matrix unless that is mostly empty."""
        shape = len(first.weights), len(second.weights)
        if shape[0] * shape[1] <= 8 * len(first.codes):
            pairs = first.codes * shape[1]
            pairs += second.codes
            return level_weights(self.backend, pairs, shape[0] * shape[1], self.weights).reshape(
                shape
            )
        from scipy.sparse import csr_array

        weights = np.ones(len(first.codes)) if self.weights is None else self.weights
        return csr_array((weights, (first.codes, second.codes)), shape)

    def _factor_complement(self, largest: Effect) -> None:
        from scipy import sparse
        from scipy.linalg.lapack import dpstrf

        def dense(matrix: Any) -> Array:
            return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()

        parts = [self._overlaps(largest, own) for own in self.others]
        if all(isinstance(part, np.ndarray) for part in parts):
            self.links = np.hstack(parts) if len(parts) > 1 else parts[0]
            table: Any = self.backend.view(self.links, None, largest.inverse_weights, "raise")
            shared = self.backend.cross_products(table)
        else:
            self.links = sparse.hstack([sparse.csr_array(part) for part in parts], "csr")
            shared = dense(self.links.T @ (self.links * largest.inverse_weights[:, None]))
        whole = np.block(
            [
                [np.diag(a.weights) if a is b else dense(self._overlaps(a, b)) for b in self.others]
                for a in self.others
            ]
        )
        # One level of each effect is held at 0, since a constant can move between effects.
        roots = [np.sqrt(own.inverse_weights) for own in self.others]
        for own, scales in zip(self.others, roots, strict=True):
            scales[own.weights.argmax()] = 0
        self.scales = np.concatenate(roots)
        complement = np.triu(whole - shared) * self.scales * self.scales[:, None]
        with quiet_blas(len(whole)):
            factor, order, rank, _ = dpstrf(complement, tol=1e-14)
        rank = rank if complement.max() > 1e-14 else 0  # LAPACK takes any first pivot
        self.factor, self.pivots = np.triu(factor[:rank, :rank]), order[:rank] - 1
        self.error *= 1 + rank / self.factor.diagonal().min(initial=1) ** 2

    def solve(self, table: Table, taken: Terms) -> list[Array]:
        """For what is left of the table's columns. Its weights are this solver's."""
        sums = [
            np.zeros((len(own.weights), table.features + table.targets)) for own in self.effects
        ]
        for own, totals in zip(self.effects, sums, strict=True):
            self.backend.sum_absorbed(table, taken, None, own.codes, totals)
        means, shares = sums.pop(self.largest), self.effects[self.largest].inverse_weights[:, None]
        means *= shares
        if not self.others:
            return [means]
        from scipy.linalg import cho_solve

        with quiet_blas(64):
            left = (np.vstack(sums) - self.links.T @ means) * self.scales[:, None]
            values = np.zeros(left.shape)
            if self.pivots.size:
                values[self.pivots] = cho_solve(
                    (self.factor, False), left[self.pivots], False, False
                )
            values *= self.scales[:, None]
            means -= self.links @ values * shares
        solved = np.split(values, np.cumsum([len(own.weights) for own in self.others])[:-1])
        return [*solved[: self.largest], means, *solved[self.largest :]]


class Iterative:
    """Several large effects, by the preconditioned LSMR of the package `within`."""

    floor = 1e-9

    def __init__(self, backend: Backend, effects: list[Effect], weights: Array | None) -> None:
        try:
            import within
        except ImportError:
            raise ImportError(
                f"absorbing several effects of over {MOST_DIRECT_LEVELS:,} levels needs the "
                "package within; run: pip install 'linreg_fast[effects]'"
            ) from None
        self.backend, self.effects, self.error = backend, effects, _TOLERANCE
        self.kept: Any = slice(None) if weights is None or weights.all() else weights > 0
        codes = np.array([own.codes[self.kept] for own in effects], np.uint32).T
        self.solver = within.Solver(codes, None if weights is None else weights[self.kept])
        self.first, self.later = (
            within.LsmrOptions(own, _MOST_ITERATIONS) for own in (_TOLERANCE, _TOLERANCE / 100)
        )

    def solve(self, table: Table, taken: Terms) -> list[Array]:
        """As Direct.solve."""
        (whole,) = self.backend.subtract_effects(table, taken, False)
        columns = len(whole)
        whole, sizes = whole[:, self.kept], np.ones(columns)
        squares = np.einsum("jr,jr->j", whole, whole)
        if not ((squares > 1e-100) & (squares < 1e100)).all():
            sizes = np.abs(whole).max(axis=1, initial=1e-300)
            if not np.isfinite(sizes).all():
                return [np.full((len(own.weights), columns), np.nan) for own in self.effects]
            whole = whole / sizes[:, None]
        options = self.later if taken else self.first
        result = interruptibly(200 * whole.size, lambda: self.solver.solve_batch(whole.T, options))
        if not all(result.converged):
            raise ValueError(
                f"the effects did not converge in {max(result.iterations):,} iterations; {WHY_SLOW}"
            )
        if max(result.iterations) > _FEW_ITERATIONS:  # then a small gradient says less of the error
            self.error = 1e4 * _TOLERANCE
        solved, found = [np.zeros((len(own.weights), columns)) for own in self.effects], result.x
        for own, values in zip(self.effects, solved, strict=True):
            present = own.weights > 0
            count = np.count_nonzero(present)
            values[present], found = found[:count] * sizes, found[count:]
        return solved


def level_weights(backend: Backend, codes: Array, levels: int, weights: Array | None) -> Array:
    totals = np.zeros((1, levels))
    if weights is not None:
        backend.add_by_level(weights[None], None, codes, totals)
    ones = np.ones((1, min(len(codes), _CACHED_ROWS)))
    for first in range(0, len(codes) if weights is None else 0, _CACHED_ROWS):
        some = codes[first : first + _CACHED_ROWS]
        backend.add_by_level(ones[:, : len(some)], None, some, totals)
    return totals[0]  # type: ignore[no-any-return]


def choose_solver(backend: Backend, effects: list[Effect], weights: Any) -> Direct | Iterative:
    sizes = sorted(np.count_nonzero(own.weights) for own in effects)
    if len(sizes) > 1 and sizes[-2] > MOST_DIRECT_LEVELS:
        return Iterative(backend, effects, weights)
    return Direct(backend, effects, weights)
