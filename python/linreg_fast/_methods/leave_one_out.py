"""Exact leave-one-out errors of ridge for a whole grid of alphas, from one factorisation.

With X's singular values s and whitened rows q, the penalty takes the share d = alpha / (s² + alpha)
from each direction. A row's residual is then its least-squares residual plus q . (d * slopes), and
its free variance, 1 - leverage, is the least-squares one plus w q² . d. Leaving the row out divides
the first by the second. For a row of extreme leverage both are lost in rounding, so it is taken
apart from the others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array, Block, Columns
from .._data.columns import read_columns
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    LEAST_FREE_VARIANCE,
    multiply,
    of_targets,
    residuals_at,
    solve_without,
    target_groups,
    whitened_rows,
)
from .route import is_wide, solve
from .spectral import graded_svd, quiet_blas
from .statistics import norms, square

# The pairs of a target and an alpha that one product takes.
_PAIRS = 256
# Up to this ratio of singular values, a direction in the space of coefficients keeps 8 digits.
_MOST_SPREAD = 1e8


class Spectrum(NamedTuple):
    """Targets that share their rows. Each target is measured in its own unit."""

    sizes: Array  # singular values of the weighted, centred X
    slopes: Array  # (targets, directions): the least-squares fit on whitened rows
    units: Array
    rows: int
    # For some targets, with room for more values per row: blocks of row numbers, weight shares,
    # whitened rows and least-squares residuals.
    blocks: Callable[[slice, int], Iterable[tuple[Array, Any, Array, Array]]]
    to_slopes: Array | None = None  # takes coefficients to slopes on whitened rows


def _tall_spectrum(backend: Backend, problem: Problem, intercept: bool) -> Spectrum:
    solution = solve(backend, problem.view(backend), 0.0, intercept)
    fit, rank, p = Estimate(solution, 0.0), solution.rank, problem.x.width
    whitener, sizes, slopes = np.empty((0, p)), np.empty(0), np.empty((len(solution.coef), 0))
    directions = whitener.T
    with quiet_blas(p):
        if rank:
            factor = fit.whole_factor()
            directions, sizes, rotation = graded_svd(factor.T)
            whitener = rotation.T @ fit.whitener()[0][:rank]
            slopes = solution.coef @ (factor.T @ rotation)
    units = np.where(solution.target_spread > 0, solution.target_spread, 1.0)

    def blocks(targets: slice, room: int) -> Iterable[tuple[Array, Any, Array, Array]]:
        part = problem.with_targets(range(targets.start, targets.stop))
        own = of_targets(solution, targets)
        to_units = (solution.residual_rms / units)[targets, None]
        for *rows, residuals in whitened_rows(backend, part, own, whitener, np.zeros(rank), room):
            yield *rows, np.multiply(residuals, to_units, out=residuals)  # type: ignore[misc]

    scaled = sizes * solution.root_weight
    return Spectrum(
        scaled, slopes / units[:, None], units, solution.n_obs, blocks, directions * sizes
    )


def _wide_spectrum(problem: Problem, intercept: bool) -> Spectrum:
    from .wide import Centred, row_spectrum

    data = Centred(problem, intercept)
    vectors, sizes = row_spectrum(data)
    units = norms(data.y)
    units[units == 0] = 1.0
    y = data.y.T / units[:, None]
    slopes, whitened = y @ vectors, vectors.T / data.roots

    def blocks(targets: slice, room: int) -> Iterable[tuple[Array, Any, Array, Array]]:
        residuals = (y[targets] - slopes[targets] @ vectors.T) / data.roots
        yield data.kept, np.square(data.roots), whitened, residuals

    return Spectrum(sizes * data.root_weight, slopes, units, data.rows, blocks)


def spectrum_of(backend: Backend, problem: Problem, intercept: bool) -> Spectrum:
    if is_wide(problem.view(backend)):
        return _wide_spectrum(problem, intercept)
    return _tall_spectrum(backend, problem, intercept)


def _squared_errors(
    backend: Backend, damping: Array, slopes: Array, whitened: Array, residuals: Array, scale: Array
) -> Array:
    """Per target and alpha, the sum over some rows of (scale * the ridge residual)²."""
    sums = np.empty((len(slopes), len(damping)))
    for targets in target_groups(len(slopes), _PAIRS // len(damping)):
        shrunk = damping * slopes[targets, None]
        count = len(shrunk)
        left_out = multiply(backend, shrunk.reshape(count * len(damping), -1), whitened)
        left_out = left_out.reshape(count, *scale.shape)
        left_out += residuals[targets, None]
        left_out *= scale
        sums[targets] = np.einsum("tar,tar->ta", left_out, left_out)
    return sums


def _refitted_errors(
    backend: Backend, problem: Problem, row: int, alphas: Array, intercept: bool
) -> Array:
    """A row's errors when it is really left out: (targets, alphas)."""
    errors = []
    for targets in target_groups(problem.y.width, 8 * _PAIRS // len(alphas)):
        own = range(targets.start, targets.stop)
        repeated = problem.with_targets([*own] * len(alphas))
        others = solve_without(backend, repeated, row, np.repeat(alphas, len(own)), intercept)
        errors.append(residuals_at(backend, repeated, row, others.solution).reshape(-1, len(own)).T)
    return np.vstack(errors)


def _indicator_fits(backend: Backend, problem: Problem, rows: Array, intercept: bool) -> Any:
    """The fits of targets that are 1 in one of the rows, and 0 in all others."""
    n = problem.rows
    spike = np.zeros((2 * n, 1), np.float32)
    spike[n] = 1
    y = Columns(
        "y", [Block(spike[n - row : 2 * n - row], None, 0.0) for row in rows], (n, len(rows))
    )
    only_x = problem._replace(y=y, weights=read_columns(problem.row_weights(), "weights"))
    return solve(backend, only_x.view(backend), 0.0, intercept)


def _extreme_errors(
    backend: Backend,
    problem: Problem,
    spectrum: Spectrum,
    alphas: Array,
    intercept: bool,
    extremes: dict[int, tuple[float, Array]],
) -> Array:
    """The part of `relative_errors` of rows of extreme leverage, given their shares and whitened
    features. A row that alone determines a coefficient is fitted exactly, so only the penalty's
    part is left of it. The others are really left out."""
    rows, rank = np.array(list(extremes)), len(spectrum.sizes)
    shares, whitened = map(np.array, zip(*extremes.values(), strict=True))
    damping, exact = _damping(spectrum, alphas), np.ones(len(rows), bool)
    least = LEAST_FREE_VARIANCE * damping.max(axis=1, initial=0)[:, None]
    if rank + intercept < spectrum.rows:
        if rank and spectrum.to_slopes is not None:
            # The coefficients that pick out such a row give its whitened features without noise.
            picks = _indicator_fits(backend, problem, rows, intercept)
            exact = np.square(picks.residual_rms) < 1e-20 * shares
            if spectrum.sizes.max() < _MOST_SPREAD * spectrum.sizes.min():
                whitened, least = picks.coef @ spectrum.to_slopes / shares[:, None], 0 * least
        if exact.any():
            without = solve_without(backend, problem, rows[exact], 0.0, intercept)
            exact &= without.rank == rank - np.count_nonzero(exact)
    free = shares * (damping @ np.square(whitened).T)
    exact &= (free > least).all(axis=0)
    scale = np.sqrt(shares[exact]) / free[:, exact]
    no_residuals = np.zeros((len(spectrum.slopes), 1))
    errors = _squared_errors(
        backend, damping, spectrum.slopes, whitened[exact].T, no_residuals, scale
    )
    for row, share in zip(rows[~exact], shares[~exact], strict=True):
        refitted = _refitted_errors(backend, problem, row, alphas, intercept)
        errors += share * square(refitted / spectrum.units[:, None])
    return errors


def _damping(spectrum: Spectrum, alphas: Array) -> Array:
    return np.asarray(1 / (1 + square(spectrum.sizes / np.sqrt(alphas)[:, None])))


def relative_errors(
    backend: Backend, problem: Problem, spectrum: Spectrum, alphas: Array, intercept: bool
) -> Array:
    """Weighted mean squared leave-one-out errors in each target's unit: (targets, alphas)."""
    damping, extremes = _damping(spectrum, alphas), {}
    errors = np.zeros((len(spectrum.slopes), len(alphas)))
    for targets in target_groups(len(errors)):
        for rows, shares, whitened, residuals in spectrum.blocks(targets, len(alphas) // 4):
            shares, squares = np.broadcast_to(shares, rows.shape), np.square(whitened)
            free = 1 - shares * (squares.sum(axis=0) + intercept)
            scale = multiply(backend, damping, squares)
            scale *= shares
            scale += free
            for i in np.flatnonzero(free < LEAST_FREE_VARIANCE):
                # Unless every alpha frees enough of the row for rounding not to matter.
                if not scale[:, i].min() > LEAST_FREE_VARIANCE:
                    extremes[rows[i]], scale[:, i] = (shares[i], whitened[:, i].copy()), np.inf
            np.divide(np.sqrt(shares), scale, out=scale)
            slopes = spectrum.slopes[targets]
            errors[targets] += _squared_errors(backend, damping, slopes, whitened, residuals, scale)
    if extremes:
        errors += _extreme_errors(backend, problem, spectrum, alphas, intercept, extremes)
    return errors
