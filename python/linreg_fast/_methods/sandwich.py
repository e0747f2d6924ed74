"""A robust covariance of the whitened parameters (see Estimate.whitener), and what it implies."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core.errors import warn
from .._core.types import Array

# Terms of opposite signs that agree this closely are equal but for rounding.
_CANCELLED = 1e-10


def along(axes: Array, vectors: Array) -> Array:
    """The columns' coordinates on these axes. Those that are only rounding become 0, or else a
    noisy group of rows would leak into the variance of a quiet one."""
    coordinates = axes.swapaxes(-1, -2) @ vectors
    coordinates[np.abs(coordinates) < 2e-14 * np.abs(vectors).max(axis=0)] = 0
    return np.asarray(coordinates)


class Sandwich(NamedTuple):
    """Per target, root @ diag(signs) @ root.T, in units of its squared residual_rms.

    Unlike that product, a root keeps the digits of a variance that is tiny beside the others.
    Methods take combinations of the parameters as columns; `directions` have length 1.
    """

    kind: str
    freedom: int
    roots: Array  # (targets, parameters, terms)
    signs: Array  # per term; only clustering several ways has negative ones
    rounding: Array  # per target: a standard error below this may really be 0
    axes: Array | None = None  # per target: those of its root, if not the parameters themselves
    # For each row of the data whose variance is unknown: a direction rests on that row if its
    # product with this exceeds 1.
    blind: Array | None = None
    constant: Array | None = None  # the combination that is 1 in every row, if X holds its own

    @property
    def is_plain(self) -> bool:
        """Whether its roots say all, and are small enough that a backend beats BLAS on them."""
        is_whole = self.axes is None and self.blind is None and not np.count_nonzero(self.rounding)
        return is_whole and 0 < len(self.signs) == self.roots.shape[1] <= 128

    def _terms(self, targets: Any, directions: Array) -> Array:
        """For one target or a slice of them, each direction's row of a root of their covariance;
        NaN if that is unknown."""
        turned = directions if self.axes is None else along(self.axes[targets], directions)
        terms = turned.swapaxes(-1, -2) @ self.roots[targets]
        if self.blind is not None:
            terms[..., (np.abs(self.blind @ directions) > 1).any(axis=0), :] = np.nan
        return np.asarray(terms)

    def _variances(self, directions: Array) -> Array:
        """Per target and direction. NaN if it is unknown, or 0 by construction."""
        variances = np.empty((len(self.roots), directions.shape[1]))
        step = 1 + 2**18 // max(directions.shape[1] * len(self.signs), 1)
        for targets in (slice(first, first + step) for first in range(0, len(variances), step)):
            squares = np.square(self._terms(targets, directions))
            own = squares @ self.signs
            least = self.rounding[targets, None] ** 2 + _CANCELLED * squares.sum(axis=-1)
            variances[targets] = np.where(np.abs(own) < least, np.nan, own)
        return variances

    def errors(self, directions: Array, quiet: bool) -> Array:
        variances = self._variances(directions)
        if not quiet and (variances < 0).any():
            warn(
                "clustering several ways gave a negative variance, so its standard error is NaN; "
                "one of the ways may have too few clusters",
                RuntimeWarning,
            )
        return np.sqrt(np.where(variances < 0, np.nan, variances))

    def covariance(self, directions: Array) -> Array:
        terms = self._terms(slice(None), directions)
        terms[~(self._variances(directions) >= 0)] = np.nan
        return np.asarray(terms * self.signs @ terms.transpose(0, 2, 1))

    def wald(self, restrictions: Array, departures: Array) -> Array:
        """Per target, the F statistic of independent restrictions, or NaN unless their covariance
        is positive definite. `departures` is (targets, restrictions), in units of residual_rms."""
        directions, triangle = np.linalg.qr(restrictions)
        count, tests = len(triangle), np.full(len(self.roots), np.nan)
        for target in range(len(tests)):
            if np.isnan(terms := self._terms(target, directions)).any():
                continue
            left, sizes, right = np.linalg.svd(terms, full_matrices=False)
            kept, turn = np.linalg.eigh(right * self.signs @ right.T)  # 1 unless terms cancel
            if sizes[-1] > self.rounding[target] and kept[0] > _CANCELLED:
                whitened = np.linalg.solve(triangle.T, departures[target]) @ left / sizes @ turn
                tests[target] = whitened @ (whitened / kept) / count
        return tests
