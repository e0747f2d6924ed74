"""Exact leave-one-out errors of ridge for a whole grid of alphas, from one factorisation.

ridge_path.py gives a row's residual for each alpha. Its free variance, 1 - leverage, is the
least-squares one plus w q² . d. Leaving the row out divides the first by the second. For a row of
extreme leverage both are lost in rounding, so it is taken apart from the others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array, Block, Columns, Solution, Summary, join_blocks
from .._data.columns import read_columns
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    LEAST_FREE_VARIANCE,
    MANY_TARGETS,
    MOST_TARGETS,
    WhitenedRows,
    multiply,
    of_targets,
    residuals_at,
    solve_without,
    target_groups,
    whitened_rows,
)
from .ridge_path import PAIRS, damping_of, path_errors, squared_errors
from .route import is_wide, solve
from .spectral import quick_svd, quiet_blas
from .statistics import norms, square
from .stream import summary_of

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
    blocks: Callable[[slice, int], Iterable[WhitenedRows]]
    to_slopes: Array | None = None  # takes coefficients to slopes on whitened rows
    unfitted: bool = False  # whether the blocks hold the centred targets in place of residuals
    least_residual: float = 0.0  # the least-squares rms of the best fitted target, in its unit
    summary: Summary | None = None  # if it gives fits as accurate as the rows do


def _is_well_determined(solution: Solution) -> bool:
    """Whether a summary keeps the promise for any alpha. Near dependence, only a fit does."""
    return bool((solution.factor.diagonal() > 1e-5 * solution.spread[solution.order]).all())


def _can_fit_whitened(solution: Solution, sizes: Array) -> bool:
    """Whether residuals may be taken from the whitened rows, which saves a product with X. That
    magnifies the rounding of the targets by the condition number, so they must be noisy and
    near 0."""
    if not sizes.size:
        return False
    spreads = solution.target_spread
    is_coarse = (np.abs(solution.centre_value) <= 100 * spreads) & (
        spreads <= 1e3 * solution.residual_rms
    )
    return bool(sizes.max() <= 100 * sizes.min() and is_coarse.all())


def _tall_spectrum(backend: Backend, problem: Problem, intercept: bool) -> Spectrum:
    table = problem.view(backend)
    # Many targets are summed once, for this fit and for that at the best alphas.
    summary = summary_of(backend, table, intercept) if table.targets >= MANY_TARGETS else None
    solution = summary and backend.solve(summary, 0.0, intercept)
    if not (solution and solution.n_obs and _is_well_determined(solution)):
        summary, solution = None, solve(backend, table, 0.0, intercept)
    fit, rank, p = Estimate(solution, 0.0), solution.rank, problem.x.width
    whitener, sizes, slopes = np.empty((0, p)), np.empty(0), np.empty((len(solution.coef), 0))
    directions = whitener.T
    with quiet_blas(p):
        if rank:
            factor = fit.whole_factor()
            directions, sizes, rotation = quick_svd(factor.T)
            whitener = multiply(backend, rotation.T, fit.whitener()[0][:rank])
            slopes = multiply(backend, solution.coef, multiply(backend, factor.T, rotation))
    units = np.where(solution.target_spread > 0, solution.target_spread, 1.0)

    unfitted = len(units) >= MANY_TARGETS and _can_fit_whitened(solution, sizes)

    def blocks(targets: slice, room: int) -> Iterable[WhitenedRows]:
        part = problem.with_targets(range(targets.start, targets.stop))
        own = of_targets(solution, targets)
        to_units = ((1 if unfitted else solution.residual_rms) / units)[targets, None]
        room += unfitted * len(own.coef) // 3
        for rows, shares, whitened, residuals in whitened_rows(
            backend, part, own, whitener, np.zeros(rank), room, not unfitted
        ):
            if unfitted:
                is_run = rows[-1] - rows[0] < len(rows)
                y = part.with_rows(slice(rows[0], rows[-1] + 1) if is_run else rows).y
                residuals = (join_blocks(y.blocks).values - own.centre_value).T
            yield rows, shares, whitened, np.multiply(residuals, to_units, out=residuals)

    scaled, slopes = sizes * solution.root_weight, slopes / units[:, None]
    least_residual = np.min(
        solution.residual_rms / units, initial=1, where=solution.target_spread > 0
    )
    return Spectrum(
        scaled,
        slopes,
        units,
        solution.n_obs,
        blocks,
        directions * sizes,
        unfitted,
        least_residual,
        summary,
    )


def _wide_spectrum(problem: Problem, intercept: bool) -> Spectrum:
    from .wide import Centred, row_spectrum

    data = Centred(problem, intercept)
    vectors, sizes = row_spectrum(data)
    units = norms(data.y)
    units[units == 0] = 1.0
    y = data.y.T / units[:, None]
    slopes, whitened = y @ vectors, vectors.T / data.roots

    def blocks(targets: slice, room: int) -> Iterable[WhitenedRows]:
        residuals = (y[targets] - slopes[targets] @ vectors.T) / data.roots
        yield data.kept, np.square(data.roots), whitened, residuals

    return Spectrum(sizes * data.root_weight, slopes, units, data.rows, blocks)


def spectrum_of(backend: Backend, problem: Problem, intercept: bool) -> Spectrum:
    if is_wide(problem.view(backend)):
        return _wide_spectrum(problem, intercept)
    return _tall_spectrum(backend, problem, intercept)


def _refitted_errors(
    backend: Backend, problem: Problem, row: int, alphas: Array, intercept: bool
) -> Array:
    """A row's errors when it is really left out: (targets, alphas)."""
    errors = []
    for targets in target_groups(problem.y.width, 8 * PAIRS // len(alphas)):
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
    damping, exact = damping_of(spectrum.sizes, alphas), np.ones(len(rows), bool)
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
    no_residuals = np.broadcast_to(0.0, (len(spectrum.slopes), scale.shape[1]))
    errors = squared_errors(
        backend, damping, spectrum.slopes, whitened[exact].T, no_residuals, scale
    )
    for row, share in zip(rows[~exact], shares[~exact], strict=True):
        refitted = _refitted_errors(backend, problem, row, alphas, intercept)
        errors += share * square(refitted / spectrum.units[:, None])
    return errors


def relative_errors(
    backend: Backend, problem: Problem, spectrum: Spectrum, alphas: Array, intercept: bool
) -> Array:
    """Weighted mean squared leave-one-out errors in each target's unit: (targets, alphas)."""
    damping, extremes = damping_of(spectrum.sizes, alphas), {}
    errors, applied = np.zeros((len(spectrum.slopes), len(alphas))), damping - spectrum.unfitted
    for targets in target_groups(len(errors), 2 * MOST_TARGETS):
        for rows, shares, whitened, residuals in spectrum.blocks(targets, len(alphas)):
            shares, squares = np.broadcast_to(shares, rows.shape), np.square(whitened)
            free = 1 - shares * (squares.sum(axis=0) + intercept)
            scale = multiply(backend, damping, squares)
            scale *= shares
            scale += free
            for i in np.flatnonzero(free < LEAST_FREE_VARIANCE):
                # Unless every alpha frees enough of the row for rounding not to matter.
                if not scale[:, i].min() > LEAST_FREE_VARIANCE:
                    extremes[rows[i]], scale[:, i] = (shares[i], whitened[:, i].copy()), np.inf
            slopes, least_free = spectrum.slopes[targets], scale.min(axis=1)
            np.divide(np.sqrt(shares), scale, out=scale)
            # Beside the ridge residuals, whose error a row's small free variance magnifies.
            tolerances = (
                1e-10
                * least_free
                * np.maximum(damping.min(axis=1, initial=1), spectrum.least_residual)
            )
            errors[targets] += path_errors(
                backend, applied, slopes, whitened, residuals, scale, tolerances
            )
    if extremes:
        errors += _extreme_errors(backend, problem, spectrum, alphas, intercept, extremes)
    return errors
