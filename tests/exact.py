"""Least squares in rational arithmetic, and the accuracy promise as an assertion."""

import math

import numpy as np
from gmpy2 import mpq as Fraction  # ten times as fast as the standard one


def _as_integers(values):
    """Integers, and the one denominator that they share."""
    ratios = [value.as_integer_ratio() for value in np.asarray(values).tolist()]
    denominator = math.lcm(*{d for _, d in ratios})
    return np.array([n * (denominator // d) for n, d in ratios], object), denominator


def _solve(matrix, right):
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for i in range(len(rows)):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for k, row in enumerate(rows):
            if k != i:
                rows[k] = [a - row[i] * b for a, b in zip(row, rows[i], strict=True)]
    return [row[-1] for row in rows]


class Exact:
    """The solution of the numbers as given. Raises ZeroDivisionError if it is not unique."""

    def __init__(self, X, y, weights=None, alpha=0, intercept=True, penalize_intercept=False):
        X = np.asarray(X).reshape(len(y), -1)
        self.p = p = X.shape[1]
        alpha = Fraction(alpha)
        w, w_scale = _as_integers(np.ones(len(y), int) if weights is None else weights)
        columns = [_as_integers(column) for column in (*X.T, np.ones(len(y), int), y)]
        sums = [
            [Fraction(int((w * a) @ b), w_scale * s * t) for b, t in columns] for a, s in columns
        ]
        self.weight = sums[p][p]
        self.means = [row[p] / self.weight * intercept for row in sums]
        self.squares = [
            sums[j][j] - self.weight * self.means[j] ** 2 + alpha * (j < p) for j in range(p + 2)
        ]
        size = p + intercept
        penalized = p + penalize_intercept
        matrix = [
            [sums[i][j] + alpha * (i == j < penalized) for j in range(size)] for i in range(size)
        ]
        params = _solve(matrix, [sums[i][-1] for i in range(size)])
        self.coef, self.intercept = params[:p], params[p] if intercept else 0
        terms = dict(enumerate(params)) | {p + 1: -1}
        self.residual_squares = sum(
            a * b * sums[i][j] for i, a in terms.items() for j, b in terms.items()
        )

    @property
    def floats(self):
        return np.array(self.coef, float)

    def error(self, coef):
        """The promise's measure, which must not exceed 1e-12."""
        assert np.isfinite(coef).all(), coef
        given = map(Fraction, np.atleast_1d(coef).tolist())
        lost = sum(
            d * (a - b) ** 2 for d, a, b in zip(self.squares, given, self.coef, strict=False)
        )
        size = (
            sum(d * b * b for d, b in zip(self.squares, self.coef, strict=False)) + self.squares[-1]
        )
        return math.sqrt(lost / size) if lost else 0.0

    def check(self, coef, intercept, tolerance=1e-12):
        assert self.error(coef) <= tolerance
        # The intercept is the fitted value at the centre, less slopes as good as those above.
        size = (
            sum(d * b * b for d, b in zip(self.squares, self.coef, strict=False)) + self.squares[-1]
        )
        lever = 1 + sum(
            m * m * self.weight / d
            for m, d in zip(self.means[: self.p], self.squares, strict=False)
        )
        allowed = Fraction(tolerance) ** 2 * (size * lever / self.weight + self.intercept**2)
        assert (Fraction(float(intercept)) - self.intercept) ** 2 <= allowed


def check(fit, X, y, tolerance=1e-12, **model):
    exact = Exact(X, y, **model)
    exact.check(fit.slope if hasattr(fit, "slope") else fit.coef, fit.intercept, tolerance)
    return exact


def dependence(X, intercept=True):
    """The features that no earlier ones span, and which parameters (intercept last) are open."""
    X = np.asarray(X).reshape(len(X), -1)
    p = X.shape[1]
    order = [p] * intercept + list(range(p))
    columns = [_as_integers(X[:, j] if j < p else np.ones(len(X), int))[0] for j in order]
    rows, pivots = [[Fraction(int(a @ b)) for b in columns] for a in columns], []
    for i in range(len(rows)):
        if rows[i][i]:
            pivots.append(i)
            rows[i] = [value / rows[i][i] for value in rows[i]]
            for k in set(range(len(rows))) - {i}:
                rows[k] = [a - rows[k][i] * b for a, b in zip(rows[k], rows[i], strict=True)]
    free, is_open = set(range(len(rows))) - set(pivots), np.zeros(p + 1, bool)
    for i, j in enumerate(order):
        is_open[j] = i in free or any(rows[i][k] for k in free)
    return [order[i] for i in pivots if order[i] < p], is_open


def check_member(fits, index, X, y, **model):
    """One of many fits is exact in whatever its data determine, and NaN in the rest."""
    found = np.append(fits.coef[index], fits.intercept[index])
    if not len(y):
        assert not fits.ok[index] and np.isnan(found).all()
        return
    X = np.asarray(X).reshape(len(y), -1)
    try:
        exact = Exact(X, y, **model)
    except ZeroDivisionError:
        kept, is_open = dependence(X, model.get("intercept", True))
        assert not fits.ok[index] and np.isnan(found).tolist() == is_open.tolist()
        exact = Exact(X[:, kept], y, **model)
        if not is_open[:-1].all():
            found[is_open] = 0
            assert exact.error(np.where(is_open[kept], exact.floats, found[kept])) <= 1e-12
        if not is_open.all() and not is_open[-1] and kept:
            exact.check(exact.floats, found[-1])
    else:
        assert fits.ok[index]
        exact.check(found[:-1], found[-1])


def nist_digits(nist, coef, intercept):
    """The fewest correct digits of any coefficient."""
    wanted = np.array(nist["coef_float64_design"], float)
    found = np.append(intercept, coef)[not nist["intercept"] :]
    return -np.log10(np.nan_to_num(np.abs(found / wanted - 1), nan=1).max() + 1e-16)


def conditioned(rng, n, p, condition, *, scales=0.0, offset=0.0, noise=1.0):
    """Data whose centred X has about this condition number, with columns in random units."""
    left = rng.standard_normal((n, p))
    left = np.linalg.qr(left - left.mean(axis=0))[0] * np.sqrt(n)
    right = np.linalg.qr(rng.standard_normal((p, p)))[0]
    X = left * np.geomspace(1, 1 / condition, p) @ right
    y = X @ rng.standard_normal(p) + noise * rng.standard_normal(n) + offset * rng.standard_normal()
    return (X + offset * rng.standard_normal(p)) * 10 ** rng.uniform(-scales, scales, p), y
