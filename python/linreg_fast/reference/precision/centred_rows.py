"""Z: the rows that count of a wide X, centred, and times the roots of their shares of the weight.

It is never formed. X is read a few columns at a time, less its values in the heaviest row.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._core.types import Array, Residuals
from ..plumbing.compiler import kernel
from ..plumbing.data import NO_MATRIX, NO_VECTOR, Data, read_columns, weigh_rows
from .double_double import DOUBLE_DOUBLE, load, multiply, subtract, two_sum
from .many_residuals import exact_residuals
from .residuals import sum_residuals

_BLOCK_VALUES = 2**18


@kernel
def _centre_products(products: Array, shifts: Array, means: Array, out: Array) -> None:
    """From products with [1, X] to those with X less its means."""
    for t in range(len(out)):
        for j in range(out.shape[1]):
            taken = multiply(load(products[t, 0]), two_sum(shifts[j], means[j]))
            out[t, j] = subtract(load(products[t, 1 + j]), taken).hi


class CentredRows:
    """Vectors over the rows lie along a last axis."""

    def __init__(self, data: Data, intercept: bool, stop: Array) -> None:
        self.data, self.intercept, self.stop = data, intercept, stop
        weights = np.empty(len(data.x))
        values, lows = np.empty((2, data.x.shape[1] + data.y.shape[1]))
        weigh_rows(data, values, lows, weights)
        self.weight = float(weights.sum())  # NaN on a value to refuse
        self.kept = np.flatnonzero(weights > 0)
        self.shares = weights[self.kept] / self.weight
        self.roots = np.sqrt(self.shares)
        heaviest = np.nan_to_num(weights).argmax()
        self.shifts = np.concatenate([data.x[heaviest], data.y[heaviest]], dtype=float) * intercept

    def shifted(self, columns: slice) -> Array:
        """Some of [X, y], less their shifts."""
        values = read_columns(self.data, slice(None), columns, self.shifts[columns])
        return values if len(self.kept) == values.shape[1] else values[:, self.kept]

    def features(self) -> Iterator[tuple[slice, Array]]:
        features, step = self.data.x.shape[1], max(_BLOCK_VALUES // len(self.data.x), 256)
        for first in range(0, features, step):
            columns = slice(first, min(first + step, features))
            yield columns, self.shifted(columns)
            if self.stop[0]:
                return

    def centred(self, values: Array) -> Array:
        means = values @ self.shares if self.intercept else np.zeros(len(values))
        return np.asarray((values - means[:, None]) * self.roots)

    def products(self) -> tuple[Array, Array]:
        """Z Z', made regular along the direction that centring removes, and the squares to which
        its rounding errors are proportional."""
        products = np.zeros((len(self.kept),) * 2)
        for _, values in self.features():
            products += values.T @ values
        raw_squares = products.diagonal().copy()
        if self.intercept:
            raw_squares += self.shares @ raw_squares
            products -= self.shares @ products
            products -= (products @ self.shares)[:, None]
            # About the size of the other eigenvalues.
            products += self.shares @ products.diagonal() * (self.shares @ self.shares)
        return products * self.roots * self.roots[:, None], raw_squares * self.shares

    def combine(self, duals: Array) -> tuple[Array, Array, Array]:
        """Z'u for each u, and the mean and mean square of each feature less its shift."""
        multiples = duals * self.roots
        if self.intercept:  # they then add up to 0, which takes off the mean
            multiples -= np.outer(multiples.sum(axis=1), self.shares)
        combined = np.empty((len(duals), self.data.x.shape[1]))
        means, squares = np.empty((2, self.data.x.shape[1]))
        for columns, values in self.features():
            combined[:, columns] = multiples @ values.T
            means[columns] = values @ self.shares * self.intercept
            squares[columns] = np.square(values, out=values) @ self.shares
        return combined, means, squares

    def combine_exactly(self, duals: Array, means: Array) -> Array:
        """Z'u in double-double. As targets that are fitted by 0, the multiples have these products
        with X for their gradient."""
        (n, p), count = self.data.x.shape, len(duals)
        multiples, params = np.zeros((n, count)), np.zeros((count, 1 + p), DOUBLE_DOUBLE)
        multiples[self.kept] = (duals * self.roots).T
        data = self.data._replace(y=multiples, y_low=NO_MATRIX, weights=NO_VECTOR)
        products = sum_residuals(data, 0, n, params, np.zeros(count, np.bool_), count, self.stop)[2]
        combined = np.empty((count, p))
        _centre_products(products, self.shifts, np.ascontiguousarray(means), combined)
        return combined

    def exact_residuals(self, coef: Array, levels: Array) -> Array:
        """`levels` are the fitted values at the shifts, less those of the targets."""
        p, ones = coef.shape[1], np.ones(len(coef))
        fit = Residuals(coef, self.shifts[:p], np.zeros(p), self.shifts[p:], levels, ones)
        return exact_residuals(self.data, fit, self.stop)[:, self.kept]

    def fitted(self, coef: Array) -> Array:
        """coef @ X', of the shifted rows."""
        return np.sum([coef[:, columns] @ values for columns, values in self.features()], axis=0)
