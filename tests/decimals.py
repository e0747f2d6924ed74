"""Least squares of many targets in 150 decimal digits, for sizes too large for rationals."""

from typing import NamedTuple

import gmpy2
import numpy as np

_as_decimals = np.frompyfunc(gmpy2.mpfr, 1, 1)
# So small a penalty gives the solution of least norm, and changes no other.
_VANISHING = 1e-70


def _solve(matrix, right):
    rows = np.hstack([matrix, right])
    for i in range(len(rows)):
        rows[i, i:] /= rows[i, i]
        rows[i + 1 :, i:] -= rows[i + 1 :, i, None] * rows[i, i:]
    solution = rows[:, len(rows) :]
    for i in range(len(rows) - 1, 0, -1):
        solution[:i] -= rows[:i, i, None] * solution[i]
    return solution


class Solved(NamedTuple):
    """Each field has a leading axis of targets, and sizes are root mean squares."""

    coef: np.ndarray
    intercept: np.ndarray
    residuals: np.ndarray
    spreads: np.ndarray  # of the features, with the penalty
    target_spread: np.ndarray
    centre: np.ndarray  # of the features, for all targets

    @property
    def sizes(self):
        return np.linalg.norm(self.spreads * self.coef, axis=1) + self.target_spread

    def errors(self, coef):
        """The promise's measure, which must not exceed 1e-12."""
        lost = np.linalg.norm(self.spreads * (coef - self.coef), axis=1)
        return lost / np.where(lost == 0, 1, self.sizes)

    def check(self, fit, tolerance=1e-12):
        assert self.errors(fit.coef).max() <= tolerance
        spreads = np.where(self.spreads > 0, self.spreads, np.inf)
        lever = np.hypot(1, np.linalg.norm(self.centre / spreads, axis=1))
        allowed = tolerance * (self.sizes * lever + np.abs(self.intercept))
        assert (np.abs(fit.intercept - self.intercept) <= allowed).all()
        missed = np.abs(np.sqrt(fit.mse) - self.residuals)
        # They are those of the coefficients returned.
        floor = (3e-15 + 2 * self.errors(fit.coef)) * self.sizes
        assert (missed <= 1e-8 * self.residuals + floor).all()


def solve(X, Y, weights=None, alphas=0.0, intercept=True):
    with gmpy2.context(precision=500):
        n, p = X.shape
        columns = _as_decimals(np.hstack([X.astype(object), Y.astype(object)]))
        shares = _as_decimals((np.ones(n) if weights is None else weights).astype(object))
        total = shares.sum()
        means = shares @ (columns - columns[0]) / total + columns[0]
        centre = means * int(intercept)
        x, y = np.hsplit(columns - centre, [p])
        weighted = x.T * shares
        alphas, squares = np.broadcast_to(alphas, y.shape[1]), (weighted * x.T).sum(axis=1)
        coef = np.empty((p, len(alphas)), object)
        products = weighted @ x if p <= n else x @ weighted
        for alpha in np.unique(alphas):
            own = alphas == alpha
            penalty = gmpy2.mpfr(float(alpha)) or _VANISHING * total
            matrix = products + np.eye(len(products), dtype=object) * penalty
            if p <= n:
                coef[:, own] = _solve(matrix, weighted @ y[:, own])
            else:
                coef[:, own] = weighted @ _solve(matrix, y[:, own])

        def rms(values):
            return np.sqrt((shares @ values**2 / total).astype(float))

        return Solved(
            coef.T.astype(float),
            (centre[p:] - centre[:p] @ coef).astype(float),
            rms(y - x @ coef),
            np.sqrt((squares.astype(float) + alphas[:, None]) / float(total)),
            rms(y),
            centre[:p].astype(float),
        )
