"""Sums of outer products of the rows' scores, which are their whitened features times a factor."""

from __future__ import annotations

import numpy as np

from .._backends import Backend
from .._core.types import Array
from .leverage import view_transposed


class Independent:
    """Each row on its own. The sum is quick, but cancels where a variance is tiny beside the
    others; if `careful`, its root is kept instead."""

    def __init__(self, size: int, backend: Backend, careful: bool) -> None:
        self.backend, self.careful = backend, careful
        self.upper = np.zeros((size, size))  # the triangle of the sum, or of its root

    def _add_products(self, columns: Array, factors: Array) -> None:
        if self.careful:
            stacked = np.hstack([self.upper.T, columns * factors]).T
            self.upper = np.asarray(np.linalg.qr(stacked, mode="r"))
        else:
            table = view_transposed(self.backend, columns, weights=np.square(factors))
            self.upper += self.backend.cross_products(table)

    def add(self, whitened: Array, factors: Array, rows: Array) -> None:
        self._add_products(whitened, factors)

    def finish(self) -> None:
        """Add what was held back for rows to come."""

    def root(self, least: float) -> Array:
        """Unless careful, NaN if a variance is under `least` or has lost its digits."""
        self.finish()
        return self.upper.T if self.careful else self._checked_root(self.upper, least)

    def _checked_root(self, products: Array, least: float) -> Array:
        return self.backend.cholesky_roots(products[None], np.array([least]))[0]  # type: ignore[no-any-return]


class Clustered(Independent):
    """The rows of each cluster are summed first."""

    def __init__(
        self, size: int, backend: Backend, careful: bool, codes: Array, levels: int
    ) -> None:
        super().__init__(size, backend, careful)
        self.codes, self.sums = codes, np.zeros((1 + careful, size, levels))

    def add(self, whitened: Array, factors: Array, rows: Array) -> None:
        is_run = rows[-1] - rows[0] < len(rows)
        codes = self.codes[rows[0] : rows[-1] + 1] if is_run else self.codes[rows]
        if not self.careful:
            return self.backend.add_by_level(whitened, factors, codes, self.sums[0])
        # The scores' sizes add up to at most 1, so multiples of 2**-51 add up exactly.
        scores = whitened * factors
        coarse = (scores + 4) - 4
        for part, sums in zip((scores - coarse, coarse), self.sums, strict=True):
            self.backend.add_by_level(part, None, codes, sums)

    def finish(self) -> None:
        sums = self.sums.sum(axis=0) if self.careful else self.sums[0]
        self._add_products(sums, np.ones(sums.shape[1]))

    def root(self, least: float) -> Array:
        size, used = len(self.upper), self.sums[0].any(axis=0)
        if self.careful or np.count_nonzero(used) > size:
            return super().root(least)
        # So few clusters always leave some variances 0, but their sums are a root already. They
        # add up to 0, so a reflection leaves one fewer, which should be independent.
        sums = self.sums[0][:, used]
        sums = sums[:, 1:] - sums[:, :1] / (1 + sums.shape[1] ** 0.5)
        check = self._checked_root(sums.T @ sums, least)
        root = np.zeros((size, size))
        root[:, : sums.shape[1]] = np.nan if np.isnan(check).any() else sums
        return root


class Lagged(Independent):
    """Bartlett's weights make this the sum of squares of all moving sums of lags + 1 scores, so the
    cost does not grow with the lags."""

    def __init__(self, size: int, backend: Backend, careful: bool, lags: int, rows: int) -> None:
        super().__init__(size, backend, careful)
        self.length = min(lags + 1, rows)
        self.recent = np.zeros((size, self.length))  # running totals, oldest first

    def add(self, whitened: Array, factors: Array, rows: Array) -> None:
        totals = np.hstack(
            [self.recent, np.cumsum(whitened * factors, axis=1) + self.recent[:, -1:]]
        )
        moving = totals[:, self.length :] - totals[:, : -self.length]
        self._add_products(moving, np.ones(len(factors)))
        self.recent = totals[:, -self.length :]

    def finish(self) -> None:
        # Windows that run off the end. Any longer than the data hold all scores, which sum to 0.
        self._add_products(self.recent[:, -1:] - self.recent, np.ones(self.length))
