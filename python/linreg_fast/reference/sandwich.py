"""A single fit's robust covariance: the sum over its rows of score @ score.T, where a score is the
row's whitened features times its residual. Backend documents these functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.types import Array
from .plumbing.data import Data, read_columns

_BLOCK_VALUES = 2**17
# From so many targets on, the products of few features are formed once and serve them all.
_MANY_TARGETS, _MOST_PAIRED_SIZE = 8, 32
_GROUP_TARGETS = 256


def _whitener(solution: Any) -> Array:
    """The inverse of R', with each column at its feature, and a row of zeros for any intercept."""
    rank = solution.rank
    matrix = np.zeros((rank + solution.has_intercept, solution.coef.shape[1]))
    if rank:
        sizes = solution.factor.diagonal()[:rank]  # features may be in any units
        inverse = np.linalg.inv(solution.factor[:rank, :rank] / sizes)
        matrix[:rank, solution.order[:rank]] = inverse.T / sizes
    return matrix


def _add_products(scores: Array, squares: Array, pairs: Array | None, sums: Array) -> None:
    if pairs is None:
        for total, own in zip(sums, squares, strict=True):
            total += scores * own @ scores.T
    else:
        sums[:, *np.triu_indices(len(scores))] += squares @ pairs.T


@np.errstate(all="ignore")
def score_products(
    data: Data, solution: Any, power: float, least_free: float, stop: Array
) -> tuple[Array, list[int]]:
    whitener, coef, rms = _whitener(solution), solution.coef, solution.residual_rms
    centre, centre_low, values = solution.centre, solution.centre_low, solution.centre_value
    (targets, p), size, lows = coef.shape, len(whitener), solution.centre_value_low
    units, sums = 1 / np.where(rms > 0, rms, np.inf), np.zeros((targets, size, size))
    is_paired = targets >= _MANY_TARGETS and size <= _MOST_PAIRED_SIZE
    step, extremes = max(_BLOCK_VALUES // (p + min(targets, _GROUP_TARGETS)), 512), list[int]()
    for first in range(0, len(data.x), step):
        rows = slice(first, first + step)
        x = read_columns(data, rows, slice(0, p), centre) - centre_low[:, None]
        weights = data.weights[rows] if data.weights.size else np.ones(x.shape[1])
        counts = weights > 0
        if data.drop:
            counts &= ~np.isnan(x.max(axis=0)) & ~np.isnan(data.y[rows, 0])
        kept: Any = slice(None) if counts.all() else counts
        x, shares = x[:, kept], weights[kept] / solution.root_weight / solution.root_weight
        scores = whitener @ x
        scores[solution.rank :] = 1
        free = 1 - shares * np.einsum("ir,ir->r", scores, scores)
        if (is_extreme := free < least_free).any():
            extremes += (first + np.flatnonzero(counts)[is_extreme]).tolist()
            free[is_extreme] = np.inf
        scores *= shares / free**power
        pairs = np.multiply(*scores[np.array(np.triu_indices(size))]) if is_paired else None
        for begin in range(0, targets, _GROUP_TARGETS):
            if stop[0]:
                return sums, extremes
            own = slice(begin, min(begin + _GROUP_TARGETS, targets))
            y = read_columns(data, rows, slice(p + own.start, p + own.stop), values[own])[:, kept]
            y -= coef[own] @ x + lows[own, None]
            y *= units[own, None]
            _add_products(scores, np.square(y, out=y), pairs, sums[own])
    return sums, extremes


def cholesky_roots(products: Array, least: Array, /) -> Array:
    lower = products.swapaxes(1, 2)  # NumPy reads only this triangle
    largest = lower.diagonal(axis1=1, axis2=2).max(axis=1, initial=0)
    reduced = lower - np.maximum(least, 1e-6 * largest)[:, None, None] * np.eye(lower.shape[1])
    try:
        np.linalg.cholesky(reduced)
    except np.linalg.LinAlgError:
        fine = np.linalg.eigvalsh(np.nan_to_num(reduced))[:, 0] > 0
        roots = np.full(lower.shape, np.nan)
        roots[fine] = np.linalg.cholesky(lower[fine])
        return roots
    return np.linalg.cholesky(lower)


@np.errstate(all="ignore")
def standard_errors(solution: Any, roots: Array) -> Array:
    slopes = _whitener(solution)
    intercept = (np.arange(len(slopes)) == solution.rank) - slopes @ solution.centre
    # Each parameter as a combination of the whitened ones. That of a dependent column is 0.
    combinations = np.column_stack([slopes, intercept * solution.has_intercept])
    sizes = np.abs(combinations).max(axis=0)
    parts = roots.swapaxes(1, 2) @ (combinations / sizes)
    return np.sqrt(np.einsum("tlj,tlj->tj", parts, parts)) * np.outer(solution.residual_rms, sizes)
